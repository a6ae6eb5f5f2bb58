"""Loops and branches over arrays, run by Python. Their arguments are arrays, or nested lists of them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ..base import MXNetError
from .creation import zeros
from .dispatch import invoke
from .ndarray import NDArray


def leaves(nest: Any, kind: type, what: str) -> list[Any]:
    """Return the arrays in nested lists, in order. None holds none. `what` names the nest in an error."""
    if isinstance(nest, kind):
        return [nest]
    if nest is not None and not isinstance(nest, (list, tuple)):
        raise TypeError(f"{what} must be of type {kind.__name__}, or nested lists of it, not {type(nest).__name__}.")
    return [leaf for item in nest or () for leaf in leaves(item, kind, what)]


def rebuild(nest: Any, replacements: Iterator[Any]) -> Any:
    """Return nested lists like `nest`, with the next of `replacements` for each array."""
    if nest is None or isinstance(nest, (list, tuple)):
        return [rebuild(item, replacements) for item in nest or ()]
    return next(replacements)


def step_results(results: Any, states: int, kind: type, doer: str) -> tuple[list[Any], list[Any]]:
    """Check what a loop's body returned, and give the arrays of its outputs and of its new states."""
    if not isinstance(results, (list, tuple)) or len(results) != 2:
        raise MXNetError(f"{doer}: the body must return a pair, (outputs, new states).")
    outputs, updated = (leaves(part, kind, f"{doer}: what the body returns") for part in results)
    if len(updated) != states:
        raise MXNetError(f"{doer}: the body was given {states} states, but returned {len(updated)}.")
    return outputs, updated


def check_loop(variables: Sequence[Any], max_iterations: int | None) -> int:
    """Check the arguments of `while_loop`, and return the limit."""
    if max_iterations is None or max_iterations < 1:
        raise ValueError(f"while_loop: max_iterations must be a positive number, not {max_iterations}.")
    if not variables:
        raise ValueError("while_loop: loop_vars must hold at least one array.")
    return int(max_iterations)


def spread(variables: Any) -> Sequence[Any]:
    """Return loop variables as the arguments of `cond` and `func`."""
    return variables if isinstance(variables, (list, tuple)) else [variables]


def _stacked(steps: list[list[NDArray]], doer: str) -> Iterator[NDArray]:
    first = [array.shape for array in steps[0]]
    for number, arrays in enumerate(steps):
        if (shapes := [array.shape for array in arrays]) != first:
            raise ValueError(f"{doer}: step 0 gave outputs of shapes {first}, but step {number} gave {shapes}.")
    return (invoke("stack", column, {}) for column in zip(*steps))


def foreach(body: Callable[[Any, Any], Any], data: Any, init_states: Any) -> tuple[Any, Any]:
    """Run `outputs, states = body(row, states)` along the first axis. Return the stacked outputs and last states."""
    sequences, states = leaves(data, NDArray, "foreach: data"), init_states
    count = len(leaves(states, NDArray, "foreach: init_states"))
    lengths = {len(sequence) for sequence in sequences}
    if len(lengths) != 1 or 0 in lengths:
        raise ValueError(f"foreach: the arrays in data must have one positive length, not {sorted(lengths)}.")
    steps = []
    for step in range(len(sequences[0])):
        results = body(rebuild(data, (sequence[step] for sequence in sequences)), states)
        steps.append(step_results(results, count, NDArray, "foreach")[0])
        outputs, states = results
    return rebuild(outputs, _stacked(steps, "foreach")), states


def while_loop(
    cond: Callable[..., Any], func: Callable[..., Any], loop_vars: Any, max_iterations: int | None = None
) -> tuple[Any, Any]:
    """Run `outputs, loop_vars = func(*loop_vars)` while `cond(*loop_vars)` holds, at most `max_iterations` times.

    Return the stacked outputs, padded with zeros to `max_iterations` rows, and the last variables.
    """
    variables = leaves(loop_vars, NDArray, "while_loop: loop_vars")
    limit, outputs = check_loop(variables, max_iterations), None
    steps: list[list[NDArray]] = []
    while len(steps) < limit and cond(*spread(loop_vars)):
        results = func(*spread(loop_vars))
        arrays, variables = step_results(results, len(variables), NDArray, "while_loop")
        outputs, loop_vars = results[0], rebuild(results[1], iter(variables))
        steps.append(arrays)
    if not steps:
        return [], loop_vars
    return rebuild(outputs, (_padded(rows, limit) for rows in _stacked(steps, "while_loop"))), loop_vars


def _padded(rows: NDArray, length: int) -> NDArray:
    if len(rows) == length:
        return rows
    return invoke("Concat", [rows, zeros((length - len(rows), *rows.shape[1:]), rows.context, rows.dtype)], {"dim": 0})


def cond(pred: Any, then_func: Callable[[], Any], else_func: Callable[[], Any]) -> Any:
    """Return `then_func()` if the one element of `pred` is not zero, and otherwise `else_func()`."""
    return then_func() if pred else else_func()
