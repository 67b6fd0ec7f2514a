"""The one way to find the agent: evidence of the action, joined into a track."""
