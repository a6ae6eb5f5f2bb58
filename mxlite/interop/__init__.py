"""The way onward: models as JAX functions, and parameters in other libraries' formats."""

from .files import convert
from .function import to_jax
