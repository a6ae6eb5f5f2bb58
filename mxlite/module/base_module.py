"""What every module offers: training, scoring and predicting, built on a few methods that subclasses supply."""

import functools
import logging
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import ndarray as nd
from ..base import MXNetError, Once, PathLike, warn
from ..base import as_list as _as_list  # noqa: F401  (programs import it from here)
from ..callback import BatchEndParam
from ..gradients.sources import Gradients
from ..initializer import Uniform
from ..io import DataBatch
from ..kvstore.collective import sum_devices
from ..ndarray import NDArray
from ..optimizer import Optimizer
from ..symbol.checkpoints import Params, read_params, write_params
from . import loops, training
from .checks import refuse_diverged
from .fit_arguments import FitArguments
from .history import History
from .inputs import _check_input_names as _check_input_names
from .inputs import _parse_data_desc as _parse_data_desc
from .interface import Interface
from .optimizing import DEFAULT_KVSTORE, DEFAULT_OPTIMIZER, DEFAULT_OPTIMIZER_PARAMS, Recipe
from .padding import unpadded

if TYPE_CHECKING:
    from .module import Module


class BaseModule(Interface):
    """A computation with parameters. It is used in the order `bind`, `init_params`, `init_optimizer`, or by `fit`."""

    # What the optimizer was last set up with, and the fingerprint of the parameters that `fit` was last given.
    _recipe: Recipe | None = None
    _given_params: int | None = None
    # Whether the last `fit` has left NaN in the weights, and so in the optimizer's states.
    _has_diverged = False

    def __init__(self, logger: Any = logging) -> None:
        self.logger = logger
        self.binded = self.for_training = self.inputs_need_grad = False
        self.params_initialized = self.optimizer_initialized = False
        self._symbol: Any = None

    def __getstate__(self) -> dict[str, Any]:
        # The default logger is a Python module, whose functions are those of the root.
        return {**vars(self), "logger": logging.root if self.logger is logging else self.logger}

    @property
    def symbol(self) -> Any:
        """The symbol that the module computes, or None."""
        return self._symbol

    def fit(
        self,
        train_data: Any,
        eval_data: Any = None,
        eval_metric: Any = "acc",
        epoch_end_callback: Any = None,
        batch_end_callback: Any = None,
        kvstore: Any = DEFAULT_KVSTORE,
        optimizer: Any = DEFAULT_OPTIMIZER,
        optimizer_params: Any = DEFAULT_OPTIMIZER_PARAMS,
        eval_end_callback: Any = None,
        eval_batch_end_callback: Any = None,
        initializer: Any = Uniform(0.01),
        arg_params: Params | None = None,
        aux_params: Params | None = None,
        allow_missing: bool = False,
        force_rebind: bool = False,
        force_init: bool = False,
        begin_epoch: int = 0,
        num_epoch: int | None = None,
        validation_metric: Any = None,
        monitor: Any = None,
        sparse_row_id_fn: Any = None,
        *,
        accumulate: int = 1,
        checkpoint: PathLike | None = None,
        keep: int | None = None,
        clip_global_norm: float | None = None,
        log_dir: PathLike | None = None,
        progress: bool | None = None,
    ) -> History:
        """Bind, initialize, and train from `begin_epoch` up to `num_epoch`, scoring `eval_data` after each epoch.

        A module that is ready goes on as it is, but for the parameters and optimizer settings that are given and
        differ from the last call's. Any callback may raise `StopTraining`. Return the history of the epochs.

        Besides MXNet's arguments:
            accumulate: Update once in this many batches, as if they were one batch.
            checkpoint: A prefix to save every epoch under. Run again, `fit` goes on from the last complete one.
            keep: Keep only so many of the latest checkpoints, and the best.
            clip_global_norm: A bound on the joint norm of the gradients, as the optimizer sees them.
            log_dir: A folder for TensorBoard's event files.
            progress: Whether to show a progress bar. By default it shows on a terminal and in a notebook.
        """
        eval_metric = loops.as_metric(eval_metric)
        validation_metric = eval_metric if validation_metric is None else loops.as_metric(validation_metric)
        arguments = FitArguments(
            train_data, eval_data, eval_metric, epoch_end_callback, batch_end_callback, kvstore, optimizer,
            optimizer_params, eval_end_callback, eval_batch_end_callback, initializer, arg_params, aux_params,
            allow_missing, force_rebind, force_init, begin_epoch, num_epoch, validation_metric, monitor,  # type: ignore[arg-type]
            sparse_row_id_fn, accumulate, checkpoint, keep, clip_global_norm, log_dir, progress,
        )  # fmt: skip
        return training.fit(self, arguments)

    def forward_backward(self, data_batch: Any) -> None:
        """Run a training forward pass and its backward pass."""
        self.forward(data_batch, is_train=True)
        self.backward()

    def score(
        self,
        eval_data: Any,
        eval_metric: Any,
        num_batch: int | None = None,
        batch_end_callback: Any = None,
        score_end_callback: Any = None,
        reset: bool = True,
        epoch: int = 0,
        sparse_row_id_fn: Any = None,
    ) -> list[tuple[str, float]]:
        """Return a metric's names and values on `eval_data`. The rows that pad a batch do not count."""
        self._require("score", params=True)
        eval_metric = loops.as_metric(eval_metric)
        eval_metric.reset()
        callbacks, count = loops.as_callbacks(batch_end_callback), 0
        for nbatch, eval_batch in loops.inference(self, eval_data, num_batch, reset, sparse_row_id_fn):
            loops.update_metric(self, eval_metric, eval_batch)
            count += 1
            for callback in callbacks:
                callback(BatchEndParam(epoch, nbatch, eval_metric, locals()))
        for callback in loops.as_callbacks(score_end_callback):
            callback(BatchEndParam(epoch, count, eval_metric, locals()))
        return eval_metric.get_name_value()

    def iter_predict(
        self, eval_data: Any, num_batch: int | None = None, reset: bool = True, sparse_row_id_fn: Any = None
    ) -> Iterator[tuple[list[NDArray], int, Any]]:
        """Yield each batch's outputs without the padding, its number, and the batch."""
        self._require("predict", params=True)
        for number, batch in loops.inference(self, eval_data, num_batch, reset, sparse_row_id_fn):
            yield [output.copy() for output in self._unpadded_outputs(batch)], number, batch

    def predict(
        self,
        eval_data: Any,
        num_batch: int | None = None,
        merge_batches: bool = True,
        reset: bool = True,
        always_output_list: bool = False,
        sparse_row_id_fn: Any = None,
    ) -> Any:
        """Return the outputs for an iterator, without the padding, or the first output for one array.

        The batches are joined unless `merge_batches` is False. A single output comes bare unless `always_output_list`.
        """
        self._require("predict", params=True)
        if isinstance(eval_data, (NDArray, np.ndarray)):
            self.forward(DataBatch([eval_data]), is_train=False)
            merged = [output.copy() for output in self.get_outputs()]
            return merged if always_output_list else merged[0]
        batches = [outputs for outputs, _, _ in self.iter_predict(eval_data, num_batch, reset, sparse_row_id_fn)]
        if not merge_batches or not batches:
            return batches
        if len(set(map(len, batches))) > 1:
            raise MXNetError("The batches have different numbers of outputs: pass merge_batches=False.")
        merged = [_join(parts) for parts in zip(*batches)]
        return merged if always_output_list or len(merged) != 1 else merged[0]

    def set_params(
        self,
        arg_params: Params,
        aux_params: Params,
        allow_missing: bool = False,
        force_init: bool = True,
        allow_extra: bool = False,
    ) -> None:
        """Copy values into the parameters. With `allow_missing`, those not given stay as they are."""
        self.init_params(
            initializer=None,
            arg_params=arg_params,
            aux_params=aux_params,
            allow_missing=allow_missing,
            force_init=force_init,
            allow_extra=allow_extra,
        )

    def save_params(self, fname: PathLike) -> None:
        """Write the parameters to a file."""
        write_params(fname, *self.get_params())

    def load_params(self, fname: PathLike) -> None:
        """Set the parameters from a file."""
        self.set_params(*read_params(fname))

    def get_states(self, merge_multi_context: bool = True) -> list[Any]:
        """Return the arrays that the caller carries from one batch to the next."""
        self._require("get_states", params=True)
        return []

    def set_states(self, states: Any = None, value: float | None = None) -> None:
        """Set the arrays that `get_states` returns."""
        self._require("set_states", params=True)
        if states or value:
            raise MXNetError(f"{type(self).__name__} has no states to set.")

    def prepare(self, data_batch: Any, sparse_row_id_fn: Any = None) -> None:
        """Get ready for a coming batch. Every row of a parameter is always present, so none needs fetching."""

    def zero_grad(self) -> None:
        """Set the gradients of all parameters and inputs to zero, in place, on every device."""
        for module in self._trained_parts("zero_grad"):
            module.zero_grad()

    def named_gradients(self) -> Gradients:
        """Return the live gradient arrays of each parameter, one for each device."""
        parts = self._trained_parts("Reading gradients")
        return {name: copies for module in parts for name, copies in module.named_gradients().items()}

    def get_grads(self) -> Params:
        """Return a copy of each parameter's gradient, summed over the devices. Fixed parameters are left out."""
        named = self.named_gradients()
        return {name: total.copy() for name, total in zip(named, sum_devices(list(named.values())))}

    def _parts(self) -> Sequence["Module"]:
        """Return the Modules in use that make up this one."""
        return ()

    def _owners(self) -> Sequence["Module"]:
        """Return the Modules that have all the parameters of those, and lend them to any other buckets."""
        return self._parts()

    def _trained_parts(self, feature: str) -> Sequence["Module"]:
        self._require(feature)
        if not self._parts():
            raise MXNetError(f"{feature} needs a Module, or one made of Modules, and {type(self).__name__} is neither.")
        return self._parts()

    def _optimizers(self) -> list[Optimizer]:
        return [owner._optimizer for owner in self._owners() if owner._optimizer is not None]

    def _unpadded_outputs(self, batch: Any) -> list[NDArray]:
        """Return the outputs for the batch that was just predicted, without those of its padding."""
        return unpadded(self.get_outputs(), batch)

    def _begin_epoch(self, epoch: int, train_data: Any) -> None:
        """Get ready for an epoch of `fit`, before its first batch is fetched."""

    def _end_epoch(self) -> None:
        """Wait for the other workers, and refuse weights that are not finite."""
        for module in self._owners():
            module._end_epoch()
        if not self._owners():
            refuse_diverged({name: array for params in self.get_params() for name, array in params.items()})

    @functools.cached_property
    def _once(self) -> Once:
        return Once()

    def _require(self, call: str, params: bool = False, optimizer: bool = False) -> None:
        """Name the step that must come before `call`, if it has not been taken."""
        if not self.binded:
            lack = "a bound module: call bind(data_shapes, label_shapes)"
        elif (params or optimizer) and not self.params_initialized:
            lack = "parameters: call init_params() or set_params()"
        elif optimizer and not self.optimizer_initialized:
            lack = "an optimizer: call init_optimizer()"
        else:
            return
        raise MXNetError(f"{call}{'()' * call.isidentifier()} needs {lack} first.")

    def _skips_bind(self, force_rebind: bool) -> bool:
        if self.binded and not force_rebind:
            self.logger.warning("Already bound, ignoring bind(). Pass force_rebind=True to bind anew.")
        return self.binded and not force_rebind

    def _skips_init_params(self, force_init: bool) -> bool:
        if self.params_initialized and not force_init:
            warn("The parameters are already initialized and stay as they are. Pass force_init=True to replace them.")
        return self.params_initialized and not force_init

    def _skips_init_optimizer(self, force_init: bool) -> bool:
        self._require("init_optimizer", params=True)
        if self.optimizer_initialized and not force_init:
            self.logger.warning("Keeping the present optimizer. To replace it, call init_optimizer(force_init=True).")
        return self.optimizer_initialized and not force_init


def _join(parts: Sequence[NDArray]) -> NDArray:
    """Concatenate on the host, since on the device each number of batches would compile a program."""
    if len({array.shape[1:] for array in parts}) > 1:
        raise MXNetError("The batches' outputs differ in more than their number of rows: pass merge_batches=False.")
    joined = np.concatenate([array.asnumpy() for array in parts])
    return nd.array(joined, ctx=parts[0].context, dtype=joined.dtype)
