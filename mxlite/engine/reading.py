"""Getting at the data of values."""

import math
from typing import Any

import jax
import numpy as np

from ..base import MXNetError, Shape
from .devices import Context, device_for
from .value import Failure, Value


def resolve(value: Value) -> Any:
    """Return a value's JAX or NumPy array. It is valid only while the caller holds `value`."""
    if value.data is None and value.queue is not None:
        value.queue.request(value)
    if isinstance(value.data, Failure):
        raise MXNetError(value.data.message)
    return value.data


def read(value: Value, offset: int = 0, shape: Shape | None = None) -> np.ndarray:
    """Wait for a value and return a writable NumPy copy of it, or of the elements that fill `shape` from `offset`."""
    try:
        if shape is None:
            return np.array(resolve(value), order="C")
        return np.asarray(resolve(value)).reshape(-1)[offset : offset + math.prod(shape)].reshape(shape).copy()
    except jax.errors.JaxRuntimeError as error:
        raise MXNetError(f"Computing this array failed: {error}") from None


def wait(value: Value) -> None:
    """Wait until a value has been computed."""
    try:
        jax.block_until_ready(resolve(value))
    except jax.errors.JaxRuntimeError as error:
        raise MXNetError(f"Computing this array failed: {error}") from None


def on_device(value: Value, ctx: Context) -> jax.Array:
    """Return a value as a JAX array on the device of `ctx`. It is valid only while the caller holds `value`."""
    data, device = resolve(value), device_for(ctx)
    return data if isinstance(data, jax.Array) and value.device is device else device.put(data)


def place(value: Value, ctx: Context) -> Value:
    """Return `value` if it can serve on `ctx` as it is, or else a copy on that device. A missing GPU raises here."""
    if value.device is None and ctx.device_type != "gpu":
        return value
    device = device_for(ctx)
    # An accelerator gets a host array at once, so that the transfer overlaps the work that it is still doing.
    if value.device is device or (value.device is None and device.is_cpu):
        return value
    return Value(value.spec, device.put(resolve(value)), device, None)
