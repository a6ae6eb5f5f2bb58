"""The handler that saves a run, and resumes it."""

import json
import math
import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from ....base import MXNetError, PathLike
from ....formats.atomic import atomic_write
from ....gradients.checks import divergence
from ....metric import EvalMetric
from .events import BatchEnd, EpochEnd, TrainBegin
from .utils import direction, fresh_score

# In the order of writing. MXNet has no notes, and a checkpoint is whole once it has its states.
_PARAMS, _NOTES, _STATES = _ENDINGS = ".params", ".json", ".states"


class CheckpointHandler(TrainBegin, BatchEnd, EpochEnd):
    """Saves "PREFIX-epochEbatchB" every `epoch_period` epochs and `batch_period` batches, and keeps the latest few.

    With `save_best`, the one with the best score of `monitor` is also saved as "PREFIX-best". A prefix that holds
    another run's checkpoints is refused, unless this run is to `resume_from_checkpoint`.
    """

    def __init__(
        self,
        model_dir: PathLike,
        model_prefix: str = "model",
        monitor: EvalMetric | None = None,
        verbose: int = 0,
        save_best: bool = False,
        mode: str = "auto",
        epoch_period: int | None = 1,
        batch_period: int | None = None,
        max_checkpoints: int = 5,
        resume_from_checkpoint: bool = False,
    ) -> None:
        if max_checkpoints < 1:
            raise ValueError(f"max_checkpoints must be 1 or more, not {max_checkpoints}.")
        self._sign = direction(monitor, mode) if save_best else 1
        self.model_dir, self.model_prefix, self.verbose = model_dir, model_prefix, verbose
        self.monitor, self.save_best, self.best = monitor, save_best, -self._sign * math.inf
        self.epoch_period, self.batch_period, self.max_checkpoints = epoch_period, batch_period, max_checkpoints
        self.resume_from_checkpoint = resume_from_checkpoint
        self.saved_checkpoints: list[str] = []
        # Both count from the start of the whole run, through every resumption and every call of `fit`.
        self.current_epoch = self.current_batch = 0
        os.makedirs(model_dir, exist_ok=True)

    def _path(self, stem: str, ending: str) -> Path:
        return Path(self.model_dir, stem + ending)

    def train_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        pattern = re.compile(rf"({re.escape(self.model_prefix)}-epoch([0-9]+)batch([0-9]+))\{_PARAMS}")
        matches = filter(None, map(pattern.fullmatch, os.listdir(self.model_dir)))
        found = sorted((int(match[2]), int(match[3]), match[1]) for match in matches)
        whole = [entry for entry in found if self._path(entry[2], _STATES).exists()]
        best = f"{self.model_prefix}-best"
        others = [stem for *_, stem in found] + ([best] if self._path(best, _PARAMS).exists() else [])
        if self.resume_from_checkpoint and whole:
            self._resume(estimator, *whole[-1])
        elif others and not self.saved_checkpoints:
            way = (
                "It lacks its states, so use" if self.resume_from_checkpoint else "Pass resume_from_checkpoint=True, or"
            )
            raise MXNetError(f"{self._path(others[0], _PARAMS)} is from another run. {way} another model_prefix.")

    def _notes(self, stem: str) -> dict[str, Any]:
        path = self._path(stem, _NOTES)
        try:
            return dict(json.loads(path.read_bytes())) if path.exists() else {}
        except (ValueError, TypeError) as error:
            raise MXNetError(f"{path} is damaged: {error}.") from None

    def _resume(self, estimator: Any, epoch: int, batch: int, stem: str) -> None:
        """Load a checkpoint, and leave the estimator only the rest to do. An unfinished epoch starts again."""
        notes = self._notes(stem)
        epochs, batches = notes.get("epochs", epoch + 1), notes.get("batches", batch)
        limit, done = ("max_epoch", epochs) if estimator.max_epoch else ("max_batch", batches)
        if done >= getattr(estimator, limit):
            raise ValueError(f"{stem} has trained {epochs} epochs and {batches} batches already: ask for more.")
        estimator.net.load_parameters(self._path(stem, _PARAMS), ctx=estimator.context)
        estimator.trainer.load_states(self._path(stem, _STATES))
        setattr(estimator, limit, getattr(estimator, limit) - done)
        self.current_epoch, self.current_batch = epochs, batches
        self.best = self._notes(f"{self.model_prefix}-best").get("score", self.best)
        estimator.logger.info("Resuming from %s", self._path(stem, _PARAMS))

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self.current_batch += 1
        if self.batch_period and self.current_batch % self.batch_period == 0:
            self._save(estimator, f"epoch{self.current_epoch}batch{self.current_batch - 1}")

    def epoch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self.current_epoch += 1
        if self.epoch_period and self.current_epoch % self.epoch_period == 0:
            self._save(estimator, f"epoch{self.current_epoch - 1}batch{self.current_batch}")

    def _save(self, estimator: Any, place: str) -> None:
        # Otherwise diverged checkpoints would push the good ones out.
        for name, param in estimator.net.collect_params().items():
            if complaint := divergence(name, np.asarray(param._reduce().asnumpy())):
                raise MXNetError(complaint)
        stem = f"{self.model_prefix}-{place}"
        if graph := getattr(estimator.net, "_cached_graph", ()):
            graph[1].save(self._path(f"{self.model_prefix}-symbol", ".json"))
        self._write(estimator, stem, epochs=self.current_epoch, batches=self.current_batch)
        score = fresh_score(self.monitor) if self.save_best and self.monitor else None
        if score is not None and self._sign * (score - self.best) > 0:
            self._write(estimator, f"{self.model_prefix}-best", score=score)
            self.best = score
        self.saved_checkpoints = [*(old for old in self.saved_checkpoints if old != stem), stem]
        while len(self.saved_checkpoints) > self.max_checkpoints:
            oldest = self.saved_checkpoints.pop(0)
            for ending in reversed(_ENDINGS):
                self._path(oldest, ending).unlink(missing_ok=True)

    def _write(self, estimator: Any, stem: str, **notes: float) -> None:
        estimator.net.save_parameters(self._path(stem, _PARAMS))
        with atomic_write(self._path(stem, _NOTES)) as stream:
            stream.write(json.dumps(notes).encode())
        estimator.trainer.save_states(self._path(stem, _STATES))
        if self.verbose:
            estimator.logger.info("Saved %s", self._path(stem, _PARAMS))
