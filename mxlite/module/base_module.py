"""What every module offers: training, scoring and predicting, built on a few methods that subclasses supply."""

import functools
import logging
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .. import ndarray as nd
from ..base import MXNetError, Once, PathLike, integer_types, warn
from ..base import as_list as _as_list  # noqa: F401  (programs import it from here)
from ..callback import BatchEndParam
from ..gradients.sources import Gradients
from ..initializer import Uniform
from ..io import DataBatch
from ..kvstore.collective import sum_devices
from ..ndarray import NDArray
from ..symbol.checkpoints import Params, read_params, write_params
from . import loops
from .accumulate import Accumulator
from .inputs import _check_input_names as _check_input_names
from .inputs import _parse_data_desc as _parse_data_desc
from .optimizing import DEFAULT_OPTIMIZER_PARAMS
from .progress import is_interactive
from .resume import Checkpoints
from .slicing import part


def _supplied(description: str) -> Any:
    """Return a method that a subclass must replace."""

    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define the method to {description}.")

    method.__doc__ = f"{description[0].upper()}{description[1:]}."
    return method


class BaseModule:
    """A computation with parameters. It is used in the order `bind`, `init_params`, `init_optimizer`, or by `fit`."""

    def __init__(self, logger: Any = logging) -> None:
        self.logger = logger
        self.binded = self.for_training = self.inputs_need_grad = False
        self.params_initialized = self.optimizer_initialized = False
        self._symbol: Any = None

    data_names: Any = property(_supplied("list the names of the inputs"))
    output_names: Any = property(_supplied("list the names of the outputs"))
    data_shapes: Any = property(_supplied("list the names and shapes of the inputs"))
    label_shapes: Any = property(_supplied("list the names and shapes of the labels"))
    output_shapes: Any = property(_supplied("list the names and shapes of the outputs"))
    bind = _supplied("allocate arrays for given input shapes")
    init_params = _supplied("initialize the parameters")
    get_params = _supplied("return the arguments and the auxiliary states")
    init_optimizer = _supplied("set up the optimizer")
    forward = _supplied("compute the outputs for a batch")
    backward = _supplied("compute the gradients")
    update = _supplied("apply the gradients")
    update_metric = _supplied("update a metric with the latest outputs")
    get_outputs = _supplied("return the latest outputs")
    get_input_grads = _supplied("return the gradients of the inputs")
    install_monitor = _supplied("install a Monitor")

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
        kvstore: Any = "local",
        optimizer: Any = "sgd",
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
        progress: bool | None = None,
    ) -> None:
        """Bind, initialize, and train from `begin_epoch` up to `num_epoch`, scoring `eval_data` after each epoch.

        Besides MXNet's arguments:
            accumulate: Update once in this many batches, as if they were one batch.
            checkpoint: A prefix to save every epoch under. Run again, `fit` goes on from the last complete one.
            progress: Whether to show a progress bar. By default it shows on a terminal and in a notebook.
        """
        if not isinstance(num_epoch, integer_types):
            raise MXNetError(f"fit needs num_epoch, the number of the epoch to stop before, but got {num_epoch!r}.")
        if not isinstance(begin_epoch, integer_types):
            raise MXNetError(f"begin_epoch is the number of the first epoch to train, not {begin_epoch!r}.")
        if not isinstance(accumulate, integer_types) or accumulate < 1:
            raise MXNetError(f"accumulate is a number of batches, at least 1, not {accumulate!r}.")
        loops.check_iterator(train_data, "train_data", "provide_data", "reset")
        if eval_data is not None:
            loops.check_iterator(eval_data, "eval_data", "reset")
            loops.check_callbacks(eval_end_callback, "eval_end_callback", "param")
            loops.check_callbacks(eval_batch_end_callback, "eval_batch_end_callback", "param")
        loops.check_callbacks(batch_end_callback, "batch_end_callback", "param")
        loops.check_callbacks(epoch_end_callback, "epoch_end_callback", "epoch", "symbol", "arg_params", "aux_params")
        eval_metric = loops.as_metric(eval_metric)
        validation_metric = eval_metric if validation_metric is None else loops.as_metric(validation_metric)
        scope = dict(locals())

        self.bind(
            data_shapes=train_data.provide_data,
            label_shapes=getattr(train_data, "provide_label", None),
            for_training=True,
            force_rebind=force_rebind,
        )
        if monitor is not None:
            self.install_monitor(monitor)
        self.init_params(
            initializer=initializer,
            arg_params=arg_params,
            aux_params=aux_params,
            allow_missing=allow_missing,
            force_init=force_init,
        )
        self.init_optimizer(kvstore=kvstore, optimizer=optimizer, optimizer_params=optimizer_params)
        if progress is None:
            progress = is_interactive() and not any(part._sync and part._sync.rank for part in self._parts())
        accumulator = Accumulator(self, accumulate) if accumulate > 1 else None
        checkpoints = None if checkpoint is None else Checkpoints(checkpoint, self, train_data)
        loops.Training(self, scope, accumulator, checkpoints, progress).run()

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
        """Return a metric's names and values on `eval_data`. As in MXNet, the rows that pad a batch count too."""
        self._require("score", params=True)
        eval_metric = loops.as_metric(eval_metric)
        eval_metric.reset()
        callbacks, count = loops.as_callbacks(batch_end_callback), 0
        for nbatch, eval_batch in loops.inference(self, eval_data, num_batch, reset, sparse_row_id_fn):
            loops.update_metric(self, eval_metric, eval_batch)
            if getattr(eval_batch, "pad", 0):
                self._once(
                    "pad",
                    f"The score counts the {eval_batch.pad} repeated rows that pad a batch. For an exact one, use a "
                    "batch size that divides the data, or compute it from predict(), which drops them.",
                )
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
            outputs = self.get_outputs()
            if pad := getattr(batch, "pad", 0):
                outputs = [part(output, 0, slice(0, max(0, output.shape[0] - pad))) for output in outputs]
            yield [output.copy() for output in outputs], number, batch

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

    def _parts(self) -> Sequence[Any]:
        """Return the Modules in use that make up this one."""
        return ()

    def _trained_parts(self, feature: str) -> Sequence[Any]:
        self._require(feature)
        if not self._parts():
            raise MXNetError(f"{feature} needs a Module, or one made of Modules, and {type(self).__name__} is neither.")
        return self._parts()

    def _checkpoint_symbol(self) -> Any:
        return self.symbol

    def _end_epoch(self) -> None:
        for module in self._parts():
            module._end_epoch()

    @functools.cached_property
    def _once(self) -> Once:
        return Once()

    def _require(self, call: str, params: bool = False, optimizer: bool = False) -> None:
        """Name the step that must come before `call`, if it has not been taken."""
        name = f"{call}()" if call.isidentifier() else call
        if not self.binded:
            raise MXNetError(f"{name} needs a bound module: call bind(data_shapes, label_shapes) first.")
        if (params or optimizer) and not self.params_initialized:
            raise MXNetError(f"{name} needs parameters: call init_params() or set_params() first.")
        if optimizer and not self.optimizer_initialized:
            raise MXNetError(f"{name} needs an optimizer: call init_optimizer() first.")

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
