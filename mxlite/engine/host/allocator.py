"""Having glibc keep the memory that a program frees for its next run, and serve a loop's small requests quickly.

XLA allocates a program's scratch memory anew for each run. By default glibc returns large blocks to the system at once,
and faulting their pages in again can take as long as the arithmetic.
"""

import contextlib
import ctypes
import os
import platform

_LARGEST_FAST, _TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX, _ARENA_MAX = 1, -1, -3, -4, -8
# A kept block can be resident twice for a moment, so larger ones are still returned.
_LARGEST_KEPT = 2**29
_GROWTH = 2**24
# The blocks that fill the heap's holes. glibc takes the smallest hole that fits, so when this many blocks of one size
# lie in a row, only large holes are left. Whatever it does, each size takes no more than this many bytes.
_BLOCK_SIZES, _IN_A_ROW, _MOST_FILLED = (4096, 1024, 256, 64, 24), 16, 2**24


class Heap:
    """The C library's heap. Until `keep_freed_memory` has succeeded, the other methods do nothing."""

    def __init__(self) -> None:
        self._libc: ctypes.CDLL | None = None
        self._end = 0
        self._filling: list[int] = []

    def keep_freed_memory(self) -> None:
        """Change the allocator's settings, unless the user has chosen some. Call it before JAX starts its threads."""
        tunables = os.environ.get("GLIBC_TUNABLES", "")
        is_tuned = "malloc" in tunables or any(name.startswith("MALLOC_") for name in os.environ)
        if self._libc or is_tuned or os.environ.get("MXLITE_KEEP_MEMORY") == "0" or platform.libc_ver()[0] != "glibc":
            return
        # By name, since the process's own `malloc` may be a preloaded library's.
        libc = self._libc = ctypes.PyDLL("libc.so.6")
        libc.sbrk.restype, libc.sbrk.argtypes = ctypes.c_size_t, [ctypes.c_ssize_t]
        libc.malloc.restype, libc.malloc.argtypes = ctypes.c_size_t, [ctypes.c_size_t]
        libc.free.restype, libc.free.argtypes = None, [ctypes.c_size_t]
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

    def fill_holes(self) -> None:
        """Occupy the heap's small holes, unless that has been done since `open_holes`.

        A compile leaves thousands. Each step's many small requests would be served from all over them, slowly and under
        a lock that Python and XLA share.
        """
        if (libc := self._libc) is None or self._filling:
            return
        for size in _BLOCK_SIZES:
            # A small request would go on where the last one ended, unless a large one comes between.
            self._filling.append(previous := libc.malloc(_BLOCK_SIZES[0]))
            row = 0
            for _ in range(_MOST_FILLED // size):
                if row == _IN_A_ROW or not (block := libc.malloc(size)):
                    break
                self._filling.append(block)
                row, previous = row + 1 if size < block - previous <= size + 32 else 0, block

    def open_holes(self) -> None:
        """Undo `fill_holes`, so that the next compile uses that memory again."""
        with contextlib.suppress(IndexError):  # none is left, perhaps by another thread's doing
            while self._libc is not None:
                self._libc.free(self._filling.pop())


heap = Heap()
