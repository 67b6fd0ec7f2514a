"""Seeing a frame as a list of things, the player among them, with no network."""
