"""Learning-rate schedules: functions of the number of updates, which an optimizer calls from 1 on."""

import inspect
import logging
import math
from collections.abc import Sequence
from typing import Any

from .base import warn


class DefaultRate(float):
    """A rate that the program did not choose, and that therefore gives way to one that it did."""


_BASE_LR = DefaultRate(0.01)


class LRScheduler:
    """The base of schedules. A subclass defines `__call__(num_update)`.

    For the first `warmup_steps` updates the rate rises from `warmup_begin_lr` to `base_lr` ("linear"), or stays at
    `warmup_begin_lr` ("constant"). Without a `base_lr`, the schedule starts from the optimizer's `learning_rate`.
    """

    _borrows_rate = False

    def __init__(
        self, base_lr: float = _BASE_LR, warmup_steps: int = 0, warmup_begin_lr: float = 0, warmup_mode: str = "linear"
    ) -> None:
        if warmup_steps < 0:
            raise ValueError(f"warmup_steps must be 0 or more, not {warmup_steps}.")
        if warmup_begin_lr > base_lr and base_lr is not _BASE_LR:
            raise ValueError(f"warmup_begin_lr ({warmup_begin_lr}) must not be above base_lr ({base_lr}).")
        if warmup_mode not in ("linear", "constant"):
            raise ValueError(f"warmup_mode must be 'linear' or 'constant', not {warmup_mode!r}.")
        self._borrows_rate = base_lr is _BASE_LR
        self.base_lr = self.warmup_final_lr = float(base_lr) if self._borrows_rate else base_lr
        self.warmup_steps, self.warmup_begin_lr, self.warmup_mode = warmup_steps, warmup_begin_lr, warmup_mode

    def get_warmup_lr(self, num_update: int) -> float:
        """Return the rate for an update before `warmup_steps`."""
        if num_update >= self.warmup_steps:
            raise ValueError(f"Update {num_update} is past the warm-up, which lasts {self.warmup_steps} steps.")
        progress = num_update / self.warmup_steps if self.warmup_mode == "linear" else 0
        return self.warmup_begin_lr + (self.warmup_final_lr - self.warmup_begin_lr) * progress

    def __call__(self, num_update: int) -> float:
        """Return the rate for an update."""
        raise NotImplementedError(f"{type(self).__name__} must define __call__(num_update).")


def _check_drops(steps: Sequence[int], factor: float) -> None:
    if not steps or steps[0] < 1 or any(later <= earlier for earlier, later in zip(steps, steps[1:])):
        raise ValueError(f"step must count updates from 1 on, in increasing order, but it is {steps}.")
    if factor > 1:
        raise ValueError(f"factor must be at most 1, so that the rate falls, not {factor}.")


def _log_drop(num_update: int, rate: float) -> None:
    logging.info("Update[%d]: Change learning rate to %0.5e", num_update, rate)


class FactorScheduler(LRScheduler):
    """Multiplies the rate by `factor` after every `step` updates, down to `stop_factor_lr`. It never goes back."""

    def __init__(
        self,
        step: int,
        factor: float = 1,
        stop_factor_lr: float = 1e-8,
        base_lr: float = _BASE_LR,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        _check_drops([step], factor)
        super().__init__(base_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        self.step, self.factor, self.stop_factor_lr = step, factor, stop_factor_lr
        self.count = 0

    def __call__(self, num_update: int) -> float:
        if num_update < self.warmup_steps:
            return self.get_warmup_lr(num_update)
        before = self.base_lr
        while self.count + self.step < num_update:
            self.count, self.base_lr = self.count + self.step, max(self.base_lr * self.factor, self.stop_factor_lr)
        if self.base_lr != before:
            _log_drop(num_update, self.base_lr)
        return self.base_lr


class MultiFactorScheduler(LRScheduler):
    """Multiplies the rate by `factor` after each of the updates listed in `step`. It never goes back."""

    def __init__(
        self,
        step: Sequence[int],
        factor: float = 1,
        base_lr: float = _BASE_LR,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        if not hasattr(step, "__iter__"):
            raise TypeError(f"step must be a list of update counts, not {step!r}. FactorScheduler takes one number.")
        self.step, self.factor = list(step), factor
        _check_drops(self.step, factor)
        super().__init__(base_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        self.count = self.cur_step_ind = 0

    def __call__(self, num_update: int) -> float:
        if num_update < self.warmup_steps:
            return self.get_warmup_lr(num_update)
        while (passed := self.cur_step_ind) < len(self.step) and self.step[passed] < num_update:
            self.count, self.cur_step_ind, self.base_lr = self.step[passed], passed + 1, self.base_lr * self.factor
            _log_drop(num_update, self.base_lr)
        return self.base_lr


class _Annealing(LRScheduler):
    """Falls along `_curve` from `base_lr_orig`, after the warm-up, to `final_lr` at `max_update`."""

    def __init__(
        self,
        max_update: int,
        base_lr: float = _BASE_LR,
        final_lr: float = 0,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        if max_update < 1:
            raise ValueError(f"max_update must be 1 or more, not {max_update}.")
        super().__init__(base_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        self.base_lr_orig, self.final_lr = self.base_lr, final_lr
        self.max_update, self.max_steps = max_update, max_update - warmup_steps

    def _curve(self, progress: float) -> float:
        raise NotImplementedError

    def __call__(self, num_update: int) -> float:
        if num_update < self.warmup_steps:
            return self.get_warmup_lr(num_update)
        if num_update <= self.max_update:
            progress = (num_update - self.warmup_steps) / self.max_steps if self.max_steps else 1
            self.base_lr = self.final_lr + (self.base_lr_orig - self.final_lr) * self._curve(progress)
        elif self.max_steps > 0:
            # A run that begins beyond the end, by `begin_num_update`, has not passed through it.
            self.base_lr = self.final_lr + (self.base_lr_orig - self.final_lr) * self._curve(1)
        return self.base_lr


class PolyScheduler(_Annealing):
    """Falls from `base_lr` to `final_lr` at `max_update`, as `(1 - progress) ** pwr`."""

    def __init__(
        self,
        max_update: int,
        base_lr: float = _BASE_LR,
        pwr: float = 2,
        final_lr: float = 0,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(max_update, base_lr, final_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        self.power = pwr

    def _curve(self, progress: float) -> float:
        return (1 - progress) ** self.power


class CosineScheduler(_Annealing):
    """Falls from `base_lr` to `final_lr` at `max_update`, along half a period of a cosine."""

    def _curve(self, progress: float) -> float:
        return (1 + math.cos(math.pi * progress)) / 2


def lend_rate(schedule: Any, rate: float | None) -> None:
    """Give an optimizer's rate to its schedule. Where the program has chosen both, MXNet's precedence holds."""
    if not callable(schedule):
        raise TypeError(f"lr_scheduler must be callable, as those in mx.lr_scheduler are, not {schedule!r}.")
    own, is_built_in = getattr(schedule, "base_lr", None), type(schedule).__module__ == __name__
    # Users' classes repeat the default in their own signatures.
    borrows = schedule._borrows_rate if is_built_in else own in (None, _BASE_LR)
    if rate is None or inspect.isroutine(schedule) or (isinstance(rate, DefaultRate) and not borrows):
        return
    schedule.base_lr = rate = float(rate) if isinstance(rate, DefaultRate) else rate
    if borrows:
        for name in ("warmup_final_lr", "base_lr_orig"):
            if hasattr(schedule, name) and (is_built_in or getattr(schedule, name) == own):
                setattr(schedule, name, rate)
    elif own != rate:
        taken = "base_lr" if isinstance(schedule, _Annealing) else "learning_rate after any warm-up"
        warn(f"learning_rate is {rate}, but the schedule's base_lr is {own}. It follows {taken}: give only one.")
