"""Learning a representation without labels: one file for each method, and one loop for all."""
