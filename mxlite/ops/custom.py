"""The registry entry behind `Custom`, whose names, shapes and dtypes come from a user's class. See `mx.operator`."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..base import FLOAT32, MXNetError, Shape, as_dtype, suggest
from .core.attributes import Attrs, to_string
from .core.operation import merge_shapes
from .core.registry import DTypes, Names, PythonOperator, Shapes, register

# The users' subclasses of CustomOpProp, by `op_type`.
PROPERTY_CLASSES: dict[str, Callable[..., Any]] = {}


class Description:
    """An instance of the user's CustomOpProp, whose answers are checked and brought into one form."""

    def __init__(self, attrs: Attrs) -> None:
        self.op_type, self.prop = attrs.op_type, attrs.prop_class(**dict(attrs.settings))
        self.arguments: Names = tuple(self.prop.list_arguments())
        self.outputs: Names = tuple(self.prop.list_outputs())
        self.aux: Names = tuple(self.prop.list_auxiliary_states())

    def _ask(self, method: str, known: list[Any]) -> tuple[list[Any], list[Any]]:
        """Call an inference method. Return what it says of the inputs, aux states included, and of the outputs."""
        answer = getattr(self.prop, method)(known[: len(self.arguments)])
        where = f"{method} of the custom operator {self.op_type!r}"
        if not isinstance(answer, (list, tuple)) or len(answer) not in (2, 3):
            raise MXNetError(f"{where} must return lists for the inputs, outputs and aux states, not {answer!r}.")
        parts = (*answer, ())[:3]
        for part, names in zip(parts, (self.arguments, self.outputs, self.aux)):
            if not hasattr(part, "__len__") or len(part) != len(names):
                raise MXNetError(f"{where} must return a list with one item for each of {list(names)}, not {part!r}.")
        return [*parts[0], *parts[2]], list(parts[1])

    def _shape(self, name: str, known: Shape | None, said: Any) -> Shape | None:
        try:
            shape = None if said is None else tuple(map(int, said)) or None
        except (TypeError, ValueError):
            raise MXNetError(f"infer_shape of {self.op_type!r} gives {said!r} for {name}, which is no shape.") from None
        try:
            return merge_shapes(known, shape)
        except ValueError:
            raise MXNetError(f"{name} has shape {known}, but infer_shape of {self.op_type!r} gives {shape}.") from None

    def shapes(self, inputs: Shapes, outputs: Shapes) -> tuple[Shapes, Shapes]:
        """Complete partly known shapes. The user's method sees an unknown one as an empty list."""
        if inputs and all(shape is None for shape in inputs):
            return inputs, outputs
        try:
            said = self._ask("infer_shape", [list(shape or ()) for shape in inputs])
        except Exception:
            # Most methods take the first shape for granted. Inference asks again once that is known.
            if inputs and (inputs[0] is None or 0 in inputs[0]):
                return inputs, outputs
            raise
        found = list(map(self._shape, self.arguments + self.aux, inputs, said[0]))
        return found, list(map(self._shape, self.outputs, outputs, said[1]))

    def dtypes(self, inputs: DTypes, outputs: DTypes) -> tuple[DTypes, DTypes]:
        """Complete partly known dtypes. An input that is left open gets the first one's."""
        first = inputs[0] if inputs else FLOAT32
        if first is None:
            return inputs, outputs
        said = self._ask("infer_type", [np.dtype(first if dtype is None else dtype).type for dtype in inputs])
        found = [as_dtype(dtype) if known is None else known for known, dtype in zip(inputs, said[0])]
        return found, [as_dtype(dtype) for dtype in said[1]]


_described = functools.lru_cache(maxsize=1024)(Description)


class CustomOperator(PythonOperator):
    """Takes any attributes, and hands them as strings to the class that is registered under `op_type`."""

    # Running needs NDArrays, which lie above this layer: `mx.operator` sets this when it is imported.
    runner: Callable[..., Any]

    counts_inputs = False

    def spell(self, name: str, value: Any) -> str:
        # Users parse what `str` gave under NumPy 1, where a tuple showed its NumPy scalars as plain numbers.
        return to_string(value) if isinstance(value, (list, tuple)) else str(value)

    def accepts(self, name: str) -> bool:
        return True

    def parse(self, given: Mapping[str, Any]) -> dict[str, Any]:
        op_type = self.parse_one("op_type", given.get("op_type"))
        if op_type not in PROPERTY_CLASSES:
            raise ValueError(
                f"no custom operator is registered as {op_type!r}.{suggest(op_type, PROPERTY_CLASSES)} "
                "Import the module that calls mx.operator.register for it"
            )
        prop_class = PROPERTY_CLASSES[op_type]
        settings = {name: self.spell(name, value) for name, value in given.items() if not name.startswith("__")}
        del settings["op_type"]
        try:
            inspect.signature(prop_class).bind(**settings)
        except TypeError as error:
            raise ValueError(f"{op_type!r} takes {inspect.signature(prop_class)}: {error}") from None
        # With the class among the attributes, registering a name again leaves the graphs that exist as they are.
        return {"op_type": op_type, "prop_class": prop_class, "settings": tuple(settings.items())}

    def input_names(self, attrs: Attrs) -> Names:
        return _described(attrs).arguments + _described(attrs).aux

    def output_names(self, attrs: Attrs) -> Names:
        return _described(attrs).outputs

    def aux_names(self, attrs: Attrs) -> Names:
        return _described(attrs).aux

    def is_loss(self, attrs: Attrs) -> bool:
        return not getattr(_described(attrs).prop, "need_top_grad_", True)

    def run(
        self, attrs: Attrs, inputs: list[Any], is_train: bool, state: dict[Any, Any]
    ) -> tuple[list[Any], Callable[[list[Any]], Sequence[Any]]]:
        return self.runner(attrs, inputs, is_train, state)


def _custom(*data: Any, op_type: str) -> None:
    """Run the Python operator that `mx.operator.register` knows as `op_type`. Other keywords reach it as strings."""


CUSTOM = CustomOperator(
    "Custom",
    _custom,
    shapes=lambda attrs, inputs, outputs: _described(attrs).shapes(inputs, outputs),
    dtypes=lambda attrs, inputs, outputs: _described(attrs).dtypes(inputs, outputs),
)
register(CUSTOM)
