"""Many runs: their workers, one table of their results, and what is made from that table."""
