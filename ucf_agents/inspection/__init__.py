"""Measures and figures. Their public names are in `ucf_agents.analysis`."""
