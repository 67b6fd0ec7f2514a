"""Count-based exploration: what to try, the episodes that try it, and their replay buffer."""
