"""The Updater, which keeps each parameter's state and applies an optimizer."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..base import MXNetError, PathLike, as_list
from ..context import Context
from ..engine.host.signals import Uninterrupted
from ..formats.atomic import atomic_write
from ..ndarray import NDArray
from ..ndarray.dispatch import overwrite
from . import fused, saving
from .attaching import parts, tie
from .base import Index, Optimizer, is_group
from .records import COUNTS, Rebuilding, Unmade, describe


class WholeStep(Uninterrupted):
    """Holds a signal back until a step is complete. A second one gets through, since users' code may never return."""

    __slots__ = ()

    def _receive(self, number: int, frame: Any) -> None:
        if number in self.received:
            del self.received[number]
            self.handlers[number](number, frame)
        else:
            self.received[number] = frame


class Updater:
    """Applies an optimizer: `updater(index, grad, weight)`, for one parameter or with lists of them.

    `states` holds each index's state, made at its first update. The arrays are live.
    """

    def __init__(self, optimizer: Optimizer) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"Expected an Optimizer, such as mx.optimizer.create('sgd') makes, but got {optimizer!r}.")
        self.optimizer = optimizer
        self.states: dict[Index, Any] = {}
        self.states_synced: dict[Index, bool] = {}
        self.aggregate_updates = optimizer.aggregate_num > 0
        self._initial = describe(optimizer, with_arrays=False)
        self._source = "the states"
        self._ties = optimizer._ties

    def __call__(self, index: Any, grad: Any, weight: Any, write: fused.Write = overwrite) -> None:
        """Update in place. For lists, a built-in optimizer makes one kernel, to which a training step can be joined.

        `write` is what pushes that kernel.
        """
        several = is_group(index)
        indices, grads, weights = (index, grad, weight) if several else ([index], [grad], [weight])
        if not len(indices) == len(grads) == len(weights):
            raise MXNetError(f"Got {len(indices)} indices, {len(grads)} gradients and {len(weights)} weights.")
        if not indices:
            return
        optimizer, known, synced = self.optimizer, self.states, self.states_synced
        if self._ties is not None and optimizer._ties is not self._ties:
            tie(optimizer, self._ties)
        states = [
            known[at] if at in known and synced.get(at, True) else self._state(at, array)
            for at, array in zip(indices, weights)
        ]
        is_pure = optimizer._is_pure()
        for part in [optimizer] if is_pure else [part for part in parts(optimizer) if COUNTS in vars(part)]:
            part._set_current_context(weights[0].context.device_id)
        if is_pure and len(set(indices)) == len(indices):
            fused.apply(optimizer, indices, weights, grads, states, multi_precision=True, heavy=several, write=write)
            return
        with WholeStep():
            for arguments in self._calls(list(zip(indices, weights, grads, states))):
                optimizer.update_multi_precision(*arguments)

    def number_by_device(self, devices: int) -> None:
        """Take indices as `position * devices + device` from now on, if `attach` has named the positions."""
        ties = self._ties
        if ties is not None and "idx2name" in ties and len(set(ties["idx2name"].values())) == len(ties["idx2name"]):
            names = {at * devices + device: name for at, name in ties["idx2name"].items() for device in range(devices)}
            self._ties = {**ties, "idx2name": names}

    def _calls(self, rows: list[tuple[Any, ...]]) -> Iterator[Sequence[Any]]:
        """Yield each parameter's arguments, or lists of them for an optimizer that takes groups of one dtype."""
        size = self.optimizer.aggregate_num
        if not self.aggregate_updates or size < 1 or len({row[0] for row in rows}) < len(rows):
            yield from rows
            return
        for dtype in dict.fromkeys(row[1].dtype for row in rows):
            alike = [row for row in rows if row[1].dtype == dtype]
            for start in range(0, len(alike), size):
                yield list(map(list, zip(*alike[start : start + size])))

    def _state(self, index: Index, weight: NDArray) -> Any:
        """Make a parameter's state, or bring a loaded one to the weight's context."""
        if not isinstance(weight, NDArray):
            raise TypeError(f"The weight of parameter {index} must be an NDArray, not {type(weight).__name__}.")
        if index in self.states:
            state = self.states[index]
            _check_fit(self.optimizer, index, weight, state, self._source)
            if isinstance(state, Unmade):
                plan, new = Rebuilding(), self.optimizer.create_state_multi_precision(index, weight)
                with saving.loading(self._source):
                    state = plan.value(state.tree, new)
                plan.commit()
            else:
                state = self.sync_state_context(state, weight.context, weight.numpy_semantics)
        else:
            state = self.optimizer.create_state_multi_precision(index, weight)
        self.states[index], self.states_synced[index] = state, True
        return state

    def sync_state_context(self, state: Any, context: Context, as_numpy: bool = False) -> Any:
        """Return a state with its arrays on `context`."""
        if isinstance(state, NDArray):
            return state.as_np_ndarray().copyto(context) if as_numpy else state.as_in_context(context)
        if isinstance(state, (list, tuple)):
            moved = [self.sync_state_context(part, context, as_numpy) for part in state]
            return moved if isinstance(state, list) else tuple(moved)
        if isinstance(state, dict):
            return {key: self.sync_state_context(part, context, as_numpy) for key, part in state.items()}
        return state

    def get_states(self, dump_optimizer: bool = False) -> bytes:
        """Return the states as bytes. `dump_optimizer` adds the optimizer's settings, update counts and schedule."""
        return saving.dump([self.states], self.optimizer if dump_optimizer else None)

    def set_states(self, states: bytes) -> None:
        """Take the states from `get_states`, from a saved file's bytes, or from MXNet's pickle of them."""
        restore([self], saving.read(states, "the data given to set_states"))


def get_updater(optimizer: Optimizer) -> Updater:
    """Return a new Updater for an optimizer."""
    return Updater(optimizer)


def snapshot(updaters: Sequence[Updater], settings: bool = False) -> bytes:
    """Return all that a run needs to resume: each device's states, the counts and the optimizer.

    With `settings`, loading also imposes the optimizer's settings on a run that has chosen others.
    """
    first = updaters[0]
    tables = [updater.states for updater in updaters] if updaters[-1].states else [first.states]
    return saving.dump(tables, first.optimizer, None if settings else first._initial)


def restore(
    updaters: Sequence[Updater],
    saved: saving.Saved,
    settings: bool = False,
    weights: Mapping[Any, NDArray] | None = None,
) -> None:
    """Load saved states into the updaters of one optimizer, wholly or not at all.

    `weights`, by index, are what the states must fit.
    """
    first = updaters[0]
    tables = [saved.states_for(device, len(updaters)) for device in range(len(updaters))]
    if weights and not saved.imposes(settings):
        for index in [index for index in tables[0] if index in weights]:
            _check_fit(first.optimizer, index, weights[index], tables[0][index], saved.source)
    if saved.optimizer is not None and not saved.imposes(settings) and _holds_arrays(tables[0]):
        _check_kind(first.optimizer, saved.optimizer.name, saved.source)
    with Uninterrupted():
        optimizer = saved.restore(first.optimizer, first._initial, settings)
        if first._ties is not None:
            tie(optimizer, first._ties)
        for updater, table in zip(updaters, tables):
            updater.optimizer, updater.states, updater._source = optimizer, table, saved.source
            updater.states_synced = dict.fromkeys(table, False)
            updater.aggregate_updates = bool(optimizer.aggregate_num)


def save_states(path: PathLike, updaters: Sequence[Updater], settings: bool = False) -> None:
    """Write a `snapshot`, atomically."""
    data = snapshot(updaters, settings)
    with atomic_write(path) as stream:
        stream.write(data)


def _holds_arrays(table: Mapping[Index, Any]) -> bool:
    return any(isinstance(part, NDArray) for state in table.values() for part in as_list(state))


def _check_kind(optimizer: Optimizer, saved: str, source: str) -> None:
    """Refuse another built-in optimizer's states. They may have the same shapes, but mean something else."""
    theirs, ours = Optimizer.opt_registry.get(saved.lower()), type(optimizer)
    is_built_in = theirs is not None and all(klass.__module__.startswith(__package__) for klass in (theirs, ours))
    if is_built_in and theirs is not ours:
        raise MXNetError(f"{source} holds the states of {saved}, not {ours.__name__}. Leave them out to switch to it.")


def _shapes(state: Any) -> Any:
    if isinstance(state, (list, tuple)):
        return [_shapes(part) for part in state]
    return state.shape if isinstance(state, NDArray) else state


def _check_fit(optimizer: Optimizer, index: Index, weight: NDArray, state: Any, source: str) -> None:
    """Refuse a loaded state that a built-in optimizer could not have made for this weight."""
    if optimizer._is_pure():
        wanted = _shapes(optimizer.create_state_multi_precision(index, weight))
        if _shapes(state) != wanted:
            name = optimizer._name_of(index)
            raise MXNetError(
                f"In {source}, the state of {name} has the shapes {str(_shapes(state))[:200]}, but "
                f"{type(optimizer).__name__} needs {wanted}. It was saved for another model, optimizer or momentum."
            )
