"""`mx.sym`: symbols, and a function for every operator."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    # The generated stub. It comes first, so that the definitions below take precedence.
    from .op import *

from ..ops.calling import namespace as _namespace
from .composition import compose
from .composition import function_for as _function_for
from .creation import (
    Group,
    Variable,
    arange,
    eye,
    fromjson,
    full,
    histogram,
    hypot,
    linspace,
    load,
    load_json,
    maximum,
    minimum,
    ones,
    power,
    split_v2,
    var,
    zeros,
)
from .creation import power as pow
from .symbol import Symbol

# isort: split
from . import _internal, contrib, image, linalg, op, random

_operator, __dir__ = _namespace(globals(), _function_for)
# `F.np` and `F.npx` in a block's hybrid_forward.
_ELSEWHERE = {"np": "mxlite.symbol.numpy", "npx": "mxlite.symbol.numpy_extension"}


def __getattr__(name: str) -> Any:
    return importlib.import_module(_ELSEWHERE[name]) if name in _ELSEWHERE else _operator(name)
