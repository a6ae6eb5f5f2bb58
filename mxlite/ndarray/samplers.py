"""The sampling functions of `mx.nd.random` and `mx.sym.random`, written once for both."""

import math
from typing import Any, Generic, TypeVar

from ..base import numeric_types
from ..context import Context
from ..ops import OPERATORS

T = TypeVar("T")
Size = int | tuple[int, ...] | list[int] | None


class Samplers(Generic[T]):
    """Samplers over one kind of array.

    A distribution's parameters are either all numbers, and `shape` is that of the result, or all arrays of one shape,
    and each of their elements gets `shape` draws. Other keywords, such as a symbol's `name`, go to the operator.
    """

    def __init__(self, kind: type[T], operators: Any) -> None:
        self.kind, self.operators = kind, operators

    def call(self, operator: str, *arrays: T, **options: Any) -> Any:
        """Apply an operator, leaving out the options that were not given."""
        given = {name: value for name, value in options.items() if value is not None}
        return getattr(self.operators, operator)(*arrays, **given)

    def like_functions(self) -> dict[str, Any]:
        """Return `uniform_like` and its kin, which take the shape and dtype of an array, by name."""
        names = [name for name in OPERATORS if name.startswith("_random_") and name.endswith("_like")]
        return {name.removeprefix("_random_"): getattr(self.operators, name) for name in names}

    def from_numbers(self, distribution: str, parameters: dict[str, Any], options: dict[str, Any]) -> T:
        """Draw from a distribution whose parameters are numbers."""
        return self.call(f"_random_{distribution}", **parameters, **options)

    def _draw(
        self, distribution: str, parameters: dict[str, Any], shape: Size, dtype: Any, ctx: Any, out: Any, more: Any
    ) -> T:
        options = {"shape": shape, "dtype": dtype, "out": out, **more}
        if all(isinstance(value, numeric_types) for value in parameters.values()):
            return self.from_numbers(distribution, parameters, {**options, "ctx": ctx})
        if distribution != "randint" and all(isinstance(value, self.kind) for value in parameters.values()):
            return self.call(f"_sample_{distribution}", *parameters.values(), **options)
        found = ", ".join(f"{name} is of type {type(value).__name__}" for name, value in parameters.items())
        wanted = "numbers" if distribution == "randint" else f"all numbers or all of type {self.kind.__name__}"
        raise ValueError(f"random.{distribution}: the parameters must be {wanted}, but {found}.")

    def uniform(
        self,
        low: Any = 0,
        high: Any = 1,
        shape: Size = None,
        dtype: Any = None,
        ctx: Context | None = None,
        out: T | None = None,
        **kwargs: Any,
    ) -> T:
        """Draw evenly from [low, high)."""
        return self._draw("uniform", {"low": low, "high": high}, shape, dtype, ctx, out, kwargs)

    def normal(
        self,
        loc: Any = 0,
        scale: Any = 1,
        shape: Size = None,
        dtype: Any = None,
        ctx: Context | None = None,
        out: T | None = None,
        **kwargs: Any,
    ) -> T:
        """Draw from a normal distribution with mean `loc` and standard deviation `scale`."""
        return self._draw("normal", {"loc": loc, "scale": scale}, shape, dtype, ctx, out, kwargs)

    def randn(self, *shape: int, **kwargs: Any) -> T:
        """Draw an array of this shape from a normal distribution. The keywords are those of `normal`."""
        return self.normal(shape=shape or None, **kwargs)

    def poisson(
        self,
        lam: Any = 1,
        shape: Size = None,
        dtype: Any = None,
        ctx: Context | None = None,
        out: T | None = None,
        **kwargs: Any,
    ) -> T:
        """Draw counts from a Poisson distribution with mean `lam`."""
        return self._draw("poisson", {"lam": lam}, shape, dtype, ctx, out, kwargs)

    def exponential(
        self,
        scale: Any = 1,
        shape: Size = None,
        dtype: Any = None,
        ctx: Context | None = None,
        out: T | None = None,
        **kwargs: Any,
    ) -> T:
        """Draw from an exponential distribution with mean `scale`."""
        if isinstance(scale, numeric_types) and not float(scale) > 0:
            raise ValueError(f"random.exponential: scale must be positive, not {scale}.")
        return self._draw("exponential", {"lam": 1.0 / scale}, shape, dtype, ctx, out, kwargs)

    def gamma(
        self,
        alpha: Any = 1,
        beta: Any = 1,
        shape: Size = None,
        dtype: Any = None,
        ctx: Context | None = None,
        out: T | None = None,
        **kwargs: Any,
    ) -> T:
        """Draw from a gamma distribution with shape `alpha` and scale `beta`."""
        return self._draw("gamma", {"alpha": alpha, "beta": beta}, shape, dtype, ctx, out, kwargs)

    def negative_binomial(
        self,
        k: Any = 1,
        p: Any = 1,
        shape: Size = None,
        dtype: Any = None,
        ctx: Context | None = None,
        out: T | None = None,
        **kwargs: Any,
    ) -> T:
        """Draw the number of failures before `k` successes, each of probability `p`."""
        return self._draw("negative_binomial", {"k": k, "p": p}, shape, dtype, ctx, out, kwargs)

    def generalized_negative_binomial(
        self,
        mu: Any = 1,
        alpha: Any = 1,
        shape: Size = None,
        dtype: Any = None,
        ctx: Context | None = None,
        out: T | None = None,
        **kwargs: Any,
    ) -> T:
        """Draw counts with mean `mu` and variance `mu + alpha * mu**2`."""
        return self._draw("generalized_negative_binomial", {"mu": mu, "alpha": alpha}, shape, dtype, ctx, out, kwargs)

    def randint(
        self,
        low: int,
        high: int,
        shape: Size = None,
        dtype: Any = None,
        ctx: Context | None = None,
        out: T | None = None,
        **kwargs: Any,
    ) -> T:
        """Draw integers evenly from [low, high), as int32 by default."""
        return self._draw("randint", {"low": low, "high": high}, shape, dtype, ctx, out, kwargs)

    def rand_zipfian(self, true_classes: Any, num_sampled: int, range_max: int, ctx: Context | None = None) -> Any:
        """Draw classes below `range_max`, with replacement, class c in proportion to `log((c + 2) / (c + 1))`.

        Return them, then how often each true class and each drawn class is expected among the draws.
        """
        span = math.log(range_max + 1)
        levels: Any = self.uniform(0, span, (num_sampled,), "float64", ctx)
        drawn = levels.expm1().astype("int64") % range_max
        expected = ((1 / (item.astype("float64") + 1)).log1p() * (num_sampled / span) for item in (true_classes, drawn))
        return drawn, *expected

    def shuffle(self, data: T, **kwargs: Any) -> T:
        """Return the rows (the first axis) in a random order."""
        return self.call("_shuffle", data, **kwargs)
