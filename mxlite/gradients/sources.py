"""Finding the gradient arrays of whatever the user passes."""

from collections.abc import Iterator, Mapping
from typing import Any, Protocol, runtime_checkable

from ..base import MXNetError
from ..executor import Executor
from ..ndarray import NDArray

Gradients = dict[str, list[NDArray]]
"""Names, each with its live gradient array on every device. The gradient is their sum."""


@runtime_checkable
class HasGradients(Protocol):
    """An owner of parameters, such as a Module, a Block or a Trainer.

    It may also have `other_gradients()`, of the same type, for inputs and intermediate results. Those are reported
    but not clipped. If it has `zero_grad()`, that is how it is reset.
    """

    def named_gradients(self) -> Gradients:
        """Return the gradients of the parameters that have one, in the order of the layers."""


def owners(source: Any) -> list[tuple[str, Any]]:
    """Flatten nested lists and dicts into executors, owners of parameters and gradient arrays, with their paths."""
    found = list(_leaves(source, ""))
    arrays = [(path, item) for path, item in found if isinstance(item, NDArray)]
    if all(array.grad is None for _, array in arrays):
        return found
    # These are variables, then, and one without a gradient must not be zeroed or clipped in its place.
    for path, array in arrays:
        if array.grad is None:
            raise MXNetError(
                f"The array at {path} has no attached gradient, but others beside it have. Call attach_grad() on it, "
                "leave it out, or pass only the gradients."
            )
    return [(path, item.grad if isinstance(item, NDArray) else item) for path, item in found]


def _leaves(source: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(source, (NDArray, Executor)) or hasattr(source, "named_gradients"):
        yield path, source
    elif isinstance(source, Mapping):
        for key, item in source.items():
            yield from _leaves(item, f"{path}.{key}" if path else str(key))
    elif isinstance(source, (list, tuple, set, Iterator, type({}.values()))):
        for position, item in enumerate(source):
            yield from _leaves(item, f"{path}[{position}]")
    elif source is not None or not path:
        raise MXNetError(
            "Expected a Module, an Executor, a Block, a Trainer, Parameters, NDArrays, or a list or dict of them, "
            f"but got {type(source).__name__}{f' at {path}' if path else ''}."
        )


def collect(source: Any, others: bool = False) -> Gradients:
    """Return each gradient of `source` once, by name. `others` adds those of inputs and intermediate results."""
    found: Gradients = {}
    seen: set[int] = set()
    for path, owner in owners(source):
        for name, copies in _own_gradients(owner, path, others).items():
            if id(copies[0]) not in seen:
                seen.add(id(copies[0]))
                found[f"{path}.{name}" if name in found else name] = copies
    return found


def _own_gradients(owner: Any, path: str, others: bool) -> Gradients:
    if isinstance(owner, NDArray):
        return {path or "array": [owner]}
    if isinstance(owner, Executor):
        arrays = {**owner.grad_dict, **(owner.get_internal_grads() if others else {})}
        return {name: [array] for name, array in arrays.items() if array is not None}
    more = owner.other_gradients() if others and hasattr(owner, "other_gradients") else {}
    return {**owner.named_gradients(), **more}
