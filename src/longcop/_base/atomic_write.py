"""Atomic replacement of files."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from longcop._base.exceptions import ModelError

type PathLike = str | os.PathLike[str]


def to_path(path: PathLike) -> Path:
    """Convert `path` to a `Path`, expanding `~`. Raise a ModelError for any other type."""
    if not isinstance(path, str | os.PathLike):
        raise ModelError(f"path must be a str or os.PathLike, not {type(path).__name__}.")
    return Path(path).expanduser()


def resolve_destination(path: PathLike) -> Path:
    """Return the absolute form of `path`. Raise an OSError unless a regular file can be written there."""
    target = to_path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "The parent directory does not exist", os.fspath(path))
    if target.exists() and not target.is_file():
        raise FileExistsError(errno.EEXIST, "The path is not a regular file", os.fspath(path))
    if not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
        raise PermissionError(errno.EACCES, "No write permission", os.fspath(path))
    return target


@contextmanager
def write_atomically(path: PathLike) -> Iterator[BinaryIO]:
    """Yield a temporary file in the directory of `path`, and on success sync it and rename it to `path`."""
    target = resolve_destination(path)
    temporary_path = target.with_name(f".longcop-{os.urandom(6).hex()}.partial")
    try:
        with temporary_path.open("x+b") as file:
            if target.exists():
                shutil.copymode(target, temporary_path)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)
