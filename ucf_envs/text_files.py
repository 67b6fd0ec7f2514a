"""Reading a small text file as people really save it."""

import json
from pathlib import Path

MAX_BYTES = 65_536


def read_text(path: Path, most_bytes: int = MAX_BYTES) -> str:
    """Read a text file of up to `most_bytes`, in UTF-8, UTF-16 or UTF-32.

    All that our formats need is ASCII, so a title or a comment in an old code page does no harm:
    each of its other letters becomes U+FFFD.
    """
    try:
        with path.expanduser().open("rb") as file:
            content = file.read(most_bytes + 1)
    except (OSError, RuntimeError) as error:
        cause = getattr(error, "strerror", error)
        raise ValueError(f"Cannot read this file: {cause}.") from None
    check_length(len(content), most_bytes)
    return content.decode(json.detect_encoding(content), errors="replace")


def check_length(length: int, most_bytes: int) -> None:
    if length > most_bytes:
        raise ValueError(f"The text is over the limit of {most_bytes:,} bytes.")
