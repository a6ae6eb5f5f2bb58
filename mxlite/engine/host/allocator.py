"""Having glibc keep the memory that a program frees, for its next run.

XLA allocates a program's scratch memory anew for each run. By default glibc returns large blocks to the system at once,
and faulting their pages in again can take as long as the arithmetic.
"""

import collections
import contextlib
import ctypes
import os
import platform
from collections.abc import Iterator

_LARGEST_FAST, _TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX, _ARENA_MAX = 1, -1, -3, -4, -8
# A kept block can be resident twice for a moment, so larger ones are still returned.
_LARGEST_KEPT = 2**29
_GROWTH = 2**24
# The blocks that fill the heap's holes. The large ones only keep the small ones out of the large holes.
_LARGE_BLOCKS, _SMALL_BLOCKS = (2**24, 2**20, 2**16), (4096, 1024, 256, 64, 24)


class _Statistics(ctypes.Structure):
    """What `mallinfo` returns. `top` is the size of the free block at the heap's end."""

    _fields_ = [("others", ctypes.c_int * 9), ("top", ctypes.c_uint)]


class Heap:
    """The C library's heap. Until `keep_freed_memory` has succeeded, the other methods do nothing."""

    def __init__(self) -> None:
        self._libc: ctypes.CDLL | None = None
        self._end = 0
        # A list would leave holes of its own as it grows.
        self._filling: collections.deque[int] = collections.deque()

    def keep_freed_memory(self) -> None:
        """Change the allocator's settings, unless the user has chosen some. Call it before JAX starts its threads."""
        tunables = os.environ.get("GLIBC_TUNABLES", "")
        is_tuned = "malloc" in tunables or any(name.startswith("MALLOC_") for name in os.environ)
        if self._libc or is_tuned or os.environ.get("MXLITE_KEEP_MEMORY") == "0" or platform.libc_ver()[0] != "glibc":
            return
        libc = self._libc = ctypes.PyDLL(None)
        libc.sbrk.restype, libc.sbrk.argtypes = ctypes.c_size_t, [ctypes.c_ssize_t]
        libc.malloc.restype, libc.malloc.argtypes = ctypes.c_size_t, [ctypes.c_size_t]
        libc.free.restype, libc.free.argtypes, libc.mallinfo.restype = None, [ctypes.c_size_t], _Statistics
        libc.mallopt(_TRIM_THRESHOLD, 2 * _LARGEST_KEPT)
        # A thread's own arena keeps no block above 64 MB, and each of XLA's threads would keep a copy of smaller ones.
        libc.mallopt(_ARENA_MAX, 1)
        # Small blocks that are set aside must be merged before each large request, while the other threads wait.
        libc.mallopt(_LARGEST_FAST, 0)
        # Older versions refuse so high a threshold.
        if not libc.mallopt(_MMAP_THRESHOLD, _LARGEST_KEPT):
            libc.mallopt(_MMAP_MAX, 0)

    def release_if_grown(self) -> None:
        """Return free pages to the system if the heap has grown, which means that its holes were of no use."""
        if self._libc is not None and (end := self._libc.sbrk(0)) > self._end + _GROWTH:
            self._end = end
            self._libc.malloc_trim(0)

    @contextlib.contextmanager
    def tidying(self) -> Iterator[None]:
        """Fill the small holes that the block leaves, until the next such block, which may use them again.

        A compile leaves thousands. Each step's many small requests would be served from all over them, slowly and under
        a lock that Python and XLA share.
        """
        if (libc := self._libc) is None:
            yield
            return
        self._free(self._filling)
        yield
        top, large = libc.sbrk(0) - libc.mallinfo().top, collections.deque[int]()
        for size in (*_LARGE_BLOCKS, *_SMALL_BLOCKS):
            blocks = large if size in _LARGE_BLOCKS else self._filling
            while 0 < (block := libc.malloc(size)) < top:
                blocks.append(block)
            libc.free(block)
        self._free(large)

    def _free(self, blocks: collections.deque[int]) -> None:
        with contextlib.suppress(IndexError):  # none is left, perhaps by another thread's doing
            while self._libc is not None:
                self._libc.free(blocks.pop())


heap = Heap()
