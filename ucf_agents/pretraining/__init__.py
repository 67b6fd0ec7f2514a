"""Learning a representation without labels: one file a method, one loop. Private."""
