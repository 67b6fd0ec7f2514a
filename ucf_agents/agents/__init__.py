"""Double DQN on a frozen latent, and the scoring of any policy."""
