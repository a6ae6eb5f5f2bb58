"""Intermediate results that a block's forward pass marks, so that their gradients can be asked for."""

from collections.abc import Iterator, Sequence
from typing import Any

from ...base import MXNetError, as_list, suggest
from ...ndarray import NDArray
from ...tape import state
from ..arguments import one_of
from ..parameter import tensor_types
from .nesting import first_tensor


class Intermediate:
    """A value marked during the latest call of a block."""

    def __init__(self, name: str | int, array: Any, grad_req: str = "write") -> None:
        self.name = name
        self.grad_req = grad_req
        self._array = array
        self._followed = follow(array, grad_req)

    def __repr__(self) -> str:
        return f"Intermediate {self.name} (grad_req={self.grad_req})"

    def data(self) -> Any:
        """Return the marked array. Once it is attached, `backward` fills its `.grad`."""
        return self._array


def follow(array: Any, grad_req: str) -> bool:
    """Put a marked input on the tape, and say whether that was needed. It could not be attached after its uses."""
    needed = isinstance(array, NDArray) and state.recording and array._node is None and grad_req != "null"
    if needed:
        array.attach_grad(grad_req)
    return needed


def _used_before(array: Any, output: NDArray) -> bool:
    """Whether a recorded call behind `output` took the values of `array` before it had its place on the tape."""
    stack = [] if output._node is None else [output._node[0]]
    seen, value, placed = set(stack), array.stored, array._node[0].order
    while stack:
        entry = stack.pop()
        if entry.order < placed and any(given is value for given in entry.inputs):
            return True
        parents = {node[0] for node in entry.parents if node is not None} - seen
        seen |= parents
        stack += parents
    return False


class Marking:
    """The methods by which a block marks intermediate results. Names are string keys, and positions integer keys."""

    _marks: dict[str | int, Intermediate]

    def _walk(self, path: str = "") -> Iterator[tuple[str, Any]]:
        raise NotImplementedError

    def _mark(self, key: str | int, array: Any, grad_req: str) -> None:
        if not isinstance(array, tensor_types):
            raise TypeError(f"The intermediate {key!r} must be an array, not of type {type(array).__name__}.")
        self._marks[key] = Intermediate(key, array, one_of("grad_req", grad_req, ("write", "add", "null")))

    def _refuse_late_marks(self, result: Any) -> None:
        output = first_tensor(result)
        for mark in self._marks.values():
            if mark._followed and isinstance(output, NDArray) and _used_before(mark.data(), output):
                raise MXNetError(
                    f"The input {mark.name!r} was used before it was marked, and its gradient would leave out those "
                    "uses. Mark it at the start of the forward pass, or call attach_grad() on it."
                )

    def intermediate(self, names: str | Sequence[str], var_arrays: Any, grad_req: str = "write") -> Any:
        """Within the forward pass, mark an array under a name, or several under as many names, and return them."""
        keys, arrays = as_list(names), as_list(var_arrays)
        if len(keys) != len(arrays) or not all(isinstance(key, str) for key in keys):
            raise MXNetError(f"intermediate() needs one name for each of its {len(arrays)} arrays, but got {names!r}.")
        for key, array in zip(keys, arrays):
            self._mark(key, array, grad_req)
        return var_arrays

    def attach_grad_intermediate(self) -> None:
        """After the forward pass, attach a gradient to everything that this block and its children marked by name."""
        marks = self._named_marks()
        if not marks:
            raise MXNetError(
                "Nothing is marked: call self.intermediate() in the forward pass, and run the block first."
            )
        for mark in marks.values():
            # A marked input or parameter may have a buffer already, which others refer to.
            if mark.grad_req != "null" and mark.data().grad is None:
                mark.data().attach_grad(mark.grad_req)

    def _named_marks(self) -> dict[str, Intermediate]:
        return {
            path + key: mark
            for path, block in self._walk()
            for key, mark in block._marks.items()
            if isinstance(key, str)
        }

    def other_gradients(self) -> dict[str, list[Any]]:
        """Return the gradients of the attached intermediates, by path, for `mx.gradients.report`."""
        gradients = {path: mark.data().grad for path, mark in self._named_marks().items()}
        return {path: [gradient] for path, gradient in gradients.items() if isinstance(gradient, NDArray)}

    def get_intermediate(self, names: str | Sequence[str]) -> Any:
        """Return the Intermediate of a name, or a list for several.

        A child's mark is found by its path, such as "encoder.hidden", or by its name alone if that is unique.
        """
        if not isinstance(names, str):
            return [self.get_intermediate(name) for name in names]
        marks = self._named_marks()
        paths = [names] if names in marks else [path for path, mark in marks.items() if mark.name == names]
        if len({id(marks[path]) for path in paths}) > 1:
            raise MXNetError(f"Several blocks marked {names!r}: ask for one of {paths}.")
        if not paths:
            raise KeyError(f"The latest call marked {list(marks) or 'nothing'}, not {names!r}.{suggest(names, marks)}")
        return marks[paths[0]]

    def mark_vars(self, var_arrays: Any) -> Any:
        """Within the forward pass, mark an array or several, which are numbered from 0, and return them."""
        for array in as_list(var_arrays):
            self._mark(sum(isinstance(key, int) for key in self._marks), array, "write")
        return var_arrays

    def get_mark_vars(self, mark_ids: int | Sequence[int]) -> Any:
        """Return the array that `mark_vars` gave a number, or a list for several. Call `attach_grad` on them."""
        if isinstance(mark_ids, (list, tuple, range)):
            arrays = [self.get_mark_vars(number) for number in mark_ids]
            return arrays[0] if len(arrays) == 1 else arrays
        numbers = [key for key in self._marks if isinstance(key, int)]
        if mark_ids not in numbers:
            raise IndexError(f"The latest call marked {len(numbers)} arrays, so none has the number {mark_ids!r}.")
        return self._marks[numbers[numbers.index(mark_ids)]].data()
