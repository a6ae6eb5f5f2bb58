"""Recurrent networks: cells that take one step, and fused layers that take a whole sequence."""

from .rnn_cell import *
from .rnn_layer import GRU, LSTM, RNN
