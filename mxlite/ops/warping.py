"""Sampling feature maps along a grid, and comparing two of them under displacements."""

import math
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .core.attributes import Shape
from .core.image_rules import check_maps, check_shape, interpolate
from .core.layer_rules import keeps_batch
from .core.registry import operator
from .core.rules import equal_inputs


def _pixel_grid(height: int, width: int, dtype: np.dtype) -> tuple[Array, np.ndarray]:
    """Return each pixel's (x, y), of shape (2, height, width), and the factors that bring them into [0, 2]."""
    grid = jnp.stack(jnp.meshgrid(jnp.arange(width, dtype=dtype), jnp.arange(height, dtype=dtype)))
    return grid, (2 / np.maximum([width - 1, height - 1], 1)).astype(dtype).reshape(2, 1, 1)


@operator("GridGenerator", shapes=keeps_batch, hidden_outputs=1)
def grid_generator(data: Array, *, transform_type: Literal["affine", "warp"], target_shape: Shape = (0, 0)) -> Array:
    """Make a grid for BilinearSampler, from affine matrices of shape (batch, 6) or from a flow in pixels."""
    if transform_type == "warp":
        batch, _, height, width = check_maps(data.shape)
        check_shape("data", data, (batch, 2, height, width), "batch, x and y, height, width")
        grid, factors = _pixel_grid(height, width, data.dtype)
        return (data + grid) * factors - 1
    check_shape("the transform", data, (len(data), 6), "batch, a 2x3 matrix")
    if len(target_shape) != 2 or min(target_shape) < 1:
        raise ValueError(f"an affine transform needs a positive target_shape=(height, width), not {target_shape}")
    grid, factors = _pixel_grid(target_shape[0], target_shape[1], data.dtype)
    x, y = grid * factors - 1
    matrices = data.reshape(-1, 2, 3, 1, 1)
    return matrices[:, :, 0] * x + matrices[:, :, 1] * y + matrices[:, :, 2]


@operator("BilinearSampler", shapes=keeps_batch, hidden_outputs=1, hints=("cudnn_off",))
def bilinear_sampler(data: Array, grid: Array) -> Array:
    """Read the data at each (x, y) of the grid, where -1 and 1 are the edge pixels and zeros lie beyond."""
    batch, _, height, width = check_maps(data.shape)
    check_shape("grid", grid, (batch, 2, *check_maps(grid.shape, "grid")[2:]), "batch, x and y, height, width")
    x, y = (grid[:, 0] + 1) * (width - 1) / 2, (grid[:, 1] + 1) * (height - 1) / 2
    which = jnp.arange(batch, dtype="int32")[:, None, None]
    return interpolate(data.transpose(0, 2, 3, 1), which, y, x).transpose(0, 3, 1, 2)


@operator(
    "SpatialTransformer",
    weights=lambda attrs, data: {"loc": (data[0], 6)},
    shapes=keeps_batch,
    hidden_outputs=2,
    hints=("cudnn_off",),
)
def spatial_transformer(
    data: Array,
    loc: Array,
    *,
    target_shape: Shape = (0, 0),
    transform_type: Literal["affine"],
    sampler_type: Literal["bilinear"],
) -> Array:
    """Resample each image under its affine matrix in `loc`: GridGenerator followed by BilinearSampler."""
    return bilinear_sampler(data, grid_generator(loc, transform_type=transform_type, target_shape=target_shape))


@operator("Correlation", shapes=equal_inputs, hidden_outputs=2, keeps_residuals=True)
def correlation(
    data1: Array,
    data2: Array,
    *,
    kernel_size: int = 1,
    max_displacement: int = 1,
    stride1: int = 1,
    stride2: int = 1,
    pad_size: int = 0,
    is_multiply: bool = True,
) -> Array:
    """Compare patches of `data1` with displaced patches of `data2`, giving one channel for each displacement.

    The measure is the mean product, or without `is_multiply` the mean absolute difference.
    """
    check_shape("data2", data2, check_maps(data1.shape, "data1"), "the shape of data1")
    if kernel_size % 2 == 0 or min(kernel_size, stride1, stride2) < 1 or min(max_displacement, pad_size) < 0:
        raise ValueError(
            "kernel_size must be odd, the strides positive, and max_displacement and pad_size not negative"
        )
    first, second = (jnp.pad(data, [(0, 0)] * 2 + [(pad_size, pad_size)] * 2) for data in (data1, data2))
    inner = (*data1.shape[:2], *(size - 2 * max_displacement for size in first.shape[2:]))
    if min(inner[2:]) < kernel_size:
        raise ValueError(f"the kernel and max_displacement do not fit in the padded data of size {first.shape[2:]}")
    centre = lax.dynamic_slice(first, (0, 0, max_displacement, max_displacement), inner)

    # Without the checkpoint, backward would keep a copy of the data for each displacement.
    @jax.checkpoint
    def compare(corner: Array) -> Array:
        moved = lax.dynamic_slice(second, (0, 0, corner[0], corner[1]), inner)
        return (centre * moved if is_multiply else jnp.where(centre >= moved, centre - moved, moved - centre)).sum(1)

    reach = max_displacement // stride2
    starts = max_displacement + stride2 * np.arange(-reach, reach + 1, dtype="int64")
    maps = lax.map(compare, np.stack(np.meshgrid(starts, starts, indexing="ij"), -1).reshape(-1, 2)).swapaxes(0, 1)
    window = (1, 1, kernel_size, kernel_size)
    totals = lax.reduce_window(maps, np.zeros((), maps.dtype), lax.add, window, (1, 1, stride1, stride1), "VALID")
    return totals / (math.prod(window) * data1.shape[1])
