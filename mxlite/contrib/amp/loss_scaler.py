"""A factor on the loss that keeps small 16-bit gradients from vanishing."""

from collections.abc import Iterable
from typing import Any

from ... import ndarray as nd
from ...base import MXNetError

_FIRST_SCALE, _MAX_SCALE = 2.0**16, 2.0**24
_STEPS_TO_DOUBLE = 2000
# After so many halvings in a row, the scale is not what is wrong.
_MAX_SKIPPED = 40


class LossScaler:
    """Halves `loss_scale` at each overflow, and doubles it after 2,000 steps without one."""

    def __init__(self) -> None:
        self.loss_scale = _FIRST_SCALE
        # The number of good steps in a row or, if negative, of skipped ones.
        self.streak = 0

    def has_overflow(self, params: Iterable[Any]) -> bool:
        """Whether a new gradient of these Parameters is not finite, so that the step must be skipped. This waits."""
        trained = [param._data for param in params if param._grad]
        grads = [array.grad for arrays in trained if any(array._fresh_grad for array in arrays) for array in arrays]
        groups: dict[Any, list[Any]] = {}
        for grad in grads:
            # This sum of the stored values is NaN if one of them is not finite.
            checked = grad.as_nd_ndarray() if grad.stype == "default" else (grad * 0).sum()
            groups.setdefault((grad.context, grad.dtype), []).append(checked)
        verdicts = [nd.multi_all_finite(*group, num_arrays=len(group)) for group in groups.values()]
        if all(verdict.asscalar() for verdict in verdicts):
            self.streak = max(self.streak, 0) + 1
            if self.streak == _STEPS_TO_DOUBLE:
                self.loss_scale, self.streak = min(2 * self.loss_scale, _MAX_SCALE), 0
            return False
        if self.streak <= -_MAX_SKIPPED:
            raise MXNetError(
                f"The gradients have not been finite for {_MAX_SKIPPED} steps, even with a loss scale of "
                f"{self.loss_scale:g}. Look for NaN in the data, or use amp.init('bfloat16'), whose range is wider."
            )
        self.loss_scale, self.streak = self.loss_scale / 2, min(self.streak, 0) - 1
        return True
