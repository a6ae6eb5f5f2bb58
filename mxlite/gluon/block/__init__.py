"""Blocks: the containers from which networks are built."""

from ..parameter import DeferredInitializationError, Parameter, ParameterDict
from .base import Block
from .hybrid import HybridBlock
from .marks import Intermediate
from .nesting import _flatten, _regroup
from .symbolic import SymbolBlock
