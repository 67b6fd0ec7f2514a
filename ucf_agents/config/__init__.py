"""Settings and presets. Nothing here loads torch. Private."""
