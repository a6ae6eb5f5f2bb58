"""Automatic mixed precision: 16-bit products, with float32 weights and a scaled loss. See docs/contrib.md."""

from . import amp, loss_scaler
from .amp import *
