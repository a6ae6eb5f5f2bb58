"""Random numbers: the seed, and the samplers of `mx.nd.random`."""

from . import engine
from .base import integer_types
from .context import Context
from .ndarray.random import (
    exponential,
    gamma,
    generalized_negative_binomial,
    multinomial,
    negative_binomial,
    normal,
    poisson,
    randint,
    randn,
    shuffle,
    uniform,
)

__all__ = [
    "exponential",
    "gamma",
    "generalized_negative_binomial",
    "multinomial",
    "negative_binomial",
    "normal",
    "poisson",
    "randint",
    "randn",
    "seed",
    "shuffle",
    "uniform",
]


def seed(seed_state: int, ctx: Context | str = "all") -> None:
    """Make what follows repeatable: samplers, initializers and dropout. NumPy's own generator is separate.

    All contexts share one sequence of draws, so seeding one `ctx` seeds them all.
    """
    if not isinstance(seed_state, integer_types):
        raise ValueError(f"The seed must be an integer, not {seed_state!r}.")
    if ctx != "all" and not isinstance(ctx, Context):
        raise ValueError(f"ctx must be a Context or 'all', not {ctx!r}.")
    engine.random.seed(int(seed_state))
