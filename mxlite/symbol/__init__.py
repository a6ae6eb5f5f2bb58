"""`mx.sym`: symbols, and a function for every operator."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    # The generated stub. It comes first, so that the definitions below take precedence.
    from .op import *

from ..ops.core.calling import namespace as _namespace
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
from . import _internal, contrib, image, linalg, numpy_style, op, random

__getattr__, __dir__ = _namespace(globals(), _function_for)
