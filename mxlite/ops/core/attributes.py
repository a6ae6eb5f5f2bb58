"""Operator attributes: their types, and the conversions from Python values and from strings."""

import ast
import math
import re
import types
import typing
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal

import numpy as np

from ...base import Shape as Shape
from ...base import as_dtype, suggest

Floats = tuple[float, ...]
Axes = tuple[int, ...] | None
# Arrives as a numpy.dtype.
DType = Annotated[Any, "dtype"]
# A number, or a vector of them, that varies between calls without a compile. It arrives as a Python number (a tuple)
# from a graph and as a traced float64 from `mx.nd`, so the body must not branch on it, and should cast it.
Scalar = Annotated[Any, "scalar"]
Scalars = Annotated[Any, "scalars"]

Parser = Callable[[Any], Any]

_WORDS = {"true": True, "false": False, "none": None, "inf": math.inf, "infinity": math.inf, "nan": math.nan}


class Attrs:
    """The parsed attributes of one use of an operator, defaults included, read as `attrs.kernel`."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.__dict__.update(values)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name)

    def __repr__(self) -> str:
        return f"Attrs({vars(self)})"


def to_string(value: Any) -> str:
    """Write an attribute's value as it stands in a graph's JSON."""
    if isinstance(value, (np.ndarray, np.generic)):
        value = value.tolist()
    if isinstance(value, (list, tuple, range)):
        items = ", ".join(repr(item) if isinstance(item, str) else to_string(item) for item in value)
        return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
    return np.dtype(value).name if isinstance(value, type) else str(value)


def literal(value: Any) -> Any:
    """Return the plain, hashable Python value for a string such as "(3L, 3L)", a list or a NumPy value."""
    if isinstance(value, str):
        try:
            return _evaluate(ast.parse(re.sub(r"(?<=\d)L\b", "", value.strip()), mode="eval").body)
        except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            return value
    if isinstance(value, (np.ndarray, np.generic)):
        value = value.tolist()
    if isinstance(value, (list, tuple, range)):
        return tuple(item if isinstance(item, str) else literal(item) for item in value)
    return value


def _evaluate(node: ast.expr) -> Any:
    if isinstance(node, (ast.Tuple, ast.List)):
        return tuple(map(_evaluate, node.elts))
    if isinstance(node, ast.Name) and node.id.lower() in _WORDS:
        return _WORDS[node.id.lower()]
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return -_evaluate(node.operand)
    return ast.literal_eval(node)


def _number(value: Any) -> int | float:
    value = literal(value)
    if not isinstance(value, (int, float)):
        raise ValueError("a number")
    return int(value) if isinstance(value, bool) else value


def _integer(value: Any) -> int:
    value = literal(value)
    if not isinstance(value, int) and not (isinstance(value, float) and value.is_integer()):
        raise ValueError("an integer")
    return int(value)


def _boolean(value: Any) -> bool:
    value = literal(value)
    if value not in (0, 1):
        raise ValueError("True or False")
    return bool(value)


def _dtype(value: Any) -> np.dtype:
    try:
        return as_dtype(value)
    except RuntimeError:
        raise ValueError("a dtype such as 'float32'") from None


def _none(value: Any) -> None:
    if value is not None and not (isinstance(value, str) and value == "None"):
        raise ValueError("None")


def _choice(choices: tuple[Any, ...]) -> Parser:
    def parse(value: Any) -> Any:
        for candidate in (value, literal(value)):
            if candidate in choices:
                return choices[choices.index(candidate)]
        raise ValueError(f"one of {', '.join(map(repr, choices))}", suggest(value, map(str, choices)))

    return parse


def _tuple(item: Parser) -> Parser:
    def parse(value: Any) -> tuple[Any, ...]:
        value = literal(value)
        try:
            return tuple(map(item, value if isinstance(value, tuple) else (value,)))
        except ValueError as error:
            raise ValueError(f"a tuple in which each item is {error.args[0]}") from None

    return parse


def _union(options: list[Parser]) -> Parser:
    def parse(value: Any) -> Any:
        errors = []
        for option in options:
            try:
                return option(value)
            except ValueError as error:
                errors.append(error.args)
        raise ValueError(" or ".join(args[0] for args in errors), *errors[-1][1:])

    return parse


_PARSERS: dict[Any, Parser] = {
    int: _integer,
    float: lambda value: float(_number(value)),
    bool: _boolean,
    str: str,
    type(None): _none,
    Any: literal,
    DType: _dtype,
    Scalar: _number,
    Scalars: _tuple(_number),
}


def parser_for(annotation: Any) -> Parser:
    """Return the function that converts to an annotated type. Its ValueError holds what was expected, then a hint."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Literal:
        return _choice(arguments)
    if origin is tuple:
        return _tuple(parser_for(arguments[0]))
    if origin in (typing.Union, types.UnionType):
        return _union([parser_for(option) for option in sorted(arguments, key=lambda item: item is not type(None))])
    return _PARSERS[annotation]


def allows_none(annotation: Any) -> bool:
    """Whether None is a value of the annotated type."""
    return annotation is Any or type(None) in typing.get_args(annotation)


def is_runtime(annotation: Any) -> bool:
    """Whether the annotated type is Scalar or Scalars, optional or not."""
    return any(option in (Scalar, Scalars) for option in (annotation, *typing.get_args(annotation)))
