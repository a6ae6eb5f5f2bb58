"""Running a jaxpr in NumPy. There is a rule for each of JAX's primitives, and none for any operator."""

from . import control, convolution, elements, indexing, moves, products, random, reductions, windows
from .code import Code
from .random import in_numpy
from .rules import Work
