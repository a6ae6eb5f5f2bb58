"""Optimizers that adapt the step of each element to the history of its gradient."""

import math
from collections.abc import Sequence
from typing import Any

from ..lr_scheduler import DefaultRate
from ..ndarray import NDArray
from ..ops import update_rules
from ..ops.update_rules import limit
from .base import Index, Optimizer, register
from .fused import Hypers, zeros_like

_MOMENTS = ("beta1", "beta2", "epsilon")


@register
class AdaGrad(Optimizer):
    """`s += grad ** 2`, then `w -= lr * (grad / sqrt(s + eps) + wd * w)`."""

    _rule = update_rules.adagrad
    lazy_update = True

    def __init__(self, eps: float = 1e-7, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.float_stable_eps = eps

    def create_state(self, index: Index, weight: NDArray) -> Any:
        return zeros_like(weight, 1)[0]

    def _hyper(self, indices: Sequence[Index], lrs: list[float]) -> Hypers:
        return {"epsilon": self.float_stable_eps}


@register
class AdaDelta(Optimizer):
    """Scales the gradient by the ratio of recent steps to recent gradients. It uses no learning rate."""

    _rule, _state_count = update_rules.adadelta, 2
    _rule_settings = ("rho", "epsilon")

    def __init__(self, rho: float = 0.9, epsilon: float = 1e-5, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rho, self.epsilon = rho, epsilon


@register
class RMSProp(Optimizer):
    """Divides the gradient by its root mean square, which decays by `gamma1`.

    `centered` divides by its deviation instead, and adds a momentum of `gamma2`. `clip_weights` bounds the result.
    """

    _rule = update_rules.rmsprop
    _rule_settings = ("gamma1", "gamma2", "epsilon")

    def __init__(
        self,
        learning_rate: float = DefaultRate(0.001),
        gamma1: float = 0.9,
        gamma2: float = 0.9,
        epsilon: float = 1e-8,
        centered: bool = False,
        clip_weights: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.gamma1, self.gamma2, self.epsilon = gamma1, gamma2, epsilon
        self.centered, self.clip_weights = centered, clip_weights

    def create_state(self, index: Index, weight: NDArray) -> Any:
        return zeros_like(weight, 3 if self.centered else 1)

    def _hyper(self, indices: Sequence[Index], lrs: list[float]) -> Hypers:
        return {"clip_weights": limit(self.clip_weights)}


@register
class Adam(Optimizer):
    """`w -= lr * sqrt(1 - beta2 ** t) / (1 - beta1 ** t) * mean / (sqrt(var) + epsilon)`.

    With `lazy_update`, a row_sparse gradient leaves the rows that it lacks untouched.
    """

    _rule, _state_count = update_rules.adam, 2
    _rule_settings = _MOMENTS

    def __init__(
        self,
        learning_rate: float = DefaultRate(0.001),
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        lazy_update: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.beta1, self.beta2, self.epsilon, self.lazy_update = beta1, beta2, epsilon, lazy_update

    def _hyper(self, indices: Sequence[Index], lrs: list[float]) -> Hypers:
        beta1, beta2 = self.beta1, self.beta2
        lrs = [lr * math.sqrt(1 - beta2**t) / (1 - beta1**t) for lr, t in zip(lrs, self._update_counts(indices))]
        return {"lr": lrs}


@register
class Adamax(Optimizer):
    """Adam with the gradient's decaying maximum in place of its root mean square."""

    _rule, _state_count = update_rules.adamax, 2
    _rule_settings = ("beta1", "beta2")

    def __init__(
        self, learning_rate: float = DefaultRate(0.002), beta1: float = 0.9, beta2: float = 0.999, **kwargs: Any
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.beta1, self.beta2 = beta1, beta2

    def _hyper(self, indices: Sequence[Index], lrs: list[float]) -> Hypers:
        corrected = [lr / bias for lr, bias in zip(lrs, self._biases(self.beta1, indices))]
        return {"lr": corrected}


@register
class Nadam(Optimizer):
    """Adam with Nesterov's momentum, which rises from half of `beta1` at a speed set by `schedule_decay`."""

    _rule, _state_count = update_rules.nadam, 2
    _rule_settings = _MOMENTS
    _progress = ("num_update", "m_schedule")

    def __init__(
        self,
        learning_rate: float = DefaultRate(0.001),
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        schedule_decay: float = 0.004,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.beta1, self.beta2, self.epsilon, self.schedule_decay = beta1, beta2, epsilon, schedule_decay
        self.m_schedule = 1.0

    def _hyper(self, indices: Sequence[Index], lrs: list[float]) -> Hypers:
        grad_shares, mean_shares = [], []
        for count in self._update_counts(indices):
            now, following = (self.beta1 * (1 - 0.96 ** (t * self.schedule_decay) / 2) for t in (count, count + 1))
            # MXNet keeps one product for all parameters and advances it for each, and results depend on that.
            self.m_schedule *= now
            grad_shares.append((1 - now) / (1 - self.m_schedule))
            mean_shares.append(following / (1 - self.m_schedule * following))
        shares = {"grad_share": grad_shares, "mean_share": mean_shares}
        return {**shares, "bias2": self._biases(self.beta2, indices)}


@register
class LAMB(Optimizer):
    """Adam's direction, with a length of `lr` times the weight's norm, which the two bounds confine."""

    _rule, _state_count = update_rules.lamb, 2
    _rule_settings = _MOMENTS
    _has_mixed_kernel = True

    def __init__(
        self,
        learning_rate: float = DefaultRate(0.001),
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-6,
        lower_bound: float | None = None,
        upper_bound: float | None = None,
        bias_correction: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.beta1, self.beta2, self.epsilon = beta1, beta2, epsilon
        self.lower_bound, self.upper_bound, self.bias_correction = lower_bound, upper_bound, bias_correction
        self.aggregate_num = 45

    def _hyper(self, indices: Sequence[Index], lrs: list[float]) -> Hypers:
        return {
            "bias1": self._biases(self.beta1, indices) if self.bias_correction else 1,
            "bias2": self._biases(self.beta2, indices) if self.bias_correction else 1,
            "lower_bound": limit(self.lower_bound),
            "upper_bound": limit(self.upper_bound),
        }


@register
class Ftrl(Optimizer):
    """Follow the regularized leader. `lamda1` is the strength of an L1 penalty, which makes weights exactly 0."""

    _rule, _state_count = update_rules.ftrl, 2
    _rule_settings = ("lamda1", "beta")
    lazy_update = True

    def __init__(
        self, lamda1: float = 0.01, learning_rate: float = DefaultRate(0.1), beta: float = 1, **kwargs: Any
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.lamda1, self.beta = lamda1, beta


@register
class FTML(Optimizer):
    """Follow the moving leader: like Ftrl, with more weight on recent gradients."""

    _rule, _state_count = update_rules.ftml, 3
    _rule_settings = _MOMENTS

    def __init__(self, beta1: float = 0.6, beta2: float = 0.999, epsilon: float = 1e-8, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.beta1, self.beta2, self.epsilon = beta1, beta2, epsilon

    def _hyper(self, indices: Sequence[Index], lrs: list[float]) -> Hypers:
        return {"bias1": self._biases(self.beta1, indices), "bias2": self._biases(self.beta2, indices)}
