"""Writing a file so that it is either whole or not there, and never over someone else's."""

import contextlib
import contextvars
import functools
import hashlib
import json
import os
import stat
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PathLike = str | os.PathLike[str]

_HEAD_BYTES = 4096
_TAIL_BYTES = 2**18
_MAY_NOT_WRITE = contextvars.ContextVar("who may not write", default="")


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


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_json(path: Path, value: Any) -> None:
    write_atomically(path, json.dumps(value, indent=1) + "\n")


def is_ours(path: Path, *marks: bytes) -> bool:
    """Whether this is a file that is empty, or has one of `marks` near its start."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
        if head.startswith(b"%PDF"):  # it names its author near its end
            file.seek(max(path.stat().st_size - _TAIL_BYTES, 0))
            head = file.read()
    return not head or any(mark in head for mark in marks)


def require_ours(path: Path, *marks: bytes) -> None:
    if path.exists() and not is_ours(path, *marks):
        raise FileExistsError(
            f"{path} exists, and ucf-gym did not write it. Move it, or choose another place."
        )


@contextlib.contextmanager
def writing_nothing(who: str) -> Iterator[None]:
    """Inside, Python opens no file for writing, except a new one such as a temporary file."""
    _watch_files()
    before = _MAY_NOT_WRITE.set(who)
    try:
        yield
    finally:
        _MAY_NOT_WRITE.reset(before)


@functools.cache
def _watch_files() -> None:
    def refuse_writes(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and (who := _MAY_NOT_WRITE.get()):
            path, _, flags = arguments
            is_harmless = isinstance(path, int) or path == os.devnull or flags & os.O_EXCL
            if flags & (os.O_WRONLY | os.O_RDWR) and not is_harmless:
                raise PermissionError(
                    f"{who} would write {path}, and so replace it whenever the env is made again. "
                    "Leave that out, or make the env yourself in Python."
                )

    sys.addaudithook(refuse_writes)
