"""Having glibc keep the memory that a program frees, for its next run.

XLA allocates a program's scratch memory anew for each run. By default glibc returns large blocks to the system at once,
and faulting their pages in again can take as long as the arithmetic.
"""

import ctypes
import os
import platform

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -2, -3, -4
# A kept block can be resident twice for a moment, so larger ones are still returned.
_LARGEST_KEPT = 2**29
_GROWTH = 2**24
# A thread's own arena is made of heaps of this size, and returns an empty one unless it is to keep as much in reserve.
_THREAD_HEAP = 2**26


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
        libc.mallopt(_TOP_PAD, _THREAD_HEAP)
        # Older versions refuse so high a threshold.
        if not libc.mallopt(_MMAP_THRESHOLD, _LARGEST_KEPT):
            libc.mallopt(_MMAP_MAX, 0)

    def release_if_grown(self) -> None:
        """Return free pages to the system if the heap has grown, which means that its holes were of no use."""
        if self._libc is not None and (end := self._libc.sbrk(0)) > self._end + _GROWTH:
            self._end = end
            self._libc.malloc_trim(0)


heap = Heap()
