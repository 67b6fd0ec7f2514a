"""A learned model as a Gymnasium env."""
