"""From contexts to JAX devices, and the JAX settings under which the engine works."""

import contextlib
import functools
import os
import warnings
from collections.abc import Iterator
from typing import Any, Protocol

import jax

from ..base import MXNetError
from . import cluster
from .host.allocator import heap
from .target import targeting

# Newer versions of JAX deprecate the class.
_sharding_on = getattr(jax.sharding, "make_single_device_sharding", None) or jax.sharding.SingleDeviceSharding


class Context(Protocol):
    """What the engine reads of an `mx.Context`."""

    label: str
    device_type: str
    device_id: int


class Device:
    """One JAX device. There is one such object for each, so they compare by identity."""

    def __init__(self, jax_device: Any) -> None:
        self.jax_device = jax_device
        self.platform: str = jax_device.platform
        self.sharding = _sharding_on(jax_device)

    def put(self, data: Any) -> Any:
        """Return a new array on this device with the contents of `data`."""
        with jax.enable_x64(True):
            return jax.device_put(data, self.sharding, may_alias=False)


_device = functools.cache(Device)
_by_label: dict[str, Device] = {}


def device_for(ctx: Context) -> Device:
    """Return the device behind a context. The first call starts JAX's backend."""
    found = _by_label.get(ctx.label)
    if found is None:
        found = _by_label[ctx.label] = _device(_accelerator(ctx) if ctx.device_type == "gpu" else _cpu(ctx))
    return found


def accelerators() -> list[Any]:
    """Return this process's JAX devices other than CPUs."""
    cluster.join_early()
    return [device for device in jax.local_devices() if device.platform != "cpu"]


def _cpu(ctx: Context) -> Any:
    heap.keep_freed_memory()
    cluster.join_early()
    devices = jax.local_devices(backend="cpu")
    return devices[ctx.device_id % len(devices)]


def _accelerator(ctx: Context) -> Any:
    if os.environ.get("MXLITE_GPU_FALLBACK") == "always":
        return _cpu(ctx)
    devices = accelerators()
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
    warnings.warn("MXLITE_GPU_FALLBACK=1: GPU contexts without a GPU run on the CPU.", stacklevel=2)


@contextlib.contextmanager
def tracing(platform: str | None) -> Iterator[None]:
    """Apply the engine's JAX settings on this thread, whatever the host program has chosen."""
    # Accelerators multiply float32 in fewer bits by default. A precision that the user has set wins.
    precision = getattr(jax.config, "jax_default_matmul_precision", None)
    if precision is None and platform != "cpu":
        precision = "highest"
    with (
        jax.enable_x64(True),
        jax.default_matmul_precision(precision),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
        targeting(platform),
    ):
        yield
