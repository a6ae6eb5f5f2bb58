"""One step of `fit`: the passes, accumulation, clipping and the update."""

import functools
from typing import TYPE_CHECKING, Any

from ..base import MXNetError
from ..engine import Value
from ..gradients.sources import Gradients
from ..kvstore.collective import sum_devices
from ..ndarray import NDArray
from . import norms
from .accumulate import Accumulator
from .losses import find_losses

if TYPE_CHECKING:
    from .base_module import BaseModule
    from .module import Module


class Stepper:
    """Trains a module that is ready, batch by batch. It updates once in `accumulate`, by a norm of at most `bound`."""

    def __init__(self, module: "BaseModule", accumulate: int, bound: float | None) -> None:
        self._module, self._bound = module, bound
        self._accumulator: Accumulator | None = None
        self._clears = False
        self._factor: Value | None = None
        self._last: list[norms.Seen] = []
        if accumulate > 1:
            parts = module._trained_parts("fit(accumulate=)")
            losses = [loss for part in parts for loss in find_losses(part.symbol)]
            self._accumulator = Accumulator(accumulate, losses, [part._divides_by_batch for part in parts])
            self._clears = any("add" in part._exec_group.grad_req.values() for part in parts)
        for part in () if bound is None else module._trained_parts("fit(clip_global_norm=)"):
            if part._sync is None and getattr(part._kvstore, "num_workers", 1) > 1:
                raise MXNetError("fit(clip_global_norm=) cannot sum gradients over a store that a program has set up.")

    def begin(self, batch: Any) -> None:
        """Do what needs no knowledge of the next batch."""
        if self._clears:
            self._module.zero_grad()
        self._module.forward_backward(batch)
        if self._accumulator is None:
            self._update()

    def end(self, is_last: bool) -> None:
        """Do the rest."""
        if self._accumulator is not None:
            parts = self._module._parts()
            gradients = [part.named_gradients() for part in parts]
            if self._accumulator.add(gradients, parts[0]._exec_group.batch_size, is_last):
                self._update()
        if is_last:
            self._last = [seen.frozen() for seen in self._seen()]

    def layer_norms(self) -> dict[str, float]:
        """Return the norm of each gradient of the epoch's last update. Every worker must call this."""
        last, self._last = self._last, []
        return norms.layer_norms(last, self._factor)

    def _update(self) -> None:
        if self._bound is not None and (seen := self._seen()):
            self._factor = norms.clip(seen, float(self._bound))
        self._module.update()

    def _seen(self) -> list[norms.Seen]:
        return [
            norms.Seen(
                named, functools.partial(_summed, part), float(getattr(part._optimizer, "rescale_grad", 1)), part._sync
            )
            for part in self._module._parts()
            if (named := part.named_gradients())
        ]


def _summed(part: "Module", gradients: Gradients) -> list[NDArray]:
    if part._sync is None or part._sync.num_workers == 1:
        return sum_devices(list(gradients.values()), everywhere=True)
    return part._sync.totals(list(gradients.values()), [part._synchronized.indices[name] for name in gradients])
