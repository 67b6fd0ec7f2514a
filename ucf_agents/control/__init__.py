"""Acting and planning in a latent. Private."""
