"""Random arrays. Parameters are numbers, or arrays with one distribution for each element."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import engine
from ..context import as_context
from ..ops import configure, failure, find
from ..ops.random import check_parameters, sample_dtype
from ..tape import state
from ..util import is_np_shape
from . import _internal
from .ndarray import NDArray, wrap
from .samplers import Samplers, Size


def _uniform(generator: np.random.Generator, shape: tuple[int, ...], dtype: np.dtype, low: float, high: float) -> Any:
    values = generator.random(shape, np.float64 if dtype == np.float64 else np.float32)
    values *= high - low
    values += low
    return values


def _normal(generator: np.random.Generator, shape: tuple[int, ...], dtype: np.dtype, loc: float, scale: float) -> Any:
    values = generator.standard_normal(shape, np.float64 if dtype == np.float64 else np.float32)
    values *= scale
    values += loc
    return values


# From (generator, shape, dtype, parameters) to samples, which are then converted to the dtype.
_ON_HOST: dict[str, Callable[..., np.ndarray]] = {
    "uniform": _uniform,
    "normal": _normal,
    "randint": lambda generator, shape, dtype, low, high: generator.integers(low, high, shape, dtype),
    "exponential": lambda generator, shape, dtype, lam: generator.exponential(1 / lam, shape),
    "gamma": lambda generator, shape, dtype, alpha, beta: generator.gamma(alpha, beta, shape),
    "poisson": lambda generator, shape, dtype, lam: generator.poisson(lam, shape),
    "negative_binomial": lambda generator, shape, dtype, k, p: generator.negative_binomial(k, p, shape),
    "generalized_negative_binomial": lambda generator, shape, dtype, mu, alpha: generator.poisson(
        generator.gamma(1 / alpha, alpha * mu, shape) if alpha else mu, shape
    ),
}


class _ArraySamplers(Samplers[NDArray]):
    def from_numbers(self, distribution: str, parameters: dict[str, Any], options: dict[str, Any]) -> NDArray:
        """Draw on the host, so that nothing is compiled: initializing a network would take a program for each shape."""
        out = options["out"]
        if isinstance(out, NDArray):
            defaults = {"shape": out.shape, "dtype": out.dtype, "ctx": out.context}
            options |= {name: value for name, value in defaults.items() if options[name] is None}
        if state.tracer is not None:
            return super().from_numbers(distribution, parameters, options)
        op = find(f"_random_{distribution}")
        given = {name: value for name, value in options.items() if name not in ("out", "ctx", "name")}
        numbers = dict(configure(op, parameters | given).keywords)
        shape, dtype = numbers.pop("shape"), numbers.pop("dtype")
        shape = shape if shape or (is_np_shape() and options["shape"] is not None) else (1,)
        try:
            check_parameters(distribution, numbers)
            dtype = sample_dtype(dtype, integers=distribution == "randint")
            if out is not None and (not isinstance(out, NDArray) or (out.shape, out.dtype) != (shape, dtype)):
                raise ValueError(f"out must be an NDArray of shape {shape} and dtype {dtype}")
            values = _ON_HOST[distribution](engine.random.host_generator(), shape, dtype, **numbers)
        except ValueError as error:
            raise failure(op, "", error) from None
        result = wrap(engine.from_host(values.astype(dtype, copy=False)), as_context(options["ctx"]))
        return result if out is None else result.copyto(out)


_samplers = _ArraySamplers(NDArray, _internal)
uniform = _samplers.uniform
normal = _samplers.normal
randn = _samplers.randn
poisson = _samplers.poisson
exponential = _samplers.exponential
gamma = _samplers.gamma
negative_binomial = _samplers.negative_binomial
generalized_negative_binomial = _samplers.generalized_negative_binomial
randint = _samplers.randint
shuffle = _samplers.shuffle


def multinomial(
    data: NDArray,
    shape: Size = None,
    get_prob: bool = False,
    out: NDArray | list[NDArray] | None = None,
    dtype: Any = "int32",
    **kwargs: Any,
) -> Any:
    """Draw `shape` indices by each row of probabilities. `get_prob` adds their logarithms, which have a gradient."""
    return _samplers.call("_sample_multinomial", data, shape=shape, get_prob=get_prob, out=out, dtype=dtype, **kwargs)


globals().update(_samplers.like_functions())
