"""Encoders, decoders and predictors. Private."""
