"""Saving a file so that it is either whole or untouched."""

import contextlib
import errno
import os
import stat
from collections.abc import Iterator
from typing import BinaryIO

from ..base import PathLike
from .files import FileError, check_path, file_error


@contextlib.contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Give a binary file that replaces `path` once the block ends without an error.

    An existing file keeps its permissions, and a symbolic link keeps pointing at it.
    """
    name = check_path(path)
    try:
        old = os.stat(name) if os.path.exists(name) else None
        if old is not None and not stat.S_ISREG(old.st_mode):
            # A device or a pipe has no contents to protect, and must not be replaced.
            with open(name, "wb") as stream:
                yield stream
        else:
            with _replacement(os.path.realpath(name), old) as stream:
                yield stream
    except FileError:
        raise
    except OSError as error:
        raise file_error("write", name, error) from error


@contextlib.contextmanager
def _replacement(target: str, old: os.stat_result | None) -> Iterator[BinaryIO]:
    if old is not None and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    folder, leaf = os.path.split(target)
    temporary = os.path.join(folder, f".{leaf[:48]}.{os.urandom(6).hex()}.tmp")
    try:
        with open(temporary, "xb") as stream:
            if old is not None:
                # Some network and FAT file systems have no permissions to set.
                with contextlib.suppress(OSError):
                    os.chmod(temporary, stat.S_IMODE(old.st_mode))
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(temporary, target)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        raise
    _sync_folder(folder)


def _sync_folder(folder: str) -> None:
    """Make the rename itself survive a power cut, on systems where a folder can be opened."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
