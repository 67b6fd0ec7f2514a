"""One file a world. Private: use the Gymnasium ids."""
