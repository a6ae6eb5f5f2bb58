"""Keeping arrays equal on several devices by doing the same work on each, so that they need not be sent."""

import weakref
from collections.abc import Sequence

from .. import engine
from ..context import Context
from ..engine import Device, Kernel, Value
from ..ndarray import NDArray
from ..ndarray.cell import assign_all

# One list for each parameter, with an array for each device.
Groups = Sequence[Sequence[NDArray]]

# A value's *twins* are equal values on other devices. A changed array holds a new value, which has none.
_twins: weakref.WeakKeyDictionary[Value, dict[Device, Value]] = weakref.WeakKeyDictionary()


def pair(values: Sequence[Value], twins: Sequence[Value], device: Device) -> None:
    """Note that `twins`, on `device`, equal `values`."""
    for value, twin in zip(values, twins):
        _twins.setdefault(value, {})[device] = twin


def twins_on(device: Device, values: Sequence[Value]) -> list[Value]:
    """Return values that equal these and can serve on `device`. Those without a twin are sent, in one transfer."""
    found = [_twins.get(value, {}).get(device, value) for value in values]
    if moving := [at for at, value in enumerate(found) if value.device not in (None, device)]:
        for at, data in zip(moving, device.put([engine.resolve(found[at]) for at in moving])):
            found[at] = Value(found[at].spec, data, device, None)
    return found


def copy_out(sources: Sequence[NDArray], groups: Groups) -> None:
    """Write each source into every array of its group."""
    pairs: dict[Device, list[tuple[Value, NDArray]]] = {}
    for source, group in zip(sources, groups):
        for array in group:
            if array is not source:
                value = source.stored if array.sparse_rule else source.value
                pairs.setdefault(engine.device_for(array._ctx), []).append((value, array))
    values = [twin for device, own in pairs.items() for twin in twins_on(device, [value for value, _ in own])]
    assign_all([array for own in pairs.values() for _, array in own], values)


def push_alike(
    kernel: Kernel, values: Sequence[Value], contexts: Sequence[Context], numbers: Sequence[float] = ()
) -> list[Value]:
    """Push a kernel on the first context, and on the twins of `values` on each other device. Its outputs get twins."""
    others = {engine.device_for(ctx): ctx for ctx in contexts}
    del others[engine.device_for(contexts[0])]
    given = {device: twins_on(device, values) for device in others}
    # A twin that is still listed could not give up its buffer.
    for value in values:
        _twins.pop(value, None)
    outputs = engine.push(kernel, values, contexts[0], numbers)
    for device, ctx in others.items():
        pair(outputs, engine.push(kernel, given[device], ctx, numbers), device)
    return outputs


class Replicas:
    """The copies of some parameters. What is done to each one's first copy through `overwrite` is done to them all."""

    def __init__(self, weights: Groups) -> None:
        self._groups = {id(group[0]): group for group in weights}
        self._contexts = [array._ctx for array in weights[0]]

    def overwrite(
        self, kernel: Kernel, inputs: Sequence[NDArray], targets: Sequence[NDArray], numbers: Sequence[float]
    ) -> None:
        """Push an update on every device. The other devices' states live on as the twins of the first one's."""
        assign_all(targets, push_alike(kernel, [array.stored for array in inputs], self._contexts, numbers))
        weights = [array for array in targets if id(array) in self._groups]
        copy_out(weights, [self._groups[id(array)] for array in weights])
