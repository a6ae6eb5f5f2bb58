"""The table of rules, and reading one node by it."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ...graph import Output
from ..libraries import default_of, dtype_of, evaluate, infer_types
from .sizes import Free
from .values import Site, Value

# From the site and the inputs to an output or several. A rule raises ValueError for what a graph cannot express.
Rule = Callable[..., Any]
Body = TypeVar("Body", bound=Rule)

RULES: dict[str, Rule] = {}


class Sized(NamedTuple):
    """An output with the sizes that its rule knows better than ONNX's inference does."""

    output: Output
    sizes: Sequence[Any]


def rule(kinds: str) -> Callable[[Body], Body]:
    """Register a function for ONNX's operators in `kinds`."""

    def decorate(function: Body) -> Body:
        RULES.update(dict.fromkeys(kinds.split(), function))
        return function

    return decorate


# The operators that only move the elements of some inputs, and those that compute with sizes.
_MOVES = dict.fromkeys(
    ("Gather", "Slice", "Unsqueeze", "Squeeze", "Reshape", "Identity", "Split", "Expand", "Transpose"), slice(1)
)
_MOVES |= {"Concat": slice(None), "Where": slice(1, None)}


# Attributes that repeat what the inputs say, or that have no effect in any form that is imported.
_IDLE = {"kernel_shape", "hidden_size", "num_outputs", "stash_type", "seed", "training_mode", "cubic_coeff_a"}
_IDLE |= {"nearest_mode", "allowzero", "noop_with_empty_axes", "sorted"}


def _equal(first: Any, second: Any) -> bool:
    if (
        first != second
        and Free in map(type, (first, second))
        and not any(type(x) is int and x < 1 for x in (first, second))
    ):
        raise ValueError("it compares sizes that are free")
    return first == second


def _quotient(first: Any, second: Any) -> Any:
    if isinstance(second, Free) and not isinstance(first, Free):
        raise ValueError("it divides by a size that is free")
    return first // second


_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": _quotient,
    "Equal": _equal,
}


def read_node(proto: Any, site: Site) -> list[Value]:
    """Return the outputs of a node. What follows from constants and sizes alone is computed here."""
    given = {name: item for name, item in zip(proto.input, site.inputs) if item is not None}
    names, kind = list(proto.output), proto.op_type
    if kind == "Shape":
        return [
            _of_sizes(
                names[0], np.dtype("int64"), np.array(site.inputs[0].shape[site.get("start") : site.get("end")], object)
            )
        ]
    if kind == "Size":
        return [_of_sizes(names[0], np.dtype("int64"), np.array(math.prod(site.inputs[0].shape), object))]
    is_learned = any(item.is_learned for item in given.values())
    arrays: Any = None
    if all(item.is_constant for item in given.values()) and not kind.startswith(("Random", "Bernoulli", "Multinomial")):
        arrays = evaluate(proto, site.opset, {name: item.array for name, item in given.items()})
        # PyTorch writes weights that happen to be equal as copies of one.
        if not is_learned or kind == "Identity" or kind not in RULES:
            return [Value.known(name, array, is_learned) for name, array in zip(names, arrays)]
    elif all(item.array is not None for item in given.values()) and not is_learned:
        try:
            if found := _on_sizes(proto, site, given):
                return found
        except ValueError:
            pass  # the graph can still compute with sizes as numbers
    if kind not in RULES:
        raise NotImplementedError
    results = RULES[kind](site, *site.inputs)
    results = results if isinstance(results, list) else [results]
    if any(site.used[len(results) :]):
        raise ValueError(f"only {len(results)} of its outputs can be had")
    for name in sorted(site.attributes.keys() - site.asked - _IDLE):
        site.require(**{name: default_of(kind, site.opset, name)})
    free = {str(size): size for item in given.values() for size in item.shape if isinstance(size, Free)}
    types = {
        name: (item.dtype, [str(size) if isinstance(size, Free) else size for size in item.shape])
        for name, item in given.items()
    }
    inferred = infer_types(
        proto, site.opset, types, {name: item.array for name, item in given.items() if item.is_constant}
    )
    values = []
    for name, result, found_type, array in zip(names, results, inferred, arrays or [None] * len(names)):
        dtype, labels = found_type or (site.inputs[0].dtype, None)
        if not isinstance(result, Sized):
            if labels is None and name:
                raise ValueError("the rank of its result is unknown")
            result = Sized(result, [size if isinstance(size, int) else free.get(size or "") for size in labels or ()])
        values.append(Value(name, dtype, result.sizes, result.output, array, array is not None))
    return values


def _of_sizes(name: str, dtype: np.dtype, array: np.ndarray) -> Value:
    is_free = any(isinstance(item, Free) for item in array.flat)
    return Value(name, dtype, array.shape, None, array if is_free else array.astype(dtype))


def _on_sizes(proto: Any, site: Site, given: Mapping[str, Value]) -> list[Value] | None:
    """Compute a node whose inputs are known but for free sizes, if it is one that can be."""
    kind, dtype = proto.op_type, site.inputs[-1 if proto.op_type == "Where" else 0].dtype
    objects = [np.array(item.sizes(), object).reshape(item.shape) for item in site.inputs if item is not None]
    if kind in _MOVES:
        pool: list[Any] = []
        arrays: dict[str, Any] = {name: item.array for name, item in given.items()}
        for name in dict.fromkeys(proto.input[_MOVES[kind]]):
            arrays[name] = np.arange(len(pool), len(pool) + math.prod(given[name].shape)).reshape(given[name].shape)
            pool += given[name].sizes()
        if any(array is None or array.dtype == object for array in arrays.values()):
            return None
        results = [np.array(pool, object)[places] for places in evaluate(proto, site.opset, arrays)]
    elif kind in _ARITHMETIC and (kind != "Div" or dtype.kind == "i"):
        results = [np.frompyfunc(_ARITHMETIC[kind], 2, 1)(*objects)]
        dtype = np.dtype(bool) if kind == "Equal" else dtype
    elif kind in ("Floor", "Ceil") or (kind == "Cast" and dtype_of(site.get("to")).kind in "if"):
        results, dtype = objects, dtype_of(site.get("to")) if kind == "Cast" else dtype
    elif kind == "ReduceProd" and objects[0].ndim == 1:
        results = [np.array(math.prod(objects[0]), object).reshape([1] * site.get("keepdims", 1))]
    else:
        return None
    return [_of_sizes(name, dtype, np.asarray(result, object)) for name, result in zip(proto.output, results)]
