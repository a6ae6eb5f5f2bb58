"""What an executor group's latest forward pass gave: for each thread its own, and with or without the padding."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..base import as_list
from ..io.desc import DataDesc
from ..ndarray import NDArray
from ..symbol import Symbol
from . import matching
from .binding import Binding
from .callers import Callers
from .padding import without_padding
from .slicing import _merge_multi_context, as_array, part


class _Pass(NamedTuple):
    """The outputs by device. `counts` has each one's number of examples that are not padding."""

    binding: Binding
    outputs: list[list[NDArray]]
    unpadded: list[list[NDArray]]
    counts: list[int]
    served_labels: Sequence[str]


class Results:
    """Reads the outputs of a symbol, whose batch axes are `axes`, and scores them."""

    def __init__(self, symbol: Symbol, axes: Sequence[int], declared_labels: Sequence[str]) -> None:
        self.callers: Callers[_Pass] = Callers()
        self._symbol, self._names, self._axes, self._declared = symbol, symbol.list_outputs(), axes, declared_labels
        self._paired: dict[frozenset[str], list[str] | None] = {}

    def expect(self, binding: Binding, pad: int = 0, served_labels: Sequence[str] | None = None) -> None:
        """Note where the next outputs will be, how many rows pad their batch, and the order of its labels."""
        self._binding, self._pad = binding, pad
        self._served_labels = (
            [desc.name for desc in binding.label_shapes or ()] if served_labels is None else served_labels
        )

    def take_turn(self) -> None:
        """Begin a pass of this thread's, under `callers.lock`."""
        self.callers.take_turn(self._set_aside)

    def _set_aside(self) -> _Pass:
        """Return the present pass, and give the executors other arrays to write to."""
        present = self._present()
        for exe in self._binding.execs:
            exe.outputs = [output.copy() for output in exe.outputs]
        return present

    def _present(self) -> _Pass:
        binding = self._binding
        outputs = unpadded = [exe.outputs for exe in binding.execs]
        real = binding.slices[-1].stop - self._pad
        counts = [max(0, min(rows.stop, real) - rows.start) for rows in binding.slices]
        if self._pad:
            unpadded = [
                each.outputs(own, self._axes, count) for each, own, count in zip(binding.paddings, outputs, counts)
            ]
        return _Pass(binding, outputs, unpadded, counts, self._served_labels)

    def _latest(self) -> _Pass:
        with self.callers.lock:
            return self.callers.waiting() or self._present()

    def outputs(self, merge: bool, chosen: slice) -> list[Any]:
        """Return some outputs for the whole batch: joined, or each as a list by device."""
        with self.callers.lock:
            aside = self.callers.waiting()
            by_device = aside.outputs if aside else [exe.outputs for exe in self._binding.execs]
        return self._by_output(by_device, merge, chosen)

    def unpadded(self) -> list[NDArray]:
        """Return the outputs, joined, without those of the rows that pad the batch."""
        latest = self._latest()
        return self._by_output([own for own, count in zip(latest.unpadded, latest.counts) if count] or latest.unpadded)

    def _by_output(self, by_device: list[list[NDArray]], merge: bool = True, chosen: slice = slice(None)) -> list[Any]:
        if merge and len(by_device) == 1:
            return by_device[0][chosen]
        outputs = [list(parts) for parts in zip(*[own[chosen] for own in by_device])]
        return _merge_multi_context(outputs, self._axes[chosen]) if merge else outputs

    def score(self, metric: Any, labels: Any, pre_sliced: bool) -> None:
        """Update a metric once for each device that has examples. With `pre_sliced`, each has its list of `labels`."""
        binding, _, unpadded, counts, names = self._latest()
        for device, (outputs, rows, count) in enumerate(zip(unpadded, binding.slices, counts)):
            given = (labels[device] or ()) if pre_sliced else () if labels is None else as_list(labels)
            own = dict(zip(names or [f"label{at}" for at in range(len(given))], given))
            if len(counts) > 1 and not pre_sliced:
                own = {name: part(as_array(label), _axis(binding, name), rows) for name, label in own.items()}
            if count < (size := rows.stop - rows.start):
                own = {name: without_padding(as_array(own[name]), size, count, _axis(binding, name)) for name in own}
            if len(own) > 1:
                if (key := frozenset(own)) not in self._paired:
                    self._paired[key] = matching.own_labels(self._symbol.graph, list(own))
                own = matching.for_metric(own, metric, self._declared, self._paired[key])
            if count:
                metric.update_dict(own, dict(zip(self._names, outputs)))


def _axis(binding: Binding, label: str) -> int:
    return next((DataDesc.get_batch_axis(desc.layout) for desc in binding.label_shapes or () if desc.name == label), 0)
