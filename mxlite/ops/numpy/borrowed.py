"""One operator for the NumPy functions that need no rule of their own, because `jax.numpy` has them as they are."""

import functools
import json
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from ...base import suggest
from .registration import floating, np_operator

# MXNet hands these to NumPy, which computes them in float64.
_IN_FLOAT64 = ("corrcoef", "cov", "float_power", "interp", "vander")
# A graph's file names the function to call, so nothing outside this list may be reachable.
_NAMES = """
    append broadcast_arrays choose convolve correlate cross cumprod delete diff divmod ediff1d exp2 fliplr flipud fmax
    fmin fmod gcd heaviside i0 inner insert kron left_shift logaddexp logaddexp2 median meshgrid modf nancumprod
    nancumsum nanmax nanmean nanmedian nanmin nanpercentile nanprod nanquantile nanstd nansum nanvar outer positive
    ptp real repeat resize right_shift rollaxis select sinc take_along_axis trapezoid triu unwrap vdot
    linalg.matrix_power linalg.multi_dot
"""
FUNCTIONS = frozenset((*_NAMES.split(), *_IN_FLOAT64))


def encode(value: Any, kind: type, inputs: list[Any]) -> Any:
    """Return an argument in a form for JSON. Arrays, which are instances of `kind`, move to `inputs`."""
    if isinstance(value, kind):
        inputs.append(value)
        return {"input": len(inputs) - 1}
    if isinstance(value, (list, range, np.ndarray)) and not any(isinstance(item, kind) for item in value):
        return {"values": np.asarray(value).tolist()}
    if isinstance(value, (list, tuple)):
        return [encode(item, kind, inputs) for item in value]
    if isinstance(value, slice):
        return {"slice": encode((value.start, value.stop, value.step), kind, inputs)}
    if isinstance(value, (type, np.dtype)):
        return np.dtype(value).name
    return value.item() if isinstance(value, np.generic) else value


def _decode(value: Any, inputs: Sequence[Array]) -> Any:
    if isinstance(value, list):
        return tuple(_decode(item, inputs) for item in value)
    if not isinstance(value, dict):
        return value
    if "input" in value:
        return inputs[value["input"]]
    return slice(*value["slice"]) if "slice" in value else np.array(value["values"])


@np_operator("_npi_function", outputs=lambda attrs: attrs.num_outputs)
def borrowed(*data: Array, function: str, arguments: str, keywords: str = "{}", num_outputs: int = 1) -> list[Array]:
    """Call a NumPy function that has no operator of its own. The arguments are JSON that refers to the inputs."""
    if function not in FUNCTIONS:
        raise ValueError(f"{function!r} is not a function that a graph may call.{suggest(function, FUNCTIONS)}")
    if function in _IN_FLOAT64:
        data = tuple(floating(array).astype("float64") for array in data)
    named = {name: _decode(value, data) for name, value in json.loads(keywords).items()}
    target: Any = functools.reduce(getattr, function.split("."), jnp)
    try:
        found = target(*_decode(json.loads(arguments), data), **named)
    except (TypeError, ValueError) as error:
        raise ValueError(f"in {function}, {str(error).splitlines()[0]}") from None
    results = list(found) if isinstance(found, (list, tuple)) else [found]
    if len(results) != num_outputs:
        raise ValueError(f"{function} gives {len(results)} results, not {num_outputs}")
    if any(array.dtype == "float64" for array in data) or named.get("dtype") is not None:
        return results
    # Lists of numbers, and integers that turn into floats, must not bring in float64.
    return [result.astype("float32") if result.dtype == "float64" else result for result in results]
