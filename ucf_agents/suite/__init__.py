"""All that names one of our own worlds: presets, true factors, experiments and paper figures."""
