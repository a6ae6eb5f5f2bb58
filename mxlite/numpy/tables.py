"""The NumPy-style functions that are one operator each, made from tables."""

import inspect
import json
from collections.abc import Iterable
from typing import Any

import numpy as np

from .. import ops
from ..base import as_list, numeric_types, suggest
from ..ops.numpy import borrowed, elementwise
from .front import Front, Function, described

# Signatures, by operator. The first parameters are its inputs and the others its attributes, whose defaults apply.
# A parameter in brackets is a sequence of inputs.
DIRECT = {
    "_np_sum": "sum(a axis dtype keepdims initial out)",
    "_np_prod": "prod(a axis dtype out keepdims initial)",
    "_np_max": "max(a axis keepdims out initial)",
    "_np_min": "min(a axis keepdims out initial)",
    "_np_all": "all(a axis keepdims out)",
    "_np_any": "any(a axis keepdims out)",
    "_npi_mean": "mean(a axis dtype out keepdims)",
    "_npi_std": "std(a axis dtype out ddof keepdims)",
    "_npi_var": "var(a axis dtype out ddof keepdims)",
    "_npi_argmax": "argmax(a axis out keepdims)",
    "_npi_argmin": "argmin(a axis out keepdims)",
    "_np_cumsum": "cumsum(a axis dtype out)",
    "_np_trace": "trace(a offset axis1 axis2 out)",
    "_npi_around": "around(x decimals out)",
    "_np_copy": "copy(a out)",
    "_np_reshape": "reshape(a newshape order out)",
    "_np_transpose": "transpose(a axes)",
    "_np_squeeze": "squeeze(a axis out)",
    "expand_dims": "expand_dims(a axis)",
    "_np_moveaxis": "moveaxis(a source destination)",
    "_np_roll": "roll(a shift axis)",
    "_npi_flip": "flip(m axis out)",
    "_npi_rot90": "rot90(m k axes)",
    "_npi_broadcast_to": "broadcast_to(array shape)",
    "tile": "tile(A reps)",
    "_np_diag": "diag(array k)",
    "_np_diagflat": "diagflat(array k)",
    "_np_diagonal": "diagonal(a offset axis1 axis2)",
    "_npi_tril": "tril(m k)",
    "_npi_concatenate": "concatenate([seq] axis out)",
    "_npi_stack": "stack([arrays] axis out)",
    "_npi_vstack": "vstack([arrays] out)",
    "_npi_hstack": "hstack([arrays])",
    "_npi_dstack": "dstack([arrays])",
    "_npi_column_stack": "column_stack([tup])",
    "_np_dot": "dot(a b out)",
    "_npi_matmul": "matmul(a b out)",
    "_npi_polyval": "polyval(p x)",
    "_npi_eye": "eye(N M k dtype ctx)",
    "_npi_arange": "arange(start stop step dtype ctx)",
    "_npi_indices": "indices(dimensions dtype ctx)",
    **{f"_npi_{name}": f"{name}(M dtype ctx)" for name in ("hanning", "hamming", "blackman")},
}
LINALG = {
    **{f"_npi_{name}": f"{name}(a)" for name in ("cholesky", "inv", "det", "slogdet", "svd")},
    "_npi_eigh": "eigh(a UPLO)",
    "_npi_eigvalsh": "eigvalsh(a UPLO)",
    "_npi_solve": "solve(a b)",
    "_npi_pinv_scalar_rcond": "pinv(a rcond hermitian)",
    "_npi_tensorinv": "tensorinv(a ind)",
}
UNARY = (*elementwise.CLASSIC, *elementwise.PREDICATES, "bitwise_not")
SYNONYMS = {
    "abs": "absolute fabs",
    "all": "alltrue",
    "any": "sometrue",
    "around": "round round_",
    "bitwise_not": "invert",
    "degrees": "rad2deg",
    "max": "amax",
    "min": "amin",
    "mod": "remainder",
    "prod": "product",
    "radians": "deg2rad",
    "trapezoid": "trapz",
    "true_divide": "divide",
    "vstack": "row_stack",
}
# The borrowed functions with several results: how many, or None for one for each input.
_RESULTS = {"broadcast_arrays": None, "meshgrid": None, "divmod": 2, "modf": 2}


def _direct(F: Front, operator: str, signature: str) -> Function:
    op = ops.find(operator)
    name, _, listed = signature.rstrip(")").partition("(")
    names = [each.strip("[]") for each in listed.split()]
    count = len(op.array_names) + op.variadic
    defaults = {each: attribute.default for each, attribute in op.attributes.items()}
    defaults |= dict.fromkeys(names[:count], inspect.Parameter.empty)
    required = [each for each in names if defaults.get(each) is inspect.Parameter.empty]

    def function(*args: Any, **kwargs: Any) -> Any:
        for each in kwargs:
            if each not in names[len(args) :] and each != "name":
                problem = "a second value for" if each in names else "the unknown argument"
                hint = "" if each in names else suggest(each, names)
                raise TypeError(f"{name}({', '.join(names)}) got {problem} {each!r}.{hint}")
        given = dict(zip(names, args), **kwargs)
        if len(args) > len(names) or not all(each in given for each in required):
            raise TypeError(f"{name}({', '.join(names)}) needs {' and '.join(required)}, and takes no more than these.")
        inputs = [given.pop(each) for each in names[:count]]
        results = F.call(operator, *(inputs[0] if op.variadic else inputs), **given)
        return tuple(results) if isinstance(results, list) else results

    item = inspect.Parameter
    parameters = [item(each, item.POSITIONAL_OR_KEYWORD, default=defaults.get(each)) for each in names]
    return described(function, name, op.function.__doc__, parameters)


def direct(F: Front, table: dict[str, str]) -> dict[str, Function]:
    """Return the functions of a table like `DIRECT`."""
    return {function.__name__: function for function in (_direct(F, *row) for row in table.items())}


def _unary(F: Front, name: str) -> Function:
    operator = f"_npi_{name}"

    def function(x: Any, out: Any = None) -> Any:
        return getattr(np, name)(x) if isinstance(x, numeric_types) and out is None else F.call(operator, x, out=out)

    return described(function, name, ops.find(operator).function.__doc__)


def _binary(F: Front, name: str, row: elementwise.Binary) -> Function:
    arrays, scalar_last, scalar_first = f"_npi_{name}", f"_npi_{name}_scalar", f"_npi_{row.mirror or 'r' + name}_scalar"

    def with_number(op: str, array: Any, number: Any, out: Any) -> Any:
        # A comparison must be exact, and its result has no float to widen.
        array = F.beside(array, number, "float64" if ops.find(op).dtypes else "float32")
        return F.call(op, array, out=out, **F.about_number(number))

    def function(x1: Any, x2: Any, out: Any = None) -> Any:
        if not isinstance(x2, numeric_types):
            if isinstance(x1, numeric_types):
                return with_number(scalar_first, x2, x1, out)
            return F.call(arrays, x1, x2, out=out)
        if isinstance(x1, numeric_types) and out is None:
            return getattr(np, name)(x1, x2)
        return with_number(scalar_last, x1, x2, out)

    return described(function, name, f"{ops.find(arrays).function.__doc__} Either operand may be a number.")


def elementwise_functions(F: Front) -> dict[str, Function]:
    """Return the functions of one and of two operands."""
    unary = {name: _unary(F, name) for name in UNARY}
    return unary | {name: _binary(F, name, row) for name, row in elementwise.BINARY.items()}


def borrow(F: Front, function: str, /, *args: Any, out: Any = None, **kwargs: Any) -> Any:
    """Call one of the functions that the operator `_npi_function` offers."""
    inputs: list[Any] = []
    arguments = borrowed.encode(args, F.kind, inputs)
    keywords = {name: borrowed.encode(value, F.kind, inputs) for name, value in kwargs.items()}
    try:
        attrs = {"arguments": json.dumps(arguments), "keywords": json.dumps(keywords)}
    except TypeError as error:
        raise TypeError(f"{function}() takes mx.np arrays, numbers and sequences of them. {error}.") from None
    count = _RESULTS.get(function, 1) or len(inputs)
    results = F.call("_npi_function", *inputs, function=function, num_outputs=count, out=out, **attrs)
    if function in _RESULTS:
        return tuple(results) if _RESULTS[function] else as_list(results)
    return results


def _borrowed(F: Front, path: str) -> Function:
    def function(*args: Any, **kwargs: Any) -> Any:
        # Plain data must become inputs where each input has a result.
        return borrow(F, path, *(map(F.operand, args) if _RESULTS.get(path, 1) is None else args), **kwargs)

    return described(function, path.rpartition(".")[2], f"Do what `numpy.{path}` does, with gradients.")


def borrowed_functions(F: Front, package: str = "") -> dict[str, Function]:
    """Return the functions of `_npi_function` that belong in a package, such as "linalg"."""
    paths: Iterable[str] = (path for path in sorted(borrowed.FUNCTIONS) if path.rpartition(".")[0] == package)
    return {path.rpartition(".")[2]: _borrowed(F, path) for path in paths}
