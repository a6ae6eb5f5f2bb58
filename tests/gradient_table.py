"""The rows of the gradient table. Each file in tests/ops/rows/ has a list `ROWS`, which test_gradients.py runs.

    Row("dot", (2, 3), (4, 3), transpose_b=True)            against finite differences
    Row("take", (4, 2), fixed([3, 0]))
    Row("MakeLoss", (2, 3), grad_scale=2).follows(lambda data: [np.full_like(data, 2)])

The operator's name is followed by its inputs, then its attributes. An input is

    a shape                    distinct values between -2 and 2 that keep away from 0, the integers and the halves
    between(low, high, shape)  distinct values in that range; positive(*shape) is a short form
    a list or NumPy array      these values
    fixed(values, dtype)       these values, with no gradient: labels, indices, lengths, auxiliary states

Inputs are float64. An operator registered with `differentiable=False` needs no row; a row checks that it gives zeros.
"""

import math
from typing import NamedTuple

import numpy as np


class Input(NamedTuple):
    values: np.ndarray
    varies: bool


def _shuffled(values, shape):
    return np.random.default_rng(values.size).permutation(values).reshape(shape)


def between(low, high, shape):
    """Return an input of distinct values strictly between two bounds."""
    size = math.prod(shape)
    # The irrational offset keeps values off the round numbers, where operators have their kinks.
    return Input(_shuffled(low + (high - low) * (np.arange(size) + 1 / math.e) / size, shape), True)


def positive(*shape):
    """Return an input of distinct values between 0.5 and 2."""
    return between(0.5, 2, shape)


def fixed(values, dtype="float64"):
    """Return an input that gets no gradient."""
    return Input(np.array(values, dtype), False)


def _as_input(spec, position):
    if isinstance(spec, Input):
        return spec
    if isinstance(spec, tuple):
        # Inputs of one shape must differ, or each would tie with the other.
        return Input(np.roll(between(-2, 2, spec).values, position) * (1 - position / 61), True)
    return Input(np.array(spec, "float64"), True)


class Row:
    """One use of an operator. It is checked in training mode, with a fixed random key, to a tolerance of 1e-6."""

    def __init__(self, operator, /, *inputs, **attributes):
        self.operator, self.attributes = operator, attributes
        self.inputs = [_as_input(spec, position) for position, spec in enumerate(inputs)]
        self.rule, self.is_train, self.tolerance, self.step = None, True, 1e-6, 1e-6
        self.takes_heads = False

    def follows(self, rule, heads=False):
        """Compare with a stated rule: from all inputs, as NumPy arrays, to the gradients of those that vary.

        With `heads`, the rule also receives the list of head gradients as the keyword `heads`.
        """
        self.rule, self.takes_heads = rule, heads
        return self

    def predicting(self):
        """Check outside training mode."""
        self.is_train = False
        return self

    def within(self, tolerance, step=1e-6):
        """Set the relative tolerance, and the step of the finite differences."""
        self.tolerance, self.step = tolerance, step
        return self

    def __str__(self):
        shown = (f"{name}={value}" for name, value in self.attributes.items() if name != "subgraphs")
        return "-".join([self.operator, *shown])[:80]


def each(operators, /, *inputs, **attributes):
    """Return one row for each of the operators, whose names are separated by spaces."""
    return [Row(name, *inputs, **attributes) for name in operators.split()]
