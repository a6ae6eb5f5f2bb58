"""The arguments of `fit`, checked before anything is bound or trained."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..base import MXNetError, PathLike, as_list, integer_types
from ..callback import BatchEndParam
from ..callback.steering import Plateau, is_number
from ..io import DataIter
from ..kvstore import KVStore
from ..metric import EvalMetric
from ..monitor import Monitor
from ..optimizer import Optimizer
from ..symbol.checkpoints import Params
from . import loops

Callback = Callable[[BatchEndParam], Any]
EpochCallback = Callable[[int, Any, Params, Params], Any]


@dataclass
class FitArguments:
    """What `BaseModule.fit` describes, in its order. Callbacks see these among their `locals`."""

    train_data: DataIter
    eval_data: DataIter | None
    eval_metric: EvalMetric
    epoch_end_callback: EpochCallback | list[EpochCallback] | None
    batch_end_callback: Callback | list[Callback] | None
    kvstore: str | KVStore | None
    optimizer: str | Optimizer
    optimizer_params: Any
    eval_end_callback: Callback | list[Callback] | None
    eval_batch_end_callback: Callback | list[Callback] | None
    initializer: Callable[..., Any] | None
    arg_params: Params | None
    aux_params: Params | None
    allow_missing: bool
    force_rebind: bool
    force_init: bool
    begin_epoch: int
    num_epoch: int
    validation_metric: EvalMetric
    monitor: Monitor | None
    sparse_row_id_fn: Callable[..., Any] | None
    accumulate: int
    checkpoint: PathLike | None
    keep: int | None
    clip_global_norm: float | None
    log_dir: PathLike | None
    progress: bool | None

    def __post_init__(self) -> None:
        self._check_numbers()
        loops.check_iterator(self.train_data, "train_data", "provide_data", "reset")
        if self.eval_data is not None:
            loops.check_iterator(self.eval_data, "eval_data", "reset")
            loops.check_callbacks(self.eval_end_callback, "eval_end_callback", "param")
            loops.check_callbacks(self.eval_batch_end_callback, "eval_batch_end_callback", "param")
        for name in ("epoch_end_callback", "batch_end_callback", "eval_batch_end_callback"):
            for callback in as_list(getattr(self, name)):
                if isinstance(callback, Plateau):
                    raise TypeError(f"{type(callback).__name__} is an eval_end_callback, not for {name}.")
        loops.check_callbacks(self.batch_end_callback, "batch_end_callback", "param")
        parameters = ("epoch", "symbol", "arg_params", "aux_params")
        loops.check_callbacks(self.epoch_end_callback, "epoch_end_callback", *parameters)

    def _check_numbers(self) -> None:
        if not isinstance(self.num_epoch, integer_types):
            raise MXNetError(
                f"fit needs num_epoch, the number of the epoch to stop before, but got {self.num_epoch!r}."
            )
        if not isinstance(self.begin_epoch, integer_types):
            raise MXNetError(f"begin_epoch is the number of the first epoch to train, not {self.begin_epoch!r}.")
        if not _is_count(self.accumulate):
            raise MXNetError(f"accumulate is a number of batches, at least 1, not {self.accumulate!r}.")
        if self.keep is not None and not (_is_count(self.keep) and self.checkpoint is not None):
            raise MXNetError(f"keep is a number of epochs, at least 1, and needs checkpoint=PREFIX. Got {self.keep!r}.")
        bound = self.clip_global_norm
        if bound is not None and not (is_number(bound) and bound > 0):
            raise MXNetError(f"clip_global_norm must be a positive number, not {bound!r}.")

    @property
    def watchers(self) -> list[Plateau]:
        """The validation callbacks whose state follows from the history."""
        return [callback for callback in as_list(self.eval_end_callback) if isinstance(callback, Plateau)]


def _is_count(number: object) -> bool:
    return isinstance(number, integer_types) and int(number) >= 1
