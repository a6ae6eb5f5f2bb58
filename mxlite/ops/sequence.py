"""Operators on batches of padded sequences."""

from typing import Any, Literal

import jax.numpy as jnp
from jax import Array

from .core.attributes import Attrs, Scalar, Shape
from .core.layer_rules import along, check_rank, follows_data
from .core.registry import operator
from .core.rules import keeps_shape, like


def _length_shape(attrs: Attrs, data: Shape) -> dict[str, Shape]:
    check_rank(data, 2, "(time and batch)")
    return {"sequence_length": (data[1 - attrs.axis],)}


_RULES: dict[str, Any] = {
    "inputs": lambda attrs: ("data", "sequence_length") if attrs.use_sequence_length else ("data",),
    "weights": _length_shape,
    "loose": ("sequence_length",),
    "dtypes": follows_data,
}


def _steps_and_lengths(data: Array, lengths: Array, axis: int) -> tuple[Array, Array]:
    """Return the number of each step and the length of each sequence, shaped to broadcast against the data."""
    steps = jnp.arange(data.shape[axis], dtype="int32")
    return along(steps, axis, data.ndim), along(jnp.minimum(lengths.astype("int32"), len(steps)), 1 - axis, data.ndim)


@operator("SequenceMask", shapes=keeps_shape, **_RULES)
def sequence_mask(
    data: Array,
    sequence_length: Array | None = None,
    *,
    use_sequence_length: bool = False,
    value: Scalar = 0.0,
    axis: Literal[0, 1] = 0,
) -> Array:
    """Set the steps past each sequence's length to `value`. Time runs along `axis`, and the batch along the other."""
    if sequence_length is None:
        return data
    steps, lengths = _steps_and_lengths(data, sequence_length, axis)
    return jnp.where(steps < lengths, data, like(value, data))


@operator("SequenceLast", **_RULES)
def sequence_last(
    data: Array, sequence_length: Array | None = None, *, use_sequence_length: bool = False, axis: Literal[0, 1] = 0
) -> Array:
    """Take the last step of each sequence. A length outside 1 to the number of steps is clipped to that range."""
    if sequence_length is None:
        return data[:, -1] if axis else data[-1]
    _, lengths = _steps_and_lengths(data, sequence_length, axis)
    return jnp.take_along_axis(data, jnp.maximum(lengths - 1, 0), axis, mode="promise_in_bounds").squeeze(axis)


@operator("SequenceReverse", shapes=keeps_shape, **_RULES)
def sequence_reverse(
    data: Array, sequence_length: Array | None = None, *, use_sequence_length: bool = False, axis: Literal[0, 1] = 0
) -> Array:
    """Reverse each sequence within its length, leaving the padding where it is."""
    if sequence_length is None:
        return jnp.flip(data, axis)
    steps, lengths = _steps_and_lengths(data, sequence_length, axis)
    sources = jnp.where(steps < lengths, lengths - 1 - steps, steps)
    return jnp.take_along_axis(data, sources, axis, mode="promise_in_bounds")
