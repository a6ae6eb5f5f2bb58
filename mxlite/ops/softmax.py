"""The softmax family."""

from typing import Any, Literal

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .core.attributes import Attrs, DType, Scalar, Shape
from .core.layer_rules import along, along_last_axis, check_rank, follows_data, wide, widened
from .core.registry import DTypes, operator
from .core.rules import keeps_shape, like, normalize_axis, same_shape
from .cpu.softmax import probabilities


def _logits(data: Array, axis: int, temperature: Any, dtype: np.dtype | None) -> Array:
    normalize_axis(axis, data.ndim)
    values = widened(data if dtype is None else data.astype(jnp.promote_types(wide(data.dtype), dtype)))
    return values if temperature is None else values / like(temperature, values)


def _result(values: Array, data: Array, dtype: np.dtype | None) -> Array:
    return values.astype(data.dtype if dtype is None else dtype)


def _length_shape(attrs: Attrs, data: Shape) -> dict[str, Shape]:
    axis = normalize_axis(attrs.axis, len(data))
    return {"length": data[:axis] + data[axis + 1 :] or (1,)}


def _softmax_dtypes(attrs: Attrs, inputs: DTypes, outputs: DTypes) -> tuple[DTypes, DTypes]:
    lengths = [np.dtype("int32") if dtype is None else dtype for dtype in inputs[1:]]
    if attrs.dtype is not None:
        return [inputs[0], *lengths], [attrs.dtype]
    data = outputs[0] if inputs[0] is None else inputs[0]
    return [data, *lengths], [data]


@operator(
    "softmax",
    inputs=lambda attrs: ("data", "length") if attrs.use_length else ("data",),
    weights=_length_shape,
    shapes=keeps_shape,
    loose=("length",),
    dtypes=_softmax_dtypes,
)
def softmax(
    data: Array,
    length: Array | None = None,
    *,
    axis: int = -1,
    temperature: Scalar | None = None,
    dtype: DType | None = None,
    use_length: bool | None = False,
) -> Array:
    """Turn `data / temperature` into probabilities along `axis`. With `use_length`, those past `length` are zero."""
    logits, inside = _logits(data, axis, temperature, dtype), None
    if length is not None:
        limit = length.astype("int32").reshape([1 if i == axis % data.ndim else n for i, n in enumerate(data.shape)])
        inside = along(jnp.arange(data.shape[axis]), axis, data.ndim) < limit
        # A finite filler keeps a row of length zero free of NaN.
        logits = jnp.where(inside, logits, jnp.finfo(logits.dtype).min)
    output = probabilities(logits, axis)
    return _result(output if inside is None else jnp.where(inside, output, 0), data, dtype)


@operator("log_softmax", names_input=True, shapes=same_shape)
def log_softmax(
    data: Array,
    *,
    axis: int = -1,
    temperature: Scalar | None = None,
    dtype: DType | None = None,
    use_length: Literal[False] | None = False,
) -> Array:
    """Compute the logarithm of `softmax`, without underflow."""
    return _result(probabilities(_logits(data, axis, temperature, dtype), axis, log=True), data, dtype)


@operator("softmin", shapes=same_shape)
def softmin(
    data: Array,
    *,
    axis: int = -1,
    temperature: Scalar | None = None,
    dtype: DType | None = None,
    use_length: Literal[False] | None = False,
) -> Array:
    """Compute the `softmax` of `-data`."""
    return _result(probabilities(-_logits(data, axis, temperature, dtype), axis), data, dtype)


@operator("SoftmaxActivation", shapes=same_shape)
def softmax_activation(data: Array, *, mode: Literal["instance", "channel"] = "instance") -> Array:
    """Apply a softmax to each whole sample, or to the channels at each of its positions."""
    if mode == "channel":
        check_rank(data.shape, 2, "(batch, channels)")
    values = widened(data if mode == "channel" else data.reshape(data.shape[0], -1))
    return probabilities(values, 1).reshape(data.shape).astype(data.dtype)


def _class_labels(attrs: Attrs, data: Shape) -> dict[str, Shape]:
    if len(data) != 2:
        raise ValueError(f"data must have the shape (batch, classes), not {data}")
    return {"label": data[:1]}


@operator(
    "softmax_cross_entropy", weights=_class_labels, loose=("label",), dtypes=follows_data, classes=along_last_axis
)
def softmax_cross_entropy(data: Array, label: Array) -> Array:
    """Sum `-log(softmax(data)[label])` over the batch. A probability counts as at least 1e-8, except in backward."""
    chosen = label.astype("int32")[:, None] == jnp.arange(data.shape[1])
    losses = -jnp.where(chosen, probabilities(widened(data), -1, log=True), 0).sum(1)
    capped = lax.stop_gradient(jnp.minimum(losses, -float(np.log(1e-8))))
    return (capped + (losses - lax.stop_gradient(losses))).sum().astype(data.dtype)
