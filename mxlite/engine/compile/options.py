"""XLA's options for a program."""

import functools
from collections.abc import Sequence
from typing import Any

import jax

from ..devices import Device
from ..kernel import BundleSpec, Step

_CPU_OPTIONS: dict[str, Any] = {
    # YNNPACK has the faster matrix product, but its other fusions are several times slower than XLA's own loops.
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_DOT",
    "xla_cpu_prefer_vector_width": 512,
    # Older versions drop optimization barriers before they fuse, and then repeat work in each consumer.
    "xla_disable_hlo_passes": "cse_barrier_expander",
}
# Up to this many bytes in the largest array, YNNPACK takes longer to start a product than it saves.
_SMALL = 2**19
# XLA's older generator of loops takes half the time, but does not vectorize one that works in place. Up to this many
# bytes that costs a few microseconds.
_TINY = 2**13


def options_for(device: Device, steps: Sequence[Step]) -> dict[str, Any]:
    """Return the options that suit a program of these steps."""
    if not device.is_cpu:
        return {}
    options, specs = dict(_CPU_OPTIONS), {item for step in steps for item in (*step.inputs, *step.outputs)}
    bundles = [item.struct_for("cpu") for item in specs if isinstance(item, BundleSpec)]
    largest = max((item.size * item.dtype.itemsize for item in [*specs, *jax.tree.leaves(bundles)]), default=0)
    if largest <= _SMALL:
        options["xla_cpu_experimental_ynn_fusion_type"] = ""
    if largest <= _TINY:
        options["xla_cpu_use_fusion_emitters"] = False
    # Level 3 unrolls a loop over 16 to 24 channels and then vectorizes the wrong axis, which makes several gradients
    # three times slower. Prediction keeps it, because fewer channels gain from it.
    if bundles:
        options["xla_backend_optimization_level"] = 2
    return options


def compile_with(lowered: Any, device: Device, options: dict[str, Any]) -> Any:
    """Compile with those of the options that this version of JAX has."""
    try:
        return lowered.compile(options)
    except (jax.errors.JaxRuntimeError, ValueError):
        return lowered.compile(dict(item for item in options.items() if _is_known(device, *item)))


@functools.lru_cache(maxsize=64)
def _is_known(device: Device, name: str, value: Any) -> bool:
    try:
        jax.jit(lambda: 0, out_shardings=device.sharding).lower().compile({name: value})
    except (jax.errors.JaxRuntimeError, ValueError):
        return False
    return True
