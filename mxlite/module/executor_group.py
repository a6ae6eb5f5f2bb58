"""One executor for each context, each working on its own rows of the batch."""

import contextlib
import functools
import logging
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..base import MXNetError, Shape, as_list, suggest
from ..context import Context
from ..executor import Executor
from ..executor_manager import _split_input_slice
from ..gradients.sources import Gradients
from ..io.desc import DataDesc
from ..kvstore.collective import sum_devices
from ..ndarray import NDArray
from ..ndarray.cell import stored_in
from ..ndarray.sparse_array import as_weight, is_whole
from ..symbol import Symbol
from . import blanks, matching
from .binding import Binding, DeviceArrays, resolve_grad_req
from .grad_lists import GradArrays, by_name
from .inputs import as_descs
from .padding import Padding
from .parameters import as_params, check_params
from .results import Results
from .slicing import _merge_multi_context, as_array, batch_size, part, resized

SHAPES_KEPT = 32
"""How many batch shapes keep their executors, so that going back to one costs nothing."""

_SHAPE = operator.attrgetter("_spec.shape")


class DataParallelExecutorGroup:
    """The executors of a Module. `param_arrays`, `grad_arrays` and `aux_arrays` hold their live arrays, by device."""

    def __init__(
        self,
        symbol: Symbol,
        contexts: Sequence[Context],
        workload: Sequence[float] | None,
        data_shapes: Any,
        label_shapes: Any,
        param_names: Sequence[str],
        for_training: bool,
        inputs_need_grad: bool,
        shared_group: "DataParallelExecutorGroup | None" = None,
        logger: Any = logging,
        fixed_param_names: Sequence[str] | None = None,
        grad_req: Any = "write",
        state_names: Sequence[str] | None = None,
        group2ctxs: Any = None,
        retain_grads: Sequence[str] = (),
        compute_dtype: Any = None,
        declared_labels: Sequence[str] = (),
    ) -> None:
        self.symbol, self.contexts, self.logger = symbol, list(contexts), logger
        self.workload = list(workload or [1] * len(contexts))
        self.for_training, self.inputs_need_grad = for_training, inputs_need_grad
        self.param_names, self.fixed_param_names = list(param_names), list(fixed_param_names or ())
        self.state_names, self.retain_grads = list(state_names or ()), list(retain_grads)
        self.arg_names, self.aux_names = symbol.list_arguments(), symbol.list_auxiliary_states()
        self.output_names = symbol.list_outputs()
        self.num_outputs = len(self.output_names)
        self.output_layouts = [DataDesc.get_batch_axis(symbol[at].attr("__layout__")) for at in range(self.num_outputs)]
        self.group2ctxs = _prepare_group2ctxs(group2ctxs, len(contexts))
        self._compute_dtype, self._declared_labels = compute_dtype, list(declared_labels)
        self._needed = blanks.shaping_outputs(symbol.graph)
        # Under label_names=None a loss layer's label counts as a parameter.
        self._labels = [name for name in declared_labels if name in self.arg_names] or [
            name for name in self.param_names if name.endswith("label")
        ]
        self._has_weights = False
        self.results = Results(symbol, self.output_layouts, self._declared_labels)

        wanted = set(param_names) - set(self.fixed_param_names)
        if inputs_need_grad:
            wanted.update(desc.name for desc in as_descs(data_shapes, "data_shapes"))
        self.grad_req = resolve_grad_req(grad_req if for_training else "null", self.arg_names, wanted)
        self._devices: list[DeviceArrays] = [DeviceArrays(ctx) for ctx in contexts]
        if shared_group is not None:
            if shared_group.contexts != self.contexts:
                raise MXNetError(f"shared_module is on {shared_group.contexts}, but this module is on {self.contexts}.")
            self._devices = shared_group._devices
        self._bindings: dict[Any, Binding] = {}
        self._monitors: list[Any] = []
        self.execs: list[Executor] = []
        self.reshape(data_shapes, label_shapes)

        self.param_arrays = [[device.weights[name] for device in self._devices] for name in self.param_names]
        self.aux_arrays = [[device.weights[name] for device in self._devices] for name in self.aux_names]
        self.grad_arrays: Any = self._gradients(self.param_names) if for_training else None

    def __getstate__(self) -> dict[str, Any]:
        """Keep the weights, gradients and states. The executors are bound again."""
        live: dict[str, Any] = {"_bindings": {}, "_binding": None, "_monitors": [], "execs": []}
        live["results"] = Results(self.symbol, self.output_layouts, self._declared_labels)
        return {**vars(self), **live, "logger": logging.root if self.logger is logging else self.logger}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.reshape(self.data_shapes, self.label_shapes)

    def reshape(self, data_shapes: Any, label_shapes: Any) -> None:
        """Switch to executors for other input shapes, on the same parameters and gradients."""
        data = as_descs(data_shapes, "data_shapes")
        labels = as_descs(label_shapes, "label_shapes") if label_shapes else None
        key = tuple((*desc, desc.dtype, desc.layout) for desc in data + (labels or []))
        self._switch(self._bindings.get(key) or self._bind(data, labels), key)

    def _bind(self, data: list[DataDesc], labels: list[DataDesc] | None) -> Binding:
        descs = data + (labels or [])
        axes = [DataDesc.get_batch_axis(desc.layout) for desc in descs]
        slices = _split_input_slice(batch_size(descs, axes, len(self.contexts)), self.workload)
        execs = [
            device.bind(
                self.symbol,
                descs if len(slices) == 1 else [resized(desc, rows.stop - rows.start) for desc in descs],
                self.param_names,
                self.state_names,
                self.grad_req,
                group2ctx=group2ctx,
                retain_grads=self.retain_grads,
                compute_dtype=self._compute_dtype,
            )
            for device, rows, group2ctx in zip(self._devices, slices, self.group2ctxs)
        ]
        feeds = [
            [(rows, exe.arg_dict[desc.name]) for rows, exe in zip(slices, execs) if desc.name in self.arg_names]
            for desc in descs
        ]
        unused = [name for name in self.param_names if name not in self._needed]
        arrays = execs[0].arg_dict
        batch_axes = {desc.name: axis for desc, axis in zip(descs, axes)} | dict.fromkeys(self.state_names, 0)
        paddings = [
            Padding(
                rows.stop - rows.start,
                {name: (array, batch_axes[name]) for name, array in exe.arg_dict.items() if name in batch_axes},
                functools.partial(device.predict, self.symbol, self.param_names, self._compute_dtype),
            )
            for device, rows, exe in zip(self._devices, slices, execs)
        ]
        return Binding(
            data, labels, slices, execs, feeds, {name: arrays[name] for name in self._labels + unused}, [], paddings
        )

    def _switch(self, binding: Binding, key: Any) -> None:
        # Until the last line, an interrupt leaves `forward` to finish the switch.
        self._shapes: list[Shape] = []
        self._bindings.pop(key, None)
        self._bindings[key] = binding
        if len(self._bindings) > SHAPES_KEPT:
            del self._bindings[next(iter(self._bindings))]
        if self.execs is not binding.execs:
            self.suspend()
        self._binding = binding
        self.results.expect(binding)
        self.data_shapes, self.label_shapes, self.slices, self.execs, self._feeds, *_ = binding
        descs, count = self.data_shapes + (self.label_shapes or []), len(self.data_shapes)
        names, self._axes = [desc.name for desc in descs], [DataDesc.get_batch_axis(desc.layout) for desc in descs]
        self.data_names, self.label_names = names[:count], names[count:]
        self.data_layouts, self.label_layouts = self._axes[:count], self._axes[count:]
        self.data_arrays, self.label_arrays = self._feeds[:count], self._feeds[count:] or None
        self._label_targets = [target for feed in self._feeds[count:] for _, target in feed]
        self.batch_size = self.slices[-1].stop
        self.state_arrays = [[exe.arg_dict[name] for exe in self.execs] for name in self.state_names]
        self.input_grad_arrays: Any = self._gradients(self.data_names) if self.inputs_need_grad else None
        self.resume()
        self._shapes = [desc.shape for desc in descs]

    def suspend(self) -> None:
        """Free the activations and pause the monitors, while another shape or bucket is in use."""
        for exe in self.execs:
            exe.release()
            for monitor in self._monitors:
                if hasattr(monitor, "uninstall"):
                    monitor.uninstall(exe)

    def resume(self) -> None:
        """Undo `suspend`."""
        for monitor in self._monitors:
            for exe in self.execs:
                monitor.install(exe)

    def install_monitor(self, mon: Any) -> None:
        """Let a Monitor watch the executors, those for later shapes included."""
        if not hasattr(mon, "install"):
            raise MXNetError(f"Expected a monitor such as mx.mon.Monitor(100), not {mon!r}.")
        if mon not in self._monitors:
            self._monitors.append(mon)
        self.resume()

    def _gradients(self, names: Sequence[str]) -> GradArrays:
        held = [exe.grad_dict for exe in self.execs]
        return GradArrays(names, [[grads.get(name) for grads in held] for name in names])

    def set_params(
        self,
        arg_params: Mapping[str, NDArray] | None,
        aux_params: Mapping[str, NDArray] | None,
        allow_extra: bool = False,
    ) -> None:
        """Copy parameters to every device. If one does not fit, none is copied."""
        writes = []
        for given, kind, names in ((arg_params, "arg", self.arg_names), (aux_params, "aux", self.aux_names)):
            params, known = as_params(given, f"{kind}_params"), set(names)
            for name in () if allow_extra else params.keys() - known:
                raise ValueError(
                    f"The symbol has no parameter named {name!r}.{suggest(name, names)} "
                    "Pass allow_extra=True to leave out such names."
                )
            targets = {name: self._copies(name) for name in params if name in known}
            sources = check_params(params, {name: copies[0] for name, copies in targets.items()})
            writes += [(source, target) for name, source in sources.items() for target in targets[name]]
        for source, target in writes:
            source.copyto(target)

    def _copies(self, name: str) -> list[NDArray]:
        if name in self._devices[0].weights:
            return [device.weights[name] for device in self._devices]
        return [exe.arg_dict[name] for exe in self.execs]

    def get_params(self, arg_params: dict[str, NDArray], aux_params: dict[str, NDArray]) -> None:
        """Write each parameter's mean over the devices into the arrays of the two dicts."""
        means = sum_devices(self.param_arrays + self.aux_arrays)
        places = [(arg_params, name) for name in self.param_names] + [(aux_params, name) for name in self.aux_names]
        for (params, name), total, (own, *_) in zip(places, means, self.param_arrays + self.aux_arrays):
            mean = total if len(self.execs) == 1 else total / len(self.execs)
            if name in params and is_whole(params[name]) == is_whole(own):
                mean.copyto(params[name])
            else:
                params[name] = as_weight(mean, own.stype).copyto(Context("cpu"))

    def changing_weights(self) -> dict[str, NDArray]:
        """Return the first device's arrays that training changes. A fixed one may hold infinity, as masks do."""
        trained = [name for name in self.param_names if self.grad_req[name] != "null"]
        return {name: self._devices[0].weights[name] for name in trained + self.aux_names}

    def missing_weights(self) -> list[str]:
        """Return the parameters that the outputs depend on and that have never been given a value."""
        weights = self._devices[0].weights
        names = (name for name in self.param_names + self.aux_names if not name.endswith("label"))
        return blanks.blank_among({name: weights[name] for name in names if name in self._needed})

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        """Copy a batch in and run the executors, first switching to its shapes if they differ."""
        is_train = self.for_training if is_train is None else is_train
        if not self._has_weights:
            blanks.refuse_weights(self.missing_weights())
            self._has_weights = True
        with self.results.callers.lock:
            self.results.take_turn()
            arrays = self._batch_arrays(data_batch)
            shapes = list(map(_SHAPE, arrays))
            if shapes != self._shapes[: len(shapes)]:
                self._follow(shapes)
            if self._labels and not self.label_names and (is_train or not self._needed.isdisjoint(self._labels)):
                arrays = self._with_labels(data_batch) or arrays
            if len(self.execs) == 1:
                for array, feed in zip(arrays, self._feeds):
                    for _, target in feed:
                        array.copyto(target)
            else:
                for array, axis, feed in zip(arrays, self._axes, self._feeds):
                    for rows, target in feed:
                        part(array, axis, rows).copyto(target)
            if len(arrays) < len(self._feeds):
                self._drop_labels(self._feeds[len(arrays) :])
            elif self.label_arrays:
                self._binding.last_labels[:] = stored_in(self._label_targets)
            parts = data_batch if isinstance(data_batch, list) else [data_batch]
            # Training learns from the rows that pad a batch, so its metric counts them.
            pad = 0 if is_train else sum(getattr(each, "pad", 0) or 0 for each in parts)
            served = matching.served_names(parts[0], "label", self.label_names or self._declared_labels)
            self.results.expect(self._binding, pad, served)
            for exe in self.execs:
                exe.forward(is_train=is_train)

    def _drop_labels(self, feeds: list[list[tuple[slice, NDArray]]]) -> None:
        """Keep an earlier batch's labels from standing in for missing ones. What the program wrote there stays."""
        for feed in feeds:
            for _, target in feed:
                if target.stored in self._binding.last_labels:
                    blanks.blank(target.shape, target.context, target.dtype, target.stype, is_weight=False).copyto(
                        target
                    )

    def _batch_arrays(self, batch: Any) -> list[NDArray]:
        """Return a batch's inputs and then its labels. A list of batches, one for each device, is joined."""
        if isinstance(batch, list) and batch and hasattr(batch[0], "data") and isinstance(batch[0].data, (list, tuple)):
            return _merge_multi_context(list(zip(*map(self._batch_arrays, batch))), self._axes)
        data = getattr(batch, "data", None)
        if not isinstance(data, (list, tuple)):
            raise MXNetError(f"forward takes a batch, mx.io.DataBatch([array, ...]), not {type(batch).__name__}.")
        if len(data) < len(self.data_names):
            raise MXNetError(f"The batch has {len(data)} data arrays, but the module takes {self.data_names}.")
        given = (
            *matching.in_order(batch, "data", self.data_names),
            *matching.in_order(batch, "label", self.label_names),
        )
        return [array if type(array) is NDArray else as_array(array) for array in given]

    def _with_labels(self, batch: Any) -> list[NDArray] | None:
        """Bind the labels that a batch brings to a module that was bound without any, and return all its arrays."""
        if len(getattr(batch, "label", None) or ()) != len(self._labels):
            return None
        named = zip(self._labels, matching.in_order(batch, "label", self._labels))
        layout = "TN" if self.data_layouts[0] == 1 else "NCHW"
        descs = [
            DataDesc(name, label.shape, self._binding.labels[name].dtype, layout if label.ndim > 1 else "N")
            for name, label in named
        ]
        # Labels that do not fit are refused only where they are needed.
        with contextlib.suppress(MXNetError):
            self.reshape(self.data_shapes, descs)
        return self._batch_arrays(batch)

    def _follow(self, shapes: list[Shape]) -> None:
        """Reshape to a batch. The labels that it lacks take the shapes that suit its data."""
        count = len(self.data_shapes)
        descs = self.data_shapes + (self.label_shapes or [])
        given = [desc._replace(shape=shape) for desc, shape in zip(descs, shapes)]
        if absent := descs[len(given) :]:
            rows = batch_size(given, self._axes, len(self.contexts))
            known = {desc.name: desc.shape for desc in given if desc.name in self.arg_names}
            inferred = dict(zip(self.arg_names, self.symbol.infer_shape_partial(**known)[0]))
            for desc in absent:
                shape = inferred.get(desc.name)
                given.append(desc._replace(shape=shape) if shape and 0 not in shape else resized(desc, rows))
        self.reshape(given[:count], given[count:])

    def backward(self, out_grads: Any = None) -> None:
        """Run the backward pass on every device, with each one's rows of `out_grads`."""
        if not self.for_training:
            raise MXNetError(
                "backward() needs a module bound for training: call bind(..., for_training=True, force_rebind=True)."
            )
        blanks.refuse_labels(blanks.blank_among(self._binding.labels), "backward()")
        if out_grads is None:
            for exe in self.execs:
                exe.backward()
            return
        heads = [as_array(head) for head in as_list(out_grads)]
        starts = [0] * len(heads)
        for exe, ctx in zip(self.execs, self.contexts):
            own = list(heads)
            if len(self.execs) > 1:
                # An output may have several rows for each of the batch's, so the batch's slices do not serve.
                for at, (head, output, axis) in enumerate(zip(heads, exe.outputs, self.output_layouts)):
                    rows = slice(starts[at], starts[at] + output.shape[axis])
                    own[at], starts[at] = part(head, axis, rows), rows.stop
            exe.backward([head.as_in_context(ctx) for head in own] or None)

    def zero_grad(self) -> None:
        """Set the gradients of parameters and inputs to zero, in place, on every device and for every shape."""
        for binding in self._bindings.values():
            for exe in binding.execs:
                exe.zero_grad()
        for name, copies in self.named_gradients().items():
            for array, device in zip(copies, self._devices):
                if array is not device.grads.get(name):  # the program has put an array of its own in the list
                    array[:] = 0

    def named_gradients(self) -> Gradients:
        """Return each parameter's gradient arrays, for `mx.gradients`."""
        return by_name(self.param_names, self.grad_arrays) if self.for_training else {}

    @property
    def _total_exec_bytes(self) -> int:
        """The size of the bound arrays, which programs log. XLA's scratch memory is not in it."""
        held = (array for exe in self.execs for array in (*exe.arg_arrays, *exe.grad_arrays, *exe.aux_arrays))
        return sum(array.size * np.dtype(array.dtype).itemsize for array in held if array is not None)

    def get_output_shapes(self) -> list[tuple[str, Shape]]:
        """Return the name of each output, and its shape once merged."""
        shapes = []
        for name, parts, axis in zip(self.output_names, self.get_outputs(False), self.output_layouts):
            shape = list(parts[0].shape)
            if axis >= 0 and len(parts) > 1:
                shape[axis] = sum(array.shape[axis] for array in parts)
            shapes.append((name, tuple(shape)))
        return shapes

    def get_outputs(self, merge_multi_context: bool = True, begin: int = 0, end: int | None = None) -> list[Any]:
        """Return the outputs, either joined along the batch axis or each as a list by device."""
        return self.results.outputs(merge_multi_context, slice(begin, end))

    def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]:
        """Return the gradients of the data, in the manner of `get_outputs`."""
        if not self.inputs_need_grad:
            raise MXNetError("get_input_grads() needs bind(..., inputs_need_grad=True).")
        arrays = self.input_grad_arrays
        return _merge_multi_context(arrays, self.data_layouts) if merge_multi_context else arrays

    def get_internal_grads(self, merge_multi_context: bool = True) -> dict[str, Any]:
        """Return the gradients of the outputs named in `retain_grads`, in the manner of `get_outputs`."""
        held = [exe.get_internal_grads() for exe in self.execs]
        arrays: list[Any] = [[grads[name] for grads in held] for name in held[0]]
        if merge_multi_context:
            axes = [0] * len(arrays)
            if len(self.execs) > 1:
                internals = self.symbol.get_internals()
                axes = [DataDesc.get_batch_axis(internals[name].attr("__layout__")) for name in held[0]]
            arrays = _merge_multi_context(arrays, axes)
        return dict(zip(held[0], arrays))

    def get_states(self, merge_multi_context: bool = True) -> list[Any]:
        """Return the arrays named in `state_names`, in the manner of `get_outputs`."""
        arrays = self.state_arrays
        return _merge_multi_context(arrays, [0] * len(arrays)) if merge_multi_context else arrays

    def set_states(self, states: Any = None, value: float | None = None) -> None:
        """Set the states from arrays, each whole or as a list by device, or else all to one number."""
        if (states is None) == (value is None):
            raise MXNetError("set_states takes either states or value.")
        if states is not None and len(states) != len(self.state_names):
            raise MXNetError(f"set_states got {len(states)} states, but state_names is {self.state_names}.")
        for at, copies in enumerate(self.state_arrays):
            for device, (rows, target) in enumerate(zip(self.slices, copies)):
                if states is None:
                    target[:] = value
                elif isinstance(states[at], (list, tuple)):
                    states[at][device].copyto(target)
                else:
                    part(states[at], 0 if len(copies) > 1 else -1, rows).copyto(target)

    def update_metric(self, eval_metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        """Update a metric once for each device. With `pre_sliced`, `labels` has a list for each device."""
        if not hasattr(eval_metric, "update_dict"):
            raise MXNetError(f"update_metric takes a metric object such as mx.metric.Accuracy(), not {eval_metric!r}.")
        unfed = blanks.blank_among(self._binding.labels)
        blanks.refuse_labels([name for name in unfed if name in self._needed], "Scoring these outputs")
        self.results.score(eval_metric, labels, pre_sliced)


def _prepare_group2ctxs(group2ctxs: Any, count: int) -> list[Any]:
    """Return a dict from group name to context, or None, for each of `count` devices."""
    if isinstance(group2ctxs, Mapping):
        lists = {group: as_list(contexts) for group, contexts in group2ctxs.items()}
        if all(len(contexts) in (1, count) for contexts in lists.values()):
            return [{group: contexts[at % len(contexts)] for group, contexts in lists.items()} for at in range(count)]
    elif group2ctxs is None or len(group2ctxs) == count:
        return list(group2ctxs or [None] * count)
    raise MXNetError(f"group2ctxs must give each group one context, or one for each of the module's {count}.")
