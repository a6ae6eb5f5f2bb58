"""A Module or a Block as a pure JAX function."""

import functools
import itertools
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from .. import autograd, engine, symbol, util
from .. import ndarray as nd
from ..base import MXNetError, suggest
from ..gluon import Block, HybridBlock
from ..gluon.block.capture import Held, input_variables
from ..gluon.block.nesting import flatten, rebuild
from ..gluon.block.tracing import trace
from ..graph import Graph, Node, Output, lower
from ..module import BaseModule


class _Form(NamedTuple):
    """A graph, the variables that a call's arrays fill, other fixed values, and how its outputs are nested."""

    graph: Graph
    inputs: list[str]
    constants: dict[str, Any]
    nest: Callable[[Iterator[Any]], Any]


def to_jax(model: BaseModule | Block) -> tuple[Callable[..., Any], dict[str, jax.Array]]:
    """Return `apply` and `params`: a pure function that computes a model, and a copy of its parameters by name.

    `apply(params, *inputs, key=None, is_train=False, with_aux=False)` works under `jax.jit`, `grad` and `vmap`,
    and under `jax.export` with a symbolic batch size. A Block's takes and returns what the block does. A Module's takes
    its data, any labels that the outputs depend on, and its states; it returns the output, or a list of several. Loss
    layers such as `SoftmaxOutput` become the plain functions that they compute, so gradients are those of the caller's
    own loss.

    `is_train` turns on dropout, which needs a `key`, and batch statistics. `with_aux` makes the result
    `(outputs, changed)`, where `changed` has the new moving averages. These are in `params`, and get no gradient.
    """
    form_for: Callable[[Any, bool], _Form]
    if isinstance(model, Block):
        values = {name: param._reduce() for name, param in model.collect_params().items()}
        context = next((param.list_ctx()[0] for param in model.collect_params().values()), None)
        form_for = functools.partial(_block_form, model, context)
    elif isinstance(model, BaseModule) and model.symbol is not None:
        values, form = _module_parts(model)
        form_for = lambda inputs, is_train: form  # noqa: E731
    else:
        raise TypeError(f"to_jax takes a Gluon Block or a Module with one symbol, not {type(model).__name__}.")

    @functools.partial(jax.jit, static_argnums=3)
    def compute(params: Mapping[str, Any], inputs: Any, key: Any, is_train: bool) -> tuple[Any, dict[str, Any]]:
        return _compute(form_for(inputs, is_train), params, jax.tree.leaves(inputs), key, is_train)

    def apply(
        params: Mapping[str, Any], *inputs: Any, key: Any = None, is_train: bool = False, with_aux: bool = False
    ) -> Any:
        inputs = jax.tree.map(lambda item: item.asnumpy() if isinstance(item, nd.NDArray) else item, inputs)
        result = compute(params, inputs, key, bool(is_train))
        return result if with_aux else result[0]

    return apply, {name: jnp.asarray(value.asnumpy()) for name, value in values.items()}


def _compute(
    form: _Form, params: Mapping[str, Any], inputs: list[Any], key: Any, is_train: bool
) -> tuple[Any, dict[str, Any]]:
    if len(inputs) != len(form.inputs):
        raise MXNetError(f"The model's inputs are {form.inputs}, but it got {len(inputs)} arrays after params.")
    arrays = {**params, **form.constants, **dict(zip(form.inputs, inputs))}
    for node in form.graph.variables:
        if node.name not in arrays:
            raise MXNetError(f"params has no {node.name!r}.{suggest(node.name, params)}")
    for node in form.graph.nodes:
        if key is None and node.operation is not None and _draws(node.operation, is_train):
            raise MXNetError(f"{node.name} draws random numbers: pass key=jax.random.key(seed).")
    arrays |= {node.name: jax.lax.stop_gradient(arrays[node.name]) for node in form.graph.aux}
    # JAX transforms this code after the block ends, so it must be traced in the caller's own width. Operators ask for
    # 64-bit indices, and 32-bit ones serve.
    callers_width = jax.enable_x64(bool(jax.config.jax_enable_x64))  # type: ignore[attr-defined]
    with engine.tracing(None), callers_width, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Explicitly requested dtype")
        outputs, changed = lower(form.graph)(arrays, key, is_train)
    return form.nest(iter(outputs)), changed


def _draws(operation: Any, is_train: bool) -> bool:
    """Whether an operation's result depends on the key. Layers that can be random say so by `p` or `act_type`."""
    op, attrs = operation.op, operation.attrs
    if not (op.is_random and op.uses_mode):
        return op.is_random
    active = getattr(attrs, "p", 1) > 0 and getattr(attrs, "act_type", "rrelu") == "rrelu"
    return active and (is_train or getattr(attrs, "mode", None) == "always")


def _module_parts(module: Any) -> tuple[dict[str, nd.NDArray], _Form]:
    # A module that was loaded has its parameters before it is bound.
    loaded = not module.binded and getattr(module, "_arg_params", None) is not None
    arguments, states = (module._arg_params, module._aux_params) if loaded else module.get_params()
    values = {**arguments, **states}
    graph = without_losses(module.symbol.graph)
    lower(graph)  # raises now for a graph that runs Python
    used = [node.name for node in graph.variables]
    data = list(module.data_names)
    declared = [*getattr(module, "_label_names", ()), *getattr(module, "_state_names", ())]
    others = [name for name in dict.fromkeys((*declared, *used)) if name in used and name not in (*data, *values)]
    form = _Form(graph, data + others, {}, next if len(graph.heads) == 1 else list)
    return {name: value for name, value in values.items() if name in used}, form


def without_losses(graph: Graph) -> Graph:
    """Return a graph in which the loss layers are the plain functions that they compute, and so need no labels."""
    return Graph(graph.rewritten(_without_loss))


def _without_loss(node: Node, inputs: list[Output]) -> list[Output] | None:
    """Replace a loss layer, whose gradient ignores what is done with its output, by its forward computation."""
    if node.operation is None or not node.operation.op.loss or not inputs:
        return None
    data, name, attrs = symbol.Symbol(inputs[:1]), node.operation.op.name, node.operation.attrs
    if name == "SoftmaxOutput" and (attrs.multi_output or attrs.preserve_shape):
        data = symbol.softmax(data, axis=1 if attrs.multi_output else -1, name=node.name)
    elif name == "SoftmaxOutput":
        rows = symbol.softmax(symbol.flatten(data, name=node.name), name=node.name)
        data = symbol.reshape_like(rows, data, name=node.name)
    elif name == "LogisticRegressionOutput":
        data = symbol.sigmoid(data, name=node.name)
    elif name not in ("LinearRegressionOutput", "MAERegressionOutput", "SVMOutput", "MakeLoss", "make_loss"):
        return None
    return list(data.heads)


class _Traceable(HybridBlock):
    """Any block as one that Gluon can trace."""

    def __init__(self, block: Block) -> None:
        super().__init__(prefix="")
        self.block = block

    def forward(self, *args: Any) -> Any:
        return self.block(*args)


def _block_form(block: Block, context: Any, inputs: Any, is_train: bool) -> _Form:
    """Return a block's graph for inputs like these, whose sizes are symbolic under `jax.export`."""
    leaves = jax.tree.leaves(inputs)
    if not leaves:
        raise MXNetError(f"{block.name} needs at least one array after params.")
    free = list(dict.fromkeys(size for leaf in leaves for size in leaf.shape if jax.export.is_symbolic_dim(size)))
    if not free:
        return _traced_form(block, context, inputs, is_train, {})
    if isinstance(block, HybridBlock) and not block._has_forward():
        variables, outputs = input_variables(len(leaves)), []  # type: ignore[var-annotated]
        given = (item.as_np_ndarray() if util.is_np_array() else item for item in variables)
        nesting = flatten(block(*jax.tree.unflatten(jax.tree.structure(inputs), given)), outputs, "outputs")
        names = [str(item.name) for item in variables]
        return _Form(symbol.Group(outputs).graph, names, {}, functools.partial(rebuild, nesting))
    # What `forward` does with a size is fixed in its trace, and shows as a difference between two.
    first, second = (
        _traced_form(block, context, inputs, is_train, dict(zip(free, itertools.count(start, 2)))) for start in (2, 3)
    )
    codes = [lower(form.graph).part.stretch({}) for form in (first, second)]
    if codes[0] != codes[1] or not all(map(np.array_equal, first.constants.values(), second.constants.values())):
        raise MXNetError(
            f"The forward pass of {block.name} uses the sizes {', '.join(map(str, free))} as numbers, so they cannot "
            "be symbolic. Write it with operators that find them, such as reshape((0, -1))."
        )
    return first


def _traced_form(block: Block, context: Any, inputs: Any, is_train: bool, stand_ins: Mapping[Any, int]) -> _Form:
    """Trace a block on zeros shaped like `inputs`, with a number in place of each symbolic size."""
    numpy_shapes, numpy_arrays = util.is_np_shape(), util.is_np_array()

    def zeros(like: Any) -> nd.NDArray:
        shape = tuple(stand_ins.get(size, size) for size in like.shape)
        array = nd.zeros(shape or 1, context, like.dtype)
        return array.as_np_ndarray().reshape(shape) if numpy_arrays else array

    def run() -> _Form:
        with util.np_shape(numpy_shapes), util.np_array(numpy_arrays), autograd.pause(train_mode=is_train):
            args = jax.tree.map(zeros, inputs)
            traced = trace(_Traceable(block), jax.tree.leaves(args), args, {})
        capture = traced.capture
        if capture is None or traced.obstacle:
            raise MXNetError(f"{block.name} cannot become a JAX function, since its forward pass {traced.obstacle}.")
        constants = {name: held.array.asnumpy() for name, held in capture.others.items() if isinstance(held, Held)}
        names = [str(variable.name) for variable in capture.inputs]
        return _Form(capture.output.graph, names, constants, functools.partial(rebuild, capture.out_form))

    # The caller is inside a JAX trace, which would swallow whatever the engine ran. A trace belongs to one thread.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(run).result()
