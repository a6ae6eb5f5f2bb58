"""Functions of one and two operands, activations, and conversions."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np

from ...base import is_float
from ...ops import OPERATORS, Attrs, find
from .rules import RULES, rule
from .tensor import Tensor, constant, op, where

Function = Callable[..., Tensor]


def _named(kind: str) -> Function:
    return functools.partial(op, kind)


def _log1p(x: Tensor) -> Tensor:
    # The quotient makes up for what rounding the sum has lost.
    total = x + 1
    return where(op("Equal", total, 1), x, op("Log", total) * where(x > 1, 1, x / (total - 1)))


def _truncated(x: Tensor) -> Tensor:
    return where(x < 0, op("Ceil", x), op("Floor", x))


def _rounded(x: Tensor) -> Tensor:
    whole = _truncated(x)
    return where(op("Abs", x - whole) >= 0.5, whole + op("Sign", x), whole)


def _rounded_down(x: Tensor) -> Tensor:
    below = op("Floor", x)
    return where(x - below <= 0.5, below, op("Ceil", x))


def cube_root(x: Tensor) -> Tensor:
    """Take the real cube root."""
    return op("Sign", x) * op("Pow", op("Abs", x), 1 / 3)


# The functions that ONNX has under the same name.
_SHARED = "abs exp log sqrt reciprocal sin cos tan sinh cosh tanh erf sigmoid softsign floor ceil relu"
_INVERTED = "sin cos tan sinh cosh tanh"
_UNARY: dict[str, Function] = {
    **{name: _named(name.title()) for name in _SHARED.split()},
    **{f"arc{name}": _named(f"A{name}") for name in _INVERTED.split()},
    "_copy _copyto _CrossDeviceCopy BlockGrad cast_storage _contrib_gradientmultiplier": lambda x: x,
    "LinearRegressionOutput MAERegressionOutput SVMOutput MakeLoss make_loss": lambda x: x,
    "LogisticRegressionOutput": _named("Sigmoid"),
    "negative": _named("Neg"),
    "sign": lambda x: (x > 0).astype(x.dtype) - (x < 0).astype(x.dtype),
    "square": lambda x: x * x,
    "rsqrt": lambda x: 1 / op("Sqrt", x),
    "cbrt": cube_root,
    "rcbrt": lambda x: 1 / cube_root(x),
    "expm1": lambda x: op("Tanh", x / 2) * (op("Exp", x) + 1),
    "log1p": _log1p,
    "log2": lambda x: op("Log", x) / math.log(2),
    "log10": lambda x: op("Log", x) / math.log(10),
    "degrees": lambda x: _real(x) * (180 / math.pi),
    "radians": lambda x: _real(x) * (math.pi / 180),
    "trunc fix": _truncated,
    "round _contrib_round_ste": _rounded,
    "rint": _rounded_down,
    "logical_not": lambda x: (~x.astype(bool)).astype(x.dtype),
    "_npi_logical_not": lambda x: ~x.astype(bool),
    "_npi_isnan": _named("IsNaN"),
    "_npi_isinf": _named("IsInf"),
}


def _real(x: Tensor) -> Tensor:
    if not is_float(x.dtype):
        raise ValueError(f"it needs a floating-point dtype, not {x.dtype}")
    return x


def _without_attributes(function: Function) -> Function:
    return lambda attrs, *inputs: function(*inputs)


def _on_floats(function: Function, attrs: Attrs, data: Tensor) -> Tensor:
    return function(data if is_float(data.dtype) else data.astype("float32"))


for _names, _function in _UNARY.items():
    rule(_names)(_without_attributes(_function))
for _name, _function in _UNARY.items():
    if f"_npi_{_name}" in OPERATORS and find(f"_npi_{_name}").name not in RULES:
        rule(f"_npi_{_name}")(functools.partial(_on_floats, _function))


def _divide(a: Tensor, b: Tensor) -> Tensor:
    if is_float(a.dtype):
        return op("Div", a, b)
    # Dividing an integer by 0 can end a runtime's process.
    is_zero = op("Equal", b, 0)
    return where(is_zero, -1, op("Div", a, where(is_zero, 1, b)))


def _modulo(a: Tensor, b: Tensor) -> Tensor:
    is_zero = op("Equal", b, 0)
    if not is_float(a.dtype):
        return where(is_zero, 0, op("Mod", a, where(is_zero, 1, b)))
    rest = op("Mod", a, b, fmod=1)
    return where(is_zero, 0, where(op("Sign", rest) * op("Sign", b) < 0, rest + b, rest))


def _logical(kind: str) -> Function:
    return lambda a, b: op(kind, a.astype(bool), b.astype(bool))


# Each function, with its names for equal shapes, in broadcasting and in NumPy's style, and the stem for scalars.
_BINARY: list[tuple[Function, str, str, str]] = [
    (_named("Add"), "elemwise_add broadcast_add", "add", "plus"),
    (_named("Sub"), "elemwise_sub broadcast_sub", "subtract", "minus"),
    (_named("Mul"), "elemwise_mul broadcast_mul", "multiply", "mul"),
    (_divide, "elemwise_div broadcast_div", "true_divide", "div"),
    (_modulo, "_mod broadcast_mod", "mod", "mod"),
    (lambda a, b: op("Pow", _real(a), b), "_power broadcast_power", "power", "power"),
    (_named("Max"), "_maximum broadcast_maximum", "maximum", "maximum"),
    (_named("Min"), "_minimum broadcast_minimum", "minimum", "minimum"),
]
_PREDICATES: dict[str, Function] = {
    "equal": _named("Equal"),
    "not_equal": lambda a, b: ~op("Equal", a, b),
    "greater": _named("Greater"),
    "greater_equal": _named("GreaterOrEqual"),
    "lesser": _named("Less"),
    "lesser_equal": _named("LessOrEqual"),
    "logical_and": _logical("And"),
    "logical_or": _logical("Or"),
    "logical_xor": _logical("Xor"),
}
_BINARY += [
    (body, f"_{name} broadcast_{name}", name.replace("lesser", "less"), name) for name, body in _PREDICATES.items()
]


def common(*tensors: Tensor) -> list[Tensor]:
    """Convert tensors to one dtype, as NumPy-style operators do."""
    dtype = functools.reduce(jnp.promote_types, (item.dtype for item in tensors))
    return [item.astype(dtype) for item in tensors]


def _register_binary(function: Function, classic: str, numpy: str, stem: str) -> None:
    def keeping_dtype(a: Tensor, b: Tensor) -> Tensor:
        return function(a, b).astype(a.dtype)

    def as_numpy(a: Tensor, b: Tensor) -> Tensor:
        a, b = common(a, b)
        return function(_real(a) if numpy == "true_divide" else a, b)

    def with_scalar(body: Function, is_first: bool, attrs: Attrs, data: Tensor) -> Tensor:
        data = data if attrs.is_int or is_float(data.dtype) else data.astype("float64")
        scalar = constant(attrs.scalar, data.dtype)
        return body(scalar, data) if is_first else body(data, scalar)

    rule(classic)(_without_attributes(keeping_dtype))
    rule(f"_npi_{numpy}")(_without_attributes(as_numpy))
    for body, prefix, name in ((keeping_dtype, "_", stem), (as_numpy, "_npi_", numpy)):
        for mark in ("", "r"):
            if (title := f"{prefix}{mark}{name}_scalar") in OPERATORS:
                rule(title)(functools.partial(with_scalar, body, bool(mark)))


for _row in _BINARY:
    _register_binary(*_row)


@rule("add_n")
def add_n(attrs: Attrs, *terms: Tensor) -> Tensor:
    return functools.reduce(_named("Add"), terms)


@rule("_identity_with_attr_like_rhs IdentityAttachKLSparseReg")
def first_input(attrs: Attrs, data: Tensor, other: Tensor) -> Tensor:
    return data


@rule("Dropout")
def dropout(attrs: Attrs, data: Tensor) -> Tensor:
    if attrs.mode == "always" and attrs.p:
        raise ValueError("with mode='always' it draws random numbers")
    return data


@rule("Activation")
def activation(attrs: Attrs, data: Tensor) -> Tensor:
    return op("Softplus", data) if attrs.act_type == "softrelu" else RULES[attrs.act_type](attrs, data)


@rule("LeakyReLU")
def leaky_relu(attrs: Attrs, data: Tensor, gamma: Tensor | None = None) -> Tensor:
    if gamma is not None:
        return op("PRelu", data, gamma.along(min(1, data.ndim - 1), data.ndim) if gamma.ndim == 1 else gamma)
    if attrs.act_type == "gelu":
        return data * (op("Erf", data / math.sqrt(2)) + 1) * 0.5
    if attrs.act_type == "selu":
        return op("Selu", data)
    slope = (attrs.lower_bound + attrs.upper_bound) / 2 if attrs.act_type == "rrelu" else attrs.slope
    return op("Elu" if attrs.act_type == "elu" else "LeakyRelu", data, alpha=float(slope))


@rule("hard_sigmoid")
def hard_sigmoid(attrs: Attrs, data: Tensor) -> Tensor:
    return op("HardSigmoid", data, alpha=float(attrs.alpha), beta=float(attrs.beta))


@rule("smooth_l1")
def smooth_l1(attrs: Attrs, data: Tensor) -> Tensor:
    curvature, size = attrs.scalar**2, op("Abs", _real(data))
    knee = 1 / curvature if curvature else math.inf
    return where(size > knee, size - knee / 2, data * data * (curvature / 2))


@rule("clip")
def clip(attrs: Attrs, data: Tensor) -> Tensor:
    bounds: Any = [attrs.a_min, attrs.a_max]
    if bounds[0] > bounds[1]:
        raise ValueError("its a_min is above its a_max")
    if not is_float(data.dtype):
        limits = np.iinfo(data.dtype)
        bounds = [int(min(max(bound, limits.min), limits.max)) for bound in bounds]
    return op("Clip", data, *bounds)


@rule("Cast")
def cast(attrs: Attrs, data: Tensor) -> Tensor:
    is_narrowed = is_float(data.dtype) and attrs.dtype.kind in "iu" and attrs.dtype.itemsize < 4
    return (data.astype("int32") if is_narrowed else data).astype(attrs.dtype)


@rule("amp_cast")
def amp_cast(attrs: Attrs, data: Tensor) -> Tensor:
    return cast(attrs, data) if is_float(data.dtype) and data.dtype.itemsize <= 4 else data


@rule("where")
def choose(attrs: Attrs, condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return where(condition.astype(bool).unsqueeze(*range(condition.ndim, x.ndim)), x, y)


@rule("_npi_where")
def choose_broadcast(attrs: Attrs, condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return where(condition.astype(bool), *common(x, y))


@rule("_image_to_tensor")
def image_to_tensor(attrs: Attrs, data: Tensor) -> Tensor:
    return data.astype("float32").moveaxis(-1, -3) / 255


@rule("_image_normalize")
def image_normalize(attrs: Attrs, data: Tensor) -> Tensor:
    shift, scale = (constant(np.reshape(values, (-1, 1, 1)), _real(data).dtype) for values in (attrs.mean, attrs.std))
    return (data - shift) / scale
