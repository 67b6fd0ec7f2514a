"""Collecting and holding experience. Private."""
