"""Stored files: writing them safely, trusting what they name, and reading those of any release."""
