"""Perception: the lattice, a symbol for each tile, the agent, and the view's place on the map."""
