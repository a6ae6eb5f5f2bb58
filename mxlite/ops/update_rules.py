"""The optimizers' formulas, shared by `mx.optimizer` and the update operators.

A rule is a pure function `(hyper, weight, grad, *states) -> (weight, *states)`. docs/optimizers.md lists them.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from ..base import is_float

Arrays = tuple[Array, ...]
Rule = Callable[..., Arrays]


class Hyper:
    """One parameter's hyper-parameters, read as attributes in the dtype of the computation. None means "off"."""

    def __init__(self, dtype: Any, exact: Mapping[str, Any]) -> None:
        self.dtype = dtype
        self.exact = exact

    def __getattr__(self, name: str) -> Any:
        value = self.exact[name]
        return value if value is None or isinstance(value, bool) else jnp.asarray(value).astype(self.dtype)

    def clipped(self, grad: Array) -> Array:
        """Return `clip(rescale_grad * grad)`."""
        return _within(self.rescale_grad * grad, self.clip_gradient)

    def clipped_then_decayed(self, grad: Array, weight: Array) -> Array:
        """Return `clip(rescale_grad * grad) + wd * weight`."""
        return self.plus_decay(self.clipped(grad), weight)

    def decayed_then_clipped(self, grad: Array, weight: Array) -> Array:
        """Return `clip(rescale_grad * grad + wd * weight)`."""
        return _within(self.plus_decay(self.rescale_grad * grad, weight), self.clip_gradient)

    def plus_decay(self, step: Array, weight: Array) -> Array:
        """Return `step + wd * weight`."""
        return step if self.exact["wd"] is None else step + self.wd * weight


def limit(value: Any) -> Any:
    """Return a bound such as `clip_gradient`, or None where a value of 0 or less turns it off."""
    return value if value is not None and value > 0 else None


def run(rule: Rule, hyper: Mapping[str, Any], weight: Array, grad: Array, states: Sequence[Array]) -> Arrays:
    """Apply a rule in at least 32 bits, and return the new weight and states in their own dtypes."""
    if not is_float(weight.dtype):
        raise ValueError(f"only floating-point weights can be updated, not {weight.dtype}")
    if grad.shape != weight.shape:
        raise ValueError(f"the weight has shape {weight.shape}, but its gradient has shape {grad.shape}")
    dtype = jnp.promote_types(weight.dtype, "float32")
    results = rule(Hyper(dtype, hyper), *(array.astype(dtype) for array in (weight, grad, *states)))
    for state, result in zip((weight, *states), results):
        if state.shape != result.shape or state.shape not in (weight.shape, (*weight.shape[:1], 1)):
            raise ValueError(f"the weight has shape {weight.shape}, but a state has shape {state.shape}")
    return tuple(result.astype(old.dtype) for result, old in zip(results, (weight, *states), strict=True))


def _within(array: Array, bound: Array | None) -> Array:
    return array if bound is None else jnp.clip(array, -bound, bound)


def _blend(keep: Array, average: Array, sample: Array) -> Array:
    return keep * average + (1 - keep) * sample


def norm(array: Array) -> Array:
    """Return the Euclidean norm of a whole array."""
    return jnp.sqrt(jnp.sum(array * array))


def sgd(h: Hyper, weight: Array, grad: Array, velocity: Array | None = None, scale: Array | None = None) -> Arrays:
    """Gradient descent, with the rate inside the momentum. `scale` multiplies the rate."""
    step = (h.lr if scale is None else h.lr * scale) * h.clipped_then_decayed(grad, weight)
    if velocity is None:
        return (weight - step,)
    velocity = h.momentum * velocity - step
    return weight + velocity, velocity


def nag(h: Hyper, weight: Array, grad: Array, velocity: Array | None = None) -> Arrays:
    """Nesterov's accelerated gradient."""
    if velocity is None:
        return sgd(h, weight, grad)
    step = h.lr * h.clipped_then_decayed(grad, weight)
    velocity = h.momentum * velocity - step
    return weight + (h.momentum * velocity - step), velocity


def signum(h: Hyper, weight: Array, grad: Array, velocity: Array | None = None) -> Arrays:
    """A step of fixed size, in the direction of the gradient or of its average."""
    if velocity is None:
        return (weight - h.lr * h.plus_decay(jnp.sign(grad), weight),)
    velocity = _blend(h.momentum, velocity, -h.clipped_then_decayed(grad, weight))
    return (1 - h.lr * h.wd_lh) * weight + h.lr * jnp.sign(velocity), velocity


def sgld(h: Hyper, weight: Array, grad: Array) -> Arrays:
    """Half a step of gradient descent, plus noise whose variance is the rate."""
    key = jax.random.wrap_key_data(jnp.array([h.exact["seed"], h.exact["draw"]]).astype("uint32"), impl="threefry2x32")
    noise = jax.random.normal(key, weight.shape, weight.dtype)
    return (weight - h.lr / 2 * h.clipped_then_decayed(grad, weight) + jnp.sqrt(h.lr) * noise,)


def dcasgd(h: Hyper, weight: Array, grad: Array, *states: Array) -> Arrays:
    """Gradient descent corrected for delay. The states are the velocity, if any, and the previous weight."""
    grad = h.clipped(grad)
    step = -h.lr * (h.plus_decay(grad, weight) + h.lamda * grad * grad * (weight - states[-1]))
    if len(states) == 1:
        return weight + step, weight
    velocity = h.momentum * states[0] + step
    return weight + velocity, velocity, weight


def trust_ratio(h: Hyper, weight_norm: Array, grad_norm: Array) -> Array:
    """LARS's factor on a layer's rate, from the norms of its weight and its raw gradient."""
    grad_norm = h.rescale_grad * grad_norm
    ratio = h.eta * weight_norm / (h.plus_decay(grad_norm, weight_norm) + h.eps)
    return jnp.where((weight_norm > 0) & (grad_norm > 0), ratio, 1)


def lars(h: Hyper, weight: Array, grad: Array, velocity: Array | None = None) -> Arrays:
    """Gradient descent whose rate, where `adapts`, follows the ratio of the weight's norm to the gradient's."""
    return sgd(h, weight, grad, velocity, jnp.where(h.adapts, trust_ratio(h, norm(weight), norm(grad)), 1))


def lbsgd(h: Hyper, weight: Array, grad: Array, *states: Array) -> Arrays:
    """Gradient descent on the mean of `batches` gradients, when `due`. Their total is then the last state."""
    if h.batches is not None:
        total = states[-1] + grad
        grad, states = total / h.batches, states[:-1]
    scale = None
    if h.by_norms:
        squared = jnp.sum(weight * weight)
        scale = jnp.clip(jnp.sqrt(squared / (h.plus_decay(jnp.sum(grad * grad), squared) + 1e-18)), 0.01, 100)
    results = sgd(h, weight, grad, states[0] if states else None, scale)
    if h.batches is None:
        return results
    results = (*results, jnp.zeros_like(total))
    return tuple(jnp.where(h.due, new, old) for new, old in zip(results, (weight, *states, total)))


def adagrad(h: Hyper, weight: Array, grad: Array, history: Array) -> Arrays:
    """Steps divided by the root of the sum of all squared gradients."""
    grad = h.clipped(grad)
    history += grad * grad
    return weight - h.lr * h.plus_decay(grad / jnp.sqrt(history + h.epsilon), weight), history


def group_adagrad(h: Hyper, weight: Array, grad: Array, history: Array) -> Arrays:
    """AdaGrad with one sum for each row."""
    grad = h.clipped(grad)
    history += jnp.mean((grad * grad).reshape(len(grad), -1), axis=1).reshape(history.shape)
    return weight - h.lr * grad / jnp.sqrt(history + h.epsilon).reshape(-1, *[1] * (grad.ndim - 1)), history


def adadelta(h: Hyper, weight: Array, grad: Array, grad_square: Array, step_square: Array) -> Arrays:
    """Steps scaled by the ratio of recent steps to recent gradients, with no rate."""
    grad = h.clipped(grad)
    grad_square = _blend(h.rho, grad_square, grad * grad)
    step = jnp.sqrt(step_square + h.epsilon) / jnp.sqrt(grad_square + h.epsilon) * grad
    return weight - h.plus_decay(step, weight), grad_square, _blend(h.rho, step_square, step * step)


def rmsprop(h: Hyper, weight: Array, grad: Array, square: Array, *centered: Array) -> Arrays:
    """Steps divided by the gradient's recent magnitude. With a mean and a velocity, by its deviation instead."""
    grad = h.decayed_then_clipped(grad, weight)
    square = _blend(h.gamma1, square, grad * grad)
    if not centered:
        return _within(weight - h.lr * (grad / jnp.sqrt(square + h.epsilon)), h.clip_weights), square
    mean = _blend(h.gamma1, centered[0], grad)
    # Rounding can take the variance of a steady gradient below zero.
    deviation = jnp.sqrt(jnp.maximum(square - mean * mean, 0) + h.epsilon)
    velocity = h.gamma2 * centered[1] - h.lr * (grad / deviation)
    return _within(weight + velocity, h.clip_weights), square, mean, velocity


def _moments(h: Hyper, grad: Array, mean: Array, var: Array) -> Arrays:
    return _blend(h.beta1, mean, grad), _blend(h.beta2, var, grad * grad)


def adam(h: Hyper, weight: Array, grad: Array, mean: Array, var: Array) -> Arrays:
    """Adam. The correction for bias is the caller's, as a factor in `lr`."""
    mean, var = _moments(h, h.decayed_then_clipped(grad, weight), mean, var)
    return weight - h.lr * mean / (jnp.sqrt(var) + h.epsilon), mean, var


def adamw(h: Hyper, weight: Array, grad: Array, mean: Array, var: Array) -> Arrays:
    """Adam with the decay outside the moments. A `rescale_grad` of 0 or not finite skips the update."""
    moments = _moments(h, h.clipped(grad), mean, var)
    step = h.eta * h.plus_decay(h.lr * moments[0] / (jnp.sqrt(moments[1]) + h.epsilon), weight)
    valid = jnp.isfinite(h.rescale_grad) & (h.rescale_grad != 0)
    return tuple(jnp.where(valid, new, old) for new, old in zip((weight - step, *moments), (weight, mean, var)))


def adamax(h: Hyper, weight: Array, grad: Array, mean: Array, peak: Array) -> Arrays:
    """Adam with a decaying maximum in place of the second moment. `lr` holds the correction for bias."""
    grad = h.decayed_then_clipped(grad, weight)
    mean, peak = _blend(h.beta1, mean, grad), jnp.maximum(h.beta2 * peak, jnp.abs(grad))
    return weight - h.lr * mean / jnp.where(peak == 0, jnp.inf, peak), mean, peak


def nadam(h: Hyper, weight: Array, grad: Array, mean: Array, var: Array) -> Arrays:
    """Adam with Nesterov's momentum: the step mixes the gradient and its mean, in shares that the caller gives."""
    grad = h.decayed_then_clipped(grad, weight)
    mean, var = _moments(h, grad, mean, var)
    direction = h.grad_share * grad + h.mean_share * mean
    return weight - h.lr * direction / (jnp.sqrt(var / h.bias2) + h.epsilon), mean, var


def lamb_direction(h: Hyper, weight: Array, grad: Array, mean: Array, var: Array) -> Arrays:
    """LAMB's step before scaling, and the moments. `bias1` and `bias2` are `1 - beta ** t`, or 1 for no correction."""
    mean, var = _moments(h, h.clipped(grad), mean, var)
    return h.plus_decay(mean / h.bias1 / (jnp.sqrt(var / h.bias2) + h.epsilon), weight), mean, var


def lamb_step(h: Hyper, weight: Array, direction: Array, weight_norm: Array, direction_norm: Array) -> Arrays:
    """Move along `direction`, by `lr` times the weight's bounded norm."""
    weight_norm = jnp.clip(weight_norm, h.lower_bound, h.upper_bound)
    ratio = jnp.where((weight_norm == 0) | (direction_norm == 0), 1, weight_norm / direction_norm)
    return (weight - h.lr * ratio * direction,)


def lamb(h: Hyper, weight: Array, grad: Array, mean: Array, var: Array) -> Arrays:
    """Adam's direction, with a length in proportion to the weight's."""
    direction, mean, var = lamb_direction(h, weight, grad, mean, var)
    return *lamb_step(h, weight, direction, norm(weight), norm(direction)), mean, var


def ftrl(h: Hyper, weight: Array, grad: Array, dual: Array, square: Array) -> Arrays:
    """Follow the regularized leader. `lamda1` sets small weights to exactly zero."""
    grad = h.clipped(grad)
    before, square = jnp.sqrt(square), square + grad * grad
    dual += grad - (jnp.sqrt(square) - before) * weight / h.lr
    curvature = h.plus_decay((h.beta + jnp.sqrt(square)) / h.lr, jnp.ones((), weight.dtype))
    return jnp.where(jnp.abs(dual) <= h.lamda1, 0, (jnp.sign(dual) * h.lamda1 - dual) / curvature), dual, square


def ftml(h: Hyper, weight: Array, grad: Array, curvature: Array, var: Array, dual: Array) -> Arrays:
    """Follow the moving leader. `bias1` and `bias2` are `1 - beta ** t`."""
    grad = h.decayed_then_clipped(grad, weight)
    var = _blend(h.beta2, var, grad * grad)
    latest = h.bias1 / h.lr * (jnp.sqrt(var / h.bias2) + h.epsilon)
    dual = _blend(h.beta1, dual, grad) - (latest - h.beta1 * curvature) * weight
    return -dual / latest, latest, var, dual
