"""Collecting experience and holding it."""
