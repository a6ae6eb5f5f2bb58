"""Less common layers, cells and samplers, and the estimator."""

from . import cnn, data, estimator, nn, rnn
