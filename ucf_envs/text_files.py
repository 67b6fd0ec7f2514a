"""Reading a small text file as people really save it."""

import codecs
from pathlib import Path

MAX_BYTES = 65_536


def read_text(path: Path, most_bytes: int = MAX_BYTES) -> str:
    """Read a text file of up to `most_bytes`, in UTF-8 or in UTF-16 as Windows saves it."""
    try:
        with path.expanduser().open("rb") as file:
            content = file.read(most_bytes + 1)
    except (OSError, RuntimeError) as error:
        cause = getattr(error, "strerror", error)
        raise ValueError(f"Cannot read this file: {cause}.") from None
    check_length(len(content), most_bytes)
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return content.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError("This is not UTF-8 text. Save it as plain text in UTF-8.") from None


def check_length(length: int, most_bytes: int) -> None:
    if length > most_bytes:
        raise ValueError(f"The text is over the limit of {most_bytes:,} bytes.")
