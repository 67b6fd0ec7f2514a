"""An object-centric encoder with no network. A colour here is an index of one byte."""
