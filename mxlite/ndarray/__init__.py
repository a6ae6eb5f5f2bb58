"""`mx.nd`: arrays, and a function for every operator."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    # The generated stub. It comes first, so that the definitions below take precedence.
    from .op import *

from ..ops.core.calling import namespace as _namespace
from .arithmetic import (
    add,
    divide,
    equal,
    greater,
    greater_equal,
    lesser,
    lesser_equal,
    logical_and,
    logical_or,
    logical_xor,
    maximum,
    minimum,
    modulo,
    multiply,
    not_equal,
    power,
    subtract,
    true_divide,
)
from .creation import (
    adopt,
    arange,
    array,
    empty,
    eye,
    from_dlpack,
    from_numpy,
    full,
    linspace,
    ones,
    to_dlpack_for_read,
    zeros,
)
from .dispatch import function_for as _function_for
from .manipulation import concatenate, histogram, moveaxis, onehot_encode, split_v2
from .ndarray import NDArray, waitall, wrap
from .sparse_array import BaseSparseNDArray, CSRNDArray, RowSparseNDArray, cast_storage  # type: ignore[assignment]
from .utils import load, load_frombuffer, save

# isort: split
from . import _internal, contrib, image, linalg, op, random, sparse

__getattr__, __dir__ = _namespace(globals(), _function_for)
