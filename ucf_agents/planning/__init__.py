"""Lookahead in any world model."""
