"""The forerunner of `mx.autograd`, in which one switch means both recording and training."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from .. import autograd
from ..autograd import Arrays
from ..autograd import mark_variables as mark_variables
from ..base import as_list
from ..tape import Scope


def set_is_training(is_train: bool) -> bool:
    """Turn recording and training on or off, and return whether training was on."""
    autograd.set_recording(is_train)
    return autograd.set_training(is_train)


def train_section() -> Scope:
    """Return a `with` block that records and trains."""
    return autograd.record()


def test_section() -> Scope:
    """Return a `with` block that neither records nor trains."""
    return autograd.pause()


def backward(outputs: Arrays, out_grads: Any = None, retain_graph: bool = False) -> None:
    """Fill the marked variables' gradients, as `mx.autograd.backward` does."""
    autograd.backward(outputs, out_grads, retain_graph)


def compute_gradient(outputs: Arrays) -> None:
    """Call `backward` with head gradients of ones."""
    backward(outputs)


def grad_and_loss(func: Callable[..., Any], argnum: int | Sequence[int] | None = None) -> Callable[..., Any]:
    """Return a function that gives the gradients of `func`, for all arguments or those at `argnum`, and its result."""

    @functools.wraps(func)
    def differentiated(*args: Any) -> tuple[list[Any], Any]:
        variables = list(args) if argnum is None else [args[at] for at in as_list(argnum)]
        for variable in variables:
            variable.attach_grad()
        with train_section():
            result = func(*args)
        backward(result)
        return [variable.grad for variable in variables], result

    return differentiated


def grad(func: Callable[..., Any], argnum: int | Sequence[int] | None = None) -> Callable[..., Any]:
    """Return a function that gives only the gradients of `grad_and_loss`."""
    both = grad_and_loss(func, argnum)
    return functools.wraps(func)(lambda *args: both(*args)[0])
