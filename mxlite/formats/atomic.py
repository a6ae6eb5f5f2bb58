"""Saving a file so that it is either whole or untouched."""

import contextlib
import errno
import os
import shutil
import stat
from collections.abc import Iterator
from typing import BinaryIO

from ..base import PathLike
from .files import FileError, check_path, file_error

_NO_RENAMING = (errno.ENOSYS, errno.EOPNOTSUPP, errno.EPERM, errno.EXDEV)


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
        if old is not None and (not old.st_size or _is_open_for_writing(old)):
            # A rename would leave the handle of a temporary file with the old contents.
            _copy_into(target, temporary)
        else:
            _rename(temporary, target)
    finally:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
    _sync_folder(folder)


def _rename(temporary: str, target: str) -> None:
    try:
        os.replace(temporary, target)
    except OSError as error:
        # Mounted buckets cannot rename. A new file has no contents to lose.
        if error.errno not in _NO_RENAMING or os.path.exists(target):
            raise
        try:
            shutil.copyfile(temporary, target)
        except BaseException:
            os.unlink(target)
            raise


def _copy_into(target: str, temporary: str) -> None:
    """Give an existing file new contents. What lies beyond its end goes first, so a full disk spoils nothing."""
    with open(temporary, "rb") as source, open(target, "r+b", buffering=0) as raw:
        size = raw.seek(0, os.SEEK_END)
        try:
            _copy_from(size, source, raw.fileno())
        except BaseException:
            raw.truncate(size)
            raise
        if size:
            _copy_from(0, source, raw.fileno())
            raw.truncate(source.tell())
        os.fsync(raw.fileno())


def _copy_from(offset: int, source: BinaryIO, descriptor: int) -> None:
    with open(descriptor, "wb", closefd=False) as stream:
        stream.seek(source.seek(offset))
        shutil.copyfileobj(source, stream)


def _is_open_for_writing(file: os.stat_result) -> bool:
    """Whether this process has a handle that can write to a file, where the system tells."""
    if not os.path.isdir("/dev/fd"):
        return False
    import fcntl

    for descriptor in map(int, os.listdir("/dev/fd")):
        with contextlib.suppress(OSError):
            if os.path.samestat(os.fstat(descriptor), file) and fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE:
                return True
    return False


def _sync_folder(folder: str) -> None:
    """Make the rename itself survive a power cut, on systems where a folder can be opened."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
