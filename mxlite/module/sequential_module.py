"""SequentialModule: a chain of modules, each feeding the next."""

import copy
import logging
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..base import MXNetError, suggest
from ..gradients.sources import Gradients
from ..initializer import Uniform
from ..io import DataBatch
from ..io.desc import DataDesc
from ..ndarray import NDArray
from ..symbol.checkpoints import Params
from .base_module import BaseModule
from .optimizing import DEFAULT_OPTIMIZER_PARAMS, Recipe
from .python_module import PythonModule


class SequentialModule(BaseModule):
    """Passes each module's outputs to the next as its data, and gradients back the other way."""

    META_TAKE_LABELS = "take_labels"
    META_AUTO_WIRING = "auto_wiring"

    def __init__(self, logger: Any = logging) -> None:
        super().__init__(logger)
        self._modules: list[Any] = []
        self._metas: list[dict[str, bool]] = []
        self._label_shapes: Any = None
        # By position: the requests that a link came with, and those that the chain last bound it with.
        self._own_requests: dict[int, dict[str, str]] = {}
        self._bound_requests: dict[int, Any] = {}

    def add(self, module: BaseModule, **kwargs: bool) -> "SequentialModule":
        """Append a module and return the chain, which must then be bound again.

        `take_labels=True` gives it the labels and lets it update metrics. `auto_wiring=True` matches its inputs to the
        previous outputs by position, whatever their names.
        """
        known = (self.META_TAKE_LABELS, self.META_AUTO_WIRING)
        for key in kwargs.keys() - set(known):
            raise TypeError(f"add() takes {' and '.join(known)}, not {key!r}.{suggest(key, known)}")
        if not isinstance(module, BaseModule):
            raise MXNetError(f"add() takes a module, such as mx.mod.Module(symbol), not {type(module).__name__}.")
        self._modules.append(module)
        self._metas.append(kwargs)
        self.binded = self.params_initialized = self.optimizer_initialized = False
        return self

    @property
    def data_names(self) -> list[str]:
        """The names of the first module's inputs."""
        return self._modules[0].data_names if self._modules else []

    @property
    def output_names(self) -> list[str]:
        """The names of the last module's outputs."""
        return self._modules[-1].output_names if self._modules else []

    @property
    def data_shapes(self) -> Any:
        """The names and shapes of the first module's inputs."""
        self._require("Reading data_shapes")
        return self._modules[0].data_shapes

    @property
    def label_shapes(self) -> Any:
        """The names and shapes of the labels, or None if no module takes them."""
        self._require("Reading label_shapes")
        return self._label_shapes

    @property
    def output_shapes(self) -> Any:
        """The names and shapes of the last module's outputs."""
        self._require("Reading output_shapes")
        return self._modules[-1].output_shapes

    def _labelled(self) -> Iterator[Any]:
        return (module for module, meta in zip(self._modules, self._metas) if meta.get(self.META_TAKE_LABELS))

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
        """Bind each module to the output shapes of the one before. The arguments are those of `Module.bind`."""
        if self._skips_bind(force_rebind):
            return
        if not self._modules or shared_module is not None:
            raise MXNetError("A SequentialModule needs at least one module, from add(), and takes no shared_module.")
        self.binded, self.inputs_need_grad, shapes = False, inputs_need_grad, data_shapes
        for position, (module, meta) in enumerate(zip(self._modules, self._metas)):
            if meta.get(self.META_AUTO_WIRING):
                if len(module.data_names) != len(shapes):
                    raise MXNetError(f"Module {position} takes {module.data_names}, but would be given {shapes}.")
                shapes = [DataDesc(name, shape) for name, (_, shape) in zip(module.data_names, shapes)]
            module.bind(
                data_shapes=shapes,
                label_shapes=label_shapes if meta.get(self.META_TAKE_LABELS) else None,
                for_training=for_training,
                inputs_need_grad=inputs_need_grad or (for_training and position > 0),
                force_rebind=True,
                grad_req=self._requests(position, grad_req),
            )
            self._bound_requests[position] = [part._exec_group.grad_req for part in module._owners()]
            shapes = module.output_shapes
        self._label_shapes = label_shapes if any(self._labelled()) else None
        self.for_training, self.binded = for_training, True

    def _requests(self, position: int, grad_req: Any) -> Any:
        """Return a link's `grad_req`. What the program has bound it with itself, such as "null", stays."""
        module = self._modules[position]
        owners = module._owners()
        if module.binded:
            present = [part._exec_group.grad_req for part in owners]
            if not all(map(operator.is_, present, self._bound_requests.get(position) or [None])):
                requests = {name: own[name] for part, own in zip(owners, present) for name in part._param_names}
                self._own_requests[position] = {name: own for name, own in requests.items() if own != "write"}
        if not owners or not isinstance(grad_req, (str, Mapping)):
            return grad_req
        if isinstance(grad_req, str):
            given = {
                name: grad_req for part in owners for name in set(part._param_names) - set(part._fixed_param_names)
            }
            # A later link's input gradients must not add up: the one before would get the earlier batches' again.
            given |= {} if position or not self.inputs_need_grad else dict.fromkeys(module.data_names, grad_req)
        else:
            names = {name for part in owners for name in part._param_names}.union(() if position else module.data_names)
            given = {name: request for name, request in grad_req.items() if name in names}
        return given | self._own_requests.get(position, {})

    def get_params(self) -> tuple[Params, Params]:
        """Return the arguments and the auxiliary states of all the modules."""
        self._require("get_params", params=True)
        merged: tuple[Params, Params] = ({}, {})
        for position, module in enumerate(self._modules):
            for params, own in zip(merged, module.get_params()):
                for name in params.keys() & own.keys():
                    raise MXNetError(
                        f"Module {position} and an earlier one both have a parameter {name!r}: rename one."
                    )
                params.update(own)
        return merged

    def init_params(
        self,
        initializer: Any = Uniform(0.01),
        arg_params: Params | None = None,
        aux_params: Params | None = None,
        allow_missing: bool = False,
        force_init: bool = False,
        allow_extra: bool = False,
    ) -> None:
        """Initialize every module, as `Module.init_params` does."""
        if self._skips_init_params(force_init):
            return
        self._require("init_params")
        for module in self._modules:
            if force_init or not module.params_initialized:
                module.init_params(initializer, arg_params, aux_params, allow_missing, force_init, allow_extra)
            elif arg_params or aux_params:
                module.set_params(arg_params or {}, aux_params or {}, allow_missing=True, allow_extra=True)
        self.params_initialized = True
        self.get_params()

    def init_optimizer(
        self,
        kvstore: Any = "local",
        optimizer: Any = "sgd",
        optimizer_params: Any = DEFAULT_OPTIMIZER_PARAMS,
        force_init: bool = False,
    ) -> None:
        """Give every module an optimizer, as `Module.init_optimizer` does."""
        if self._skips_init_optimizer(force_init):
            return
        recipe = Recipe(kvstore, optimizer, optimizer_params)
        for module in self._modules:
            module.init_optimizer(kvstore, optimizer, optimizer_params, force_init)
        self.optimizer_initialized, self._recipe = True, recipe

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        """Run the modules in order."""
        self._require("forward", params=True)
        is_training = self.for_training if is_train is None else is_train
        for position, module in enumerate(self._modules):
            batch = _handed_on(data_batch, self._modules[position - 1], module) if position else data_batch
            if isinstance(module, PythonModule):
                module._padded = None if is_training else batch
            module.forward(batch, is_train=is_train)

    def backward(self, out_grads: Any = None) -> None:
        """Run the modules backward, each with the input gradients of the one after."""
        self._require("backward", params=True)
        for module in self._modules[:0:-1]:
            module.backward(out_grads=out_grads)
            out_grads = module.get_input_grads()
        self._modules[0].backward(out_grads=out_grads)

    def update(self) -> None:
        """Apply every module's gradients."""
        self._require("update", optimizer=True)
        for module in self._modules:
            module.update()

    def get_outputs(self, merge_multi_context: bool = True) -> list[Any]:
        """Return the last module's outputs."""
        self._require("get_outputs", params=True)
        return self._modules[-1].get_outputs(merge_multi_context=merge_multi_context)

    def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]:
        """Return the gradients of the first module's inputs."""
        self._require("get_input_grads", params=True)
        return self._modules[0].get_input_grads(merge_multi_context=merge_multi_context)

    def other_gradients(self) -> Gradients:
        """Return the gradients of the first module's inputs, for `mx.gradients`."""
        parts = self._modules[0]._parts() if self.inputs_need_grad else ()
        return parts[0].other_gradients() if parts else {}

    def update_metric(self, eval_metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        """Update a metric with the outputs of each module that takes labels."""
        self._require("update_metric", params=True)
        for module in self._labelled():
            module.update_metric(eval_metric, labels, pre_sliced)

    def install_monitor(self, mon: Any) -> None:
        """Let a Monitor watch every module."""
        self._require("install_monitor")
        for module in self._modules:
            module.install_monitor(mon)

    def _parts(self) -> Sequence[Any]:
        return [part for module in self._modules for part in module._parts()]

    def _owners(self) -> Sequence[Any]:
        return [part for module in self._modules for part in module._owners()]

    def _unpadded_outputs(self, batch: Any) -> list[NDArray]:
        last = self._modules[-1]
        return last._unpadded_outputs(batch) if last._parts() else super()._unpadded_outputs(batch)


def _handed_on(first: Any, previous: BaseModule, following: BaseModule) -> DataBatch:
    """Return a later link's batch, from the first's. The link before may have given several rows for each example."""
    batch = copy.copy(first) if isinstance(first, DataBatch) else DataBatch(None)
    batch.data, batch.label = previous.get_outputs(), getattr(first, "label", None)
    named = zip(following.data_shapes, batch.data)
    batch.provide_data = [DataDesc(desc[0], array.shape, array.dtype) for desc, array in named]
    if pad := getattr(first, "pad", 0):
        batch.pad = pad * max(1, len(batch.data[0]) // len(first.data[0]))
    return batch
