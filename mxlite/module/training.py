"""The loop of `fit`."""

import contextlib
import functools
import math
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from .. import engine
from ..base import MXNetError, printable, warn
from ..callback import BatchEndParam, EarlyStopping, StopTraining
from ..callback.steering import is_higher_better
from ..formats.events import EventLog
from ..gradients.anomaly import Anomaly, bad_example
from . import checks, loops
from .fit_arguments import FitArguments
from .history import Epoch, History, Scores, as_number, as_scores
from .matching import described
from .parameters import fingerprint
from .progress import Progress, count_batches, is_interactive, progress_bar
from .resume import Checkpoints, Model, Standing
from .starting import optimizer_of, resume_optimizer, set_given, start
from .stepping import Stepper
from .team import Team

if TYPE_CHECKING:
    from .base_module import BaseModule


def fit(module: "BaseModule", arguments: FitArguments) -> History:
    """Get a module ready, and train it."""
    given = fingerprint(arguments.arg_params, arguments.aux_params)
    start(module, arguments, given)
    with contextlib.ExitStack() as stack:
        stack.callback(checks.fitting.reset, checks.fitting.set(True))
        try:
            return Training(module, arguments, given, stack).run()
        except checks.Diverged:
            module._has_diverged = True
            raise


class Training:
    """One call of `fit`, on a module that is ready. What it opens lasts as long as `stack`."""

    def __init__(
        self, module: "BaseModule", arguments: FitArguments, given: int | None, stack: contextlib.ExitStack
    ) -> None:
        self.module, self.arguments = module, arguments
        self.team = Team(next((part._sync for part in module._parts()), None))
        # All workers start from the first one's weights, so only its `given` counts.
        self.standing = Standing(arguments.begin_epoch, self.team.gather(given)[0] if arguments.checkpoint else given)
        self.watchers = [] if arguments.eval_data is None else arguments.watchers
        self.checkpoints: Checkpoints | None = None
        self.log: EventLog | None = None
        self.stop: StopTraining | None = None
        # What callbacks see as `locals`.
        self.scope: dict[str, Any] = {"self": module, **vars(arguments)}
        if arguments.watchers and not self.watchers and not self.team.rank:
            raise MXNetError(f"{type(arguments.watchers[0]).__name__} needs eval_data, whose scores it watches.")
        if arguments.checkpoint is not None:
            self.checkpoints = Checkpoints(arguments.checkpoint, _model(module), arguments.train_data, self.team)
            stack.enter_context(self.checkpoints.locked())
            # A resumed run must round as the whole one would have, although its process has run nothing yet.
            stack.enter_context(engine.repeatable())
        if arguments.log_dir is not None and not self.team.rank:
            self.log = stack.enter_context(contextlib.closing(EventLog(arguments.log_dir)))

    def run(self) -> History:
        """Train, evaluate and save, epoch by epoch."""
        module, arguments = self.module, self.arguments
        for watcher in self.watchers:
            watcher.begin(module)
        begin = self._resume(self.checkpoints) if self.checkpoints else arguments.begin_epoch
        self.stepper = Stepper(module, arguments.accumulate, arguments.clip_global_norm)
        shows = is_interactive() and not self.team.rank if arguments.progress is None else arguments.progress
        length = count_batches(arguments.train_data) if shows else None
        for epoch in range(begin, arguments.num_epoch):
            if self.stop:
                break
            started = self.scope["tic"] = time.time()
            self.scope["epoch"] = epoch
            module._begin_epoch(epoch, arguments.train_data)
            arguments.eval_metric.reset()
            bar = progress_bar(f"Epoch[{epoch}]", length, arguments.eval_metric)
            with bar if shows else contextlib.nullcontext() as progress:
                try:
                    length, results = self._train(epoch, progress)
                except StopTraining as stop:
                    self.stop = stop
                    module._end_epoch()
                else:
                    row = self._finish(epoch, results, started)
                    if progress:
                        progress.finish(row.train, row.validation)
            arguments.train_data.reset()
        if self.stop:
            module.logger.info("Training was stopped: %s", str(self.stop) or "a callback raised StopTraining")
        for watcher in self.watchers:
            watcher.end(module, self.checkpoints.weights_after if self.checkpoints else None)
        return self.standing.history

    def _resume(self, checkpoints: Checkpoints) -> int:
        """Go on from the last complete epoch, if there is one, and return the epoch to train next."""
        module, arguments, given = self.module, self.arguments, self.standing.given
        found = checkpoints.restore(arguments.begin_epoch, arguments.num_epoch, self.standing)
        if found is None:
            return arguments.begin_epoch
        (begin, self.standing), prefix = found, arguments.checkpoint
        module.logger.info('Resuming after epoch %d, from "%s"', begin, prefix)
        if given not in (None, self.standing.given):
            set_given(module, arguments)
            for owner in module._owners() if self.team.size > 1 else ():
                owner._sync.broadcast(owner._exec_group.param_names, owner._exec_group.param_arrays)
            self.standing.given = given
            warn(
                f"arg_params differ from those of the run under {prefix}, and replace its weights after epoch {begin}."
            )
        # The process may have ended between saving the last epoch and acting on its scores.
        metric = arguments.validation_metric
        for epoch, scores in self.standing.verdicts:
            for watcher in self.watchers if scores else ():
                if epoch == begin - 1 and (isinstance(watcher, EarlyStopping) or not self.standing.is_judged):
                    self._call([watcher.judge], module, epoch, scores, metric)
                else:
                    watcher.count(epoch, scores, metric)
        self._agree()
        if self.stop or begin == arguments.num_epoch:
            more = "patience" if self.stop else "num_epoch"
            warn(
                f"The run under {prefix} is complete after {begin} epochs, so fit trains nothing. Raise {more} to "
                "train it further, or choose another prefix to start anew."
            )
        return begin

    def _first_batch(self) -> tuple[Iterator[Any], Any]:
        data = self.arguments.train_data
        # An interrupted run, or the user's own loop, may have left the iterator at its end.
        for _ in range(2):
            batches = described(data, data, self.module)
            if (batch := next(batches, None)) is not None:
                return batches, batch
            data.reset()
        raise MXNetError("train_data gives no batches, even after reset(). Is the batch size larger than the data?")

    def _train(self, epoch: int, progress: Progress | None) -> tuple[int, list[tuple[str, float]]]:
        """Make one pass over the data, and return the number of batches and the metric's values."""
        module, arguments, stepper, scope = self.module, self.arguments, self.stepper, self.scope
        data, metric, monitor = arguments.train_data, arguments.eval_metric, arguments.monitor
        callbacks = loops.as_callbacks(arguments.batch_end_callback)
        (batches, batch), number, results = self._first_batch(), 0, []
        while batch is not None:
            if monitor is not None:
                monitor.tic()
            try:
                stepper.begin(batch)
            except Anomaly as error:
                raise Anomaly(f"Epoch {epoch}, batch {number}: {error}{bad_example(batch, data)}") from None
            # The metric comes before the next batch, which may reuse this one's arrays.
            loops.update_metric(module, metric, batch)
            following = next(batches, None)
            stepper.end(following is None)
            if following is None:
                # Read before the callbacks, one of which may reset it.
                results = metric.get_global_name_value()
            else:
                module.prepare(following, sparse_row_id_fn=arguments.sparse_row_id_fn)
            if monitor is not None:
                monitor.toc_print()
            if progress:
                progress.advance()
            if callbacks:
                scope.update(nbatch=number, data_iter=batches, data_batch=batch, next_data_batch=following)
                scope["end_of_batch"] = following is None
                self._call(callbacks, BatchEndParam(epoch, number, metric, scope))
                if self.stop and following is not None:
                    raise self.stop
            batch, number = following, number + 1
        return number, results

    def _call(self, callbacks: list[Any], *given: Any) -> None:
        """Call each of some callbacks. One that stops the run does not keep the others from this last call."""
        for callback in callbacks:
            try:
                callback(*given)
            except StopTraining as stop:
                self.stop = stop

    def _finish(self, epoch: int, results: list[tuple[str, float]], started: float) -> Epoch:
        module, arguments = self.module, self.arguments
        self._log(epoch, "Train", results)
        module.logger.info("Epoch[%d] Time cost=%.3f", epoch, time.time() - started)
        module._end_epoch()
        norms = self.stepper.layer_norms()
        rate = next(
            (as_number(getattr(optimizer, "learning_rate", None)) for optimizer in module._optimizers()), math.nan
        )
        row = Epoch(epoch, as_scores(results), {}, rate, math.hypot(*norms.values()) if norms else math.nan, 0)
        # Writing the means back brings the devices' moving statistics together.
        arg_params, aux_params = module.get_params()
        module.set_params(arg_params, aux_params)
        self.scope.update(arg_params=arg_params, aux_params=aux_params)
        self._call(loops.as_callbacks(arguments.epoch_end_callback), epoch, module.symbol, arg_params, aux_params)
        results, ending = self._validate(epoch)
        row = row._replace(validation=as_scores(results), seconds=time.time() - started)
        scores = self._record(row, norms)
        before = self.checkpoints and self.checkpoints.fingerprint()
        if ending is not None:
            seen = {**(ending.locals or {}), "self": module, "scores": scores, "history": self.standing.history}
            self._call(loops.as_callbacks(arguments.eval_end_callback), ending._replace(locals=seen))
        self._log(epoch, "Validation", results)
        has_changed = self._agree(self.checkpoints is not None and self.checkpoints.fingerprint() != before)
        if self.checkpoints:
            if has_changed:
                self.standing.is_judged = True
                self.checkpoints.save(epoch + 1, self.standing)
            if arguments.keep is not None:
                self.checkpoints.prune(self.standing.first, epoch + 1 - arguments.keep, self._worth_keeping())
        return row

    def _log(self, epoch: int, part: str, results: list[tuple[str, float]]) -> None:
        for name, value in results:
            self.module.logger.info(f"Epoch[%d] {part}-%s=%f", epoch, printable(str(name)), value)

    def _validate(self, epoch: int) -> tuple[list[tuple[str, float]], BatchEndParam | None]:
        """Return the scores, and what the validation callbacks are to be called with once the epoch is on disk."""
        arguments, endings = self.arguments, [BatchEndParam(epoch, 0, self.arguments.validation_metric, {})]
        if arguments.eval_data is None:
            return [], None
        try:
            results = self.module.score(
                arguments.eval_data,
                arguments.validation_metric,
                score_end_callback=endings.append,
                batch_end_callback=arguments.eval_batch_end_callback,
                epoch=epoch,
            )
        except StopTraining as stop:
            self.stop = stop
            return [], None
        except Anomaly as error:
            raise Anomaly(f"Validation after epoch {epoch}. {error}") from None
        return results, endings[-1]

    def _record(self, row: Epoch, norms: Scores) -> Scores:
        """Add an epoch to the history, the checkpoints and the log. Return the first worker's validation scores."""
        standing, scores = self.standing, self.team.gather(row.validation)[0]
        standing.history.rows.append(row)
        standing.verdicts.append((row.epoch, scores))
        standing.is_judged = False
        if self.checkpoints:
            self.checkpoints.save(row.epoch + 1, standing)
        if self.log:
            columns = {name: value for name, (value,) in History([row]).to_dict().items() if name != "epoch"}
            self.log.add(columns | {f"gradient_norm/{name}": norm for name, norm in norms.items()}, row.epoch)
        return scores

    def _agree(self, has_changed: bool = False) -> bool:
        """Stop if any worker's callback has asked for it, and return whether any worker's state `has_changed`."""
        stops, changes = zip(*self.team.gather([self.stop is not None, has_changed]))
        if any(stops) and not self.stop:
            self.stop = StopTraining(f"worker {stops.index(True)} stopped")
        return any(changes)

    def _worth_keeping(self) -> set[int]:
        """Return the numbers of the checkpoints with the best first score, and of those that would be restored."""
        restoring = (each for each in self.watchers if isinstance(each, EarlyStopping) and each.restore_best)
        epochs = {watcher.best_epoch for watcher in restoring}
        if name := next((name for _, scores in reversed(self.standing.verdicts) for name in scores), None):
            values = {epoch: scores.get(name, math.nan) for epoch, scores in self.standing.verdicts}
            scored = [epoch for epoch, value in values.items() if not math.isnan(value)]
            modes = [watcher.mode == "max" for watcher in self.watchers if watcher.name == name and watcher.mode]
            is_higher = modes[0] if modes else is_higher_better(self.arguments.validation_metric, name)
            # Where nobody has said which way is better, neither end is thrown away.
            for best in (min, max) if is_higher is None else (max if is_higher else min,):
                epochs.add(best(scored, key=values.__getitem__, default=None))
        return {epoch + 1 for epoch in epochs if epoch is not None}


def _model(module: "BaseModule") -> Model:
    """Return what the checkpoints need of a module."""
    module._trained_parts("fit(checkpoint=)")
    owners = module._owners()
    for owner in owners:
        if owner._sync is None:
            raise MXNetError(
                f"fit(checkpoint=) cannot resume the optimizer that {type(owner).__name__}.init_optimizer set up by "
                "itself. Have it call Module.init_optimizer, or save with mx.callback.do_checkpoint."
            )
    symbols = [owner.symbol for owner in owners]
    optimizing = (
        module._optimizers,
        functools.partial(optimizer_of, module),
        functools.partial(resume_optimizer, module),
    )
    return Model(symbols, module.symbol is not None, module.get_params, module.set_params, owners, *optimizing)
