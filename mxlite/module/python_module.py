"""Modules written in Python, for use as links of a SequentialModule."""

import logging
from collections.abc import Callable
from typing import Any

from .. import ndarray as nd
from ..base import MXNetError
from ..ndarray import NDArray
from ..symbol.checkpoints import Params
from .base_module import BaseModule
from .inputs import _parse_data_desc, as_names
from .padding import unpadded


class PythonModule(BaseModule):
    """The base of modules without parameters.

    A subclass defines `_compute_output_shapes`, `forward`, `backward`, `get_outputs` and `get_input_grads`.
    """

    # The latest batch, if it was only predicted. A subclass's `forward` does not keep it, so its chain does.
    _padded: Any = None

    def __init__(self, data_names: Any, label_names: Any, output_names: Any, logger: Any = logging) -> None:
        super().__init__(logger)
        self._data_names, self._label_names = as_names(data_names), as_names(label_names)
        self._output_names = as_names(output_names)
        self._data_shapes: Any = None
        self._label_shapes: Any = None
        self._output_shapes: Any = None

    data_names = property(lambda self: self._data_names, doc="The names of the inputs.")
    output_names = property(lambda self: self._output_names, doc="The names of the outputs.")
    data_shapes = property(lambda self: self._data_shapes, doc="The names and shapes of the inputs.")
    label_shapes = property(lambda self: self._label_shapes, doc="The names and shapes of the labels, or None.")
    output_shapes = property(lambda self: self._output_shapes, doc="The names and shapes of the outputs.")

    def bind(
        self,
        data_shapes: Any,
        label_shapes: Any = None,
        for_training: bool = True,
        inputs_need_grad: bool = False,
        force_rebind: bool = False,
        shared_module: Any = None,
        grad_req: Any = "write",
    ) -> None:
        """Note the input shapes and work out the output shapes. There are no parameters to share or to ask for."""
        if self._skips_bind(force_rebind):
            return
        shapes = _parse_data_desc(self._data_names, self._label_names, data_shapes, label_shapes)
        self._data_shapes, self._label_shapes = shapes
        self._output_shapes = self._compute_output_shapes()
        self.for_training, self.inputs_need_grad, self.binded = for_training, inputs_need_grad, True

    def _compute_output_shapes(self) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define _compute_output_shapes.")

    def get_params(self) -> tuple[Params, Params]:
        """Return two empty dicts."""
        return {}, {}

    def init_params(self, *args: Any, **kwargs: Any) -> None:
        """Take the arguments of `Module.init_params`, with no parameters to apply them to."""
        self.params_initialized = True

    def init_optimizer(self, *args: Any, **kwargs: Any) -> None:
        """Take the arguments of `Module.init_optimizer`, with no parameters to apply them to."""
        self.optimizer_initialized = True

    def update(self) -> None:
        """Do nothing, since there are no parameters."""

    def update_metric(self, eval_metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        """Update a metric with the outputs, if the module takes labels."""
        if pre_sliced:
            raise MXNetError("A PythonModule works on whole batches, so it cannot take pre-sliced labels.")
        if self._label_shapes is not None:
            eval_metric.update(*(unpadded(arrays, self._padded) for arrays in (labels, self.get_outputs())))


class PythonLossModule(PythonModule):
    """A loss that outputs its scores unchanged, and whose gradient is `grad_func(scores, labels)`."""

    def __init__(
        self,
        name: str = "pyloss",
        data_names: Any = ("data",),
        label_names: Any = ("softmax_label",),
        logger: Any = logging,
        grad_func: Callable[[NDArray, NDArray], Any] | None = None,
    ) -> None:
        super().__init__(data_names, label_names, [f"{name}_output"], logger)
        if len(self._data_names) != 1 or len(self._label_names) != 1:
            raise MXNetError(f"PythonLossModule takes one input and one label, not {data_names} and {label_names}.")
        self._name, self._grad_func = name, grad_func
        self._scores: Any = None
        self._labels: Any = None
        self._scores_grad: Any = None

    def _compute_output_shapes(self) -> Any:
        return [(self._output_names[0], self._data_shapes[0].shape)]

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        """Keep the scores and, in training, the labels."""
        self._scores = data_batch.data[0]
        if self.for_training if is_train is None else is_train:
            self._labels = data_batch.label[0]

    def backward(self, out_grads: Any = None) -> None:
        """Compute the gradient of the scores."""
        if out_grads is not None or self._labels is None:
            raise MXNetError("A loss runs backward after a training forward pass, and takes no out_grads.")
        self._backward_impl()

    def _backward_impl(self) -> None:
        if self._grad_func is None:
            raise NotImplementedError("PythonLossModule needs grad_func, or a subclass that defines _backward_impl.")
        gradient = self._grad_func(self._scores, self._labels)
        if not isinstance(gradient, NDArray):
            gradient = nd.array(gradient, self._scores.context, self._scores.dtype)
        self._scores_grad = gradient

    def get_outputs(self, merge_multi_context: bool = True) -> list[Any]:
        """Return the scores."""
        return [self._scores if merge_multi_context else [self._scores]]

    def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]:
        """Return the gradient of the scores."""
        return [self._scores_grad if merge_multi_context else [self._scores_grad]]

    def install_monitor(self, mon: Any) -> None:
        """Do nothing, since there is no executor to watch."""
