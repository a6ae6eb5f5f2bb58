"""Having glibc keep the memory that a program frees, for its next run.

XLA allocates a program's scratch memory anew for each run. By default glibc returns large blocks to the system at once,
and faulting their pages in again can take as long as the arithmetic.
"""

import ctypes
import os
import platform

_LARGEST_FAST, _TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX, _ARENA_MAX = 1, -1, -3, -4, -8
# A kept block can be resident twice for a moment, so larger ones are still returned.
_LARGEST_KEPT = 2**29
_GROWTH = 2**24


class Heap:
    """The C library's heap. Until `keep_freed_memory` has succeeded, the other methods do nothing."""

    def __init__(self) -> None:
        self._libc: ctypes.CDLL | None = None
        self._end = 0

    def keep_freed_memory(self) -> None:
        """Change the allocator's settings, unless the user has chosen some. Call it before JAX starts its threads."""
        tunables = os.environ.get("GLIBC_TUNABLES", "")
        is_tuned = "malloc" in tunables or any(name.startswith("MALLOC_") for name in os.environ)
        if self._libc or is_tuned or os.environ.get("MXLITE_KEEP_MEMORY") == "0" or platform.libc_ver()[0] != "glibc":
            return
        libc = self._libc = ctypes.PyDLL(None)
        libc.sbrk.restype, libc.sbrk.argtypes = ctypes.c_size_t, [ctypes.c_ssize_t]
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


heap = Heap()
