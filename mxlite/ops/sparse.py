"""The forms in which operators work on the stored entries of sparse arrays, and the storage of their results."""

import functools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp

from ..engine import sparse
from ..engine.sparse import Sparse
from ..engine.tables import dense, rows_of
from .core.attributes import Attrs
from .core.registry import SPARSE_RULES
from .core.storage import Form, Kind, Plain, Rule

Choice = Callable[..., Form | None]


def _rule(names: str, **facts: Any) -> Callable[[Choice], Choice]:
    def register(choose: Choice) -> Choice:
        SPARSE_RULES.update(dict.fromkeys(names.split(), Rule(choose, **facts)))
        return choose

    return register


def _is_sparse(kind: Kind) -> bool:
    return kind.stype != "default"


# Element by element


def _on_entries(plain: Plain, data: Sparse) -> Sparse:
    return data.holding(plain(data.entries)[0])


@_rule(
    "abs arcsin arcsinh arctan arctanh cbrt ceil degrees expm1 fix floor log1p negative radians relu rint round sign "
    "sin sinh sqrt square tan tanh trunc _copy _copyto Cast BlockGrad make_loss _mul_scalar _div_scalar"
)
def _keeping_zeros(attrs: Attrs, data: Kind) -> Form | None:
    return Form(data.stype, _on_entries) if _is_sparse(data) else None


def _keeping_zeros_if(holds: Callable[[Attrs], bool], attrs: Attrs, data: Kind) -> Form | None:
    return _keeping_zeros(attrs, data) if holds(attrs) else None


_CONDITIONS: dict[str, Callable[[Attrs], bool]] = {
    "clip": lambda attrs: attrs.a_min <= 0 <= attrs.a_max,
    "_contrib_quadratic": lambda attrs: attrs.c == 0,
    "_plus_scalar _minus_scalar _not_equal_scalar": lambda attrs: attrs.scalar == 0,
    "_equal_scalar": lambda attrs: attrs.scalar != 0,
    "_greater_scalar": lambda attrs: attrs.scalar >= 0,
    "_greater_equal_scalar": lambda attrs: attrs.scalar > 0,
    "_lesser_scalar": lambda attrs: attrs.scalar <= 0,
    "_lesser_equal_scalar": lambda attrs: attrs.scalar < 0,
}
for _names, _holds in _CONDITIONS.items():
    _rule(_names, reads_numbers=True)(functools.partial(_keeping_zeros_if, _holds))


@_rule("zeros_like")
def _zeros_like(attrs: Attrs, data: Kind) -> Form | None:
    return Form(data.stype, lambda plain, data: sparse.zeros(sparse.spec_of(data))) if _is_sparse(data) else None


@_rule("cast_storage")
def _cast_storage(attrs: Attrs, data: Kind) -> Form:
    # Leaving out zeros would lose their gradient.
    return Form(attrs.stype, lambda plain, array: array if attrs.stype == data.stype else dense(array))


@_rule("add_n elemwise_add broadcast_add")
def _add(attrs: Attrs, *terms: Kind) -> Form | None:
    if len({term.shape for term in terms}) > 1:
        return None
    stype = terms[0].stype if len(set(terms)) == 1 else "default"
    return Form(stype, lambda plain, *arrays: sparse.total(arrays))


@_rule("elemwise_sub broadcast_sub")
def _subtract(attrs: Attrs, lhs: Kind, rhs: Kind) -> Form | None:
    form = _add(attrs, lhs, rhs)
    return form and form._replace(compute=lambda plain, lhs, rhs: sparse.total([lhs, sparse.mapped(jnp.negative, rhs)]))


def _spread(other: Any, array: Sparse) -> Any:
    """Return what an array that is broadcast against a sparse one has at its keys."""
    if other.shape == array.shape:
        return sparse.sampled(other, array)
    other = other.reshape((1,) * (array.ndim - other.ndim) + other.shape)
    return sparse.take(other, *array.coordinates())


def _by_first(plain: Plain, lhs: Sparse, rhs: Any) -> Sparse:
    # The padding is divided by one.
    stored = lhs.is_stored().reshape(-1, *[1] * (lhs.entries.ndim - 1))
    return lhs.holding(plain(lhs.entries, jnp.where(stored, _spread(rhs, lhs), jnp.ones((), rhs.dtype)))[0])


def _broadcasts(small: Kind, large: Kind) -> bool:
    fits = all(size in (1, own) for size, own in zip(small.shape[::-1], large.shape[::-1]))
    return fits and len(small.shape) <= len(large.shape) and not _is_sparse(small)


@_rule("elemwise_mul")
def _multiply(attrs: Attrs, lhs: Kind, rhs: Kind) -> Form | None:
    if lhs.shape != rhs.shape or {lhs.stype, rhs.stype} in ({"default"}, {"csr", "row_sparse"}):
        return None
    if _is_sparse(lhs):
        return Form(lhs.stype, _by_first)
    return Form(rhs.stype, lambda plain, lhs, rhs: _by_first(plain, rhs, lhs))


@_rule("broadcast_mul")
def _scale(attrs: Attrs, lhs: Kind, rhs: Kind) -> Form | None:
    return Form(lhs.stype, _by_first) if _is_sparse(lhs) and (lhs == rhs or _broadcasts(rhs, lhs)) else None


@_rule("broadcast_div")
def _divide(attrs: Attrs, lhs: Kind, rhs: Kind) -> Form | None:
    return _scale(attrs, lhs, rhs) if lhs.shape != rhs.shape else None


# Sums


def _axes(attrs: Attrs, data: Kind) -> tuple[int, ...] | None:
    """Return the axes that are reduced, or None if they are not valid."""
    every, named = range(len(data.shape)), attrs.axis or ()
    chosen = {axis % len(every) for axis in named if -len(every) <= axis < len(every)}
    if len(chosen) != len(named):
        return None
    return tuple(axis for axis in every if not named or (axis in chosen) != getattr(attrs, "exclude", False))


def _summed(array: Sparse, axes: tuple[int, ...], keepdims: bool) -> Any:
    places = array.coordinates()
    own = tuple(axis - len(places) + 1 for axis in axes if axis >= len(places))
    entries = array.entries.sum(own, array.dtype, keepdims=True)
    shape = tuple(1 if axis in axes else size for axis, size in enumerate(array.shape))
    if all(axis in axes for axis in range(len(places))):
        result = entries.sum(0, array.dtype).reshape(shape)
    else:
        index = tuple(jnp.zeros_like(place) if axis in axes else place for axis, place in enumerate(places))
        result = jnp.zeros(shape, array.dtype).at[index].add(entries, mode="drop")
    return result if keepdims else result.squeeze(axes).reshape(result.squeeze(axes).shape or (1,))


def _reduction(name: str, attrs: Attrs, data: Kind) -> Form | None:
    axes = _axes(attrs, data)
    if not _is_sparse(data) or axes is None:
        return None
    if name == "_square_sum" and data.stype == "row_sparse" and attrs.keepdims and 0 not in axes:
        return Form("row_sparse", _on_entries)

    def compute(plain: Plain, array: Sparse) -> Any:
        result = _summed(sparse.mapped(jnp.square, array) if name == "_square_sum" else array, axes, attrs.keepdims)
        count = functools.reduce(lambda size, axis: size * data.shape[axis], axes, 1.0)
        return (result / count).astype(array.dtype) if name == "mean" else result

    return Form("default", compute)


for _name in ("sum", "mean", "_square_sum"):
    _rule(_name)(functools.partial(_reduction, _name))


@_rule("norm")
def _norm(attrs: Attrs, data: Kind) -> Form | None:
    def compute(plain: Plain, array: Sparse) -> Any:
        return plain(array.entries)[0].reshape((1,) * (array.ndim if attrs.keepdims else 1))

    return Form("default", compute) if _is_sparse(data) and not attrs.axis else None


@_rule("_contrib_getnnz")
def _count(attrs: Attrs, data: Kind) -> Form | None:
    def compute(plain: Plain, array: Sparse) -> Any:
        return _summed(array.holding(jnp.ones_like(array.keys)), (0, 1) if attrs.axis is None else (attrs.axis,), False)

    return Form("default", compute) if data.stype == "csr" and attrs.axis in (None, 0, 1) else None


# Products and look-ups


def _product(matrix: Sparse, transposed: bool, look_up: Callable[[Any], Any]) -> Sparse:
    """Multiply a csr matrix by an array whose rows `look_up` gives. Each stored value makes one row of the result."""
    outer, inner = matrix.coordinates()[:: -1 if transposed else 1]
    rows = look_up(inner)
    terms = matrix.entries.reshape(-1, *[1] * (rows.ndim - 1)) * rows
    return Sparse("row_sparse", (matrix.shape[transposed], *rows.shape[1:]), outer, terms, is_tidy=False)


def _columns_of(array: Any) -> Callable[[Any], Any]:
    return lambda keys: jnp.take(dense(array), keys, axis=1, mode="clip").T


def _dot_table(attrs: Attrs, has_csr: bool) -> int | None:
    return 1 if has_csr and not (attrs.transpose_a or attrs.transpose_b) else None


@_rule("dot", table=_dot_table)
def _dot(attrs: Attrs, lhs: Kind, rhs: Kind) -> Form | None:
    flips_a, flips_b, wanted = attrs.transpose_a, attrs.transpose_b, attrs.forward_stype
    if lhs.shape[0 if flips_a else -1] != rhs.shape[-1 if flips_b else 0]:
        return None
    if lhs.stype == "csr" and (len(rhs.shape) == 2 or not flips_b):
        stype = wanted or ("row_sparse" if flips_a and not flips_b and rhs.stype != "csr" else "default")
        is_table = not flips_b and rhs.stype != "csr"

        def by_rows(plain: Plain, matrix: Sparse, other: Any) -> Any:
            other = other if is_table else dense(other, "dot")
            product = _product(matrix, flips_a, _columns_of(other) if flips_b else functools.partial(rows_of, other))
            return product if stype == "row_sparse" else dense(product)

        return Form(stype, by_rows, 1 if is_table else None)
    if rhs.stype == "csr" and lhs == Kind("default", lhs.shape[:2]) and len(lhs.shape) == 2:
        stype = wanted or ("default" if flips_a else "csr")

        def by_columns(plain: Plain, other: Any, matrix: Sparse) -> Any:
            flipped = _product(
                matrix, not flips_b, functools.partial(rows_of, other) if flips_a else _columns_of(other)
            )
            if stype != "csr":
                return dense(flipped).T
            flipped, (width, height) = sparse.tidied(flipped), flipped.shape
            keys = jnp.where(flipped.is_stored(), jnp.arange(height)[:, None] * width + flipped.keys, height * width)
            return Sparse("csr", (height, width), keys.ravel(), flipped.entries.T.ravel(), is_tidy=False)

        return Form(stype, by_columns)
    return None


@_rule("FullyConnected")
def _fully_connected(attrs: Attrs, data: Kind, *weights: Kind) -> Form | None:
    def compute(plain: Plain, matrix: Sparse, weight: Any, bias: Any = None) -> Any:
        product = dense(_product(matrix, False, _columns_of(weight)))
        return product if bias is None else product + dense(bias)

    return Form("default", compute) if data.stype == "csr" else None


def _look_up(plain: Plain, data: Any, weight: Any) -> Any:
    indices = dense(data, "Embedding").astype("int64").ravel()
    height = weight.shape[0]
    clipped = jnp.clip(indices, 0, height - 1)
    # One more row is looked up and not used, so that the gradient's keys show whether an index was outside the table.
    verdict = jnp.where((clipped == indices).all(), height, sparse.FAULT)
    return rows_of(weight, jnp.append(clipped, verdict))[:-1].reshape(*data.shape, *weight.shape[1:])


@_rule("Embedding", table=lambda attrs, has_csr: 1 if attrs.sparse_grad else None)
@_rule("_contrib_SparseEmbedding", table=lambda attrs, has_csr: 1)
def _embedding(attrs: Attrs, data: Kind, weight: Kind) -> Form | None:
    return Form("default", _look_up, 1) if weight.stype != "csr" else None


@_rule("_sparse_retain", table=lambda attrs, has_csr: 0)
def _retain(attrs: Attrs, data: Kind, indices: Kind) -> Form | None:
    def compute(plain: Plain, table: Any, indices: Any) -> Sparse:
        keys, height = dense(indices).astype("int64").ravel(), table.shape[0]
        keys = jnp.append(jnp.where((keys >= 0) & (keys < height), keys, height), height)
        keys = sparse.tidied(Sparse("row_sparse", (height,), keys, jnp.zeros_like(keys), is_tidy=False)).keys
        return Sparse("row_sparse", table.shape, keys, None).holding(rows_of(table, keys))

    return Form("row_sparse", compute, 0) if data.stype != "csr" else None


@_rule(
    "sgd_update sgd_mom_update mp_sgd_update mp_sgd_mom_update adam_update ftrl_update _sparse_adagrad_update "
    "_contrib_group_adagrad_update"
)
def _lazy_update(attrs: Attrs, weight: Kind, grad: Kind, *states: Kind) -> Form | None:
    def compute(plain: Plain, weight: Any, grad: Sparse, *states: Any) -> list[Any]:
        tables = list(map(dense, (weight, *states)))
        return sparse.update_rows(lambda entries, rows, *others: plain(rows, entries, *others), grad, tables)

    fits = grad.shape == weight.shape and all(state.shape[:1] == weight.shape[:1] for state in states)
    is_lazy = grad.stype == "row_sparse" and getattr(attrs, "lazy_update", True)
    return Form(weight.stype, compute) if fits and is_lazy else None
