"""Formulas that XLA's CPU backend runs faster than the plain ones. Feature maps are (batch, height, width, channels).

XLA fuses sums of slices into one vectorized loop, and has a good matrix product. Its reductions over leading axes,
its windowed reductions, and concatenation or interior padding inside a fusion are slow, so these formulas avoid them.
"""

import numpy as np
from jax import Array

from ...engine.target import on_cpu


def serves(data: Array) -> bool:
    """Whether these formulas are the ones to use for this data."""
    return on_cpu() and data.dtype in (np.float32, np.float64) and data.size > 0
