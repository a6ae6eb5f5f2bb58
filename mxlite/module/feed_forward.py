"""FeedForward, MXNet's older estimator-style interface, on top of Module."""

import logging
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..base import MXNetError, PathLike, as_list
from ..callback import BatchEndParam
from ..context import cpu
from ..initializer import Uniform
from ..io import NDArrayIter, ResizeIter
from ..ndarray import NDArray
from ..symbol.checkpoints import Params, load_checkpoint, save_checkpoint
from . import loops
from .bucketing_module import BucketingModule
from .module import Module


class FeedForward:
    """A symbol with its parameters, which trains and predicts on NumPy arrays, NDArrays or iterators.

    `kwargs` go to the optimizer. `epoch_size` fixes the number of batches in an epoch. `symbol` may be a function of
    a bucket key.
    """

    def __init__(
        self,
        symbol: Any,
        ctx: Any = None,
        num_epoch: int | None = None,
        epoch_size: int | None = None,
        optimizer: Any = "sgd",
        initializer: Any = Uniform(0.01),
        numpy_batch_size: int = 128,
        arg_params: Params | None = None,
        aux_params: Params | None = None,
        allow_extra_params: bool = False,
        begin_epoch: int = 0,
        **kwargs: Any,
    ) -> None:
        self.symbol: Any = symbol if hasattr(symbol, "list_arguments") else None
        self.sym_gen: Any = symbol if self.symbol is None else None
        self.ctx = [cpu()] if ctx is None else as_list(ctx)
        self.num_epoch, self.epoch_size, self.begin_epoch = num_epoch, epoch_size, begin_epoch
        self.optimizer, self.initializer, self.kwargs = optimizer, initializer, kwargs
        self.arg_params, self.aux_params, self.allow_extra_params = arg_params, aux_params, allow_extra_params
        self.numpy_batch_size = numpy_batch_size
        self._predictor: tuple[Any, Any] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_predictor": None}

    def _iterator(self, data: Any, labels: Any, training: bool) -> Any:
        if not isinstance(data, (np.ndarray, NDArray)):
            loops.check_iterator(data, "X", "provide_data")
            return data
        if labels is None and training:
            raise ValueError("Training on an array needs y, its labels.")
        labels = np.zeros(len(data)) if labels is None else labels
        if not isinstance(labels, (np.ndarray, NDArray)) or len(labels) != len(data):
            raise ValueError(f"y must be an array with a label for each of the {len(data)} rows of X.")
        labels = labels.reshape(-1) if labels.shape[1:] == (1,) else labels
        size = min(len(data), self.numpy_batch_size)
        return NDArrayIter(data, labels, size, shuffle=training, last_batch_handle="roll_over" if training else "pad")

    def _module(self, data: Any, context: Any, **options: Any) -> Any:
        """Return a module whose inputs have the iterator's names, and whose labels are its or end in "label"."""
        data_names = [desc[0] for desc in data.provide_data]
        served = [desc[0] for desc in getattr(data, "provide_label", None) or ()]

        def with_names(symbol: Any) -> tuple[Any, list[str], list[str]]:
            others = [name for name in symbol.list_arguments() if name not in data_names]
            return symbol, data_names, [name for name in others if name in served or name.endswith("label")]

        if self.sym_gen is None:
            return Module(*with_names(self.symbol), context=context, **options)
        key = data.default_bucket_key
        module = BucketingModule(lambda key: with_names(self.sym_gen(key)), key, context=context, **options)
        self.symbol = module.symbol
        return module

    def fit(
        self,
        X: Any,
        y: Any = None,
        eval_data: Any = None,
        eval_metric: Any = "acc",
        epoch_end_callback: Any = None,
        batch_end_callback: Any = None,
        kvstore: Any = "local",
        logger: Any = None,
        work_load_list: Any = None,
        monitor: Any = None,
        eval_end_callback: Any = None,
        eval_batch_end_callback: Any = None,
    ) -> None:
        """Train on arrays `X` and `y`, or on an iterator. `eval_data` is an iterator or a pair of arrays."""
        data = self._iterator(X, y, training=True)
        if isinstance(eval_data, (tuple, list)) and len(eval_data) == 2:
            rows, labels = (np.array(part) if isinstance(part, list) else part for part in eval_data)
            eval_data = self._iterator(rows, labels, training=False)
        loops.check_callbacks(batch_end_callback, "batch_end_callback", "param")
        module = self._module(data, self.ctx, logger=logger or logging, work_load_list=work_load_list)

        def keep(epoch: int, symbol: Any, arg_params: Params, aux_params: Params) -> None:
            self.arg_params, self.aux_params = arg_params, aux_params

        data.reset()
        module.fit(
            data if self.epoch_size is None else ResizeIter(data, self.epoch_size, reset_internal=False),
            eval_data,
            eval_metric,
            [keep, *loops.as_callbacks(epoch_end_callback)],
            list(map(_counting_from_one, loops.as_callbacks(batch_end_callback))),
            kvstore,
            self.optimizer,
            self.kwargs,
            eval_end_callback,
            eval_batch_end_callback,
            self.initializer,
            self.arg_params,
            self.aux_params,
            allow_missing=True,
            begin_epoch=self.begin_epoch,
            num_epoch=self.num_epoch,
            monitor=monitor,
        )
        self.arg_params, self.aux_params = module.get_params()

    def _ready(self, data: Any, with_labels: bool) -> Any:
        """Return a module for inference that holds the present parameters."""
        if self.arg_params is None:
            raise MXNetError("This model has no parameters: call fit() first, or use FeedForward.load.")
        labels = getattr(data, "provide_label", None) if with_labels else None
        inputs = [(desc[0], getattr(desc, "dtype", None)) for desc in (*data.provide_data, *(labels or ()))]
        if self._predictor is None or self._predictor[0] != (self.symbol, inputs):
            module = self._module(data, self.ctx[0])
            module.bind(data.provide_data, labels, for_training=False)
            self._predictor = (self.symbol, inputs), module
        module = self._predictor[1]
        module.set_params(self.arg_params, self.aux_params, allow_missing=True, allow_extra=self.allow_extra_params)
        return module

    def predict(self, X: Any, num_batch: int | None = None, return_data: bool = False, reset: bool = True) -> Any:
        """Return the outputs as NumPy arrays, a single one bare. `return_data` adds the inputs and the labels."""
        data = self._iterator(X, None, training=False)
        columns: list[list[list[np.ndarray]]] = [[], [], []]
        for outputs, _, batch in self._ready(data, with_labels=False).iter_predict(data, num_batch, reset):
            columns[0].append([output.asnumpy() for output in outputs])
            for column, arrays in zip(columns[1:], (batch.data, batch.label or ())) if return_data else ():
                column.append([array.asnumpy()[: len(array) - (batch.pad or 0)] for array in arrays])
        results = tuple(_joined(columns))
        return results if return_data else results[0]

    def score(
        self,
        X: Any,
        eval_metric: Any = "acc",
        num_batch: int | None = None,
        batch_end_callback: Any = None,
        reset: bool = True,
    ) -> Any:
        """Return a metric's value on an iterator."""
        data, metric = self._iterator(X, None, training=False), loops.as_metric(eval_metric)
        self._ready(data, with_labels=True).score(data, metric, num_batch, batch_end_callback, reset=reset)
        return metric.get()[1]

    def save(self, prefix: PathLike, epoch: int | None = None, remove_amp_cast: bool = True) -> None:
        """Write a checkpoint, numbered `num_epoch` unless `epoch` is given."""
        epoch = self.num_epoch if epoch is None else epoch
        if self.arg_params is None or epoch is None:
            raise MXNetError("Saving needs parameters, from fit(), and an epoch number.")
        save_checkpoint(prefix, epoch, self.symbol, self.arg_params, self.aux_params or {}, remove_amp_cast)

    @staticmethod
    def load(prefix: PathLike, epoch: int, ctx: Any = None, **kwargs: Any) -> "FeedForward":
        """Return the model in a checkpoint. `kwargs` are those of the constructor."""
        symbol, arg_params, aux_params = load_checkpoint(prefix, epoch)
        return FeedForward(symbol, ctx, arg_params=arg_params, aux_params=aux_params, begin_epoch=epoch, **kwargs)

    @staticmethod
    def create(
        symbol: Any,
        X: Any,
        y: Any = None,
        ctx: Any = None,
        num_epoch: int | None = None,
        epoch_size: int | None = None,
        optimizer: Any = "sgd",
        initializer: Any = Uniform(0.01),
        eval_data: Any = None,
        eval_metric: Any = "acc",
        epoch_end_callback: Any = None,
        batch_end_callback: Any = None,
        kvstore: Any = "local",
        logger: Any = None,
        work_load_list: Any = None,
        eval_end_callback: Any = None,
        eval_batch_end_callback: Any = None,
        **kwargs: Any,
    ) -> "FeedForward":
        """Make a model and train it."""
        model = FeedForward(symbol, ctx, num_epoch, epoch_size, optimizer, initializer, **kwargs)
        training = (epoch_end_callback, batch_end_callback, kvstore, logger, work_load_list)
        model.fit(X, y, eval_data, eval_metric, *training, None, eval_end_callback, eval_batch_end_callback)
        return model


def _counting_from_one(callback: Callable[[BatchEndParam], Any]) -> Callable[[BatchEndParam], Any]:
    return lambda info: callback(info._replace(nbatch=info.nbatch + 1))


def _joined(columns: list[list[list[np.ndarray]]]) -> Iterator[Any]:
    for batches in columns:
        arrays = [np.concatenate(parts) for parts in zip(*batches)]
        yield arrays[0] if len(arrays) == 1 else arrays
