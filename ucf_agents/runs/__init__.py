"""Run folders, sweeps and the papers' experiments. Private: use the `ucf` command."""
