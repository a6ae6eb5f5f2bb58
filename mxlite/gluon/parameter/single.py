"""A parameter: one named array, with a copy and a gradient on each context."""

import contextlib
import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ... import autograd, initializer, ndarray, symbol
from ...base import MXNetError, Shape, as_dtype, as_list, warn
from ...context import Context, as_context, cpu
from ...engine import device_for
from ...ndarray import NDArray, dispatch
from ...ndarray.sparse_array import as_weight
from ...ops.core.operation import merge_shapes
from ...util import is_np_array, is_np_shape
from ..arguments import one_of

Contexts = Context | Sequence[Context] | None
tensor_types = (symbol.Symbol, NDArray)


class DeferredInitializationError(MXNetError):
    """A parameter was read before the first forward pass had settled its shape."""


class ParameterError(MXNetError, AssertionError):
    """A value does not fit a parameter. MXNet asserts here, and some programs catch that."""


class UninitializedError(MXNetError, ValueError):
    """A parameter without values was to be moved. MXNet raises the second base, and programs catch it."""


class _Postponed(NamedTuple):
    """The arguments of an `initialize` that waits for the shape."""

    init: Any
    contexts: list[Context]
    default_init: Any


def as_contexts(ctx: Contexts) -> list[Context]:
    """Return one or several contexts as a list. None stands for the current one."""
    contexts = list(dict.fromkeys(map(as_context, as_list(ctx))))
    if not contexts:
        raise MXNetError("The list of contexts is empty: give at least one, such as [mx.cpu()].")
    for context in contexts:
        if context.device_type == "gpu":
            device_for(context)  # a missing one is refused now, even if the values come later
    return contexts


@contextlib.contextmanager
def aside() -> Iterator[None]:
    """Hide work on parameters from autograd, and from the tracer of a block that is being hybridized."""
    tracer, dispatch.state.tracer = dispatch.state.tracer, None
    try:
        with autograd.pause():
            yield
    finally:
        dispatch.state.tracer = tracer


class Parameter:
    """A trainable array. A size of 0 in `shape` is unknown: with `allow_deferred_init`, the first input settles it.

    `lr_mult` and `wd_mult` scale the optimizer's learning rate and weight decay. `init` wins over the initializer
    of the block. With `grad_stype="row_sparse"`, the gradient holds only the rows that were looked up.
    """

    # MXNet's bookkeeping, which programs copy from one Parameter to another. Here `_data` alone says it all.
    _ctx_map = _trainer = None

    def __init__(
        self,
        name: str = "weight",
        grad_req: str = "write",
        shape: int | Sequence[int] | None = None,
        dtype: Any = np.float32,
        lr_mult: float = 1.0,
        wd_mult: float = 1.0,
        init: Any = None,
        allow_deferred_init: bool = False,
        differentiable: bool = True,
        stype: str = "default",
        grad_stype: str = "default",
    ) -> None:
        self._data: list[NDArray] | None = None
        self._ctx_list: list[Context] = []
        self._deferred_init: _Postponed | None = None
        self._var: symbol.Symbol | None = None
        self._shape: Shape | None = None
        self._grad_req = "null"
        self._differentiable = differentiable
        self._allow_deferred_init = allow_deferred_init
        self._stype = one_of("stype", stype, ("default", "row_sparse", "csr"))
        self._grad_stype = one_of("grad_stype", grad_stype, ("default", "row_sparse", "csr"))
        self._in_dict = False
        self.name = name
        self.lr_mult = lr_mult
        self.wd_mult = wd_mult
        self.init = init
        self.grad_req = grad_req
        self.shape = shape
        as_dtype(dtype)
        self._dtype = dtype

    def __repr__(self) -> str:
        kind = "Constant" if isinstance(self, Constant) else "Parameter"
        return f"{kind} {self.name} (shape={self.shape}, dtype={self.dtype})"

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self._data is not None:
            self._adopt([array.as_in_context(context) for array, context in zip(self._data, self._ctx_list)])

    @property
    def grad_req(self) -> str:
        """What `backward` does with the gradient: "write" it, "add" it to the buffer, or nothing ("null")."""
        return self._grad_req

    @grad_req.setter
    def grad_req(self, request: str) -> None:
        one_of("grad_req", request, ("write", "add", "null"))
        if self._differentiable and request != self._grad_req:
            self._grad_req = request
            self._init_grad()

    @property
    def dtype(self) -> Any:
        """The type of the elements. Setting it is a `cast`."""
        return self._dtype

    @dtype.setter
    def dtype(self, dtype: Any) -> None:
        self.cast(dtype)

    @property
    def shape(self) -> Any:
        """The shape, or None. An unknown size is 0, or -1 under NumPy semantics; only those can still be set."""
        if self._shape is not None and is_np_shape():
            return tuple(size or -1 for size in self._shape)
        return self._shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        self._shape = self._merged_shape(shape)

    def _merged_shape(self, shape: Any) -> Shape | None:
        sizes = None if shape is None else tuple(max(operator.index(size), 0) for size in as_list(shape))
        try:
            return merge_shapes(self._shape, sizes)
        except ValueError:
            raise ParameterError(f"The parameter {self.name!r} has shape {self.shape}, not {sizes}.") from None

    @property
    def _shape_is_known(self) -> bool:
        return self._shape is not None and all(self._shape) and (bool(self._shape) or is_np_shape())

    @property
    def _grad(self) -> list[NDArray] | None:
        return None if self._data is None or self._grad_req == "null" else [array.grad for array in self._data]

    @_grad.setter
    def _grad(self, buffers: list[NDArray] | None) -> None:
        if self._data is not None and buffers is not None:
            for array, buffer in zip(self._data, buffers, strict=True):
                if array.grad is not buffer:
                    autograd.mark_variables([array], [buffer], self._grad_req)

    def initialize(
        self, init: Any = None, ctx: Contexts = None, default_init: Any = None, force_reinit: bool = False
    ) -> None:
        """Fill the parameter on each of `ctx`, by the first given of `init`, its own and `default_init` (Uniform)."""
        if self._data is not None and not force_reinit:
            warn(f"{self.name!r} keeps its values: pass force_reinit=True to draw new ones.")
            return
        if not (self._shape_is_known or self._allow_deferred_init):
            raise ValueError(
                f"The parameter {self.name!r} cannot be initialized with the incomplete shape {self.shape}: "
                "give every size, or create it with allow_deferred_init=True."
            )
        own, default = self.init if init is None else init, default_init or initializer.Uniform()
        own, default = (initializer.create(way) if isinstance(way, str) else way for way in (own, default))
        self._deferred_init = _Postponed(own, as_contexts(ctx), default)
        if self._shape_is_known:
            self._finish_deferred_init()

    def _finish_deferred_init(self) -> None:
        if not self._deferred_init:
            return
        if not self._shape_is_known:
            raise DeferredInitializationError(
                f"The parameter {self.name!r} has no values yet, since its shape {self.shape} is incomplete. "
                "Pass a batch through the network first, or give the layer in_units or in_channels."
            )
        own, contexts, default = self._deferred_init
        with aside():
            array = ndarray.zeros(self._shape or (1,), ctx=cpu(), dtype=self._dtype)
            chosen = default if own is None else own
            # Naming the initializer in the attributes makes it apply whatever the end of the parameter's name.
            (default if isinstance(default, initializer.Initializer) or own is None else own)(
                initializer.InitDesc(self.name, {"__init__": chosen}), array.as_np_ndarray() if is_np_array() else array
            )
            self._init_impl(array, contexts)

    def _init_impl(self, array: NDArray, contexts: list[Context]) -> None:
        """Make copies of `array` the parameter's new arrays."""
        numpy = is_np_array() or (self._data is not None and self._data[0].numpy_semantics)
        with aside():
            source = array.as_np_ndarray() if numpy else array.as_nd_ndarray()
            source = source if source.shape == self._shape else source.reshape(self._shape)
            self._adopt([source.copyto(context) for context in contexts])

    def _adopt(self, arrays: list[NDArray]) -> None:
        if self._stype == "row_sparse":
            arrays = [as_weight(array, self._stype) for array in arrays]
        self._data, self._deferred_init = arrays, None
        self._ctx_list = [array.context for array in arrays]
        self._init_grad()

    def _init_grad(self) -> None:
        with aside():
            for array in self._data or ():
                if self._grad_req == "null":
                    array.drop_grad()
                else:
                    array.attach_grad(self._grad_req, self._grad_stype)

    def _check_load(self, data: NDArray, ctx: Contexts, cast_dtype: bool) -> None:
        self._merged_shape(data.shape)
        if not cast_dtype and as_dtype(data.dtype) != as_dtype(self._dtype):
            raise ParameterError(
                f"The parameter {self.name!r} is {as_dtype(self._dtype)}, but the saved array is "
                f"{as_dtype(data.dtype)}: pass cast_dtype=True to convert one of them."
            )
        if ctx is not None and self._data is not None and set(as_contexts(ctx)) != set(self._ctx_list):
            raise ParameterError(
                f"The parameter {self.name!r} lives on {self._ctx_list}, so it cannot be loaded on {ctx}: "
                "leave out ctx, or call reset_ctx() first."
            )

    def _load_init(self, data: NDArray, ctx: Contexts, cast_dtype: bool = False, dtype_source: str = "current") -> None:
        """Take saved values, whether or not the parameter has been initialized."""
        self._check_load(data, ctx, cast_dtype)
        saved_wins = one_of("dtype_source", dtype_source, ("current", "saved")) == "saved"
        if saved_wins and as_dtype(data.dtype) != as_dtype(self._dtype):
            self.cast(data.dtype)
        if self._data is None and (ctx is not None or not self._deferred_init):
            self._deferred_init = _Postponed(None, as_contexts(ctx), None)
        self.set_data(data)

    def set_data(self, data: Any) -> None:
        """Write an array into the parameter, on every context. Earlier results of `data()` show the new values."""
        contexts = self.list_ctx()
        with aside():
            data = _converted(data, self._dtype)
            self.shape = data.shape if self._shape != () or data.size != 1 else ()
            if self._data is None:
                self._init_impl(data, contexts)
            else:
                for array in self._data:
                    (data if data.shape == array.shape else data.reshape(array.shape)).copyto(array)

    def _reduce(self) -> NDArray:
        """Return a copy on the CPU: the mean over the contexts, where they differ."""
        first, *others = self.list_data()
        with aside():
            result = first.copyto(cpu())
            copies = [array.asnumpy() for array in (first, *others)] if others else []
            if any(not np.array_equal(copy, copies[0]) for copy in copies[1:]):
                result[:] = np.mean(copies, axis=0)
        return result

    def reset_ctx(self, ctx: Contexts) -> None:
        """Move the parameter to other contexts."""
        if self._data is None and not self._deferred_init:
            raise UninitializedError(f"The parameter {self.name!r} cannot move: it has not been initialized.")
        if not self._deferred_init:
            self._init_impl(self._reduce(), as_contexts(ctx))
        else:
            self._deferred_init = self._deferred_init._replace(contexts=as_contexts(ctx))

    def cast(self, dtype: Any) -> None:
        """Convert the values to `dtype`. The arrays and their gradient buffers are new ones."""
        as_dtype(dtype)
        self._dtype, self._var = dtype, None
        if self._data is not None:
            with aside():
                self._adopt([_converted(array, dtype).copy() for array in self._data])

    def data(self, ctx: Context | None = None) -> NDArray:
        """Return the live array on `ctx`, which a parameter on one context does not need."""
        return self._check_and_get(self._data, ctx)

    def list_data(self) -> list[NDArray]:
        """Return the live array of each context."""
        return list(self._data if self._data and not self._deferred_init else self._stored())

    def _stored(self) -> list[NDArray]:
        """Return the arrays themselves, whatever a subclass makes of them in `data`."""
        self._finish_deferred_init()
        if self._data is None:
            raise MXNetError(
                f"The parameter {self.name!r} has not been initialized: call initialize() or load_parameters() on "
                "its block first."
            )
        return self._data

    def _check_and_get(self, arrays: list[NDArray] | None, ctx: Any) -> Any:
        """Return the one of `arrays`, by default the values, that is on `ctx`; all of them if `ctx` is `list`."""
        arrays = arrays or self._stored()
        if ctx is list:
            return arrays
        if ctx is None and len(arrays) == 1:
            return arrays[0]
        ctx = ctx if type(ctx) is Context else as_context(ctx)
        for array in arrays:
            if array.context.label == ctx.label:
                return array
        raise MXNetError(
            f"The parameter {self.name!r} lives on {self.list_ctx()}, but is needed on {ctx}: "
            "move the input with as_in_context(), or the parameters with reset_ctx()."
        )

    def _gradients(self) -> list[NDArray]:
        gradients = [array.grad for array in self._data or self._stored()]
        if gradients[0] is None:
            raise MXNetError(f"The parameter {self.name!r} has no gradient: its grad_req is {self._grad_req!r}.")
        return gradients

    def grad(self, ctx: Context | None = None) -> NDArray:
        """Return the gradient buffer on `ctx`."""
        return self._check_and_get(self._gradients(), ctx)

    def list_grad(self) -> list[NDArray]:
        """Return the gradient buffer of each context."""
        return self._gradients()

    def list_ctx(self) -> list[Context]:
        """Return the contexts that the parameter is on, or will be on once its shape is known."""
        if self._deferred_init:
            return list(self._deferred_init.contexts)
        return [array.context for array in self._stored()]

    def row_sparse_data(self, row_id: NDArray) -> NDArray:
        """Return a `row_sparse` copy that holds the rows `row_id`, on their context."""
        return ndarray.sparse.retain(self.data(row_id.context), row_id)

    def list_row_sparse_data(self, row_id: NDArray) -> list[NDArray]:
        """Return `row_sparse_data` for each context."""
        return [self.row_sparse_data(row_id.as_in_context(context)) for context in self.list_ctx()]

    def zero_grad(self) -> None:
        """Clear the gradient buffers, if there are any."""
        with aside():
            for gradient in self._grad or ():
                gradient[...] = 0

    def named_gradients(self) -> dict[str, list[NDArray]]:
        """Return the gradient buffers, one for each context, under the parameter's name; nothing if it is frozen."""
        return {} if self._grad_req == "null" else {self.name: self.list_grad()}

    def var(self) -> symbol.Symbol:
        """Return the variable that stands for this parameter in a graph."""
        if self._var is None:
            self._var = symbol.var(
                self.name,
                shape=self._shape or None,
                dtype=self._dtype,
                lr_mult=self.lr_mult,
                wd_mult=self.wd_mult,
                init=_description(self.init),
                stype=None if self._stype == "default" else self._stype,
            )
        return self._var


def _converted(data: Any, dtype: Any) -> NDArray:
    """Return values as a dense NDArray of `dtype`. Converting on the host needs no compile for each shape."""
    if not isinstance(data, NDArray):
        return ndarray.array(data, dtype=dtype)
    if as_dtype(data.dtype) == as_dtype(dtype):
        return data if data.stype == "default" else as_weight(data, "default")
    converted = ndarray.array(data.asnumpy(), ctx=data.context, dtype=dtype)
    return converted.as_np_ndarray().reshape(data.shape).copy() if data.numpy_semantics else converted


def _description(init: Any) -> str | None:
    """Return the text under which a graph keeps an initializer, unless it holds an array."""
    if isinstance(init, initializer.Initializer):
        plain = all(isinstance(value, (str, int, float)) for value in getattr(init, "_kwargs", {0: None}).values())
        return init.dumps() if plain else None
    return init if isinstance(init, str) else None


class Constant(Parameter):
    """A parameter that holds `value` and is never trained."""

    def __init__(self, name: Any, value: Any = None) -> None:
        if value is None and not isinstance(name, str):
            name, value = "const", name
        self.value = value if isinstance(value, NDArray) else ndarray.array(value)
        fill = initializer.Constant(self.value)
        super().__init__(name, "null", self.value.shape, self.value.dtype, init=fill, differentiable=False)
