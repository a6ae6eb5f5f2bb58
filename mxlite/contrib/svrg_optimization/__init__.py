"""Stochastic variance-reduced gradients. See docs/contrib.md."""

from . import svrg_module
