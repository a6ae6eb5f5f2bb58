"""Cells that stack, pair or modify other cells."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .... import ndarray
from ....base import MXNetError
from ....rnn.steps import zoneout
from ...nn.containers import Chain
from ...parameter import ParameterDict
from .base import HybridRecurrentCell, RecurrentCell, Steps


class _Composite(RecurrentCell):
    """A cell whose states are those of its children, one after another."""

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        return [info for cell in self._children.values() for info in cell.state_info(batch_size)]

    def begin_state(self, batch_size: int = 0, func: Callable[..., Any] = ndarray.zeros, **kwargs: Any) -> list[Any]:
        cells = self._children.values()
        return [state for cell in cells for state in cell.begin_state(batch_size=batch_size, func=func, **kwargs)]

    def _shares(self, states: Sequence[Any]) -> Iterator[tuple[Any, list[Any]]]:
        """Yield each child with its states."""
        if len(states) != len(self.state_info()):
            raise MXNetError(f"{self.name} has {len(self.state_info())} states, but got {len(states)}.")
        rest = iter(states)
        for cell in self._children.values():
            yield cell, [next(rest) for _ in cell.state_info()]


class SequentialRNNCell(_Composite, Chain):
    """A stack of cells, each of which feeds the next."""

    def __repr__(self) -> str:
        return super().__repr__().replace("\n  (", "\n(")

    def __call__(self, inputs: Any, states: Sequence[Any]) -> Any:
        vars(self)["_counter"] += 1
        following = []
        for cell, own in self._shares(states):
            inputs, own = cell(inputs, own)
            following += own
        return inputs, following

    def unroll(
        self,
        length: int,
        inputs: Any,
        begin_state: Any = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
        valid_length: Any = None,
    ) -> tuple[Any, list[Any]]:
        steps = Steps(length, inputs, layout)
        outputs, following = inputs, []
        for at, (cell, own) in enumerate(self._shares(self._start(steps, begin_state)), 1):
            merge = merge_outputs if at == len(self) else None
            outputs, own = cell.unroll(length, outputs, own, layout, merge, valid_length)
            following += own
        return outputs, following


class HybridSequentialRNNCell(SequentialRNNCell, HybridRecurrentCell):
    """A stack of cells that can be part of a hybridized block."""

    def hybrid_forward(self, F: Any, inputs: Any, states: Sequence[Any]) -> Any:
        return self(inputs, states)


class BidirectionalCell(_Composite, HybridRecurrentCell):
    """Unrolls `l_cell` forwards and `r_cell` backwards, and joins their outputs along the channels."""

    def __init__(self, l_cell: RecurrentCell, r_cell: RecurrentCell, output_prefix: str = "bi_") -> None:
        super().__init__(prefix="")
        self.register_child(l_cell, "l_cell")
        self.register_child(r_cell, "r_cell")
        self._output_prefix = output_prefix

    def __repr__(self) -> str:
        return "{}(forward={}, backward={})".format(type(self).__name__, *self._children.values())

    def __call__(self, inputs: Any, states: Sequence[Any]) -> Any:
        raise NotImplementedError("A BidirectionalCell needs the whole sequence: call unroll().")

    def unroll(
        self,
        length: int,
        inputs: Any,
        begin_state: Any = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
        valid_length: Any = None,
    ) -> tuple[Any, list[Any]]:
        steps = Steps(length, inputs, layout)
        (left, left_states), (right, right_states) = self._shares(self._start(steps, begin_state))
        ahead, left_states = left.unroll(length, steps.items, left_states, layout, False, valid_length)
        turned = steps.reversed(steps.items, valid_length)
        behind, right_states = right.unroll(length, turned, right_states, layout, False, valid_length)
        outputs = [
            steps.F.concat(*pair, dim=1, name=f"{self._output_prefix}t{at}")
            for at, pair in enumerate(zip(ahead, steps.reversed(behind, valid_length)))
        ]
        return steps.finish(outputs, merge_outputs, valid_length), [*left_states, *right_states]


class DropoutCell(HybridRecurrentCell):
    """Dropout as a cell without states. In an `unroll` that merges, `axes` count those of the whole sequence."""

    def __init__(
        self, rate: float, axes: Sequence[int] = (), prefix: str | None = None, params: ParameterDict | None = None
    ) -> None:
        super().__init__(prefix, params)
        self._rate, self._axes = rate, axes

    def _alias(self) -> str:
        return "dropout"

    def __repr__(self) -> str:
        return f"{type(self).__name__}(rate={self._rate}, axes={self._axes})"

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        return []

    def hybrid_forward(self, F: Any, inputs: Any, states: Any) -> Any:
        if not self._rate:
            return inputs, states
        return F.Dropout(inputs, p=self._rate, axes=self._axes, name=f"t{self._counter}_fwd"), states

    def unroll(
        self,
        length: int,
        inputs: Any,
        begin_state: Any = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
        valid_length: Any = None,
    ) -> tuple[Any, list[Any]]:
        steps = Steps(length, inputs, layout)
        if not (steps.was_merged if merge_outputs is None else merge_outputs):
            return super().unroll(length, steps.items, begin_state, layout, False, valid_length)
        self.reset()
        return steps.finish(self(steps.merge(inputs), [])[0], True, valid_length), []


class ModifierCell(HybridRecurrentCell):
    """The base of cells that change how `base_cell` steps, and have its parameters and states."""

    def __init__(self, base_cell: Any) -> None:
        if base_cell._modified:
            raise MXNetError(f"{base_cell.name} is wrapped by another cell already: wrap that one.")
        super().__init__(prefix=base_cell.prefix + self._alias())
        self.base_cell = base_cell
        base_cell._modified = True

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_cell})"

    @property
    def params(self) -> ParameterDict:
        return self.base_cell.params if "base_cell" in vars(self) else self._params

    def hybridize(self, active: bool = True, **kwargs: Any) -> None:
        """Hybridize only the cells within: a graph of one step would forget what a modifier keeps between steps."""
        super().hybridize(active, **kwargs)
        self._active = False

    @contextlib.contextmanager
    def _unwrapped(self) -> Iterator[Any]:
        self.base_cell._modified = False
        try:
            yield self.base_cell
        finally:
            self.base_cell._modified = True

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        return self.base_cell.state_info(batch_size)

    def begin_state(self, batch_size: int = 0, func: Callable[..., Any] = ndarray.zeros, **kwargs: Any) -> list[Any]:
        with self._unwrapped() as cell:
            return cell.begin_state(batch_size=batch_size, func=func, **kwargs)


class ZoneoutCell(ModifierCell):
    """In training, each element of the output and of the states keeps its previous value with some probability."""

    def __init__(self, base_cell: Any, zoneout_outputs: float = 0.0, zoneout_states: float = 0.0) -> None:
        if isinstance(base_cell, BidirectionalCell):
            raise MXNetError("Zoneout works step by step: apply it to the two cells within the BidirectionalCell.")
        super().__init__(base_cell)
        self.zoneout_outputs, self.zoneout_states = zoneout_outputs, zoneout_states

    def _alias(self) -> str:
        return "zoneout"

    def __repr__(self) -> str:
        return f"{type(self).__name__}(p_out={self.zoneout_outputs}, p_state={self.zoneout_states}, {self.base_cell})"

    def reset(self) -> None:
        super().reset()
        self._prev_output: Any = None

    def hybrid_forward(self, F: Any, inputs: Any, states: Sequence[Any]) -> Any:
        output, following = self.base_cell(inputs, states)
        if self.zoneout_outputs:
            previous = F.zeros_like(output) if self._prev_output is None else self._prev_output
            output = self._prev_output = zoneout(F, self.zoneout_outputs, output, previous)
        return output, [zoneout(F, self.zoneout_states, new, old) for new, old in zip(following, states)]


class ResidualCell(ModifierCell):
    """Adds a cell's input to its output."""

    def hybrid_forward(self, F: Any, inputs: Any, states: Sequence[Any]) -> Any:
        output, following = self.base_cell(inputs, states)
        return F.elemwise_add(output, inputs, name=f"t{self._counter}_fwd"), following

    def unroll(
        self,
        length: int,
        inputs: Any,
        begin_state: Any = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
        valid_length: Any = None,
    ) -> tuple[Any, list[Any]]:
        steps = Steps(length, inputs, layout)
        start = self._start(steps, begin_state)
        with self._unwrapped() as cell:
            outputs, states = cell.unroll(length, inputs, start, layout, merge_outputs, valid_length)
        if isinstance(outputs, list):
            sums: Any = [output + item for output, item in zip(outputs, steps.items)]
        else:
            sums = outputs + steps.merge(inputs)
        return steps.finish(sums, merge_outputs, valid_length), states
