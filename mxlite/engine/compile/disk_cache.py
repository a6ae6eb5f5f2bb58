"""Compiled programs kept on disk between runs. The cache is only a shortcut: whatever fails here is compiled again.

Loading an entry runs machine code, so the folder is used only if it is the user's and nobody else can write to it.
"""

import contextlib
import functools
import hashlib
import os
import platform
import sys
import tempfile
from pathlib import Path
from typing import Any

import jax
import jaxlib

from ..devices import Device

MAX_BYTES = 2**30
_SUFFIX = ".xla"
_DIGEST_BYTES = 32
# Raise it when entries that were written before can no longer be trusted.
_FORMAT = 2

# Bytes that this process may still write before it looks at the folder's size again.
_allowance = 0


def folder() -> Path | None:
    """Return the cache's folder, creating it if need be, or None if the cache is off or the folder is not private."""
    if os.environ.get("MXLITE_CACHE", "").lower() in ("0", "off", "false", "no"):
        return None
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    path = Path(os.environ.get("MXLITE_CACHE_DIR") or Path(home, "mxlite"))
    try:
        path.mkdir(0o700, parents=True, exist_ok=True)
        status = path.stat()
    except OSError:
        return None
    is_shared = hasattr(os, "geteuid") and (status.st_uid != os.geteuid() or status.st_mode & 0o022)
    return None if is_shared else path


def entry_for(lowered: Any, device: Device, options: dict[str, Any]) -> Path | None:
    """Return the file for a program, named after all that its machine code depends on."""
    where = folder()
    if where is None:
        return None
    settings = _FORMAT, _environment(device), sorted(options.items()), os.environ.get("XLA_FLAGS"), lowered.in_tree
    return where / (hashlib.sha256(f"{settings}{lowered.as_text()}".encode()).hexdigest() + _SUFFIX)


@functools.cache
def _environment(device: Device) -> tuple[Any, ...]:
    unit = device.jax_device
    # A home folder may be shared by machines with different instruction sets.
    processor = [platform.machine(), platform.node()]
    with contextlib.suppress(OSError), open("/proc/cpuinfo") as lines:
        processor[1:] = sorted({line for line in lines if line.startswith(("model name", "flags", "Features"))})
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    versions = sys.version, jax.__version__, jaxlib.__version__, unit.client.platform_version
    return versions, processor, cores, unit.platform, unit.device_kind, unit.id


def load(entry: Path, lowered: Any, device: Device) -> Any:
    """Return the executable in `entry`, or None if there is none or it is damaged."""
    from jax.experimental.serialize_executable import deserialize_and_load

    try:
        contents = entry.read_bytes()
        digest, payload = contents[:_DIGEST_BYTES], contents[_DIGEST_BYTES:]
        if hashlib.sha256(payload).digest() != digest:
            return None
        unit = device.jax_device
        executable = deserialize_and_load(payload, lowered.in_tree, lowered.out_tree, unit.client, [unit])
    except Exception:
        return None
    with contextlib.suppress(OSError):
        entry.touch()
    return executable


def store(entry: Path, executable: Any) -> None:
    """Write an executable to `entry`, and make room by removing the entries that were used longest ago."""
    from jax.experimental.serialize_executable import serialize

    global _allowance
    # An executable that came from JAX's own cache serializes without its machine code.
    if jax.config.values["jax_compilation_cache_dir"] and jax.config.values["jax_enable_compilation_cache"]:
        return
    # A program that calls back into Python cannot be pickled, and the type of that error varies.
    with contextlib.suppress(Exception):
        payload = serialize(executable)[0]
        # What a kill leaves behind has the suffix too, so it is evicted like any other entry.
        descriptor, temporary = tempfile.mkstemp(_SUFFIX, dir=entry.parent)
        try:
            with open(descriptor, "wb") as stream:
                stream.write(hashlib.sha256(payload).digest() + payload)
            os.replace(temporary, entry)
        finally:
            Path(temporary).unlink(missing_ok=True)
        _allowance -= len(payload)
        if _allowance < 0:
            _allowance = MAX_BYTES // 10
            _evict(entry.parent, MAX_BYTES - _allowance)


def _evict(where: Path, room: int) -> None:
    files = []
    for path in where.glob(f"*{_SUFFIX}"):
        with contextlib.suppress(FileNotFoundError):  # another process has evicted it
            files.append((path.stat(), path))
    for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
        room -= status.st_size
        if room < 0:
            path.unlink(missing_ok=True)
