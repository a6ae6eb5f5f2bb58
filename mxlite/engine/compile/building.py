"""From a JAX function to an executable: lowered, found on disk or compiled, and logged."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import jax

from ..devices import Device
from ..host import fork
from ..host.allocator import heap
from ..host.threads import mark_as_batch
from ..kernel import Step
from ..target import tracing
from . import disk_cache, options
from .log import Compile, compiles


def build(
    device: Device, function: Callable[..., Any], arguments: Sequence[Any], donated: int, steps: Sequence[Step]
) -> Callable[..., Any]:
    """Compile a function of some steps for arguments like these. The first `donated` give up their buffers."""
    fork.refuse(", ".join(step.kernel.name for step in steps))
    start = time.perf_counter()
    heap.open_holes()
    jitted = jax.jit(
        function,
        in_shardings=device.sharding,
        out_shardings=device.sharding,
        donate_argnums=range(donated),
        # The disk cache tells programs apart by their text, which must therefore show every input.
        keep_unused=True,
    )
    with tracing(device.platform):
        lowered, chosen = jitted.lower(*arguments), options.options_for(device, steps)
        entry = disk_cache.entry_for(lowered, device, chosen)
        executable = loaded = entry and disk_cache.load(entry, lowered, device)
        if not loaded:
            executable = options.compile_with(lowered, device, chosen)
            if entry is not None:
                disk_cache.store(entry, executable)
    heap.release_if_grown()
    if device.is_cpu:
        mark_as_batch()
    names, heavy = tuple(step.kernel.name for step in steps), any(step.kernel.heavy for step in steps)
    compiles.add(Compile(names, heavy, time.perf_counter() - start, bool(loaded)))
    return executable  # type: ignore[return-value]
