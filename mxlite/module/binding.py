"""Allocating one device's arrays, and binding a symbol to them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..base import MXNetError, Shape, as_dtype, suggest
from ..context import Context
from ..engine import Value
from ..executor import Executor
from ..executor.binding import requests
from ..graph import Graph, infer
from ..graph.storage import declared, infer_storage
from ..io.desc import DataDesc
from ..ndarray import NDArray, zeros
from ..symbol import Symbol
from .blanks import blank
from .padding import Padding


def resolve_grad_req(grad_req: Any, arguments: Sequence[str], wanted: Collection[str]) -> dict[str, str]:
    """Return each argument's request. A string, and "write" where a dict is silent, applies to the `wanted` ones."""
    named = () if isinstance(grad_req, str) else grad_req if isinstance(grad_req, Mapping) else set(arguments)
    found = zip(arguments, requests(grad_req, arguments, unnamed="write"))
    return {name: request if name in wanted or name in named else "null" for name, request in found}


def check_grad_req(grad_req: Any, arguments: Sequence[str]) -> None:
    """Refuse a slip in a name. Other names that the symbol lacks may be those of a larger network."""
    if isinstance(grad_req, Mapping):
        left_out = [name for name in arguments if name not in grad_req]
        for name in grad_req.keys() - set(arguments):
            if grad_req[name] != "write" and (hint := suggest(name, left_out)):
                raise MXNetError(f"grad_req names {name!r}, which the symbol lacks.{hint} If not, leave it out.")


class Binding(NamedTuple):
    """The executors for one batch shape. `feeds` has the (rows, array) pairs of each input and then each label."""

    data_shapes: list[DataDesc]
    label_shapes: list[DataDesc] | None
    slices: list[slice]
    execs: list[Executor]
    feeds: list[list[tuple[slice, NDArray]]]
    # The first device's arrays for the variables that a batch's labels are meant to fill, bound or not.
    labels: dict[str, NDArray]
    last_labels: list[Value]
    # For each device.
    paddings: list[Padding]


class DeviceArrays:
    """The arrays on one device that outlast a change of batch shape, and that modules bound together share."""

    def __init__(self, ctx: Context) -> None:
        self.ctx = ctx
        self.weights: dict[str, NDArray] = {}
        self.grads: dict[str, NDArray] = {}
        self._states: dict[tuple[str, Shape], NDArray] = {}

    def bind(
        self,
        symbol: Symbol,
        inputs: Sequence[DataDesc],
        param_names: Collection[str],
        state_names: Collection[str],
        grad_req: dict[str, str],
        **options: Any,
    ) -> Executor:
        """Return an executor for these inputs, on the shared parameters. Nothing changes if it cannot be made."""
        aux_names = symbol.list_auxiliary_states()
        lasting = {*param_names, *aux_names}
        weights, grads, states = dict(self.weights), dict(self.grads), dict(self._states)
        args, args_grad = {}, {}
        found = _infer(symbol, inputs)
        stypes, grad_stypes = _storage(symbol.graph, {name: shape for name, (shape, _) in found.items()})
        for name, (shape, dtype) in found.items():
            shared = name in lasting and self._fits(name, shape, dtype, inputs)
            if shared:
                args[name] = self._find(weights, name, shape, dtype, stypes[name], blank)
            elif name in state_names:
                args[name] = self._find(states, (name, shape), shape, dtype, stypes[name])
            else:
                args[name] = blank(shape, self.ctx, dtype, stypes[name], is_weight=False)
            if grad_req.get(name, "null") != "null":
                args_grad[name] = self._find(grads if shared else {}, name, shape, dtype, grad_stypes.get(name))
        aux_states = {name: args.pop(name) for name in aux_names}
        executor = symbol.bind(self.ctx, args, args_grad, grad_req, aux_states, **options)
        self.weights, self.grads, self._states = weights, grads, states
        return executor

    def predict(
        self, symbol: Symbol, param_names: Collection[str], compute_dtype: Any, inputs: Mapping[str, NDArray]
    ) -> list[NDArray]:
        """Return the outputs for some inputs, from an executor of their own."""
        descs = [DataDesc(name, array.shape, array.dtype) for name, array in inputs.items()]
        weights = [name for name in param_names if name not in inputs]
        return self.bind(symbol, descs, weights, (), {}, compute_dtype=compute_dtype).forward(False, **inputs)

    def _find(
        self,
        arrays: dict[Any, NDArray],
        key: Any,
        shape: Shape,
        dtype: np.dtype,
        stype: str | None,
        make: Callable[..., NDArray] = zeros,
    ) -> NDArray:
        if key not in arrays:
            arrays[key] = make(shape, self.ctx, dtype, stype)
        return arrays[key]

    def _fits(self, name: str, shape: Shape, dtype: np.dtype, inputs: Sequence[DataDesc]) -> bool:
        held = self.weights.get(name)
        if held is None or (held.shape == shape and held.dtype == dtype):
            return True
        # Under label_names=None a loss layer's label counts as a parameter, yet follows the batch size.
        if name.endswith("label"):
            return False
        have, need = (held.shape, shape) if held.shape != shape else (np.dtype(held.dtype), dtype)
        raise MXNetError(
            f"{name} is {have}, but {_describe(inputs)} would need it to be {need}. "
            "Inputs may change only in ways that leave the parameters as they are, such as the batch size."
        )


def _storage(graph: Graph, shapes: Mapping[str, Shape]) -> tuple[dict[str, str], dict[str, str]]:
    """Return the storage of each variable, and of the gradients that are sparse."""
    stypes = {node.name: declared(node) for node in graph.variables}
    # Only sums and products of sparse arrays go by the shapes inside the graph.
    inner = infer(graph, shapes, {}).shapes if "csr" in stypes.values() else {}
    return stypes, {node.name: stype for node, stype in infer_storage(graph, inner, {}).gradients.items()}


def _describe(inputs: Sequence[DataDesc]) -> str:
    return " and ".join(f"{desc.name} of shape {desc.shape}" for desc in inputs)


def _infer(symbol: Symbol, inputs: Sequence[DataDesc]) -> dict[str, tuple[Shape, np.dtype]]:
    """Return the shape and dtype of every argument and auxiliary state."""
    arguments = symbol.list_arguments()
    names = arguments + symbol.list_auxiliary_states()
    fed = [desc for desc in inputs if desc.name in arguments]
    arg_shapes, _, aux_shapes = symbol.infer_shape_partial(**{desc.name: desc.shape for desc in fed})
    shapes = [*arg_shapes, *aux_shapes]
    if unknown := [name for name, shape in zip(names, shapes) if not shape or 0 in shape]:
        raise MXNetError(
            f"The shapes of {unknown[:10]} do not follow from {_describe(inputs)}. List inputs and labels in "
            "data_shapes and label_shapes, and give other variables a shape: mx.sym.var(name, shape=...)."
        )
    arg_types, _, aux_types = symbol.infer_type_partial(**{desc.name: desc.dtype for desc in fed})
    return {name: (tuple(shape), as_dtype(dtype)) for name, shape, dtype in zip(names, shapes, arg_types + aux_types)}
