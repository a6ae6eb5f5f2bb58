"""The forerunners of `mx.lr_scheduler`'s classes."""

from .lr_scheduler import LRScheduler

LearningRateScheduler = LRScheduler


class FactorScheduler(LRScheduler):
    """Gives `base_lr * factor ** (iteration // step)`, which drops one update before `mx.lr_scheduler`'s does."""

    def __init__(self, step: int, factor: float = 0.1) -> None:
        if step < 1 or factor >= 1:
            raise ValueError(f"step must be at least 1 and factor below 1, not {step} and {factor}.")
        super().__init__()
        self.step, self.factor = step, factor

    def __call__(self, iteration: int) -> float:
        return self.base_lr * self.factor ** (iteration // self.step)
