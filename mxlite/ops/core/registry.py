"""The operator registry. An operator is written once, as a pure JAX function, and all its forms derive from that.

    @operator("FullyConnected", inputs=_with_optional_bias, weights=_dense_weight_shapes)
    def fully_connected(data, weight, bias=None, *, num_hidden: int, no_bias: bool = False) -> Array: ...

Arrays go by position (`*data` for any number) and attributes by keyword, in MXNet's order, with the types of
`attributes.py`. A keyword `key` receives a random key, and `is_train` the mode. A body raises ValueError for bad
input; the layer's name is added for it. Bodies are traced in 64-bit mode, so they must choose their dtypes.
"""

import functools
import inspect
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ...base import MXNetError, Shape, suggest
from .attributes import Attrs, Parser, allows_none, is_runtime, parser_for, to_string

Body = TypeVar("Body", bound=Callable[..., Any])
# Shapes as far as they are known: None for an unknown rank, and 0 for an unknown dimension.
Shapes = Sequence[Shape | None]
DTypes = Sequence[np.dtype | None]
Names = tuple[str, ...]

OPERATORS: dict[str, "Operator"] = {}
# By an operator's name, its `storage.Rule`.
SPARSE_RULES: dict[str, Any] = {}

MAX_ARRAYS = 100_000

_PROVIDED = ("key", "is_train")
_REQUIRED = inspect.Parameter.empty


def _bounded(count: int) -> int:
    if count > MAX_ARRAYS:
        raise ValueError(f"an operator can have at most {MAX_ARRAYS} inputs or outputs, not {count}")
    return count


class Attribute(NamedTuple):
    """One keyword of an operator's signature."""

    parse: Parser
    default: Any
    nullable: bool
    runtime: bool


class Classes(NamedTuple):
    """The labels that a loss takes: those from 0 to below `number`, and `ignored`, which stands for no class."""

    number: int
    ignored: float | None = None


@dataclass(eq=False)
class Operator:
    """A registry entry. Rules take the parsed attributes first.

    Attributes:
        inputs: Names of the inputs in use, if the attributes decide. Otherwise all positional parameters are.
        outputs: Number or names of the outputs, or a rule that gives either.
        hidden_outputs: Further outputs that MXNet counts in a graph's JSON but never shows, or a rule for that.
        weights: From the first input's shape to the shapes of other inputs by name, such as weights and labels.
        shapes: From partly known (input, output) shapes to what they imply for both; see `rules.same_shape`.
            Outputs need no rule once the inputs are known.
        loose: Inputs with a dtype of their own, such as indices. All others must share one.
        dtypes: Like `shapes`, where outputs have neither the shared dtype nor that of a `dtype` attribute.
        aux: Inputs that are auxiliary states.
        momentum: For auxiliary states that are moving averages: the share of the old value to keep, or None to keep
            it all. When training with a momentum, the body returns one observation for each after its outputs.
        mutates: Inputs that `mx.nd` overwrites with what the body returns after its outputs.
        inits: Initializer names for inputs, which a graph's variables take unless they have their own.
        hints: Tuning attributes that are accepted and have no effect.
        loss: The gradient ignores the head gradient, so `backward` needs none.
        differentiable: False where no gradient flows to any input.
        flat: The positions of the outputs that have no gradient although others may, such as indices.
        keeps_residuals: Too costly to recompute in backward, so a recorded call keeps its residuals.
        elementwise: Each element of the output comes from the same place in the broadcast inputs.
        keeps_values: The output holds the first input's elements as they are, in some shape or order.
        replaces_part: The output is the first input with a part replaced, so it may take over that input's buffer.
        multiplies: Its work is a matrix product, which is done in a Module's `compute_dtype`.
        averages: It takes the mean over `axis`.
        classes: From the shapes of the data and the label to the labels that are valid, or None if all are.
        verify: Raises for values that `mx.nd` refuses, given the NDArrays of the inputs and of the outputs. It waits
            for those that it reads.
        clips: An axis of the output may be cut short by the input's, so its size is unknown while that is.
        names_input: MXNet's monitor calls the only input by its name, and not "input0".
        channels_last: How it works on feature maps that have their channels last; see `channels.py`.
        joins_contexts: If training with these attributes needs the batches of other contexts, the function that does it
            in several operators. It takes the inputs, and what applies an operator to inputs and attributes.
        numpy: Follows NumPy, with rank 0 and mixed dtypes, and not `mx.nd`.
    """

    name: str
    function: Callable[..., Any]
    aliases: Names = ()
    inputs: Callable[[Attrs], Sequence[str]] | None = None
    outputs: int | Names | Callable[[Attrs], int | Names] = 1
    hidden_outputs: int | Callable[[Attrs], int] = 0
    weights: Callable[[Attrs, Shape], Mapping[str, Shape]] | None = None
    shapes: Callable[[Attrs, Shapes, Shapes], tuple[Shapes, Shapes]] | None = None
    loose: Names = ()
    dtypes: Callable[[Attrs, DTypes, DTypes], tuple[DTypes, DTypes]] | None = None
    aux: Names = ()
    momentum: Callable[[Attrs], float | None] | None = None
    mutates: Names = ()
    inits: Mapping[str, str] = field(default_factory=dict)
    hints: Names = ()
    loss: bool = False
    differentiable: bool = True
    flat: Callable[[Attrs], tuple[int, ...]] | None = None
    keeps_residuals: bool = False
    elementwise: bool = False
    keeps_values: bool = False
    replaces_part: bool = False
    multiplies: bool = False
    averages: bool = False
    classes: Callable[[Attrs, Shape, Shape], Classes | None] | None = None
    verify: Callable[[Sequence[Any], Sequence[Any]], None] | None = None
    clips: bool = False
    names_input: bool = False
    channels_last: Callable[[Any, Sequence[Any]], tuple[Any, list[Any]] | None] | None = None
    joins_contexts: Callable[[Attrs], Callable[[Sequence[Any], Callable[..., Any]], list[Any]] | None] | None = None
    numpy: bool = False

    @property
    def sparse(self) -> Any:
        """Its rule for sparse inputs in `ops/sparse.py`, or None."""
        return SPARSE_RULES.get(self.name)

    @functools.cached_property
    def _parameters(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.function).parameters

    @functools.cached_property
    def array_names(self) -> Names:
        """The positional parameters, without `*data`."""
        return tuple(name for name, item in self._parameters.items() if item.kind is item.POSITIONAL_OR_KEYWORD)

    @functools.cached_property
    def variadic(self) -> bool:
        """Whether the operator takes any number of arrays, counted by the attribute `num_args`."""
        return any(item.kind is item.VAR_POSITIONAL for item in self._parameters.values())

    @functools.cached_property
    def counts_inputs(self) -> bool:
        """Whether a call fills in `num_args`."""
        return self.variadic

    @functools.cached_property
    def is_random(self) -> bool:
        """Whether the body takes a random key."""
        return "key" in self._parameters

    @functools.cached_property
    def uses_mode(self) -> bool:
        """Whether the body is told if this is training."""
        return "is_train" in self._parameters

    @functools.cached_property
    def attributes(self) -> dict[str, Attribute]:
        """The keyword parameters, in order."""
        hints = typing.get_type_hints(self.function, include_extras=True)
        return {
            name: Attribute(parser_for(hints[name]), item.default, allows_none(hints[name]), is_runtime(hints[name]))
            for name, item in self._parameters.items()
            if item.kind is item.KEYWORD_ONLY and name not in _PROVIDED
        }

    @functools.cached_property
    def runtime_names(self) -> Names:
        """The attributes of type Scalar or Scalars."""
        return tuple(name for name, attribute in self.attributes.items() if attribute.runtime)

    def accepts(self, name: str) -> bool:
        """Whether `name` is an attribute of this operator."""
        return name in self.attributes or name in self.hints or (self.variadic and name == "num_args")

    def parse(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Convert attributes from Python values or strings, and fill in the defaults."""
        for name in given:
            if not self.accepts(name):
                known = [*self.array_names, *self.attributes]
                raise ValueError(f"unknown argument {name!r}.{suggest(name, known)} It takes: {', '.join(known)}")
        parsed = {name: self.parse_one(name, given.get(name, _REQUIRED)) for name in self.attributes}
        if self.variadic and "num_args" in given:
            parsed["num_args"] = parser_for(int)(given["num_args"])
        return parsed

    def parse_one(self, name: str, value: Any) -> Any:
        """Convert one attribute. None stands for the default, unless it is a value of the attribute's type."""
        attribute = self.attributes[name]
        if value is _REQUIRED or (not attribute.nullable and (value is None or (type(value), value) == (str, "None"))):
            value = attribute.default
        if value is _REQUIRED:
            raise ValueError(f"the argument {name!r} is required")
        try:
            return attribute.parse(value)
        except ValueError as error:
            raise ValueError(f"{name} must be {error.args[0]}, not {value!r}.{''.join(error.args[1:])}") from None

    def spell(self, name: str, value: Any) -> str | None:
        """Return an attribute as a graph stores it, or None if it only asks for the default."""
        attribute = self.attributes.get(name)
        keeps_none = attribute is not None and attribute.nullable and attribute.default is not None
        return to_string(value) if value is not None or keeps_none else None

    def input_names(self, attrs: Attrs) -> Names:
        """Name the inputs that these attributes call for, auxiliary states included."""
        if self.inputs:
            return tuple(self.inputs(attrs))
        if self.variadic:
            return self.array_names + tuple(f"arg{i}" for i in range(_bounded(attrs.num_args) - len(self.array_names)))
        return self.array_names

    def output_names(self, attrs: Attrs) -> Names:
        """Name the visible outputs."""
        outputs = self.outputs(attrs) if callable(self.outputs) else self.outputs
        if isinstance(outputs, int):
            numbered = outputs != 1 or callable(self.outputs)
            return tuple(f"output{i}" for i in range(_bounded(outputs))) if numbered else ("output",)
        return outputs

    def aux_names(self, attrs: Attrs) -> Names:
        """Name the inputs that are auxiliary states."""
        return self.aux

    def is_loss(self, attrs: Attrs) -> bool:
        """Whether backward needs no head gradient, with these attributes."""
        return self.loss

    def __repr__(self) -> str:
        return f"<operator {self.name}>"


class PythonOperator(Operator):
    """An operator that runs the user's Python on NDArrays, on the caller's thread, between compiled programs.

    It is never traced, so its `shapes` and `dtypes` rules must also give the outputs.
    """

    def run(
        self, attrs: Attrs, inputs: list[Any], is_train: bool, state: dict[Any, Any]
    ) -> tuple[list[Any], Callable[[list[Any]], Sequence[Any]]]:
        """Return the outputs, and a function from their gradients to a gradient or None for each input.

        `state` lasts as long as the binding of the node, and is new for each call through `mx.nd`. Its entry
        "wanted" says for each input whether a gradient may be asked for.
        """
        raise NotImplementedError


def register(op: Operator) -> Operator:
    """Add an operator under its name and aliases."""
    for name in (op.name, *op.aliases):
        if OPERATORS.setdefault(name, op) is not op:
            raise MXNetError(f"An operator named {name!r} is already registered.")
    return op


def operator(name: str, *aliases: str, **rules: Any) -> Callable[[Body], Body]:
    """Register a function as an operator. `rules` are the fields of `Operator`.

    Names place it in the namespaces: `_contrib_X` is `contrib.X`, `_linalg_X` is `linalg.X`, `_image_X` is `image.X`,
    and every name with a leading underscore is also in `_internal`.
    """

    def decorate(function: Body) -> Body:
        register(Operator(name, function, aliases, **rules))
        return function

    return decorate


def find(name: str) -> Operator:
    """Return the operator with this name or alias."""
    try:
        return OPERATORS[name]
    except KeyError:
        raise MXNetError(f"Unknown operator {name!r}.{suggest(name, OPERATORS)}") from None
