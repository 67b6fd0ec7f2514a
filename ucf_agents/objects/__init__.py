"""Arcade games as objects with learned rules, and model predictive control with those rules."""
