"""SDL key codes for each move, a letter and an arrow, written out so pygame need not load."""

KEYS = {
    "up": (ord("w"), 0x40000052),
    "down": (ord("s"), 0x40000051),
    "left": (ord("a"), 0x40000050),
    "right": (ord("d"), 0x4000004F),
}
