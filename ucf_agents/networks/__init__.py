"""Encoders, decoders and predictors. They take plain arguments, never a config."""
