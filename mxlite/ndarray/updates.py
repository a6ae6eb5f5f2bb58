"""The AdamW and LAMB updates of `mx.nd.contrib`, which arrange their arguments for the operators."""

from collections.abc import Sequence
from typing import Any

from .creation import full
from .dispatch import invoke
from .ndarray import NDArray

Arrays = Sequence[NDArray]


def _scale(rescale_grad: NDArray | float, weight: NDArray) -> NDArray:
    if isinstance(rescale_grad, NDArray):
        return rescale_grad.as_in_context(weight.context)
    return full(1, rescale_grad, weight.context)


def _invoke(op: str, columns: Sequence[Arrays], last: Arrays, out: Any, attributes: dict[str, Any]) -> Any:
    """Run an operator on the arrays of each weight in turn."""
    attributes.pop("name", None)
    return invoke(op, [*(array for row in zip(*columns) for array in row), *last], attributes, out)


def _adamw(op: str, arrays: Arrays, rescale_grad: Any, numbers: Sequence[Any], given: dict[str, Any]) -> Any:
    names = ("lr", "eta", "beta1", "beta2", "epsilon", "wd", "clip_gradient", "out", "name")
    attributes = dict(**dict(zip(names[: len(numbers)], numbers, strict=True)), **given)
    return _invoke(op, (), [*arrays, _scale(rescale_grad, arrays[0])], attributes.pop("out", None), attributes)


def adamw_update(
    weight: NDArray, grad: NDArray, mean: NDArray, var: NDArray, rescale_grad: Any, *args: Any, **kwargs: Any
) -> Any:
    """Return `weight - eta * (lr * mean / (sqrt(var) + epsilon) + wd * weight)`, after updating the moments.

    The further arguments are `lr, eta, beta1=0.9, beta2=0.999, epsilon=1e-8, wd=0, clip_gradient=-1, out=None`.
    `rescale_grad` is a number or an array of one. If it is 0 or not finite, nothing changes.
    """
    return _adamw("_adamw_update", (weight, grad, mean, var), rescale_grad, args, kwargs)


def mp_adamw_update(
    weight: NDArray,
    grad: NDArray,
    mean: NDArray,
    var: NDArray,
    weight32: NDArray,
    rescale_grad: Any,
    *args: Any,
    **kwargs: Any,
) -> Any:
    """Like `adamw_update`, by way of the float32 master copy `weight32`."""
    return _adamw("_mp_adamw_update", (weight, grad, mean, var, weight32), rescale_grad, args, kwargs)


def multi_adamw_update(
    weights: Arrays,
    grads: Arrays,
    mean: Arrays,
    var: Arrays,
    rescale_grad: Any,
    lrs: Any,
    wds: Any,
    etas: Any,
    out: Any = None,
    name: str | None = None,
    size: int = 0,
    **kwargs: Any,
) -> Any:
    """Like `adamw_update`, with a list for each argument that differs between weights."""
    attributes = {"lrs": lrs, "wds": wds, "etas": etas, "num_weights": size or len(weights), **kwargs}
    last = [_scale(rescale_grad, weights[0])]
    return _invoke("_multi_adamw_update", (weights, grads, mean, var), last, out, attributes)


def multi_mp_adamw_update(
    weights: Arrays,
    grads: Arrays,
    mean: Arrays,
    var: Arrays,
    weights32: Arrays,
    rescale_grad: Any,
    lrs: Any,
    wds: Any,
    etas: Any,
    out: Any = None,
    name: str | None = None,
    size: int = 0,
    **kwargs: Any,
) -> Any:
    """Like `multi_adamw_update`, by way of float32 master copies."""
    columns, last = (weights, grads, mean, var, weights32), [_scale(rescale_grad, weights[0])]
    kwargs.update(lrs=lrs, wds=wds, etas=etas, num_weights=size or len(weights))
    return _invoke("_multi_mp_adamw_update", columns, last, out, kwargs)


def multi_lamb_update(
    weights: Arrays,
    grads: Arrays,
    mean: Arrays,
    var: Arrays,
    step_count: Any,
    lrs: Any,
    wds: Any,
    out: Any = None,
    num_tensors: int = 0,
    **kwargs: Any,
) -> Any:
    """Return the weights after a step of LAMB, and update the moments. `step_count` has each weight's count."""
    kwargs.update(step_count=step_count, learning_rates=lrs, wds=wds, num_tensors=num_tensors or len(weights))
    return _invoke("_multi_lamb_update", (weights, grads, mean, var), (), out, kwargs)


def multi_mp_lamb_update(
    weights: Arrays,
    grads: Arrays,
    mean: Arrays,
    var: Arrays,
    weights32: Arrays,
    step_count: Any,
    lrs: Any,
    wds: Any,
    out: Any = None,
    num_tensors: int = 0,
    **kwargs: Any,
) -> Any:
    """Like `multi_lamb_update`, by way of float32 master copies."""
    kwargs.update(step_count=step_count, learning_rates=lrs, wds=wds, num_tensors=num_tensors or len(weights))
    return _invoke("_multi_mp_lamb_update", (weights, grads, mean, var, weights32), (), out, kwargs)
