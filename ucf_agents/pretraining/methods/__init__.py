"""The papers' methods, each beside its settings."""
