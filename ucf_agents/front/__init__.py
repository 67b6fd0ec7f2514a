"""Where the public names come together. It lies above all that they come from."""
