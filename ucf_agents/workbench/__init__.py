"""One run: its config, folder and learner. The public names are in `ucf_agents.runs`."""
