"""Switching mixed precision on, and scaling a Trainer's loss."""

import contextlib
from collections.abc import Iterator
from typing import Any

from ... import autograd, ops
from ...base import MXNetError
from ...gluon import Trainer
from ...ndarray import precision
from .conversion import (
    Conditions,
    Names,
    convert_bucketing_module,
    convert_hybrid_block,
    convert_model,
    convert_symbol,
    half_dtype,
)
from .loss_scaler import LossScaler

__all__ = [
    "convert_bucketing_module",
    "convert_hybrid_block",
    "convert_model",
    "convert_symbol",
    "init",
    "init_trainer",
    "list_conditional_fp32_ops",
    "list_fp32_ops",
    "list_loss_output_functions",
    "list_lp16_fp32_ops",
    "list_lp16_ops",
    "list_lp16_use_fp32_params",
    "list_widest_type_cast",
    "scale_loss",
    "unscale",
]

# Libraries read this, to choose constants that 16 bits can hold.
_amp_initialized = False


def init(
    target_dtype: Any = "float16",
    target_precision_ops: Names = None,
    conditional_fp32_ops: Conditions = None,
    fp32_ops: Names = None,
) -> None:
    """Make `target_dtype` the `compute_dtype` of every later operator, hybridized block and Module.

    Only products are narrowed, so `target_precision_ops` is a hint, and the other two lists must name no product.
    """
    global _amp_initialized
    dtype = half_dtype(target_dtype)
    for name in target_precision_ops or ():
        ops.find(name)
    for name in [*(fp32_ops or ()), *(condition[0] for condition in conditional_fp32_ops or ())]:
        if ops.find(name).multiplies:
            raise MXNetError(f"amp.init cannot keep {name} in float32: use convert_symbol or convert_hybrid_block.")
    if precision.compute_dtype is not None and precision.compute_dtype != dtype:
        raise MXNetError(f"amp.init has already chosen {precision.compute_dtype}, and cannot change to {dtype}.")
    precision.compute_dtype, _amp_initialized = dtype, True


def _trainer(given: Any, needs_scaler: bool = True) -> Any:
    if not isinstance(given, Trainer):
        raise TypeError(f"Loss scaling needs a gluon.Trainer, not a {type(given).__name__}.")
    if needs_scaler and given._amp_loss_scaler is None:
        raise MXNetError("This Trainer scales no loss yet: call amp.init_trainer(trainer) first.")
    return given


def init_trainer(optimizer_or_trainer: Trainer) -> None:
    """Give a Trainer a loss scale. From now on it skips each step whose gradients are not finite."""
    trainer = _trainer(optimizer_or_trainer, needs_scaler=False)
    if not _amp_initialized:
        raise MXNetError("Mixed precision is off: call amp.init() before building the network.")
    if trainer._amp_loss_scaler is None:
        trainer._amp_loss_scaler, trainer._amp_original_scale = LossScaler(), trainer._scale


@contextlib.contextmanager
def scale_loss(loss: Any, optimizer_or_trainer: Trainer) -> Iterator[Any]:
    """Give a loss, or a list of them, times the Trainer's scale. Its next step divides the gradients by that."""
    trainer = _trainer(optimizer_or_trainer)
    # A loss layer ignores the factor, so dividing by it afterwards would all but stop training.
    factor = 1.0 if precision.has_loss_layers else trainer._amp_loss_scaler.loss_scale
    trainer._scale = trainer._amp_original_scale / factor
    with autograd.record(autograd.is_training()):
        scaled = [each * factor for each in loss] if isinstance(loss, (list, tuple)) else loss * factor
    yield scaled


def unscale(optimizer_or_trainer: Trainer) -> None:
    """Divide the gradients by the scale now, so that they can be clipped or read before the step."""
    trainer = _trainer(optimizer_or_trainer)
    factor, trainer._scale = trainer._scale / trainer._amp_original_scale, trainer._amp_original_scale
    with autograd.pause():
        for param in trainer._params:
            for grad in param._grad or ():
                grad *= factor


def _operators(target_dtype: Any) -> dict[str, ops.Operator]:
    half_dtype(target_dtype)
    return {op.name: op for op in ops.OPERATORS.values()}


def list_lp16_ops(target_dtype: Any) -> list[str]:
    """Return the operators that are computed in 16 bits."""
    return sorted(name for name, op in _operators(target_dtype).items() if op.multiplies)


def list_fp32_ops(target_dtype: Any) -> list[str]:
    """Return the operators that stay float32: all the others."""
    return sorted(name for name, op in _operators(target_dtype).items() if not op.multiplies)


def list_loss_output_functions(target_dtype: Any) -> list[str]:
    """Return the loss layers, with which a loss is not scaled."""
    return sorted(name for name, op in _operators(target_dtype).items() if op.loss and op.differentiable)


def list_lp16_fp32_ops(target_dtype: Any) -> list[str]:
    """Return the operators whose precision depends on their inputs or attributes: there are none."""
    half_dtype(target_dtype)
    return []


list_conditional_fp32_ops = list_widest_type_cast = list_lp16_use_fp32_params = list_lp16_fp32_ops
