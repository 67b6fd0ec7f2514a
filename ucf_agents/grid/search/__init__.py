"""From rules to plans: over all cells of a still map, and best first where it changes."""
