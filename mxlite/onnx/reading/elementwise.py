"""Functions of one and two operands, activations, and conversions."""

import functools
import math
from typing import Any

import numpy as np

from ...base import FLOAT32, is_float
from ...graph import Output
from ..libraries import dtype_of
from .rules import RULES, rule
from .sizes import call, with_rank
from .values import Site, Value, stored

_SHARED = "Abs Exp Log Sqrt Reciprocal Sin Cos Tan Sinh Cosh Tanh Erf Sigmoid Softsign Floor Ceil Relu Sign"
_UNARY = {
    **{kind: kind.lower() for kind in _SHARED.split()},
    **{f"A{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "Neg": "negative",
    "Not": "logical_not",
    "Round": "_npi_around",
}
# The stem of the operators' names, and of the one that takes the number first.
_BINARY = {
    "Add": ("add", "_plus", "_plus"),
    "Sub": ("sub", "_minus", "_rminus"),
    "Mul": ("mul", "_mul", "_mul"),
    "Div": ("div", "_div", "_rdiv"),
    "Pow": ("power", "_power", "_rpower"),
    "Mod": ("mod", "_mod", "_rmod"),
    "Max": ("maximum", "_maximum", "_maximum"),
    "Min": ("minimum", "_minimum", "_minimum"),
    "Equal": ("equal", "_equal", "_equal"),
    "Greater": ("greater", "_greater", "_lesser"),
    "Less": ("lesser", "_lesser", "_greater"),
    "GreaterOrEqual": ("greater_equal", "_greater_equal", "_lesser_equal"),
    "LessOrEqual": ("lesser_equal", "_lesser_equal", "_greater_equal"),
    **{kind: (f"logical_{kind.lower()}", *[f"_logical_{kind.lower()}"] * 2) for kind in ("And", "Or", "Xor")},
}
_COMPARISONS = ("Equal", "Greater", "Less", "GreaterOrEqual", "LessOrEqual")


def cast(data: Output, source: np.dtype, target: np.dtype) -> Output:
    """Convert an array, unless it has that dtype."""
    return data if stored(source) == stored(target) else call("Cast", data, dtype=str(stored(target)))


def plus(data: Output, number: float) -> Output:
    """Add a number."""
    return call("_plus_scalar", data, scalar=number) if number else data


def times(data: Output, number: float) -> Output:
    """Multiply by a number."""
    return data if number == 1 else call("_mul_scalar", data, scalar=number)


def _unary(name: str, site: Site, data: Value) -> Output:
    return call(name, data.output)


def _number(value: Value, other: Value) -> Any:
    """Return a constant that an attribute can stand for, exactly."""
    scalar = value.scalar
    fits = scalar is not None and value.ndim <= other.ndim and (is_float(value.dtype) or abs(scalar) < 2**53)
    return scalar + 0 if fits else None


def _binary(kind: str, site: Site, first: Value, *others: Value) -> Output:
    if len(others) != 1:
        return functools.reduce(
            functools.partial(call, f"broadcast_{_BINARY[kind][0]}"), (item.output for item in others), first.output
        )
    (second,), (stem, number_last, number_first) = others, _BINARY[kind]
    if kind == "Mod" and site.get("fmod"):
        magnitude = call("broadcast_mod", call("abs", first.output), call("abs", second.output))
        return call("broadcast_mul", magnitude, call("sign", first.output))
    if (number := _number(second, first)) is not None:
        output = call(f"{number_last}_scalar", first.output, scalar=number)
    elif (number := _number(first, second)) is not None and first.dtype == second.dtype:
        output = call(f"{number_first}_scalar", second.output, scalar=number)
    else:
        output = call(f"broadcast_{stem}", first.output, cast(second.output, second.dtype, first.dtype))
    return cast(output, first.dtype, FLOAT32) if kind in _COMPARISONS else output


RULES.update({kind: functools.partial(_unary, name) for kind, name in _UNARY.items()})
RULES.update({kind: functools.partial(_binary, kind) for kind in _BINARY})
RULES["Sum"] = RULES["Add"]


@rule("Mean")
def mean(site: Site, *terms: Value) -> Output:
    return times(_binary("Add", site, *terms), 1 / len(terms))


@rule("Identity")
def identity(site: Site, data: Value) -> Output:
    return data.output


@rule("Dropout")
def dropout(site: Site, data: Value, ratio: Value | None = None, training: Value | None = None) -> list[Output]:
    p = site.get("ratio", 0.5) if ratio is None else ratio.elements().item()
    return [call("Dropout", data.output, p=p), call("Cast", call("ones_like", data.output), dtype="float32")]


@rule("Cast CastLike")
def convert(site: Site, data: Value, like: Value | None = None) -> Output:
    dtype = dtype_of(site.get("to")) if like is None else like.dtype
    return cast(
        call("_not_equal_scalar", data.output, scalar=0) if dtype.kind == "b" else data.output, data.dtype, dtype
    )


@rule("IsNaN")
def is_nan(site: Site, data: Value) -> Output:
    return cast(call("_not_equal", data.output, data.output), data.dtype, FLOAT32)


@rule("IsInf")
def is_infinite(site: Site, data: Value) -> Output:
    site.require(detect_negative=1, detect_positive=1)
    return cast(call("_equal_scalar", call("abs", data.output), scalar=math.inf), data.dtype, FLOAT32)


@rule("Clip")
def clip(site: Site, data: Value, low: Value | None = None, high: Value | None = None) -> Output:
    bounds = [
        site.get(name, default) if item is None else item.scalar
        for name, default, item in (("min", -math.inf, low), ("max", math.inf, high))
    ]
    if None not in bounds:
        return call("clip", data.output, a_min=min(bounds), a_max=bounds[1])
    output = data.output if low is None else call("broadcast_maximum", data.output, low.output)
    return output if high is None else call("broadcast_minimum", output, high.output)


def choose(condition: Output, first: Output, second: Output, dtype: np.dtype) -> Output:
    """Apply `where` with broadcasting, given the dtype of the choices."""
    zeros = call("broadcast_add", call("zeros_like", first), call("zeros_like", second))
    zeros = call("broadcast_add", zeros, cast(call("zeros_like", condition), FLOAT32, dtype))
    condition = call("broadcast_add", condition, cast(zeros, dtype, FLOAT32))
    return call("where", condition, call("broadcast_add", first, zeros), call("broadcast_add", second, zeros))


@rule("Where")
def where(site: Site, condition: Value, first: Value, second: Value) -> Output:
    outputs = condition.output, first.output, second.output
    return call("where", *outputs) if condition.shape == first.shape == second.shape else choose(*outputs, first.dtype)


@rule("LeakyRelu")
def leaky_relu(site: Site, data: Value) -> Output:
    return call("LeakyReLU", data.output, slope=site.get("alpha", 0.01))


@rule("Elu")
def elu(site: Site, data: Value) -> Output:
    return call("LeakyReLU", data.output, act_type="elu", slope=site.get("alpha", 1.0))


@rule("Selu")
def selu(site: Site, data: Value) -> Output:
    shaped = call("LeakyReLU", data.output, act_type="elu", slope=site.get("alpha", 1.6732632423543772))
    return times(shaped, site.get("gamma", 1.0507009873554805))


@rule("PRelu")
def prelu(site: Site, data: Value, slope: Value) -> Output:
    # MXNet takes a vector as the slopes of axis 1.
    gamma = slope.output if slope.ndim == data.ndim - 1 else with_rank(slope.output, slope.ndim, data.ndim)
    return call("LeakyReLU", data.output, gamma, act_type="prelu")


@rule("Softplus")
def softplus(site: Site, data: Value) -> Output:
    return call("Activation", data.output, act_type="softrelu")


@rule("HardSigmoid")
def hard_sigmoid(site: Site, data: Value) -> Output:
    return call("hard_sigmoid", data.output, alpha=site.get("alpha", 0.2), beta=site.get("beta", 0.5))


@rule("HardSwish")
def hard_swish(site: Site, data: Value) -> Output:
    return call("elemwise_mul", data.output, call("hard_sigmoid", data.output, alpha=1 / 6, beta=0.5))


@rule("Mish")
def mish(site: Site, data: Value) -> Output:
    return call("elemwise_mul", data.output, call("tanh", softplus(site, data)))


@rule("Swish")
def swish(site: Site, data: Value) -> Output:
    return call("elemwise_mul", data.output, call("sigmoid", times(data.output, site.get("alpha", 1.0))))


@rule("Gelu")
def gelu(site: Site, data: Value) -> Output:
    x = data.output
    if site.get("approximate", "none") == "none":
        return call("LeakyReLU", x, act_type="gelu")
    inner = times(call("elemwise_add", x, times(call("_power_scalar", x, scalar=3), 0.044715)), math.sqrt(2 / math.pi))
    return call("elemwise_mul", times(x, 0.5), plus(call("tanh", inner), 1))
