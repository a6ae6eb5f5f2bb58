"""From contexts to JAX devices, and the JAX settings under which the engine works."""

import contextlib
import functools
import importlib.metadata
import importlib.util
import json
import os
import subprocess
import sys
from typing import Any, Protocol

import jax

from ..base import MXNetError, warn
from . import cluster
from .host import fork
from .host.allocator import heap
from .host.gpu_memory import grow_on_demand

# Newer versions of JAX deprecate the class.
_sharding_on = getattr(jax.sharding, "make_single_device_sharding", None) or jax.sharding.SingleDeviceSharding
_LIST_KINDS = """
import jax, json
print(json.dumps([device.client.platform_version for device in jax.local_devices() if device.platform != "cpu"]))
"""


class Context(Protocol):
    """What the engine reads of an `mx.Context`."""

    label: str
    device_type: str
    device_id: int


class Device:
    """One JAX device. There is one such object for each, so they compare by identity."""

    # How many have been used.
    count = 0

    def __init__(self, jax_device: Any) -> None:
        Device.count += 1
        self.jax_device = jax_device
        self.platform: str = jax_device.platform
        self.is_cpu = self.platform == "cpu"
        self.sharding = _sharding_on(jax_device)

    def put(self, data: Any) -> Any:
        """Return a new array on this device with the contents of `data`."""
        fork.refuse("Moving an array to a device")
        with jax.enable_x64(True):
            return jax.device_put(data, self.sharding, may_alias=False)

    def wait(self) -> None:
        """Wait for the engine's arrays on this device. Those of the host program have shardings of their own."""
        for array in jax.live_arrays(self.platform):
            with contextlib.suppress(RuntimeError):  # a failure is raised where its array is read
                if array.sharding is self.sharding:
                    array.block_until_ready()


_device = functools.cache(Device)
_by_label: dict[str, Device] = {}


def device_for(ctx: Context) -> Device:
    """Return the device behind a context. The first call starts JAX's backend."""
    found = _by_label.get(ctx.label)
    if found is None:
        found = _by_label[ctx.label] = _device(_accelerator(ctx) if ctx.device_type == "gpu" else _cpu(ctx))
    return found


def first_cpu() -> Device:
    """Return the device of `cpu(0)`. JAX's backend has been started."""
    return _device(jax.local_devices(backend="cpu")[0])


def _prepare_start() -> None:
    if _may_have_accelerators():
        grow_on_demand()
    cluster.join_early()


def accelerators() -> list[Any]:
    """Return this process's JAX devices other than CPUs."""
    _prepare_start()
    return [device for device in jax.local_devices() if device.platform != "cpu"]


def _may_have_accelerators() -> bool:
    return jax.config.values["jax_platforms"] != "cpu" and _has_plugins()


@functools.cache
def _has_plugins() -> bool:
    """Whether anything is installed in the places where JAX looks for backends other than the CPU's."""
    named = importlib.metadata.entry_points(group="jax_plugins") or os.environ.get("PJRT_NAMES_AND_LIBRARY_PATHS")
    return bool(named) or any(map(importlib.util.find_spec, ("jax_plugins", "libtpu")))


def accelerator_kinds() -> list[str]:
    """Describe the platform of each accelerator, without starting JAX here: a process that has done so cannot fork."""
    if not _may_have_accelerators():
        return []
    if not _by_label and not cluster.is_described():
        with contextlib.suppress(OSError, subprocess.CalledProcessError):
            return _kinds_in_a_child(jax.config.values["jax_platforms"] or "", *sorted(os.environ.items()))
    return [device.client.platform_version for device in accelerators()]


@functools.cache
def _kinds_in_a_child(platforms: str, *environment: tuple[str, str]) -> list[str]:
    settings = {**dict(environment), "JAX_PLATFORMS": platforms, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    done = subprocess.run([sys.executable, "-P", "-c", _LIST_KINDS], env=settings, capture_output=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def _cpu(ctx: Context) -> Any:
    heap.keep_freed_memory()
    _prepare_start()
    devices = jax.local_devices(backend="cpu")
    return devices[ctx.device_id % len(devices)]


def _accelerator(ctx: Context) -> Any:
    if os.environ.get("MXLITE_GPU_FALLBACK") == "always":
        return _cpu(ctx)
    # Programs try a GPU in order to learn whether there is one.
    devices = accelerators() if _may_have_accelerators() else []
    if 0 <= ctx.device_id < len(devices):
        return devices[ctx.device_id]
    if os.environ.get("MXLITE_GPU_FALLBACK") == "1":
        _warn_of_fallback()
        return _cpu(ctx)
    if devices:
        raise MXNetError(f"There is no {ctx}: JAX sees {len(devices)} accelerators, numbered from 0.")
    raise MXNetError(
        f"{ctx} needs an accelerator, and JAX sees none. Install JAX's CUDA build with `pip install 'jax[cuda12]'` "
        "(mxlite's [cuda] extra), or set MXLITE_GPU_FALLBACK=1 to run GPU contexts on the CPU."
    )


@functools.cache
def _warn_of_fallback() -> None:
    warn("MXLITE_GPU_FALLBACK=1: GPU contexts without a GPU run on the CPU.")
