"""The rules as a YAML file that a person can read and edit."""
