"""Gradient descent and its variants."""

import math
from collections.abc import Sequence
from typing import Any

from .. import engine
from ..base import suggest
from ..lr_scheduler import DefaultRate
from ..ndarray import NDArray
from ..ops import update_rules
from .base import Index, Optimizer, register
from .fused import Hypers, zeros_like


def _velocity(optimizer: Any, index: Index, weight: NDArray) -> Any:
    """Return a parameter's velocity, unless `momentum` is 0 when it is first updated."""
    return zeros_like(weight, 1)[0] if optimizer.momentum else None


@register
class SGD(Optimizer):
    """Gradient descent: `m = momentum * m - lr * (grad + wd * w)`, then `w += m`.

    With `lazy_update`, a row_sparse gradient leaves the rows that it lacks untouched.
    """

    _rule, _rule_settings = update_rules.sgd, ("momentum",)
    create_state = _velocity
    _has_mixed_kernel, _master_at = True, 1

    def __init__(self, momentum: float = 0.0, lazy_update: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.momentum = momentum
        self.lazy_update = lazy_update
        self.aggregate_num = 4


@register
class ccSGD(SGD):
    """An old name for SGD."""


@register
class NAG(Optimizer):
    """Gradient descent with Nesterov's momentum."""

    _rule, _rule_settings = update_rules.nag, ("momentum",)
    create_state = _velocity
    _has_mixed_kernel, _master_at = True, 1

    def __init__(self, momentum: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.momentum = momentum


@register
class Signum(Optimizer):
    """Moves each element by `lr`, against the sign of its average gradient. `wd_lh` is a decay outside the sign."""

    _rule, _rule_settings = update_rules.signum, ("momentum", "wd_lh")
    create_state = _velocity

    def __init__(
        self, learning_rate: float = DefaultRate(0.01), momentum: float = 0.9, wd_lh: float = 0.0, **kwargs: Any
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.momentum = momentum
        self.wd_lh = wd_lh


@register
class SGLD(Optimizer):
    """Langevin dynamics: gradient descent with noise, which samples from a posterior."""

    _rule = update_rules.sgld

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)

    def _hyper(self, indices: Sequence[Index], lrs: list[float]) -> Hypers:
        seeds, draws = map(list, zip(*(engine.random.draw() for _ in indices)))
        return {"seed": seeds, "draw": draws}

    def _fingerprint(self) -> None:
        return None


@register
class DCASGD(Optimizer):
    """Gradient descent that corrects, with strength `lamda`, for a gradient taken at the previous weight."""

    _rule, _rule_settings = update_rules.dcasgd, ("momentum", "lamda")

    def __init__(self, momentum: float = 0.0, lamda: float = 0.04, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.momentum = momentum
        self.lamda = lamda

    def create_state(self, index: Index, weight: NDArray) -> Any:
        return _velocity(self, index, weight), weight.copy()


@register
class LARS(Optimizer):
    """SGD with each layer's rate multiplied by `eta * norm(w) / (norm(grad) + wd * norm(w) + eps)`.

    Biases, betas and gammas keep the plain rate. `momentum_correction` rescales the velocity when the rate changes.
    """

    _rule = update_rules.lars
    create_state = _velocity
    _has_mixed_kernel, _master_at = True, 1
    _decayed_endings = ("_weight",)
    _progress = ("num_update", "last_lr", "cur_lr", "_rate_at")

    def __init__(
        self,
        momentum: float = 0.0,
        lazy_update: bool = True,
        eta: float = 0.001,
        eps: float = 0,
        momentum_correction: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.momentum = momentum
        self.lazy_update, self.eta, self.eps, self.momentum_correction = lazy_update, eta, eps, momentum_correction
        self.aggregate_num = 4
        self.last_lr: float | None = None
        self.cur_lr: float | None = None
        self._rate_at: int | None = None

    def _hyper(self, indices: Sequence[Index], lrs: list[float]) -> Hypers:
        if self._rate_at != self.num_update:
            self.last_lr, self.cur_lr, self._rate_at = self.cur_lr, self.learning_rate, self.num_update
        correction = self.learning_rate / self.last_lr if self.momentum_correction and self.last_lr else 1
        names = [str(self.idx2name.get(index, index)) for index in indices]
        adapts = [not name.endswith(("gamma", "beta", "bias")) for name in names]
        return {"momentum": self.momentum * correction, "eta": self.eta, "eps": self.eps, "adapts": adapts}


@register
class LBSGD(Optimizer):
    """SGD for large batches: it updates once in `batch_scale` calls, with their mean gradient.

    Over `warmup_epochs` the rate grows to `batch_scale` times its value, along the curve "linear", "power2" or "sqrt".
    The strategy "lars" instead scales it by the ratio of the weight's norm to the gradient's.
    """

    _rule = update_rules.lbsgd
    _POWERS = {"linear": 1, "power2": 2, "sqrt": 0.5, "lars": 0}

    def __init__(
        self,
        momentum: float = 0.0,
        multi_precision: bool = False,
        warmup_strategy: str = "linear",
        warmup_epochs: int = 5,
        batch_scale: int = 1,
        updates_per_epoch: int = 32,
        begin_epoch: int = 0,
        num_epochs: int = 60,
        **kwargs: Any,
    ) -> None:
        if warmup_strategy not in self._POWERS:
            hint = suggest(warmup_strategy, self._POWERS)
            raise ValueError(f"warmup_strategy must be one of {list(self._POWERS)}, not {warmup_strategy!r}.{hint}")
        if batch_scale < 1 or batch_scale != math.floor(batch_scale):
            raise ValueError(f"batch_scale counts batches, so it must be a whole number from 1 on, not {batch_scale}.")
        super().__init__(multi_precision=multi_precision, **kwargs)
        self.momentum = momentum
        self.warmup_strategy, self.warmup_epochs, self.batch_scale = warmup_strategy, warmup_epochs, batch_scale
        self.updates_per_epoch, self.num_epochs = updates_per_epoch, num_epochs
        self.init_updates = begin_epoch * updates_per_epoch

    def create_state(self, index: Index, weight: NDArray) -> Any:
        velocity = _velocity(self, index, weight)
        return velocity if self.batch_scale == 1 else (velocity, *zeros_like(weight, 1))

    def _get_lbmult(self, nup: int) -> float:
        """Return the factor on the rate after `nup` batches."""
        warmup = self.warmup_epochs * self.updates_per_epoch
        progress = 1 if nup >= warmup else nup / warmup
        return 1 + (self.batch_scale - 1) * progress ** self._POWERS[self.warmup_strategy]

    def _hyper(self, indices: Sequence[Index], lrs: list[float]) -> Hypers:
        seen = [count - self.begin_num_update + self.init_updates for count in self._update_counts(indices)]
        by_norms = self.warmup_strategy == "lars"
        return {
            "lr": lrs if by_norms else [lr * self._get_lbmult(count) for lr, count in zip(lrs, seen)],
            "momentum": self.momentum,
            "by_norms": by_norms,
            "batches": None if self.batch_scale == 1 else self.batch_scale,
            "due": [count % self.batch_scale == 0 for count in seen],
        }


@register
class Test(Optimizer):
    """Adds the rescaled gradient to the weight, which makes a key-value store's arithmetic easy to check."""

    __test__ = False

    def create_state(self, index: Index, weight: NDArray) -> NDArray:
        return zeros_like(weight, 1)[0]

    def update(self, index: Index, weight: NDArray, grad: NDArray, state: NDArray) -> None:
        weight += grad * self.rescale_grad
        state[:] = weight
