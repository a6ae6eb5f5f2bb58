"""Compiling by itself a primitive that the interpreter has no rule for, such as a Cholesky factorization."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from ..devices import first_cpu
from ..equations import Equation
from ..host import fork
from ..interpreter.random import to_words
from ..kernel import Kernel, Step
from ..value import spec
from .building import build


def _is_key(item: Any) -> bool:
    return not isinstance(item.dtype, np.dtype)


def compiled_primitive(equation: Equation, types: list[Any]) -> Callable[..., Any]:
    """Return a function that computes an equation on the interpreter's arrays. It compiles when it is first called."""
    primitive, keys = equation.primitive, list(map(_is_key, types))

    def alone(numbers: Any, *arrays: Any) -> list[Any]:
        inputs = [jax.random.wrap_key_data(x, impl="threefry2x32") if key else x for x, key in zip(arrays, keys)]
        found = primitive.bind(*inputs, **equation.parameters)
        return found if primitive.multiple_results else [found]

    @functools.cache
    def executable() -> Callable[..., Any]:
        kinds = (
            ((*item.shape, 2), np.dtype("uint32")) if _is_key(item) else (item.shape, item.dtype) for item in types
        )
        step = Step(Kernel(alone, primitive.name), "cpu", 0, *(spec(*kind) for kind in kinds))
        return build(first_cpu(), functools.partial(alone, None), [item.struct for item in step.inputs], 0, [step])

    def run(*arrays: Any) -> Any:
        fork.refuse(primitive.name)
        with jax.enable_x64(True):
            found = executable()(*(to_words(x) if key else np.asarray(x) for x, key in zip(arrays, keys)))
        results = list(map(np.array, found))
        return results if primitive.multiple_results else results[0]

    return run
