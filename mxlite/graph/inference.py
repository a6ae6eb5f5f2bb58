"""Shapes and dtypes of a whole graph, from those that are known, as a fixed point that works in both directions."""

import collections
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from ..base import DTYPE_BY_CODE, FLOAT32, MXNetError, Shape, as_dtype, is_float
from ..engine import policy, target
from ..ops import Operation, PythonOperator, failure, merge_shapes
from ..ops.core.attributes import literal
from ..util import is_np_shape
from .evaluation import shared
from .nodes import Graph, Node, Output

# Two sizes to try for unknown dimensions. What comes out the same under both does not depend on them.
_TRIAL_SIZES = (120, 240)
_MAX_TRIAL_SCALE = 2**12


class Inferred(NamedTuple):
    """What is known of each output. A missing shape has an unknown rank, and a 0 in one is an unknown size.

    The outputs in `empty` have no elements, and the zeros in their shapes are real.
    """

    shapes: dict[Output, Shape]
    dtypes: dict[Output, np.dtype]
    empty: set[Output]

    def knows(self, output: Output) -> bool:
        """Whether the whole shape of an output is known."""
        return is_known(self.shapes.get(output)) or output in self.empty


def is_known(shape: Shape | None) -> bool:
    """Whether a shape is complete."""
    return shape is not None and 0 not in shape


def _settle(graph: Graph, visit: Callable[[Node, Operation], Iterable[Output]]) -> None:
    """Visit operator nodes until nothing changes. `visit` returns the outputs about which it learnt something."""
    users = collections.defaultdict(list)
    for node in graph.nodes:
        for source in node.inputs:
            users[source].append(node)
    waiting = collections.OrderedDict.fromkeys(graph.nodes)
    while waiting:
        node, _ = waiting.popitem(last=False)
        if node.operation is not None:
            try:
                changed = list(visit(node, node.operation))
            except (ValueError, IndexError, ZeroDivisionError) as error:
                if isinstance(node.operation.op, PythonOperator):
                    raise
                advice = next((item.advice for item in Graph(node.outputs).nodes if item.advice), "")
                raise failure(node.operation.op, node.name, error, advice) from None
            for output in changed:
                waiting.update(dict.fromkeys((output.node, *users[output])))


# Dtypes


def _declared_dtype(node: Node) -> np.dtype | None:
    written = node.attrs.get("__dtype__", "-1")
    code = literal(written)
    return None if code == -1 else DTYPE_BY_CODE.get(code) or as_dtype(written)


def _dtype_rule(
    operation: Operation, inputs: list[Any], outputs: list[Any]
) -> tuple[Sequence[np.dtype | None], Sequence[np.dtype | None]]:
    op = operation.op
    if op.dtypes is not None:
        return op.dtypes(operation.attrs, inputs, outputs)
    tied = [name not in op.loose for name in operation.input_names]
    chosen = getattr(operation.attrs, "dtype", None)
    chosen = chosen if isinstance(chosen, np.dtype) else None
    known = [dtype for dtype, is_tied in zip(inputs, tied) if is_tied and dtype is not None]
    if op.numpy:
        # Promotion is left to the operator's body, which runs once the shapes are known.
        guess = (
            max(filter(is_float, known), key=lambda dtype: dtype.itemsize, default=None)
            if len(known) == sum(tied)
            else None
        )
        guess = chosen if chosen is not None else guess
        return inputs, [guess if dtype is None else dtype for dtype in outputs]
    known += [dtype for dtype in outputs if dtype is not None and chosen is None]
    shared = known[0] if known else None
    inputs = [shared if is_tied else dtype for dtype, is_tied in zip(inputs, tied)]
    return inputs, [shared if chosen is None else chosen] * len(outputs)


def infer_dtypes(
    graph: Graph, given: Mapping[str, Any], strict: bool = True, declared: bool = True
) -> dict[Output, np.dtype]:
    """Return the dtypes that follow from those `given` by name and `declared`. A contradiction raises if `strict`."""
    dtypes = {}
    for node in graph.variables:
        dtype = as_dtype(given[node.name]) if node.name in given else _declared_dtype(node) if declared else None
        if dtype is not None:
            dtypes[Output(node, 0)] = dtype

    def visit(node: Node, operation: Operation) -> Iterable[Output]:
        inputs, outputs = ([dtypes.get(item) for item in part] for part in (node.inputs, node.outputs))
        found = _dtype_rule(operation, inputs, outputs)
        if strict and operation.parameters:
            operation.check_weight_dtype(found[0][0], [item.name for item in node.inputs])
        for item, dtype in zip((*node.inputs, *node.outputs), (*found[0], *found[1])):
            if dtype is not None and item not in dtypes:
                dtypes[item] = dtype
                yield item
            elif strict and dtype is not None and dtypes[item] != dtype:
                raise ValueError(f"{item.name} is {dtypes[item]}, but it must be {dtype} here. Convert with astype()")

    _settle(graph, visit)
    return dtypes


# Shapes


def _declared_shape(node: Node) -> Shape | None:
    shape = literal(node.attrs.get("__shape__", "None"))
    shape = (shape,) if isinstance(shape, int) else shape
    if shape is not None and not (isinstance(shape, tuple) and all(isinstance(size, int) for size in shape)):
        raise MXNetError(f"The variable {node.name} declares the shape {shape!r}, which is not a tuple of integers.")
    return shape if shape or is_np_shape() else None


def has_open_shape(operation: Operation) -> bool:
    """Whether an operation creates an array whose shape is left for inference, as `zeros((0, 5))` does."""
    shape = getattr(operation.attrs, "shape", None)
    if operation.input_names or not isinstance(shape, tuple):
        return shape is None and getattr(operation.attrs, "infer_range", False) and operation.attrs.stop is None
    return -1 in shape or not operation.op.numpy and (not shape or 0 in shape)


@functools.lru_cache(maxsize=policy.LIGHT_STEPS_KEPT)
def _evaluate(operation: Operation, inputs: tuple[tuple[Shape, np.dtype], ...]) -> tuple[tuple[Shape, np.dtype], ...]:
    structs = [jax.ShapeDtypeStruct(*item) for item in inputs]
    with target.tracing(policy.settings.interpreter_target):
        key = jax.eval_shape(jax.random.key, 0) if operation.op.is_random else None
        results = shared(operation, False).trace(structs, key).jaxpr.out_avals
    return tuple((result.shape, result.dtype) for result in results[: len(operation.output_names)])


def _probe(operation: Operation, shapes: Sequence[Shape], dtypes: Sequence[np.dtype]) -> list[Shape]:
    """Return what can be said of the outputs while some sizes of the inputs are unknown."""
    # Below a stride or the end of a slice, all sizes would give the same.
    lengths = (item for value in vars(operation.attrs).values() if isinstance(value, tuple) for item in value)
    scale = min(max([1, *(item for item in lengths if isinstance(item, int))]), _MAX_TRIAL_SCALE)
    trials = [[tuple(size or trial * scale for size in shape) for shape in shapes] for trial in _TRIAL_SIZES]
    try:
        first, second = (_evaluate(operation, tuple(zip(trial, dtypes))) for trial in trials)
    except MXNetError:
        return []
    found = [tuple(a if a == b else 0 for a, b in zip(one, other)) for (one, _), (other, _) in zip(first, second)]
    return [tuple(size and cut for size, cut in zip(shapes[0], found[0]))] if operation.op.clips else found


def infer(
    graph: Graph,
    given_shapes: Mapping[str, Shape],
    given_dtypes: Mapping[str, Any] | None = None,
    complete: bool = False,
) -> Inferred:
    """Return the shapes and dtypes that follow from those given by name. Dtypes that nothing decides are float32.

    A size of -1 is unknown. So is 0, unless the given shapes are `complete`, as arrays' are. Under NumPy's shapes a 0
    is real if nothing fills it in, since layers write it for an unknown size there too.
    """
    shapes: dict[Output, Shape] = {}
    empty: set[Output] = set()
    zeros_are_real = complete or is_np_shape()
    dtypes = infer_dtypes(graph, given_dtypes or {}, strict=given_dtypes is not None)
    stated = _stated_shapes(graph, given_shapes)
    for item, shape in stated.items():
        if item.node.operation is None:
            shapes[item] = tuple(max(size, 0) for size in shape)
            if complete and 0 in shape:
                empty.add(item)
    finished: set[Node] = set()
    knows = Inferred(shapes, dtypes, empty).knows

    def input_dtypes(node: Node, operation: Operation) -> list[np.dtype]:
        inputs = [dtypes.get(item) for item in node.inputs]
        if inputs and inputs[0] is None and all(dtype is None for dtype in inputs):
            inputs[0] = FLOAT32
        ruled = _dtype_rule(operation, inputs, [None] * len(operation.output_names))[0]
        # Without given dtypes only the shapes matter, so inputs that must agree are made to.
        pairs = zip(inputs, ruled) if given_dtypes is not None else zip(ruled, inputs)
        return [next((dtype for dtype in pair if dtype is not None), FLOAT32) for pair in pairs]

    def learn(items: Sequence[Output], found: Sequence[Shape | None]) -> Iterable[Output]:
        for item, shape in zip(items, found):
            if item in empty:
                continue
            before = shapes.get(item)
            try:
                merged = merge_shapes(before, shape)
            except ValueError:
                raise ValueError(f"{item.name} has shape {before}, but it must be {shape} here") from None
            if merged is not None and merged != before:
                shapes[item] = merged
                yield item

    def visit(node: Node, operation: Operation) -> Iterable[Output]:
        op, outputs, is_python = operation.op, node.outputs, isinstance(operation.op, PythonOperator)
        if node in finished:
            return
        if has_open_shape(operation):
            wanted = (0,) if operation.attrs.shape is None else operation.attrs.shape
            yield from learn(outputs, [tuple(max(size, 0) for size in wanted) or None])
            return
        names = [item.name for item in node.inputs]
        if op.weights:
            yield from learn(node.inputs, operation.weight_shapes([shapes.get(item) for item in node.inputs], names))
        if op.shapes and (empty.isdisjoint(node.inputs) or not all(map(knows, node.inputs)) or is_python):
            known = [[shapes.get(item) for item in part] for part in (node.inputs, outputs)]
            try:
                found = op.shapes(operation.attrs, *known)
            except ValueError as error:
                if is_python:
                    raise
                raise ValueError(f"{error}. Inputs: {', '.join(map('{} {}'.format, names, known[0]))}") from None
            yield from learn((*node.inputs, *outputs), (*found[0], *found[1]))
        if is_python or not all(item in shapes for item in node.inputs):
            return
        inputs, types = [shapes[item] for item in node.inputs], input_dtypes(node, operation)
        if not all(map(knows, node.inputs)):
            yield from learn(outputs, _probe(operation, inputs, types))
            return
        try:
            results = _evaluate(operation, tuple(zip(inputs, types)))
        except MXNetError as error:
            raise ValueError(str(error).removeprefix(f"{op.name}: ")) from None
        finished.add(node)
        dtypes.update(zip((*node.inputs, *outputs), (*types, *(dtype for _, dtype in results))))
        for item, (shape, _) in zip(outputs, results):
            if 0 in shape and zeros_are_real:
                shapes[item] = shape
                empty.add(item)
                yield item
        yield from learn(outputs, [shape for shape, _ in results])

    _settle(graph, visit)
    if is_np_shape() and (left := [item for item in stated if not knows(item) and -1 not in stated[item]]):
        shapes |= {item: shapes.get(item, ()) for item in left}
        empty.update(left)
        finished.update(item.node for item in left)
        _settle(graph, visit)
    return Inferred(shapes, {item: dtypes.get(item, FLOAT32) for node in graph.nodes for item in node.outputs}, empty)


def _stated_shapes(graph: Graph, given: Mapping[str, Shape]) -> dict[Output, Shape]:
    """Return the shapes that are given or declared for variables, and those that creation operators leave open."""
    found = {}
    for node in graph.nodes:
        if node.operation is None:
            found[Output(node, 0)] = given[node.name] if node.name in given else _declared_shape(node)
        elif has_open_shape(node.operation) and "shape" in node.attrs:
            found[Output(node, 0)] = node.operation.attrs.shape
    return {item: shape for item, shape in found.items() if shape is not None}
