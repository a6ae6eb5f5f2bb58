"""Recurrent cells, and cells made of other cells."""

from .base import HybridRecurrentCell, RecurrentCell
from .dense import GRUCell, LSTMCell, RNNCell
from .wrappers import (
    BidirectionalCell,
    DropoutCell,
    HybridSequentialRNNCell,
    ModifierCell,
    ResidualCell,
    SequentialRNNCell,
    ZoneoutCell,
)
