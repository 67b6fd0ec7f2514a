"""Bridges to other libraries: `sb3` and `minari`."""
