"""Small operators of the `contrib` namespace: indices, altered gradients, Fourier transforms and sketches."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .core.attributes import Attrs, Axes, Scalar
from .core.image_rules import check_shape
from .core.layer_rules import widened
from .core.operation import failure
from .core.registry import DTypes, PythonOperator, Shapes, operator, register
from .core.rules import gives, keeps_shape, like, normalize_axis, same_shape


@operator("_contrib_index_copy", shapes=keeps_shape, loose=("index_vector",))
def index_copy(old_tensor: Array, index_vector: Array, new_tensor: Array) -> Array:
    """Return `old_tensor` with the rows at `index_vector` replaced by those of `new_tensor`."""
    check_shape("index_vector", index_vector, (index_vector.size,), "indices")
    check_shape("new_tensor", new_tensor, (index_vector.size, *old_tensor.shape[1:]), "indices, a row of old_tensor")
    return old_tensor.at[index_vector.astype("int64")].set(new_tensor)


@operator("_contrib_index_array", dtypes=gives("int64"), differentiable=False)
def index_array(data: Array, *, axes: Axes = None) -> Array:
    """Return each element's own index on a new last axis, or only its parts along `axes`."""
    chosen = range(data.ndim) if axes is None else [normalize_axis(axis, data.ndim) for axis in axes]
    return jnp.stack([lax.broadcasted_iota("int64", data.shape, axis) for axis in chosen], axis=-1)


@operator("_contrib_allclose", dtypes=gives("uint8"), differentiable=False)
def allclose(a: Array, b: Array, *, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = True) -> Array:
    """Return 1 if `abs(a - b) <= atol + rtol * abs(b)` everywhere, and otherwise 0."""
    check_shape("b", b, a.shape, "the shape of a")
    return jnp.allclose(a, b, rtol, atol, equal_nan).astype("uint8")


@operator("_contrib_getnnz", dtypes=gives("int64"), differentiable=False)
def count_nonzero(data: Array, *, axis: int | None = None) -> Array:
    """Count the elements that are not zero, along `axis` or in the whole array."""
    return jnp.count_nonzero(data, axis if axis is None else normalize_axis(axis, data.ndim)).astype("int64")


@operator("_contrib_quadratic", shapes=same_shape)
def quadratic(data: Array, *, a: float = 0.0, b: float = 0.0, c: float = 0.0) -> Array:
    """Compute `a * data**2 + b * data + c`."""
    return ((a * data + b) * data + c).astype(data.dtype)


@jax.custom_jvp
def _with_slope(data: Array, result: Array, slope: Array) -> Array:
    return result


_with_slope.defjvps(lambda tangent, output, data, result, slope: tangent * slope, None, None)


@operator("_contrib_gradientmultiplier", shapes=same_shape, hints=("is_int",))
def gradient_multiplier(data: Array, *, scalar: Scalar = 1.0) -> Array:
    """Pass the values forward, and multiply the gradient by `scalar`. A negative one reverses it."""
    return _with_slope(data, data, like(scalar, data))


@operator("_contrib_round_ste", shapes=same_shape)
def round_straight_through(data: Array) -> Array:
    """Round halves away from zero, and pass the gradient back unchanged."""
    return _with_slope(data, lax.round(widened(data)).astype(data.dtype), like(1, data))


@operator("_contrib_sign_ste", shapes=same_shape)
def sign_straight_through(data: Array) -> Array:
    """Take the sign, and pass the gradient back unchanged."""
    return _with_slope(data, jnp.sign(data), like(1, data))


@operator("_contrib_fft", hints=("compute_size",))
def fft(data: Array) -> Array:
    """Return the Fourier transform of the last axis, with real and imaginary parts in turn."""
    spectrum = jnp.fft.fft(widened(data))
    return jnp.stack([spectrum.real, spectrum.imag], axis=-1).reshape(*data.shape[:-1], -1).astype(data.dtype)


@operator("_contrib_ifft", hints=("compute_size",))
def ifft(data: Array) -> Array:
    """Return the real part of the inverse of `fft`, not divided by the length."""
    if data.shape[-1] % 2:
        raise ValueError("the last axis must hold real and imaginary parts in turn, so its length must be even")
    parts = widened(data)
    return jnp.fft.ifft(lax.complex(parts[..., ::2], parts[..., 1::2]), norm="forward").real.astype(data.dtype)


@operator(
    "_contrib_count_sketch",
    weights=lambda attrs, data: dict.fromkeys("hs", (1, data[-1])),
    hints=("processing_batch_size",),
)
def count_sketch(data: Array, h: Array, s: Array, *, out_dim: int) -> Array:
    """Project the last axis to `out_dim` sums: element i is added to sum `h[0, i]` with the sign `s[0, i]`."""
    zeros = jnp.zeros((*data.shape[:-1], out_dim), data.dtype)
    return zeros.at[..., h[0].astype("int32")].add(data * lax.stop_gradient(s[0]))


def _boolean_mask(data: Array, index: Array, *, axis: int = 0) -> Array:
    """Select the slices along `axis` where the vector `index` is not zero. The result's shape depends on its values."""
    raise ValueError("the shape of its result depends on the values of index, so it cannot be compiled")


def _masked_shapes(attrs: Attrs, inputs: Shapes, outputs: Shapes) -> tuple[Shapes, Shapes]:
    if inputs[0] is None or outputs[0] is not None:
        return inputs, outputs
    axis = normalize_axis(attrs.axis, len(inputs[0]))
    return inputs, [(*inputs[0][:axis], 0, *inputs[0][axis + 1 :])]


def _masked_dtypes(attrs: Attrs, inputs: DTypes, outputs: DTypes) -> tuple[DTypes, DTypes]:
    return inputs, inputs[:1]


class _BooleanMask(PythonOperator):
    def run(
        self, attrs: Attrs, inputs: list[Any], is_train: bool, state: dict[Any, Any]
    ) -> tuple[list[Any], Callable[[list[Any]], Sequence[Any]]]:
        data, index = inputs
        try:
            axis = normalize_axis(attrs.axis, data.ndim)
            check_shape("index", index, (data.shape[axis],), f"the length of data along axis {axis}")
        except ValueError as error:
            raise failure(self, "", error) from None
        chosen = (slice(None),) * axis + (np.flatnonzero(index.asnumpy()),)

        def backward(heads: list[Any]) -> list[Any]:
            gradient = data.zeros_like()
            gradient[chosen] = heads[0]
            return [gradient, None]

        return [data[chosen]], backward


register(
    _BooleanMask("_contrib_boolean_mask", _boolean_mask, shapes=_masked_shapes, dtypes=_masked_dtypes, loose=("index",))
)
