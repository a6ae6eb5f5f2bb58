"""Callbacks that stop a run, or lower its rate, when a validation score no longer improves.

Their state follows from the scores alone. So a resumed run restores it by showing them its history again.
"""

import math
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, Literal

from ..base import MXNetError, integer_types, suggest
from ..optimizer.attaching import holder
from ..symbol.checkpoints import Params

Weights = tuple[Params, Params]


class StopTraining(Exception):
    """Raised by any callback, it ends `fit`, which returns normally."""


def is_number(item: object) -> bool:
    """Whether a setting is a real number. True and False are taken for mistakes."""
    return isinstance(item, Real) and not isinstance(item, bool)


def is_higher_better(metric: Any, name: str) -> bool | None:
    """Return the direction of a metric's score of this name, if it knows it."""
    for child in getattr(metric, "metrics", ()):
        if name in dict(child.get_name_value()):
            return is_higher_better(child, name)
    return getattr(metric, "higher_is_better", None)


class Plateau:
    """An `eval_end_callback` that counts the epochs since the score `name` last gained more than `min_delta`.

    `mode` is "max" or "min". Built-in metrics need none.

    Attributes:
        best, best_epoch: The score of the last gain, and its epoch. None before there is one.
    """

    def __init__(
        self, name: str, patience: int = 3, min_delta: float = 0, mode: Literal["max", "min"] | None = None
    ) -> None:
        if not isinstance(name, str):
            raise TypeError(f"{type(self).__name__} takes the name of a score, such as 'accuracy', not {name!r}.")
        if not isinstance(patience, integer_types) or patience < 0:
            raise MXNetError(f"patience is a number of epochs, not {patience!r}.")
        if not (is_number(min_delta) and min_delta >= 0):
            raise MXNetError(f"min_delta must be a number from 0, not {min_delta!r}.")
        if mode not in ("max", "min", None):
            raise MXNetError(f"mode must be 'max' or 'min', not {mode!r}.")
        self.name, self.patience, self.min_delta, self.mode = name, patience, min_delta, mode
        self.best: float | None = None
        self.best_epoch: int | None = None
        self._waited = 0

    def begin(self, module: Any) -> None:
        """Forget any earlier run, and refuse a module that cannot be steered."""
        self.best, self.best_epoch, self._waited = None, None, 0

    def end(self, module: Any, load: Callable[[int], Weights] | None = None) -> None:
        """Finish a run. `load` gives the saved weights after an epoch of an earlier process."""

    def __call__(self, param: Any) -> None:
        # With several workers, `fit` gives them all the first one's scores, so that they decide alike.
        scores = param.locals.get("scores") or dict(param.eval_metric.get_name_value())
        self.judge(param.locals["self"], param.epoch, scores, param.eval_metric)

    def judge(self, module: Any, epoch: int, scores: Mapping[str, float], metric: Any) -> None:
        """Take in the scores of the module's present weights, and act on them."""
        raise NotImplementedError

    def count(self, epoch: int, scores: Mapping[str, float], metric: Any) -> bool:
        """Take in an epoch's scores, and return whether the patience has run out."""
        title = type(self).__name__
        if self.name not in scores:
            raise MXNetError(
                f"{title} watches {self.name!r}, but the validation scores are {list(scores)}."
                + suggest(self.name, scores)
            )
        is_higher = is_higher_better(metric, self.name) if self.mode is None else self.mode == "max"
        if is_higher is None:
            raise MXNetError(f"{title} cannot tell whether a higher {self.name} is better: pass mode='max' or 'min'.")
        score = float(scores[self.name])
        gain = math.inf if self.best is None else score - self.best if is_higher else self.best - score
        if gain > self.min_delta and not math.isnan(score):
            self.best, self.best_epoch, self._waited = score, epoch, 0
            return False
        self._waited += 1
        return self._waited >= self.patience


class EarlyStopping(Plateau):
    """Stops after `patience` epochs without a gain. With `restore_best`, `fit` ends with the best epoch's weights."""

    def __init__(
        self,
        name: str,
        patience: int = 3,
        min_delta: float = 0,
        restore_best: bool = True,
        mode: Literal["max", "min"] | None = None,
    ) -> None:
        super().__init__(name, patience, min_delta, mode)
        self.restore_best = restore_best
        self._weights: Weights | None = None
        self._is_in_fit = False

    def begin(self, module: Any) -> None:
        super().begin(module)
        self._weights, self._is_in_fit = None, True

    def judge(self, module: Any, epoch: int, scores: Mapping[str, float], metric: Any) -> None:
        is_over = self.count(epoch, scores, metric)
        if self.restore_best and self.best_epoch == epoch and not self._waited:
            arguments, states = ({name: array.copy() for name, array in own.items()} for own in module.get_params())
            self._weights = arguments, states
        if is_over:
            # Under `fit`, the other callbacks and the checkpoint must first see the last epoch's weights.
            if not self._is_in_fit:
                self.end(module)
            raise StopTraining(f"{self.name} has not improved since epoch {self.best_epoch}")

    def end(self, module: Any, load: Callable[[int], Weights] | None = None) -> None:
        weights, self._weights, self._is_in_fit = self._weights, None, False
        if self.restore_best and self.best_epoch is not None and (weights or load):
            module.set_params(*(weights or load(self.best_epoch)))  # type: ignore[misc]


class ReduceLROnPlateau(Plateau):
    """Multiplies the learning rate by `factor`, down to `min_lr`, after each `patience` epochs without a gain."""

    def __init__(
        self,
        name: str,
        patience: int = 3,
        min_delta: float = 0,
        factor: float = 0.1,
        min_lr: float = 0,
        mode: Literal["max", "min"] | None = None,
    ) -> None:
        super().__init__(name, patience, min_delta, mode)
        if not (is_number(factor) and 0 < factor < 1 and is_number(min_lr) and min_lr >= 0):
            raise MXNetError(f"factor must be between 0 and 1, and min_lr at least 0, not {factor!r} and {min_lr!r}.")
        self.factor, self.min_lr = factor, min_lr

    def begin(self, module: Any) -> None:
        super().begin(module)
        self._optimizers(module)

    def _optimizers(self, module: Any) -> list[Any]:
        """Return the optimizers that hold the rates. The links of a chain may share one."""
        found = {id(own): own for own in (holder(optimizer, "lr") for optimizer in module._optimizers())}.values()
        if any(optimizer.lr_scheduler is not None for optimizer in found):
            raise MXNetError("ReduceLROnPlateau cannot lower a rate that comes from lr_scheduler: use one of the two.")
        return list(found)

    def count(self, epoch: int, scores: Mapping[str, float], metric: Any) -> bool:
        is_due = super().count(epoch, scores, metric)
        self._waited *= not is_due
        return is_due

    def judge(self, module: Any, epoch: int, scores: Mapping[str, float], metric: Any) -> None:
        for optimizer in self._optimizers(module) if self.count(epoch, scores, metric) else ():
            if optimizer.lr > self.min_lr:
                optimizer.set_learning_rate(max(optimizer.lr * self.factor, self.min_lr))
                module.logger.info("Epoch[%d] Learning rate lowered to %g", epoch, optimizer.lr)
