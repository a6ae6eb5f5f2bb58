"""Shape rules and small helpers that several operator families share."""

import functools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from .attributes import Attrs
from .operation import merge_shapes
from .registry import DTypes, Shapes


def same_shape(attrs: Attrs, inputs: Shapes, outputs: Shapes) -> tuple[Shapes, Shapes]:
    """The rule of elementwise operators: all inputs and outputs have one shape."""
    shape = functools.reduce(merge_shapes, (*inputs, *outputs))
    return [shape] * len(inputs), [shape] * len(outputs)


def equal_inputs(attrs: Attrs, inputs: Shapes, outputs: Shapes) -> tuple[Shapes, Shapes]:
    """The rule of operators whose inputs all have one shape."""
    return same_shape(attrs, inputs, [])[0], outputs


def keeps_shape(attrs: Attrs, inputs: Shapes, outputs: Shapes) -> tuple[Shapes, Shapes]:
    """The rule of operators whose first output has the shape of their first input."""
    shape = merge_shapes(inputs[0], outputs[0])
    return [shape, *inputs[1:]], [shape, *outputs[1:]]


def gives(dtype: str) -> Callable[[Attrs, DTypes, DTypes], tuple[DTypes, DTypes]]:
    """Return the dtype rule of an operator whose outputs always have `dtype`."""
    return lambda attrs, inputs, outputs: (inputs, [np.dtype(dtype)] * len(outputs))


def like(scalar: Any, array: Array) -> Array:
    """Convert a Scalar attribute to an array's dtype, truncating for integers as MXNet does."""
    if jnp.issubdtype(array.dtype, jnp.integer):
        return jnp.asarray(scalar).astype("int64").astype(array.dtype)
    return jnp.asarray(scalar).astype(array.dtype)


def normalize_axis(axis: int, ndim: int) -> int:
    """Return a possibly negative axis as a position, checking that it exists."""
    if not -ndim <= axis < ndim:
        raise ValueError(f"axis {axis} is out of range for an array of {ndim} dimensions")
    return axis % ndim
