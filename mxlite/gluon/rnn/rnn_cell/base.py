"""What all cells share: their states, and unrolling over a sequence."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from .... import ndarray, symbol
from ....base import MXNetError, as_list
from ....rnn.steps import activate
from ....symbol import Symbol
from ....util import is_np_array
from ...block import Block, HybridBlock
from ...parameter import ParameterDict


def namespace_of(tensor: Any) -> Any:
    """Return `mx.sym` for a symbol and `mx.nd` for an array."""
    return symbol if isinstance(tensor, Symbol) else ndarray


def make_state(func: Callable[..., Any], name: str, info: dict[str, Any] | None, options: dict[str, Any]) -> Any:
    """Create one state by a function such as `nd.zeros` or `sym.zeros`, from an entry of `state_info`."""
    options = {**(info or {}), **options}
    options.pop("__layout__", None)
    makes_symbols = "symbol" in getattr(func, "__module__", "")
    state = func(name=name, **options) if makes_symbols else func(**options)
    return state.as_np_ndarray() if is_np_array() else state


def zero_states(block: Any, like: Any, batch_axis: int) -> list[Any]:
    """Return a cell's or a layer's states of zeros, for the batch of an array or symbol."""
    if isinstance(like, Symbol):
        dtype = next((param.dtype for param in block.collect_params().values()), "float32")
        return block.begin_state(0, symbol.zeros, dtype=dtype)
    return block.begin_state(like.shape[batch_axis], ndarray.zeros, ctx=like.context, dtype=like.dtype)


class Steps:
    """A sequence of `length` steps, given as a list or as one tensor in `layout`, such as "NTC"."""

    def __init__(self, length: int, inputs: Any, layout: str) -> None:
        if "T" not in layout or "N" not in layout:
            raise ValueError(f"layout must name the axes of time and of the batch, as 'NTC' does, not {layout!r}.")
        self.length, self.axis = length, layout.index("T")
        self.batch_axis = layout.replace("T", "").index("N")
        self.was_merged = not isinstance(inputs, (list, tuple))
        self.F = namespace_of(inputs if self.was_merged or not inputs else inputs[0])
        if not self.was_merged or self.F is ndarray:
            found = inputs.shape[self.axis] if self.was_merged else len(inputs)
            if found != (length or found) or not found:
                raise MXNetError(f"unroll() was asked for {length} steps, but the inputs in {layout} have {found}.")
            self.length = found
        self._inputs = inputs

    @functools.cached_property
    def items(self) -> list[Any]:
        """The inputs, step by step."""
        return self.split(self._inputs)

    def split(self, sequence: Any) -> list[Any]:
        """Return a sequence as a list of steps."""
        if isinstance(sequence, (list, tuple)):
            return list(sequence)
        parts = self.F.SliceChannel(sequence, num_outputs=self.length, axis=self.axis, squeeze_axis=True)
        return list(parts) if self.F is symbol else as_list(parts)

    def merge(self, sequence: Any) -> Any:
        """Return a sequence as one tensor."""
        return self.F.stack(*sequence, axis=self.axis) if isinstance(sequence, (list, tuple)) else sequence

    def finish(self, sequence: Any, merged: bool | None, valid_length: Any) -> Any:
        """Return outputs, zeroed beyond each example's length, as one tensor or as a list.

        If `merged` is None, masking gives one tensor, and otherwise the outputs stay as they are.
        """
        if valid_length is not None:
            sequence = self.F.SequenceMask(self.merge(sequence), valid_length, use_sequence_length=True, axis=self.axis)
        return sequence if merged is None else self.merge(sequence) if merged else self.split(sequence)

    def reversed(self, steps: Sequence[Any], valid_length: Any) -> list[Any]:
        """Return the steps backwards. Those beyond an example's length stay at the end."""
        if valid_length is None:
            return list(steps[::-1])
        turned = self.F.SequenceReverse(self.F.stack(*steps, axis=0), valid_length, use_sequence_length=True)
        parts = self.F.SliceChannel(turned, num_outputs=self.length, axis=0, squeeze_axis=True)
        return list(parts) if self.F is symbol else as_list(parts)


class RecurrentCell(Block):
    """The base of cells. `cell(inputs, states)` takes one step, and returns the output and the list of new states."""

    def __init__(self, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        super().__init__(prefix, params)
        self._modified = False
        self.reset()

    def reset(self) -> None:
        """Forget the sequence so far, to start another."""
        self._init_counter = self._counter = -1
        for child in self._children.values():
            if isinstance(child, RecurrentCell):
                child.reset()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        vars(self)["_counter"] += 1
        return super().__call__(*args, **kwargs)

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        """Return the shape and layout of each state."""
        raise NotImplementedError(f"{type(self).__name__} needs a state_info() method.")

    def begin_state(self, batch_size: int = 0, func: Callable[..., Any] = ndarray.zeros, **kwargs: Any) -> list[Any]:
        """Return the states for the first step, each made by `func(shape=..., **kwargs)`."""
        if self._modified:
            raise MXNetError(f"{self.name} is wrapped by another cell: call begin_state() on that one.")
        states = []
        for info in self.state_info(batch_size):
            self._init_counter += 1
            states.append(make_state(func, f"{self._prefix}begin_state_{self._init_counter}", info, kwargs))
        return states

    def _start(self, steps: Steps, begin_state: Any) -> list[Any]:
        self.reset()
        return zero_states(self, steps.items[0], steps.batch_axis) if begin_state is None else begin_state

    def unroll(
        self,
        length: int,
        inputs: Any,
        begin_state: Any = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
        valid_length: Any = None,
    ) -> tuple[Any, list[Any]]:
        """Take `length` steps, and return the outputs (a list, or one tensor if `merge_outputs`) and the last states.

        With `valid_length`, each example's outputs are zero beyond its length, and its states are those at its end.
        """
        steps = Steps(length, inputs, layout)
        outputs, history = [], [self._start(steps, begin_state)]
        for item in steps.items:
            output, states = self(item, history[-1])
            outputs.append(output)
            history.append(states)
        if valid_length is not None:
            over_time = (steps.F.stack(*versions, axis=0) for versions in zip(*history[1:]))
            states = [steps.F.SequenceLast(state, valid_length, use_sequence_length=True) for state in over_time]
        return steps.finish(outputs, merge_outputs, valid_length), states

    def _get_activation(self, F: Any, inputs: Any, activation: Any, **kwargs: Any) -> Any:
        if isinstance(activation, Block):
            return activation(inputs)
        return activate(F, inputs, activation, **kwargs)


class HybridRecurrentCell(RecurrentCell, HybridBlock):
    """The base of cells that can be hybridized."""
