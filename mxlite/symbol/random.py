"""Random symbols. Parameters are numbers, or symbols with one distribution for each element."""

from typing import Any

from ..ndarray.samplers import Samplers, Size
from . import _internal
from .symbol import Symbol

_samplers = Samplers(Symbol, _internal)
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


def multinomial(data: Symbol, shape: Size = None, get_prob: bool = True, dtype: Any = "int32", **kwargs: Any) -> Any:
    """Draw `shape` indices by each row of probabilities. Unlike in `mx.nd`, their logarithms follow by default."""
    return _samplers.call("_sample_multinomial", data, shape=shape, get_prob=get_prob, dtype=dtype, **kwargs)


globals().update(_samplers.like_functions())
