"""Having glibc keep the memory that a program frees, for its next run.

XLA allocates a program's scratch memory anew for each run. By default glibc returns large blocks to the system at once,
and faulting their pages in again can take as long as the arithmetic.
"""

import ctypes
import functools
import os
import platform

_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8
# The most that mallopt can express.
_KEPT_BYTES = 2**31 - 1


@functools.cache
def keep_freed_memory() -> None:
    """Change the allocator's settings, unless the user has chosen some. Call this before JAX starts its threads."""
    is_tuned = any(name.startswith("MALLOC_") for name in os.environ) or "malloc" in os.environ.get(
        "GLIBC_TUNABLES", ""
    )
    if is_tuned or os.environ.get("MXLITE_KEEP_MEMORY") == "0" or platform.libc_ver()[0] != "glibc":
        return
    mallopt = ctypes.CDLL(None).mallopt
    # A thread's own arena cannot hold a block of more than 64 MB.
    mallopt(_ARENA_MAX, 1)
    mallopt(_MMAP_MAX, 0)
    mallopt(_TRIM_THRESHOLD, _KEPT_BYTES)
