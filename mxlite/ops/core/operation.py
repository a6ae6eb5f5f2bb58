"""An operation: an operator with its attributes fixed. Both `mx.nd` and graphs compute through it."""

import contextlib
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from ...base import MXNetError, Shape, is_float
from ...engine.tables import is_special
from ...error import ArgumentError, OutOfRangeError
from .attributes import Attrs
from .registry import Operator, PythonOperator
from .rounding import normal
from .storage import operate

_BAD_INPUT = (TypeError, ValueError, IndexError, ZeroDivisionError, NotImplementedError)
# Inputs that usually stay the same from one prediction to the next.
_PARAMETERS = ("weight", "bias", "gamma", "beta", "moving_mean", "moving_var", "parameters")


class Operation:
    """An operator and its parsed attributes. Equal operations are usually one object: see `configure`."""

    def __init__(self, op: Operator, values: tuple[tuple[str, Any], ...]) -> None:
        self.op = op
        self.attrs = Attrs(dict(values))
        self.keywords = {name: value for name, value in values if name in op.attributes}
        self.input_names = op.input_names(self.attrs)
        self.output_names = op.output_names(self.attrs)
        self.aux = tuple(self.input_names.index(name) for name in op.aux_names(self.attrs))
        self.mutated = tuple(self.input_names.index(name) for name in op.mutates if name in self.input_names)
        self.parameters = tuple(at for at, name in enumerate(self.input_names) if at and name in _PARAMETERS)
        self.momentum = op.momentum(self.attrs) if op.momentum else None
        self.joining = op.joins_contexts(self.attrs) if op.joins_contexts else None

    @property
    def is_loss(self) -> bool:
        """Whether backward can start here without a head gradient."""
        return self.op.is_loss(self.attrs)

    def replace(self, **changes: Any) -> "Operation":
        """Return the operation with some parsed attributes changed."""
        return _intern(self.op, {**vars(self.attrs), **changes})

    def __call__(
        self, arrays: Sequence[Any], key: Any = None, is_train: bool = False, layer: str = "", **runtime: Any
    ) -> list[Any]:
        """Trace the body. Return its outputs, followed by any observations or mutated inputs."""
        if any(map(is_special, arrays)):
            with self._explaining(arrays, layer):
                self._check(arrays)

            def plain(*dense: Any) -> list[Any]:
                return self(dense, key, is_train, layer, **runtime)

            return operate(self, arrays, plain, not runtime, f"{layer} ({self.op.name})" if layer else self.op.name)
        op, dtype = self.op, arrays[0].dtype if arrays else None
        keywords = {name: normal(value, dtype) for name, value in self.keywords.items()} | runtime
        if op.is_random:
            keywords["key"] = key
        if op.uses_mode:
            keywords["is_train"] = is_train
        with self._explaining(arrays, layer):
            self._check(arrays)
            if op.variadic:
                results = op.function(*arrays, **keywords)
            else:
                results = op.function(**dict(zip(self.input_names, arrays)), **keywords)
        results = list(map(jnp.asarray, results if isinstance(results, (tuple, list)) else [results]))
        if op.numpy or any(array.ndim == 0 for array in arrays):
            return results
        return [result.reshape(1) if result.ndim == 0 else result for result in results]

    @contextlib.contextmanager
    def _explaining(self, arrays: Sequence[Any], layer: str) -> Iterator[None]:
        try:
            yield
        except _BAD_INPUT as error:
            # What JAX raises names no shapes that the user would recognize.
            shapes = ", ".join(f"{name} {array.shape}" for name, array in zip(self.input_names, arrays))
            raise failure(self.op, layer, error, f" Inputs: {shapes}." if shapes else "") from None

    def _check(self, arrays: Sequence[Any]) -> None:
        op = self.op
        tied = [(name, array.dtype) for name, array in zip(self.input_names, arrays) if name not in op.loose]
        for name, dtype in () if op.numpy else tied[1:]:
            if dtype != tied[0][1]:
                raise ValueError(f"{tied[0][0]} is {tied[0][1]}, but {name} is {dtype}. Convert one with astype()")
        if op.weights:
            self.check_weight_dtype(arrays[0].dtype, self.input_names)
            self.weight_shapes([array.shape for array in arrays], self.input_names)

    def check_weight_dtype(self, data: np.dtype | None, names: Sequence[str]) -> None:
        """Refuse data whose dtype would make a layer's weights integers, which lose every fraction."""
        op = self.op
        if (
            data is not None
            and op.weights
            and self.parameters
            and not is_float(data)
            and self.input_names[0] not in op.loose
        ):
            weight = names[self.parameters[0]]
            raise ValueError(f"{names[0]} is {data}, but it must be a float like {weight}. Convert it with astype()")

    def weight_shapes(self, shapes: Sequence[Shape | None], names: Sequence[str]) -> list[Shape | None]:
        """Return the input shapes, completed by the `weights` rule. `names` are for the message of a mismatch."""
        merged = list(shapes)
        if self.op.weights is None or shapes[0] is None:
            return merged
        for name, wanted in self.op.weights(self.attrs, shapes[0]).items():
            if name in self.input_names:
                at = self.input_names.index(name)
                try:
                    merged[at] = merge_shapes(shapes[at], wanted)
                except ValueError:
                    raise ValueError(
                        f"{names[at]} has shape {shapes[at]}, but {names[0]} of shape {shapes[0]} needs {tuple(wanted)}"
                    ) from None
        return merged


def merge_shapes(first: Shape | None, second: Shape | None) -> Shape | None:
    """Combine what two partly known shapes say, or raise ValueError if they disagree."""
    if first is None or second is None or first == second:
        return first if second is None else tuple(second)
    if len(first) != len(second) or any(a and b and a != b for a, b in zip(first, second)):
        raise ValueError(f"the shapes {first} and {second} must be equal")
    return tuple(a or b for a, b in zip(first, second))


def failure(op: Operator, layer: str, error: Exception | str, more: str = "") -> MXNetError:
    """Return the error to raise for a mistake in one layer, or in an `mx.nd` call if `layer` is empty."""
    text = str(error).strip()
    stop = "" if text.endswith((".", "?")) else "."
    return (OutOfRangeError if isinstance(error, IndexError) else ArgumentError)(
        f"{f'{layer} ({op.name})' if layer else op.name}: {text}{stop}{more}"
    )


@functools.lru_cache(maxsize=4096)
def _operation(op: Operator, values: tuple[tuple[str, Any], ...], written: str) -> Operation:
    return Operation(op, values)


def _intern(op: Operator, values: Mapping[str, Any]) -> Operation:
    # The text tells apart what compares equal: 1 and 1.0, or a dtype of float64 and None.
    return _operation(op, tuple(values.items()), repr(values))


def configure(op: Operator, given: Mapping[str, Any], layer: str = "") -> Operation:
    """Parse attributes, given as Python values or strings, and return the operation."""
    try:
        values = op.parse(given)
        if not isinstance(op, PythonOperator):
            return _intern(op, values)
    except _BAD_INPUT as error:
        raise failure(op, layer, error) from None
    # This runs the user's code, whose exceptions go through as they are.
    return _intern(op, values)
