"""From a lowered program to an executable, with the options that suit its device."""

import functools
from typing import Any

import jax

from . import disk_cache
from .devices import Device

_CPU_OPTIONS: dict[str, Any] = {
    # YNNPACK has the faster matrix product, but its other fusions are several times slower than XLA's own loops.
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_DOT",
    "xla_cpu_prefer_vector_width": 512,
    # Older versions drop optimization barriers before they fuse, and then repeat work in each consumer.
    "xla_disable_hlo_passes": "cse_barrier_expander",
}
# Up to this many bytes in the largest array, YNNPACK takes longer to start a product than it saves.
_SMALL = 2**19


def compile_for(device: Device, lowered: Any, largest: int) -> tuple[Any, bool]:
    """Return the executable, and whether it came from the disk cache. `largest` is the bytes of the largest array."""
    options = dict(_CPU_OPTIONS) if device.platform == "cpu" else {}
    if options and largest <= _SMALL:
        options["xla_cpu_experimental_ynn_fusion_type"] = ""
    entry = disk_cache.entry_for(lowered, device, options)
    executable = entry and disk_cache.load(entry, lowered, device)
    if executable:
        return executable, True
    try:
        executable = lowered.compile(options)
    except (jax.errors.JaxRuntimeError, ValueError):
        # Options come and go between JAX's versions.
        executable = lowered.compile(dict(item for item in options.items() if _is_known(device, *item)))
    if entry is not None:
        disk_cache.store(entry, executable)
    return executable, False


@functools.cache
def _is_known(device: Device, name: str, value: Any) -> bool:
    try:
        jax.jit(lambda: 0, out_shardings=device.sharding).lower().compile({name: value})
    except (jax.errors.JaxRuntimeError, ValueError):
        return False
    return True
