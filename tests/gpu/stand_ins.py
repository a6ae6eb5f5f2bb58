"""Stand-ins for GPUs: JAX's CPU devices from 1 on, which mxlite is told are accelerators.

They run mxlite's code for a GPU, with XLA's code for a CPU. Call `install` before JAX starts.
"""

import collections
import contextlib
from typing import Any, NamedTuple
from unittest import mock

import jax
import numpy as np

from mxlite import context
from mxlite.engine import devices, run, schedule, tracing
from mxlite.engine.compile import options, program


def install(count=2):
    jax.config.update("jax_num_cpu_devices", 1 + count)
    create, live_arrays = devices.Device.__init__, jax.live_arrays

    def label(self, device):
        create(self, device)
        if device.id:
            self.platform, self.is_cpu = "gpu", False

    devices.Device.__init__ = label
    devices.accelerators = context.accelerators = lambda: jax.local_devices(backend="cpu")[1:]
    devices._may_have_accelerators = lambda: True
    devices._cpu = lambda ctx: jax.local_devices(backend="cpu")[0]
    context.accelerator_kinds = lambda: ["cuda"] * count
    jax.live_arrays = lambda platform=None: live_arrays("cpu")


@contextlib.contextmanager
def transfers():
    """Count the bytes that are sent to a stand-in "from the host", "between" two, or copied "within" one."""
    moved, put, launch = collections.Counter(), devices.Device.put, run.Run._launch

    def count(device, arrays):
        for array in () if device.is_cpu else jax.tree.leaves(arrays):
            if isinstance(array, np.ndarray) or array.device.id == 0:
                moved["from the host"] += array.nbytes
            else:
                moved["within" if array.device == device.jax_device else "between"] += array.nbytes

    def counted_put(self, data):
        count(self, data)
        return put(self, data)

    def counted_launch(self, stage, executable, numbers):
        def counted(inputs, *rest):
            count(self._device, [array for array in inputs if isinstance(array, np.ndarray)])
            return executable(inputs, *rest)

        return launch(self, stage, counted if callable(executable) else executable, numbers)

    with mock.patch.object(devices.Device, "put", counted_put), mock.patch.object(run.Run, "_launch", counted_launch):
        yield moved


class Lowered(NamedTuple):
    lowered: Any
    options: dict
    is_heavy: bool


@contextlib.contextmanager
def lowering(sharding=None):
    """Collect new programs, lowered for CUDA. They are not run, and give zeros."""
    found = []

    def build(device, function, arguments, donated, steps):
        placed = {"in_shardings": sharding, "out_shardings": sharding} if sharding else {}
        with tracing(device.platform):
            traced = jax.jit(function, donate_argnums=range(donated), keep_unused=True, **placed).trace(*arguments)
            lowered = traced.lower(lowering_platforms=("cuda",))
        found.append(Lowered(lowered, options.options_for(device, steps), any(step.kernel.heavy for step in steps)))
        return lambda *_: jax.tree.map(lambda item: np.zeros(item.shape, item.dtype), traced.out_info)

    def forget():
        schedule.schedule_for.cache_clear()
        program.program_for.cache_clear()

    forget()
    try:
        with mock.patch.object(program, "build", build):
            yield found
    finally:
        forget()
