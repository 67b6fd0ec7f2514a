"""What every other layer shares: spaces, latents, policies and settings."""
