"""What every other layer shares: spaces, latents, protocols, settings and storage."""
