"""From a frame to a board: the lattice, a symbol for each tile, and the agent."""
