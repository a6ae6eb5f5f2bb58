"""Less common layers, cells and samplers."""

from . import cnn, data, nn, rnn
