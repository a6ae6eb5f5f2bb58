"""The memory model of arrays: a mutable cell that points to an immutable value, and views into one."""

import functools
import itertools
import operator
import weakref
from collections.abc import Hashable, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from jax import lax

from .. import engine
from ..base import Shape
from ..context import Context
from ..engine import Kernel, Spec, Value, policy
from ..engine.value import is_alone, owns_memory
from ..tape import Output, Sink

_VIEW_OF = operator.attrgetter("_view")


class Cell:
    """Either holds a value, or is a *view*: a run of the elements of a base cell, from an offset, in its own shape.

    `_node` is the place on the tape, `_sink` the attached gradient, and `_origin` the place that an intermediate result
    had before a gradient was attached to it.
    """

    __slots__ = ("__weakref__", "_ctx", "_node", "_origin", "_sink", "_spec", "_value", "_view")

    noun = "an NDArray"
    # Whether the class follows NumPy, and not `mx.nd`.
    numpy_semantics: ClassVar[bool] = False
    # The class of the results of operators whose first input has this class.
    result_class: ClassVar[Any]
    # `mx.np.ndarray`, which enters itself here.
    numpy_class: ClassVar[Any]
    # The sparse classes by their storage, which enter themselves here.
    sparse_classes: ClassVar[dict[str, Any]] = {}
    # For those: runs an operator whose first or last input is sparse.
    sparse_rule: ClassVar[Any] = None
    # For row_sparse arrays: the spec of zeros in that storage.
    _empty_spec: Any = None

    _ctx: Context
    _node: Output | None
    _origin: Output | None
    _sink: Sink | None
    _spec: Spec
    _value: Value
    _view: "_View | None"

    @classmethod
    def _holding(cls, value: Value, ctx: Context, node: Output | None = None) -> Self:
        if value.spec.stype:
            return cls.sparse_classes[value.spec.stype]._holding(value, ctx, node)
        self = object.__new__(cls)
        self._value, self._spec, self._ctx, self._node = value, value.spec, ctx, node
        self._view = self._sink = self._origin = None
        return self

    def _viewed(self, shape: Shape, offset: int = 0, cls: Any = None) -> Any:
        """Return an array, off the tape, that shares this one's elements from `offset` on."""
        view = object.__new__(cls or type(self))
        view._spec, view._ctx = engine.spec(shape, self._spec.dtype), self._ctx
        view._view = _View(self, offset) if self._view is None else self._view.moved(offset)
        view._node = view._sink = view._origin = None
        return view

    @property
    def value(self) -> Value:
        """The present contents. Do not keep it: a value that is held cannot give up its buffer."""
        view = self._view
        return self._value if view is None else view.read(self._spec)

    # `value` is always dense. These give what a sparse array holds; the second with no more padding than it needs.
    stored = trimmed = value

    def assign(self, value: Value) -> None:
        """Replace the contents with a value of the same shape and dtype."""
        if self._view is None:
            self._value = value
        else:
            assign_all([self], [value])

    def _read(self) -> np.ndarray:
        """Wait for the contents, and return a copy."""
        view = self._view
        if view is None or self._ctx.device_type == "gpu":
            return engine.read(self.value)
        return engine.read(view.base._value, view.offset, self._spec.shape)

    def _host_buffer(self) -> np.ndarray | None:
        """Return the contents for writing in place, if they have not left the host and need no large copy."""
        base = self if self._view is None else self._view.base
        if base._value.device is not None or not (self._view is None or self._view.writable):
            return None
        is_free = is_alone(getattr, base, "_value") and owns_memory(getattr, base._value, "data")
        data = base._value.on_host
        # After a compiled program has read it, each write on the host would mean a copy for the next read.
        if data is None or not (is_free and data.flags.c_contiguous) or base._value.used:
            if data is None or data.nbytes > policy.MAX_HOST_COPY_BYTES:
                return None
            data = np.array(data, order="C")
        base._value = engine.from_host(data)
        return data if self._view is None else _run(data, self._view.offset, self._spec)


_own_value = vars(Cell)["_value"].__get__


def stored_in(cells: Sequence[Cell]) -> list[Value]:
    """Return each cell's `stored`. Views and sparse arrays leave their slot empty, and the others need no Python."""
    try:
        return list(map(_own_value, cells))
    except (AttributeError, TypeError):
        return [cell.stored for cell in cells]


class _View:
    """A view's base and offset, and what it last read there."""

    __slots__ = ("base", "cached", "offset", "source", "writable")

    def __init__(self, base: Cell, offset: int, writable: bool = True) -> None:
        self.base = base
        self.offset = offset
        self.writable = writable
        self.source: weakref.ref[Value] | None = None

    def moved(self, offset: int) -> "_View":
        """Return a view of the same base, further on."""
        return _View(self.base, self.offset + offset, self.writable)

    def read(self, spec: Spec) -> Value:
        whole = self.base._value
        if whole.spec is spec:
            return whole
        if self.source is None or self.source() is not whole:
            if (data := whole.on_host) is not None:
                self.remember(engine.from_host(_run(data, self.offset, spec)))
            else:
                self.remember(*engine.push(_reader(spec), [whole], self.base._ctx, [self.offset]))
        return self.cached

    def remember(self, part: Value) -> None:
        """Keep `part` as the view's contents until the base changes."""
        self.cached = part
        self.source = weakref.ref(self.base._value)

    def written(self, whole: Value, part: Value) -> Value:
        """Return the base's value `whole` with `part` in this view's place."""
        if not self.writable:
            raise ValueError("This array was made with writable=False: write to a copy() of it.")
        if part.spec is whole.spec:
            return part
        if part.spec.size == whole.spec.size and (data := part.on_host) is not None:
            return engine.from_host(data.reshape(whole.spec.shape))
        return engine.push(_WRITER, [whole, part], self.base._ctx, [self.offset])[0]


def place_of(cell: Cell) -> Hashable:
    """Return what is equal for two cells if they have the same elements."""
    view = cell._view
    if view is None:
        return id(cell)
    return id(view.base) if cell._spec.size == view.base._spec.size else (id(view.base), view.offset, cell._spec.size)


def have_overlap(cells: Sequence[Cell]) -> bool:
    """Whether any two cells have the same elements."""
    return len(set(map(place_of if any(map(_VIEW_OF, cells)) else id, cells))) < len(cells)


def assign_all(cells: Sequence[Cell], values: Sequence[Value]) -> None:
    """Replace the contents of several cells. Ctrl-C leaves all of them changed or none."""
    if any(map(_VIEW_OF, cells)):
        bases: dict[int, tuple[Cell, Value]] = {}
        for cell, value in zip(cells, values):
            view = cell._view
            if view is None:
                bases[id(cell)] = cell, value
            elif len(cells) == 1 and value.device is None and (buffer := cell._host_buffer()) is not None:
                buffer[...] = engine.resolve(value)
            else:
                _, whole = bases.get(id(view.base), (None, view.base._value))
                bases[id(view.base)] = view.base, view.written(whole, value)
        cells, values = [cell for cell, _ in bases.values()], [value for _, value in bases.values()]
    # No bytecode runs inside this line, so no signal handler does.
    list(map(setattr, cells, itertools.repeat("_value"), values))


def _run(data: np.ndarray, offset: int, spec: Spec) -> np.ndarray:
    return data.reshape(-1)[offset : offset + spec.size].reshape(spec.shape)


@functools.lru_cache(maxsize=1024)
def _reader(spec: Spec) -> Kernel:
    def read(numbers: Any, whole: Any) -> list[Any]:
        if whole.size != spec.size:
            start = [numbers[0].astype("int64")]
            whole = lax.dynamic_slice(whole.ravel(), start, [spec.size], allow_negative_indices=False)
        return [whole.reshape(spec.shape)]

    return Kernel(read, "view")


def _write(numbers: Any, whole: Any, part: Any) -> list[Any]:
    start = [numbers[0].astype("int64")]
    flat = lax.dynamic_update_slice(whole.ravel(), part.ravel(), start, allow_negative_indices=False)
    return [flat.reshape(whole.shape)]


_WRITER = Kernel(_write, "write to a view", donates=((0, 0),))
