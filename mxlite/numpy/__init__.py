"""`mx.np`: arrays that follow NumPy, with contexts and gradients. See docs/numpy.md."""

import typing as _typing
from builtins import bool
from math import e, inf, nan, pi

from numpy import (
    bool_,
    dtype,
    finfo,
    float16,
    float32,
    float64,
    iinfo,
    int8,
    int16,
    int32,
    int64,
    min_scalar_type,
    newaxis,
    promote_types,
    result_type,
    set_printoptions,
    uint8,
)

from . import front as _front
from . import linalg, random
from .multiarray import ARRAYS as _ARRAYS
from .multiarray import array, asarray, ndarray

NAN, NaN, NINF, NZERO, PINF, PZERO = nan, nan, -inf, -0.0, inf, 0.0

_front.publish(globals(), _ARRAYS.functions)

if _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> _typing.Any: ...
