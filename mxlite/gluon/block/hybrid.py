"""HybridBlock: a block that can run as one graph."""

import inspect
import os
from collections.abc import Callable
from typing import Any

from ... import ndarray, symbol
from ...base import MXNetError, PathLike, Shape, as_dtype, is_float, warn
from ...ndarray import NDArray
from ...symbol import Symbol
from ...tape import state
from ..parameter import Parameter, ParameterDict, files
from .base import Block
from .capture import Capture
from .nesting import first_tensor, flatten
from .tracing import trace, watched_by

# How many graphs one block keeps, for different kinds of input.
MAX_CAPTURES = 32


class HybridBlock(Block):
    """A block that `hybridize` turns into a graph. Write one of two methods.

    `hybrid_forward(self, F, x, ...)` gets `mx.nd` or `mx.sym` as `F`, and the block's own parameters by keyword. It is
    called once with symbols. `forward(self, x, ...)` works on arrays, and is traced for each shape of input.
    """

    _writes_forward = False

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        # A base class under `use_np` holds wrappers of both methods.
        hybrid_forward, forward = inspect.unwrap(cls.hybrid_forward), inspect.unwrap(cls.forward)
        cls._writes_forward = hybrid_forward is HybridBlock.hybrid_forward and forward is not HybridBlock.forward

    def __init__(self, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        super().__init__(prefix, params)
        self._active = False
        self._flags: list[tuple[str, Any]] = []
        self._op_hook: tuple[Callable[..., Any], bool] | None = None
        self._in_format: Any = None
        self._out_format: Any = None
        self._clear_cached_op()

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_captures": {}, "_latest": None}

    def _clear_cached_op(self) -> None:
        # None stands for a kind of input whose pass cannot be replaced by a graph.
        self._captures: dict[Any, Capture | None] = {}
        self._latest: Capture | None = None
        self._traces: bool | None = None

    @property
    def _cached_graph(self) -> tuple[Any, ...]:
        return () if self._latest is None else (self._latest.inputs, self._latest.output)

    def _deferred(self, name: str, shape: Shape, init: Any, **kwargs: Any) -> Parameter:
        """Return an own parameter whose unknown sizes the first input settles."""
        return self.params.get(name, shape=shape, init=init, allow_deferred_init=True, **kwargs)

    def register_child(self, block: Block, name: str | None = None) -> None:
        if isinstance(block, Block) and not (self._writes_forward or isinstance(block, HybridBlock)):
            raise ValueError(
                f"{self.name} is a HybridBlock, so its children must be too, but {type(block).__name__} is a plain "
                "Block. For nn.Sequential, use nn.HybridSequential."
            )
        super().register_child(block, name)
        self._clear_cached_op()

    def register_op_hook(self, callback: Callable[..., Any], monitor_all: bool = False) -> None:
        super().register_op_hook(callback, monitor_all)
        self._op_hook = callback, monitor_all
        self._clear_cached_op()

    def hybridize(self, active: bool = True, **kwargs: Any) -> None:
        """Run as a graph from the next call on, or stop. MXNet's keywords (`static_alloc`, ...) are only hints."""
        self._active, self._flags = bool(active), list(kwargs.items())
        self._clear_cached_op()
        super().hybridize(active, **kwargs)

    def optimize_for(self, x: Any, *args: Any, **kwargs: Any) -> None:
        """Hybridize, and build the graph for these inputs. XLA is the only backend."""
        self.hybridize(True, **kwargs)
        self(x, *args)

    def cast(self, dtype: Any) -> None:
        self._clear_cached_op()
        super().cast(dtype)

    def hybrid_forward(self, F: Any, *args: Any, **kwargs: Any) -> Any:
        """Compute the block's outputs with the operators of `F`."""
        raise NotImplementedError(f"{type(self).__name__} needs a hybrid_forward() or a forward() method.")

    def _compute(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return self._route(args, kwargs) if self._writes_forward else self.forward(*args, **kwargs)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Call `hybrid_forward`, on arrays or on symbols, or run its graph."""
        return self.hybrid_forward(ndarray) if self._writes_forward else self._route(args, kwargs)

    def _route(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        first = args[0] if args and isinstance(args[0], NDArray) else first_tensor((args, kwargs))
        if isinstance(first, Symbol):
            return self._with_symbols(args, kwargs)
        if first is None and not self._writes_forward:
            found = ", ".join(f"{type(arg).__module__}.{type(arg).__name__}" for arg in args) or "nothing"
            raise TypeError(f"{self.name} needs an NDArray or a Symbol, but got {found}. Convert with mx.nd.array().")
        if self._active and first is not None and state.tracer is None:
            return self._with_graph(args, kwargs)
        return self._with_arrays(args, kwargs, first)

    def _with_symbols(self, args: Any, kwargs: dict[str, Any]) -> Any:
        with self.name_scope():
            if self._writes_forward:
                return self.forward(*args, **kwargs)
            kind = type(first_tensor((args, kwargs)))
            params = {key: kind(param.var().heads) for key, param in self._reg_params.items()}
            return self.hybrid_forward(symbol, *args, **kwargs, **params)

    def _with_arrays(self, args: tuple[Any, ...], kwargs: dict[str, Any], first: Any = None) -> Any:
        params = {}
        if self._reg_params:
            if any(param._deferred_init for param in self._reg_params.values()):
                with watched_by(None):
                    self.infer_shape(*args, **kwargs)
            if not self._writes_forward:
                ctx = (first_tensor((args, kwargs)) if first is None else first).context
                params = {key: param.data(ctx) for key, param in self._reg_params.items()}
        if self._writes_forward:
            return self.forward(*args, **kwargs)
        return self.hybrid_forward(ndarray, *args, **kwargs, **params)

    def _has_forward(self) -> bool:
        return any(getattr(block, "_writes_forward", False) for _, block in self._walk())

    def _with_graph(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        arrays: list[NDArray] = []
        in_form = [flatten(args, arrays, "inputs"), flatten(kwargs, arrays, "inputs")]
        if self._traces is None:
            self._traces = self._has_forward()
        key: Any = repr(in_form)
        if self._traces:
            # One array given twice is one variable, which would be wrong for two different arrays.
            repeats = [next(at for at, other in enumerate(arrays) if other is array) for array in arrays]
            kinds = [(array._spec, array.context, type(array)) for array in arrays]
            key = (key, state.recording, state.training, *repeats, *kinds)
        if key not in self._captures:
            if self._traces:
                traced = trace(self, arrays, args, kwargs)
                self._keep(key, traced.capture, in_form, traced.obstacle)
                if traced.obstacle or not traced.repeatable:
                    return traced.result
                del traced
            else:
                self._keep(key, Capture.with_symbols(self, in_form, arrays), in_form)
        capture = self._captures[key]
        if capture is None:
            return self._with_arrays(args, kwargs)
        if capture.deferred:
            self._settle(capture, args, kwargs, arrays)
        return capture(arrays)

    def _keep(self, key: Any, capture: Capture | None, in_form: Any, obstacle: str = "") -> None:
        if obstacle and None not in self._captures.values():
            warn(f"{self.name} runs operator by operator although it is hybridized, since its forward pass {obstacle}.")
        if len(self._captures) >= MAX_CAPTURES:
            self._captures.pop(next(iter(self._captures)))
        self._captures[key] = None if obstacle else capture
        if capture is not None:
            capture.hook = self._op_hook
            self._latest, self._in_format, self._out_format = capture, in_form[0], capture.out_form

    def _settle(self, capture: Capture, args: Any, kwargs: Any, arrays: list[NDArray]) -> None:
        if type(self).infer_shape is not HybridBlock.infer_shape:
            self.infer_shape(*args, **kwargs)
        if not all(param._shape_is_known for param in capture.deferred):
            capture.infer_shapes([array.shape for array in arrays])
        for param in capture.deferred:
            param.list_data()
        capture.deferred = []

    def infer_shape(self, *args: Any, **kwargs: Any) -> None:
        """Complete the parameters' shapes from example inputs. A block that writes `forward` overrides this."""
        if not self._writes_forward:
            arrays: list[NDArray] = []
            in_form = [flatten(args, arrays, "inputs"), flatten(kwargs, arrays, "inputs")]
            Capture.with_symbols(self, in_form, arrays).infer_shapes([array.shape for array in arrays])

    def infer_type(self, *args: Any) -> None:
        """Cast the parameters to the dtypes that example inputs call for. The others, such as an embedding's, stay."""
        arrays: list[NDArray] = []
        in_form = [flatten(args, arrays, "inputs"), flatten({}, arrays, "inputs")]
        if self._has_forward():
            # Without a graph there is only the first input to go by.
            if is_float(as_dtype(arrays[0].dtype)):
                self.cast(arrays[0].dtype)
            return
        for param, dtype in Capture.with_symbols(self, in_form, arrays).infer_dtypes([x.dtype for x in arrays]):
            if not is_float(dtype) and is_float(as_dtype(param.dtype)):
                raise MXNetError(f"These inputs would make {param.name} {dtype}, losing its values: convert them.")
            param.cast(dtype.type)
        for _, block in self._walk():
            if isinstance(block, HybridBlock):
                block._clear_cached_op()

    def export(self, path: PathLike, epoch: int = 0, remove_amp_cast: bool = True) -> tuple[str, str]:
        """Write the latest graph to "path-symbol.json" and its values to "path-0000.params", and return those names.

        `SymbolBlock.imports` and `Module.load` read them. The inputs are "data", or "data0", "data1" and so on.
        """
        if self._latest is None:
            raise MXNetError(f"{self.name} has no graph to export: call hybridize(), and then run it once.")
        graph, others = self._latest.output, self._latest.others
        kinds = {"arg": graph.list_arguments(), "aux": graph.list_auxiliary_states()}
        values = {f"{kind}:{name}": others[name] for kind, names in kinds.items() for name in names if name in others}
        names = f"{os.fspath(path)}-symbol.json", f"{os.fspath(path)}-{epoch:04d}.params"
        files.write(names[1], values)
        graph.save(names[0], remove_amp_cast=remove_amp_cast)
        return names
