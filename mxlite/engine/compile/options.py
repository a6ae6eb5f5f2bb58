"""From a lowered program to an executable, with the options that suit its device."""

import functools
from collections.abc import Sequence
from typing import Any

import jax

from ..devices import Device
from ..kernel import Step
from . import disk_cache

_CPU_OPTIONS: dict[str, Any] = {
    # YNNPACK has the faster matrix product, but its other fusions are several times slower than XLA's own loops.
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_DOT",
    "xla_cpu_prefer_vector_width": 512,
    # Older versions drop optimization barriers before they fuse, and then repeat work in each consumer.
    "xla_disable_hlo_passes": "cse_barrier_expander",
}
# Up to this many bytes in the largest array, YNNPACK takes longer to start a product than it saves.
_SMALL = 2**19


def _cpu_options(steps: Sequence[Step]) -> dict[str, Any]:
    options = dict(_CPU_OPTIONS)
    if max(step.largest for step in steps) <= _SMALL:
        options["xla_cpu_experimental_ynn_fusion_type"] = ""
    # Level 3 unrolls a loop over 16 to 24 channels and then vectorizes the wrong axis, which makes several gradients
    # three times slower. Prediction keeps it, because fewer channels gain from it.
    if any(item.is_bundle for step in steps for item in (*step.inputs, *step.outputs)):
        options["xla_backend_optimization_level"] = 2
    return options


def compile_for(device: Device, lowered: Any, steps: Sequence[Step]) -> tuple[Any, bool]:
    """Return the executable of a program of these steps, and whether it came from the disk cache."""
    options = _cpu_options(steps) if device.platform == "cpu" else {}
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
