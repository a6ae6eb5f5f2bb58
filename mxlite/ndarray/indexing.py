"""`x[key]` and `x[key] = value`: which selections are views, and which operator serves the others."""

import math
import operator
from typing import Any, NamedTuple

import numpy as np

from .. import engine
from ..base import Shape, numeric_types
from ..error import ArgumentError, OutOfRangeError
from ..ops.subscript import INDEX_ARRAY
from ..tape import state
from ..util import is_np_shape
from .cell import Cell
from .dispatch import check_writable, invoke, write

_EVERYTHING = slice(None)


class Selection(NamedTuple):
    """What integers and slices select: for each axis the lowest position, the count and the step; and the shape."""

    starts: Shape
    counts: Shape
    steps: Shape
    shape: Shape

    def offset(self, whole: Shape) -> int | None:
        """Return where the selection begins among the elements, if it is one run of them."""
        offset, stride, is_full = 0, 1, True
        for start, count, step, size in zip(self.starts[::-1], self.counts[::-1], self.steps[::-1], whole[::-1]):
            if count > 1 and (step != 1 or not is_full):
                return None
            is_full &= count == size
            offset += start * stride
            stride *= size
        return offset if all(self.counts) else 0


def _items(array: Cell, key: Any) -> list[Any]:
    """Return a key's items as None, integers, slices of integers and index arrays, with an item for every axis."""
    items = [_plain(item) for item in (key if isinstance(key, tuple) else (key,))]
    rank = len(array._spec.shape)
    used = sum(item.ndim if _is_mask(item) else 1 for item in items if item is not None and item is not ...)
    if used > rank:
        raise IndexError(f"Too many indices: {used} for an array of shape {array._spec.shape}.")
    gaps = [at for at, item in enumerate(items) if item is ...]
    if len(gaps) > 1:
        raise IndexError("An index can have only one ellipsis (...).")
    gap = gaps[0] if gaps else len(items)
    items[gap : gap + 1] = [_EVERYTHING] * (rank - used)
    return [part for item in items for part in (np.nonzero(item) if _is_mask(item) else (item,))]


def _is_mask(item: Any) -> bool:
    return isinstance(item, np.ndarray) and item.dtype == bool


def _plain(item: Any) -> Any:
    if item is None or item is ... or isinstance(item, slice):
        return item
    if isinstance(item, Cell):
        return item.asnumpy() if item._spec.dtype == bool else item  # type: ignore[attr-defined]
    if isinstance(item, (int, np.integer)):
        return operator.index(item)
    if isinstance(item, (list, tuple, range, np.ndarray)):
        found = np.asarray(item)
        if found.dtype.kind in "biuf":
            return found if found.dtype == bool else found.astype("int64")
    raise IndexError(f"An index must be an integer, a slice, a list or an array, not {item!r}.")


def _checked(index: Any, axis: int, whole: Shape) -> Any:
    """Return positions along an axis, counted from its start."""
    size = whole[axis]
    for position in (index,) if isinstance(index, int) else (index.min(), index.max()) if index.size else ():
        if not -size <= position < size:
            raise OutOfRangeError(f"Index {position} is out of bounds for axis {axis} of an array of shape {whole}.")
    return index % size if size else index


def _selection(array: Cell, items: list[Any]) -> Selection:
    whole = array._spec.shape
    ranges: list[Any] = []
    shape = []
    for item in items:
        if item is None:
            shape.append(1)
        elif isinstance(item, int):
            start = _checked(item, len(ranges), whole)
            ranges.append(range(start, start + 1))
        else:
            ranges.append(range(*item.indices(whole[len(ranges)])))
            shape.append(len(ranges[-1]))
    return Selection(
        tuple(min(part[0], part[-1]) if part else 0 for part in ranges),
        tuple(map(len, ranges)),
        tuple(part.step if len(part) > 1 else 1 for part in ranges),
        tuple(shape) if shape or array.numpy_semantics or is_np_shape() else (1,),
    )


def _pattern(array: Cell, items: list[Any]) -> tuple[tuple[Any, ...], list[Cell]]:
    """Return the attribute and the index inputs of `_subscript`. Integers count as index arrays, as in NumPy."""
    pattern: list[Any] = []
    indices, axis = [], 0
    for item in items:
        if item is None or isinstance(item, slice):
            bounds = item and (item.start, item.stop, item.step)
            pattern.append(bounds and tuple(None if bound is None else operator.index(bound) for bound in bounds))
        else:
            pattern.append(INDEX_ARRAY)
            if not isinstance(item, Cell):
                item = _from_host(array, np.array(_checked(item, axis, array._spec.shape), "int64"))
            elif state.tracer is None:
                _checked(item._read().astype("int64"), axis, array._spec.shape)
            indices.append(item)
        axis += item is not None
    return tuple(pattern), indices


def _is_basic(items: list[Any]) -> bool:
    return not any(isinstance(item, (Cell, np.ndarray)) for item in items)


def _from_host(like: Cell, data: np.ndarray) -> Any:
    return like.result_class._holding(engine.from_host(data), like._ctx)


def is_watched() -> bool:
    """Whether every result must come from an operator, because a tape or a tracer is following."""
    return state.recording or state.tracer is not None


def view(array: Cell, shape: Shape, offset: int, op: str, attrs: dict[str, Any]) -> Any:
    """Return a view. To a tape or a tracer it is the result of an operator that gives the same values."""
    found = array._viewed(shape, offset)
    if is_watched():
        tracer, state.tracer = state.tracer, None
        if tracer is not None:
            state.tracer = lambda operation, inputs, _: tracer(operation, inputs, [found])
        try:
            result = invoke(op, (array,), attrs)
        finally:
            state.tracer = tracer
        found._node = result._node
        found._view.remember(result.value)
    return found


def get_item(array: Cell, key: Any) -> Any:
    """Return `array[key]`: a view if it is one run of the elements, and a copy otherwise."""
    items = _items(array, key)
    if not _is_basic(items):
        pattern, indices = _pattern(array, items)
        return invoke("_subscript", (array, *indices), {"pattern": pattern})
    selection = _selection(array, items)
    offset = selection.offset(array._spec.shape)
    if offset is not None:
        return view(array, selection.shape, offset, "_strided", selection._asdict())
    if not is_watched() and (data := array.value.on_host) is not None:
        return _from_host(array, data[tuple(items)].copy())
    return invoke("_strided", (array,), selection._asdict())


def set_item(array: Cell, key: Any, value: Any) -> None:
    """Do `array[key] = value`, converting the value to the array's dtype and broadcasting it."""
    check_writable(array)
    if (key is ... or (type(key) is slice and key == _EVERYTHING)) and _replace(array, value):
        return
    items = _items(array, key)
    source = value if isinstance(value, Cell) else _from_host(array, converted(value, array._spec.dtype))
    if _is_basic(items):
        selection = _selection(array, items)
        op, inputs, attrs = "_strided_assign", [array, source], selection._asdict()
        offset = selection.offset(array._spec.shape)
        if offset is not None and not is_watched() and _is_at(source, array._viewed(selection.shape, offset)):
            return
    else:
        pattern, indices = _pattern(array, items)
        op, inputs, attrs = "_subscript_assign", [array, source, *indices], {"pattern": pattern}
    if is_watched() or not _set_on_host(array, items, source):
        invoke(op, inputs, attrs, out=array)


def _is_at(source: Cell, place: Cell) -> bool:
    """Whether two arrays are the same view, as after `x[i] += y`."""
    first, second = source._view, place._view
    if first is None or second is None:
        return False
    return first.base is second.base and first.offset == second.offset and source._spec is place._spec


def converted(value: Any, dtype: np.dtype) -> np.ndarray:
    """Return a private NumPy array of `dtype`. Numbers that do not fit are truncated or wrapped, as C would."""
    try:
        found = np.asarray(value)
        if found.dtype.kind == "c":
            raise ValueError(f"it holds {found.dtype}")
        with np.errstate(invalid="ignore", over="ignore"):
            return found.astype(dtype, order="C")
    except (ValueError, TypeError) as error:
        raise TypeError(f"A {type(value).__name__} cannot be converted to an array of {dtype}: {error}") from None


def filled(shape: Shape, dtype: np.dtype, number: Any) -> engine.Value:
    """Return a host value that holds one number throughout."""
    if number == 0 and math.copysign(1, number) > 0:
        return engine.zeros(engine.spec(shape, dtype))
    return engine.from_host(np.full(shape, converted(number, dtype)))


def _replace(array: Cell, value: Any) -> bool:
    """Replace all the contents without running anything, if the value allows it."""
    spec = array._spec
    if state.tracer is not None:
        return False
    if isinstance(value, Cell):
        if value._spec is not spec:
            return False
        write((array,), (value,), "Assignment")
        return True
    if isinstance(value, numeric_types):
        if array._ctx.device_type == "gpu":
            return False
        array.assign(filled(spec.shape, spec.dtype, value))
    else:
        array.assign(engine.from_host(_broadcast(converted(value, spec.dtype), spec.shape)))
    if state.recording:
        array._node = None
    return True


def _broadcast(data: np.ndarray, shape: Shape) -> np.ndarray:
    if data.shape == shape:
        return data
    whole = np.empty(shape, data.dtype)
    _store(whole, ..., data)
    return whole


def _store(buffer: np.ndarray, key: Any, data: np.ndarray) -> None:
    try:
        buffer[key] = data.reshape(()) if data.size == 1 else data
    except ValueError:
        place = buffer[key].shape
        raise ArgumentError(
            f"A value of shape {data.shape} cannot be assigned to a selection of shape {place}."
        ) from None


def _set_on_host(array: Cell, items: list[Any], source: Cell) -> bool:
    """Write with NumPy, if neither side has left the host."""
    if source.value.device is not None or any(isinstance(item, Cell) for item in items):
        return False
    data = converted(source.value.data, array._spec.dtype)
    buffer = array._host_buffer()
    if buffer is not None:
        _store(buffer, tuple(items), data)
    return buffer is not None
