"""Module: one symbol, trained on one device or several."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .. import initializer as initializers
from ..base import MXNetError, PathLike, as_dtype, as_list
from ..context import as_context, cpu
from ..gradients.sources import Gradients
from ..io.desc import DataDesc
from ..kvstore import KVStore
from ..kvstore.sync import Synchronizer
from ..ndarray import NDArray
from ..optimizer import Optimizer, Updater
from ..symbol import Symbol
from ..symbol.checkpoints import Params, checkpoint_path, load_checkpoint, save_checkpoint
from . import blanks
from .base_module import BaseModule
from .binding import check_grad_req
from .checks import Watch, refuse_diverged
from .executor_group import DataParallelExecutorGroup
from .inputs import _check_input_names, _parse_data_desc, as_names, check_labels
from .optimizing import DEFAULT_OPTIMIZER_PARAMS, Recipe, make_optimizer
from .parameters import by_kind, check_lender, starting_values
from .updating import ByUpdater, OnStore, Synchronized, Updating

_UNSET: Any = None


@dataclass
class _Staleness:
    """Whether the devices' parameters are newer than the host's copies. Modules bound together share one."""

    dirty: bool = False


class Module(BaseModule):
    """Trains and runs a symbol, dividing each batch among the devices in `context`.

    Every argument of the symbol that is not in `data_names`, `label_names` or `state_names` is a parameter.
    `compute_dtype="bfloat16"` computes in that type while the weights stay float32.
    """

    def __init__(
        self,
        symbol: Symbol,
        data_names: Any = ("data",),
        label_names: Any = ("softmax_label",),
        logger: Any = logging,
        context: Any = cpu(),
        work_load_list: Sequence[float] | None = None,
        fixed_param_names: Any = None,
        state_names: Any = None,
        group2ctxs: Any = None,
        compression_params: Any = None,
        *,
        compute_dtype: Any = None,
    ) -> None:
        super().__init__(logger)
        if not isinstance(symbol, Symbol):
            raise MXNetError(f"Module takes a Symbol, not {type(symbol).__name__}. Join several with mx.sym.Group.")
        self._symbol, self._context = symbol, [as_context(ctx) for ctx in as_list(context)]
        self._work_load_list = [1] * len(self._context) if work_load_list is None else list(work_load_list)
        if not self._context or len(self._work_load_list) != len(self._context):
            raise MXNetError(f"Module needs a context for each work load, but got {context} and {work_load_list}.")
        self._group2ctxs, self._compression_params = group2ctxs, compression_params
        self._compute_dtype = None if compute_dtype is None else as_dtype(compute_dtype)

        self._data_names, self._label_names = as_names(data_names), as_names(label_names)
        self._state_names, self._fixed_param_names = as_names(state_names), as_names(fixed_param_names)
        for kind in ("data", "label", "state", "fixed_param"):
            _check_input_names(symbol, getattr(self, f"_{kind}_names"), kind, throw=kind != "label")
        inputs = {*self._data_names, *self._label_names, *self._state_names}
        self._param_names = [name for name in symbol.list_arguments() if name not in inputs]
        self._aux_names, self._output_names = symbol.list_auxiliary_states(), symbol.list_outputs()

        # These are None until `bind` or `init_optimizer`, as in MXNet. `_require` guards each use.
        self._arg_params: Params = _UNSET
        self._aux_params: Params = _UNSET
        self._staleness = _Staleness()
        self._sync: Synchronizer = _UNSET
        self._optimizer: Optimizer = _UNSET
        self._updater: Updater = _UNSET
        self._kvstore: KVStore = _UNSET
        self._update_on_kvstore: bool | None = None
        self._preload_opt_states: PathLike | None = None
        self._allows_missing = False
        self._reset_bind()

    @staticmethod
    def load(prefix: PathLike, epoch: int, load_optimizer_states: bool = False, **kwargs: Any) -> "Module":
        """Return a module with a checkpoint's symbol and parameters. `kwargs` are those of the constructor."""
        symbol, arg_params, aux_params = load_checkpoint(prefix, epoch)
        module = Module(symbol, **kwargs)
        module._preload(arg_params, aux_params)
        if load_optimizer_states:
            module._preload_opt_states = checkpoint_path(prefix, epoch, "states")
        return module

    def _preload(self, arg_params: Params, aux_params: Params) -> None:
        """Hold parameters for `bind` to copy in."""
        self._arg_params, self._aux_params = (
            {name: array.copy() for name, array in params.items()} for params in (arg_params, aux_params)
        )
        self.params_initialized = True

    def save_checkpoint(
        self, prefix: PathLike, epoch: int, save_optimizer_states: bool = False, remove_amp_cast: bool = True
    ) -> None:
        """Write `prefix-symbol.json`, `prefix-EPOCH.params` and, if asked, `prefix-EPOCH.states`."""
        if save_optimizer_states:
            self._require("save_checkpoint(save_optimizer_states=True)", optimizer=True)
        if self.binded and self.params_initialized:
            blanks.refuse_weights(self._exec_group.missing_weights())
        save_checkpoint(prefix, epoch, self._symbol, *self.get_params(), remove_amp_cast)
        if save_optimizer_states:
            path = checkpoint_path(prefix, epoch, "states")
            self.save_optimizer_states(path)
            logging.info('Saved optimizer state to "%s"', path)

    @property
    def data_names(self) -> list[str]:
        """The names of the inputs."""
        return self._data_names

    @property
    def label_names(self) -> list[str]:
        """The names of the labels."""
        return self._label_names

    @property
    def output_names(self) -> list[str]:
        """The names of the outputs."""
        return self._output_names

    @property
    def data_shapes(self) -> list[DataDesc]:
        """The name and present shape of each input."""
        self._require("Reading data_shapes")
        return self._data_shapes

    @property
    def label_shapes(self) -> list[DataDesc] | None:
        """The name and present shape of each label, or None if the module was bound without."""
        self._require("Reading label_shapes")
        return self._label_shapes

    @property
    def output_shapes(self) -> list[tuple[str, tuple[int, ...]]]:
        """The name and present shape of each output."""
        self._require("Reading output_shapes")
        return self._exec_group.get_output_shapes()

    def _reset_bind(self) -> None:
        self.binded = False
        self._exec_group: DataParallelExecutorGroup = _UNSET
        self._data_shapes: list[DataDesc] = _UNSET
        self._label_shapes: list[DataDesc] | None = None
        self._watch: Watch | None = None

    def bind(
        self,
        data_shapes: Any,
        label_shapes: Any = None,
        for_training: bool = True,
        inputs_need_grad: bool = False,
        force_rebind: bool = False,
        shared_module: "Module | None" = None,
        grad_req: Any = "write",
        *,
        retain_grads: Any = None,
    ) -> None:
        """Allocate the arrays for inputs of these shapes, each given as (name, shape) or a DataDesc.

        `grad_req="add"` makes `backward` add to the gradients until `zero_grad`; a dict sets it name by name.
        `shared_module` lends its parameters, gradients and optimizer. `retain_grads` names internal outputs, such as
        "fc1_output", whose gradients `get_internal_grads` then returns.
        """
        if self._skips_bind(force_rebind):
            return
        if not for_training and (inputs_need_grad or retain_grads):
            raise MXNetError("inputs_need_grad and retain_grads need for_training=True.")
        data, labels = _parse_data_desc(self._data_names, self._label_names, data_shapes, label_shapes)
        arguments = self._symbol.list_arguments()
        check_labels(arguments, self._label_names, labels)
        if shared_module is not None:
            check_lender(shared_module, self._param_names + self._aux_names)
        else:
            check_grad_req(grad_req, arguments)
        group = DataParallelExecutorGroup(
            self._symbol,
            self._context,
            self._work_load_list,
            data,
            labels,
            self._param_names,
            for_training,
            inputs_need_grad,
            None if shared_module is None else shared_module._exec_group,
            self.logger,
            self._fixed_param_names,
            grad_req,
            self._state_names,
            self._group2ctxs,
            as_names(retain_grads),
            self._compute_dtype,
            self._label_names,
        )
        if shared_module is not None:
            self._arg_params, self._aux_params = shared_module._arg_params, shared_module._aux_params
            self._staleness, self.params_initialized = shared_module._staleness, True
        elif self.params_initialized:
            if self.binded and self._params_dirty:
                self._sync_params_from_devices()
            group.set_params(self._arg_params, self._aux_params)
            # Loaded copies take the storage that the symbol declares.
            self._staleness = _Staleness(any(copies[0].stype != "default" for copies in group.param_arrays))
        else:
            self._arg_params, self._aux_params = {}, {}
        self._exec_group, self._data_shapes, self._label_shapes, self._grad_req = group, data, labels, grad_req
        self.for_training, self.inputs_need_grad, self.binded = for_training, inputs_need_grad, True
        self._watch = Watch(group, self._once) if for_training else None
        if not self.params_initialized:
            self._sync_params_from_devices()
        if shared_module is not None and shared_module.optimizer_initialized:
            self.borrow_optimizer(shared_module)

    def reshape(self, data_shapes: Any, label_shapes: Any = None) -> None:
        """Change the input shapes, keeping the parameters and their gradients. `forward` does so when needed."""
        self._require("reshape")
        group = self._exec_group
        group.reshape(*_parse_data_desc(self._data_names, self._label_names, data_shapes, label_shapes))
        self._data_shapes, self._label_shapes = group.data_shapes, group.label_shapes

    @property
    def _params_dirty(self) -> bool:
        return self._staleness.dirty

    @_params_dirty.setter
    def _params_dirty(self, dirty: bool) -> None:
        self._staleness.dirty = dirty

    def _sync_params_from_devices(self) -> None:
        self._exec_group.get_params(self._arg_params, self._aux_params)
        self._mark_fresh()

    def _mark_fresh(self) -> None:
        # A bucket that lacks some of the shared parameters has not refreshed those.
        self._params_dirty = len(self._arg_params) > len(self._param_names)

    def get_params(self) -> tuple[Params, Params]:
        """Return the arguments and auxiliary states: the same copies each time, refreshed if they are out of date."""
        if not self.params_initialized:
            self._require("get_params", params=True)
        if self._params_dirty:
            self._sync_params_from_devices()
        return self._arg_params, self._aux_params

    def init_params(
        self,
        initializer: Any = initializers.Uniform(0.01),
        arg_params: Params | None = None,
        aux_params: Params | None = None,
        allow_missing: bool = False,
        force_init: bool = False,
        allow_extra: bool = False,
    ) -> None:
        """Set the parameters from the dicts that are given, and from `initializer` where none is.

        A dict must be complete unless `allow_missing`. Names in it that the symbol lacks are passed over.
        """
        if self._skips_init_params(force_init):
            return
        self._require("init_params")
        if isinstance(initializer, str):
            initializer = initializers.create(initializer)
        if initializer is not None and (not callable(initializer) or isinstance(initializer, type)):
            raise MXNetError(f"initializer must be an object such as mx.init.Xavier(), not {initializer!r}.")
        arg_params, aux_params = by_kind(arg_params, aux_params)
        group, attrs = self._exec_group, self._symbol.attr_dict() if initializer is not None else {}
        values = []
        for kind, given, names, arrays in (
            ("arg_params", arg_params, group.param_names, group.param_arrays),
            ("aux_params", aux_params, group.aux_names, group.aux_arrays),
        ):
            current = {name: copies[0] for name, copies in zip(names, arrays)}
            values.append(starting_values(current, given, kind, initializer, allow_missing, attrs))
        self._params_dirty, self._allows_missing = True, allow_missing
        group.set_params(values[0], values[1])
        if initializer is None and len(values[0]) + len(values[1]) < len(group.param_names) + len(group.aux_names):
            self._sync_params_from_devices()
        # With all values at hand there is no need to average, which would round them on three devices.
        for params, own in zip((self._arg_params, self._aux_params), values):
            for name, value in own.items():
                params[name] = value.copyto(params.get(name, cpu()))
        self._mark_fresh()
        self.params_initialized = True
        if self._watch:
            self._watch.forget()

    def set_params(
        self,
        arg_params: Params,
        aux_params: Params,
        allow_missing: bool = False,
        force_init: bool = True,
        allow_extra: bool = False,
    ) -> None:
        """Copy values into the parameters. With `allow_missing`, those not given stay as they are."""
        if not allow_missing:
            super().set_params(arg_params, aux_params, allow_missing, force_init, allow_extra)
        elif not self._skips_init_params(force_init):
            self._require("set_params")
            self._exec_group.set_params(*by_kind(arg_params, aux_params), allow_extra)
            self._params_dirty = self.params_initialized = self._allows_missing = True

    def init_optimizer(
        self,
        kvstore: Any = "local",
        optimizer: Any = "sgd",
        optimizer_params: Any = DEFAULT_OPTIMIZER_PARAMS,
        force_init: bool = False,
    ) -> None:
        """Set up an optimizer, given as an object or as a name with `optimizer_params`.

        One given by name divides gradients by the batch size, and decays only names that end in `_weight` or `_gamma`.
        An object keeps its own settings. Both obey the variables' `lr_mult` and `wd_mult`.
        """
        if self._skips_init_optimizer(force_init):
            return
        sync = Synchronizer(kvstore, len(self._context), self._compression_params)
        group, recipe = self._exec_group, Recipe(kvstore, optimizer, optimizer_params)
        rows = group.batch_size * sync.num_workers
        optimizer, divides = make_optimizer(
            optimizer, optimizer_params, self.symbol, self._param_names, rows, self._once
        )
        sync.set_optimizer(optimizer)
        sync.broadcast(group.param_names, group.param_arrays)
        self._params_dirty = self._params_dirty or sync.num_workers > 1
        if self._preload_opt_states is not None:
            sync.load_states(self._preload_opt_states)
            self._preload_opt_states = None
        self._adopt(sync, None, divides)
        self._recipe = recipe

    def borrow_optimizer(self, shared_module: "Module") -> None:
        """Use another module's optimizer, with its states."""
        shared_module._require("borrow_optimizer", optimizer=True)
        indices = shared_module._synchronized.indices
        is_lent = indices.keys() >= set(self._param_names)
        self._adopt(shared_module._sync, indices if is_lent else None, shared_module._divides_by_batch)
        self._recipe = shared_module._recipe

    def _adopt(self, sync: Synchronizer, indices: Mapping[str, int] | None, divides: bool) -> None:
        self._sync, self._optimizer, self._updater, self._kvstore = sync, sync.optimizer, sync.updater, sync.kvstore
        self._synchronized = Synchronized(sync, indices or {name: at for at, name in enumerate(self._param_names)})
        self._divides_by_batch, self._own_updater = divides, sync.updater
        self._update_on_kvstore, self.optimizer_initialized = False, True

    def save_optimizer_states(self, fname: PathLike) -> None:
        """Write the optimizer's moments, its counts of updates and its place in the schedule."""
        self._require("save_optimizer_states", optimizer=True)
        self._updating().save_states(fname)

    def load_optimizer_states(self, fname: PathLike) -> None:
        """Read what `save_optimizer_states`, or MXNet's, wrote."""
        self._require("load_optimizer_states", optimizer=True)
        self._updating().load_states(fname)
        self._optimizer = getattr(self._updater, "optimizer", self._optimizer)

    def _updating(self) -> Updating:
        """Choose how to update. A program, or a subclass's `init_optimizer`, may have set MXNet's fields by itself."""
        if self._sync is not None and self._updater is self._own_updater:
            return self._synchronized
        return OnStore(self._kvstore) if self._update_on_kvstore else ByUpdater(self._updater, self._kvstore)

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        """Compute the outputs for a batch of any size. `is_train` defaults to the `for_training` of `bind`."""
        self._require("forward", params=True)
        group = self._exec_group
        group.forward(data_batch, is_train)
        self._data_shapes, self._label_shapes = group.data_shapes, group.label_shapes
        if self._watch and (is_train or is_train is None):
            self._watch.after_forward()

    def backward(self, out_grads: Any = None) -> None:
        """Compute the gradients of the latest forward pass. Outputs that are not losses need `out_grads`."""
        self._require("backward", params=True)
        self._exec_group.backward(out_grads)

    def update(self) -> None:
        """Apply the gradients to the parameters. It leaves the gradients as they are: see `zero_grad`."""
        self._require("update", optimizer=True)
        self._require_gradients()
        self._staleness.dirty = True
        self._updating().apply(self._exec_group)

    def update_metric(self, eval_metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        """Update a metric with the latest outputs. With `pre_sliced`, `labels` has a list for each device.

        After `forward(batch, is_train=False)`, the rows that pad the batch are left out.
        """
        self._require("update_metric")
        self._exec_group.update_metric(eval_metric, labels, pre_sliced)

    def zero_grad(self) -> None:
        """Set the gradients of all parameters and inputs to zero, in place, on every device."""
        self._require("zero_grad")
        self._exec_group.zero_grad()

    def named_gradients(self) -> Gradients:
        """Return the live gradient arrays of each parameter, one for each device."""
        self._require("Using gradients")
        self._require_gradients()
        return self._exec_group.named_gradients()

    def _require_gradients(self) -> None:
        if not self.for_training:
            raise MXNetError("This module has no gradients: call bind(..., for_training=True, force_rebind=True).")

    def other_gradients(self) -> Gradients:
        """Return the gradients of the inputs and retained outputs, each joined over devices, for `mx.gradients`."""
        inputs = zip(self._exec_group.data_names, self.get_input_grads()) if self.inputs_need_grad else ()
        found = dict(inputs) | self._exec_group.get_internal_grads()
        return {name: [array] for name, array in found.items() if array is not None}

    def get_outputs(self, merge_multi_context: bool = True) -> list[Any]:
        """Return the latest outputs: on one device the live arrays, and on several joined, or as lists by device."""
        self._require("get_outputs", params=True)
        return self._exec_group.get_outputs(merge_multi_context)

    def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]:
        """Return the gradients of the inputs, in the manner of `get_outputs`."""
        self._require("get_input_grads", params=True)
        return self._exec_group.get_input_grads(merge_multi_context)

    def get_internal_grads(self, merge_multi_context: bool = True) -> dict[str, Any]:
        """Return, by name, the gradients of the outputs that `bind` was given in `retain_grads`."""
        self._require("get_internal_grads", params=True)
        if not self._exec_group.retain_grads:
            raise MXNetError("get_internal_grads() needs bind(..., retain_grads=['fc1_output', ...]).")
        return self._exec_group.get_internal_grads(merge_multi_context)

    def get_states(self, merge_multi_context: bool = True) -> list[Any]:
        """Return the arrays named in `state_names`, in the manner of `get_outputs`."""
        self._require("get_states", params=True)
        return self._exec_group.get_states(merge_multi_context)

    def set_states(self, states: Any = None, value: float | None = None) -> None:
        """Set the arrays named in `state_names` from `states`, or all their elements to `value`."""
        self._require("set_states", params=True)
        self._exec_group.set_states(states, value)

    def install_monitor(self, mon: Any) -> None:
        """Let a Monitor watch every device."""
        self._require("install_monitor")
        self._exec_group.install_monitor(mon)

    def _parts(self) -> Sequence["Module"]:
        return (self,)

    def _unpadded_outputs(self, batch: Any) -> list[NDArray]:
        if type(self).get_outputs is not Module.get_outputs:
            return super()._unpadded_outputs(batch)
        return self._exec_group.results.unpadded()

    def _end_epoch(self) -> None:
        if self._sync is not None and self._sync.num_workers > 1:
            self._sync.end_epoch()
            self._sync.average(self._exec_group.aux_arrays)
        self._params_dirty = True
        refuse_diverged(self._exec_group.changing_weights())
