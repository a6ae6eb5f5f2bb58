"""The NumPy-style functions that choose or combine operators. Each takes the Front first, which users never see."""

import math
from typing import Any

import numpy as np

from ..base import as_list, numeric_types
from .front import Front
from .tables import borrow


def _check_order(order: str) -> None:
    if order not in ("C", "K", "A"):
        raise NotImplementedError(f"Arrays are always stored row by row, so order must be 'C', not {order!r}.")


def _known_now(F: Front, value: Any) -> Any:
    """Read an argument that decides the shape of a result, if it is an array."""
    if isinstance(value, F.kind) and not hasattr(value, "tolist"):
        raise TypeError("Positions and counts that decide the shape of a result must be numbers, not a Symbol.")
    return value.tolist() if hasattr(value, "tolist") else value


# Making arrays


def full(
    F: Front, shape: Any, fill_value: Any, dtype: Any = None, order: str = "C", ctx: Any = None, out: Any = None
) -> Any:
    """Make an array filled with a number, or with copies of an array. Numbers give float32 by default."""
    _check_order(order)
    if not isinstance(fill_value, numeric_types):
        filled = F.call("_npi_broadcast_to", fill_value, shape=shape, ctx=ctx)
        return F.call("_np_copy", filled if dtype is None else filled.astype(dtype), out=out)
    if dtype is None and isinstance(fill_value, (bool, np.bool_)):
        dtype = bool
    return F.call("_npi_full", shape=shape, value=fill_value, dtype=dtype, ctx=ctx, out=out)


def zeros(F: Front, shape: Any, dtype: Any = None, order: str = "C", ctx: Any = None) -> Any:
    """Make an array of zeros, by default of float32."""
    return full(F, shape, 0, dtype, order, ctx)


def ones(F: Front, shape: Any, dtype: Any = None, order: str = "C", ctx: Any = None) -> Any:
    """Make an array of ones, by default of float32."""
    return full(F, shape, 1, dtype, order, ctx)


def empty(F: Front, shape: Any, dtype: Any = None, order: str = "C", ctx: Any = None) -> Any:
    """Make an array whose contents do not matter. They are zeros."""
    return zeros(F, shape, dtype, order, ctx)


def full_like(
    F: Front, a: Any, fill_value: float, dtype: Any = None, order: str = "C", ctx: Any = None, out: Any = None
) -> Any:
    """Fill the shape of `a` with a number, in the dtype of `a` unless another is given."""
    _check_order(order)
    return F.call("_npi_full_like", a, fill_value=fill_value, dtype=dtype, ctx=ctx, out=out)


def zeros_like(F: Front, a: Any, dtype: Any = None, order: str = "C", ctx: Any = None, out: Any = None) -> Any:
    """Make zeros with the shape of `a`, and by default its dtype."""
    return full_like(F, a, 0, dtype, order, ctx, out)


def ones_like(F: Front, a: Any, dtype: Any = None, order: str = "C", ctx: Any = None, out: Any = None) -> Any:
    """Make ones with the shape of `a`, and by default its dtype."""
    return full_like(F, a, 1, dtype, order, ctx, out)


def empty_like(F: Front, prototype: Any, dtype: Any = None, order: str = "C") -> Any:
    """Make an array like `prototype` whose contents do not matter. They are zeros."""
    return zeros_like(F, prototype, dtype, order)


def identity(F: Front, n: int, dtype: Any = None, ctx: Any = None) -> Any:
    """Make the identity matrix of `n` rows."""
    return F.call("_npi_eye", N=n, dtype=dtype, ctx=ctx)


def _spaced(F: Front, op: str, axis: int, **attrs: Any) -> Any:
    if axis not in (0, -1):
        raise ValueError(f"start and stop are numbers, so the result has no axis {axis}.")
    return F.call(op, **attrs)


def linspace(
    F: Front,
    start: float,
    stop: float,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
    ctx: Any = None,
) -> Any:
    """Make `num` evenly spaced values from `start` to `stop`. `retstep` adds the distance between them."""
    values = _spaced(F, "_npi_linspace", axis, start=start, stop=stop, num=num, endpoint=endpoint, dtype=dtype, ctx=ctx)
    return (values, (stop - start) / (num - endpoint) if num > endpoint else math.nan) if retstep else values


def logspace(
    F: Front,
    start: float,
    stop: float,
    num: int = 50,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: Any = None,
    axis: int = 0,
    ctx: Any = None,
) -> Any:
    """Make `num` powers of `base`, with exponents evenly spaced from `start` to `stop`."""
    attrs = {"start": start, "stop": stop, "num": num, "endpoint": endpoint, "base": base}
    return _spaced(F, "_npi_logspace", axis, dtype=dtype, ctx=ctx, **attrs)


# Rearranging


def ravel(F: Front, x: Any, order: str = "C") -> Any:
    """Return the elements as a vector."""
    return F.call("_np_reshape", x, newshape=(-1,), order=order)


def swapaxes(F: Front, a: Any, axis1: int, axis2: int) -> Any:
    """Exchange two axes."""
    return F.call("SwapAxis", a, dim1=axis1, dim2=axis2)


def atleast_1d(F: Front, *arys: Any) -> Any:
    """Turn arrays without axes into vectors."""
    return F.call("_np_atleast_1d", *arys)


def atleast_2d(F: Front, *arys: Any) -> Any:
    """Turn arrays of fewer than two axes into matrices of one row."""
    return F.call("_np_atleast_2d", *arys)


def atleast_3d(F: Front, *arys: Any) -> Any:
    """Add axes of size 1 to arrays of fewer than three."""
    return F.call("_np_atleast_3d", *arys)


def _cut(F: Front, op: str, ary: Any, places: Any, axis: int) -> list[Any]:
    places = _known_now(F, places)
    if not isinstance(places, numeric_types):
        return as_list(F.call(op, ary, indices=(0, *places), axis=axis))
    if int(places) < 1:
        raise ValueError(f"The number of parts must be at least 1, not {places}.")
    return as_list(F.call(op, ary, sections=places, axis=axis))


def split(F: Front, ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    """Cut an axis into a number of equal parts, or before each of a sequence of positions."""
    return _cut(F, "_npi_split_evenly", ary, indices_or_sections, axis)


def array_split(F: Front, ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    """Like `split`, but if the parts cannot be equal the first ones are longer."""
    return _cut(F, "_npi_array_split", ary, indices_or_sections, axis)


def vsplit(F: Front, ary: Any, indices_or_sections: Any) -> list[Any]:
    """Split along the first axis."""
    return split(F, ary, indices_or_sections, 0)


def hsplit(F: Front, ary: Any, indices_or_sections: Any) -> list[Any]:
    """Split along the second axis, or a vector's only one."""
    return _cut(F, "_npi_hsplit", ary, indices_or_sections, 1)


def dsplit(F: Front, ary: Any, indices_or_sections: Any) -> list[Any]:
    """Split along the third axis."""
    return split(F, ary, indices_or_sections, 2)


def repeat(F: Front, a: Any, repeats: Any, axis: int | None = None) -> Any:
    """Repeat each element along `axis`, or in the flattened array. `repeats` may hold a count for each."""
    repeats = _known_now(F, repeats)
    if isinstance(repeats, numeric_types):
        return F.call("repeat", a, repeats=repeats, axis=axis)
    return borrow(F, "repeat", a, list(map(int, repeats)), axis)


def _positions(F: Front, obj: Any) -> Any:
    """Return the positions for `delete` or `insert`, with floats as integers because that is the default dtype."""
    found = np.asarray(_known_now(F, obj))
    return obj if isinstance(obj, slice) else (found if found.dtype == bool else found.astype(int)).tolist()


def delete(F: Front, arr: Any, obj: Any, axis: int | None = None) -> Any:
    """Leave out the slices of `axis`, or the elements of the flattened array, at the positions `obj`."""
    positions = _positions(F, obj)
    return borrow(F, "delete", arr, slice(0) if positions == [] else positions, axis)


def insert(F: Front, arr: Any, obj: Any, values: Any, axis: int | None = None) -> Any:
    """Put `values` before the positions `obj`, along `axis` or in the flattened array."""
    return borrow(F, "insert", arr, _positions(F, obj), values, axis)


def pad(
    F: Front, x: Any, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0, reflect_type: str = "even"
) -> Any:
    """Extend the axes by `pad_width`: one width, a pair of widths, or a pair for each axis."""
    attrs = {"constant_value": constant_values, "reflect_type": reflect_type}
    return F.call("_npi_pad", x, pad_width=pad_width, mode=mode, **attrs)


# Choosing and ordering


def take(F: Front, a: Any, indices: Any, axis: int | None = None, mode: str = "raise", out: Any = None) -> Any:
    """Take slices of `axis`, or elements of the flattened array. `mode` says what an index out of range does."""
    source = ravel(F, a) if axis is None else F.operand(a)
    if isinstance(indices, (list, tuple, range, int)):
        indices = np.asarray(indices).astype("int64")
    if mode == "raise" and F.check_positions(indices, source, axis or 0):
        mode = "wrap"
    return F.call("take", source, indices, axis=axis or 0, mode=mode, out=out)


def where(F: Front, condition: Any, x: Any = None, y: Any = None) -> Any:
    """Take `x` where `condition` holds and `y` elsewhere. Without them, return the positions where it holds."""
    if x is None and y is None and "nonzero" in F.functions:
        return F.functions["nonzero"](condition)
    if x is None or y is None:
        raise ValueError("where() needs both x and y.")
    if isinstance(x, numeric_types):
        if isinstance(y, numeric_types):
            return F.call("_npi_where_scalar2", condition, x=x, y=y)
        return F.call("_npi_where_lscalar", condition, F.beside(y, x), scalar=x)
    if isinstance(y, numeric_types):
        return F.call("_npi_where_rscalar", condition, F.beside(x, y), scalar=y)
    return F.call("_npi_where", condition, x, y)


def clip(F: Front, a: Any, a_min: Any, a_max: Any, out: Any = None) -> Any:
    """Limit the elements to a range. A bound may be a number, an array or None."""
    if a_min is None and a_max is None:
        raise ValueError("clip() needs at least one of a_min and a_max.")
    low, high = -math.inf if a_min is None else a_min, math.inf if a_max is None else a_max
    if isinstance(low, numeric_types) and isinstance(high, numeric_types):
        for bound in filter(math.isfinite, (low, high)):
            a = F.beside(a, bound)
        return F.call("clip", a, a_min=low, a_max=high, out=out)
    raised = a if a_min is None else F.functions["maximum"](a, a_min)
    return F.call("_np_copy", raised, out=out) if a_max is None else F.functions["minimum"](raised, a_max, out)


def _check_no_fields(order: Any) -> None:
    if order is not None:
        raise NotImplementedError("Arrays have no fields to sort by, so order must be None.")


def sort(F: Front, a: Any, axis: int | None = -1, kind: str | None = None, order: None = None) -> Any:
    """Sort along `axis`, or the flattened array. Every `kind` of sort is stable."""
    _check_no_fields(order)
    return F.call("sort", a, axis=axis)


def argsort(F: Front, a: Any, axis: int | None = -1, kind: str | None = None, order: None = None) -> Any:
    """Return the positions that would sort along `axis`, or the flattened array. Every `kind` of sort is stable."""
    _check_no_fields(order)
    return F.call("argsort", a, axis=axis, dtype="int64")


# Computing


def nan_to_num(
    F: Front, x: Any, copy: bool = True, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Any:
    """Replace NaN with `nan`, and infinities with large numbers or those given. Without `copy`, do it in place."""
    return F.call("_npi_nan_to_num", x, nan=nan, posinf=posinf, neginf=neginf, out=None if copy else x)


def diff(F: Front, a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    """Subtract each element from the next along `axis`, `n` times over, after adding the given ends."""
    if prepend is None and append is None:
        return F.call("_npi_diff", a, n=n, axis=axis)
    return borrow(F, "diff", a, n, axis, prepend, append)


def average(F: Front, a: Any, axis: Any = None, weights: Any = None, returned: bool = False, out: Any = None) -> Any:
    """Average with `weights` along `axis`, or over all elements. `returned` adds the sums of the weights."""
    inputs = (a,) if weights is None else (a, weights)
    return F.call("_npi_average", *inputs, axis=axis, returned=returned, weighted=weights is not None, out=out)


def percentile(
    F: Front,
    a: Any,
    q: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: bool | None = None,
    interpolation: str = "linear",
    keepdims: bool = False,
) -> Any:
    """Find the values below which `q` percent of the elements lie. The input is never overwritten."""
    attrs = {"axis": axis, "interpolation": interpolation, "keepdims": keepdims, "out": out}
    if not isinstance(q, F.kind) and not np.all((np.asarray(q) >= 0) & (np.asarray(q) <= 100)):
        raise ValueError(f"Percentiles lie from 0 to 100, and quantiles from 0 to 1, but this asks for {q} percent.")
    if isinstance(q, numeric_types):
        return F.call("_npi_percentile", a, q_scalar=q, **attrs)
    return F.call("_npi_percentile", a, q, **attrs)


def quantile(F: Front, a: Any, q: Any, *args: Any, **kwargs: Any) -> Any:
    """Like `percentile`, with `q` from 0 to 1."""
    return percentile(F, a, q * 100 if isinstance(q, F.kind) else np.multiply(q, 100.0), *args, **kwargs)


def tensordot(F: Front, a: Any, b: Any, axes: Any = 2) -> Any:
    """Sum products over the last `axes` axes of `a` and the first of `b`, or over the axes that a pair names."""
    if isinstance(axes, numeric_types):
        return F.call("_npi_tensordot_int_axes", a, b, axes=axes)
    if len(axes) != 2:
        raise ValueError(f"axes must be a count, or the axes of a and those of b, not {axes}.")
    return F.call("_npi_tensordot", a, b, a_axes_summed=axes[0], b_axes_summed=axes[1])


def einsum(F: Front, subscripts: str, *operands: Any, out: Any = None, optimize: Any = False) -> Any:
    """Sum products as Einstein's notation says. The order of the sums is optimized, whatever `optimize` is."""
    return F.call("_npi_einsum", *operands, subscripts=subscripts, out=out)
