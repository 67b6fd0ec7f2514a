"""Writing a file so that it is either whole or not there, and never over someone else's."""

import contextlib
import json
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PathLike = str | os.PathLike[str]

_HEAD_BYTES = 4096


def write_atomically(path: Path, content: bytes | str) -> None:
    partial = path.with_name(f"{path.name}.partial")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(
                content.encode(errors="replace") if isinstance(content, str) else content
            )
            commit(partial, path)
        finally:
            partial.unlink(missing_ok=True)


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """The system's error for a full disk does not say which file was being written."""
    try:
        yield
    except OSError as error:
        if error.errno is None or error.filename:
            raise
        raise OSError(error.errno, f"Cannot write {path}: {error.strerror}.") from None


def commit(partial: Path, path: Path) -> None:
    with partial.open("rb+") as file:
        os.fsync(file.fileno())
    make_writable(path)
    partial.replace(path)


def delete(path: Path) -> None:
    make_writable(path)
    path.unlink(missing_ok=True)


def make_writable(path: Path) -> None:
    """Windows neither replaces nor deletes a read-only file, and a copied run may have such."""
    if path.is_file() and not path.is_symlink() and not path.stat().st_mode & stat.S_IWUSR:
        path.chmod(path.stat().st_mode | stat.S_IWUSR)


def write_json(path: Path, value: Any) -> None:
    write_atomically(path, json.dumps(value, indent=1) + "\n")


def is_ours(path: Path, *marks: bytes) -> bool:
    """Whether this is a file that is empty, or has one of `marks` near its start."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    return not head or any(mark in head for mark in marks)


def require_ours(path: Path, *marks: bytes) -> None:
    if path.exists() and not is_ours(path, *marks):
        raise FileExistsError(
            f"{path} exists, and ucf-gym did not write it. Move it, or choose another place."
        )
