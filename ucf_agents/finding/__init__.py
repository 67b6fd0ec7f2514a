"""Finding the agent without labels: a local inverse model, smoothed by a hidden Markov model."""
