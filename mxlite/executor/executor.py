"""Executor: a graph bound to arrays."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .. import engine, tape
from ..base import MXNetError, Shape, as_dtype, as_list, is_float
from ..context import Context, as_context
from ..graph import Graph, Node, Output, infer
from ..graph.storage import infer_storage
from ..ndarray import NDArray, array, wrap, zeros
from ..ndarray.cell import assign_all, stored_in
from ..ndarray.delivery import deliver
from ..tape import Scope, Sink
from . import binding
from .labels import LabelCheck
from .plan import Plan, downstream


class Executor:
    """A symbol bound to arrays, by `bind` or `simple_bind`.

    The arrays stay live: `forward` reads what `arg_arrays` hold then and overwrites `outputs`, and `backward` writes
    into `grad_arrays` and `aux_arrays`.
    """

    def __init__(
        self,
        symbol: Any,
        ctx: Context,
        args: Any,
        args_grad: Any = None,
        grad_req: Any = "write",
        aux_states: Any = None,
        group2ctx: Mapping[str, Context] | None = None,
        retain_grads: Sequence[str] | None = None,
        compute_dtype: Any = None,
    ) -> None:
        graph = self._graph = symbol.graph
        self._symbol, self._ctx, self._group2ctx = symbol, as_context(ctx), group2ctx
        self._grad_req = binding.requests(grad_req, [node.name for node in graph.arguments])
        self.arg_arrays: list[NDArray] = binding.in_order(args, graph.arguments, "args")
        self.grad_arrays: list[Any] = binding.in_order(args_grad, graph.arguments, "args_grad", optional=True)
        self.aux_arrays: list[NDArray] = binding.in_order(aux_states, graph.aux, "aux_states")
        bound = dict(zip(graph.arguments + graph.aux, self.arg_arrays + self.aux_arrays))
        self._arrays = [bound[node] for node in graph.variables]
        self._compute_dtype = None if compute_dtype is None else as_dtype(compute_dtype)
        if self._compute_dtype is not None and not is_float(self._compute_dtype):
            raise MXNetError(f"compute_dtype must be a floating-point type such as 'bfloat16', not {compute_dtype!r}.")

        shapes, dtypes = ({node.name: getattr(item, key) for node, item in bound.items()} for key in ("shape", "dtype"))
        inferred = infer(graph, shapes, dtypes, complete=True)
        stypes = infer_storage(graph, inferred.shapes, {node.name: item.stype for node, item in bound.items()}).outputs

        def zeros_for(output: Output) -> NDArray:
            # A Python operator may not know its shapes before it runs.
            shape = inferred.shapes[output] if inferred.knows(output) else (0,)
            return zeros(shape, self._ctx, inferred.dtypes[output], stypes.get(output) if all(shape) else None)

        self.outputs = list(map(zeros_for, graph.heads))
        internals = {item.name: item for node in graph.nodes if node.operation for item in node.outputs}
        retained = list(dict.fromkeys(as_list(retain_grads or [])))
        binding.check_names(retained, list(internals), "internal outputs")
        self._retained = {name: Sink(zeros_for(internals[name]), add=False) for name in retained}
        # MXNet runs a loss layer's backward pass even if no gradient reaches it, as behind BlockGrad.
        shown = set(graph.heads)
        self._inner_losses = [item for item in internals.values() if item not in shown and _ignores_head(item)]
        extra = [*self._inner_losses, *(internals[name] for name in retained)]
        heads = [*graph.heads, *dict.fromkeys(item for item in extra if item not in shown)]
        self._taps = [heads.index(internals[name]) for name in retained]
        self._plan = Plan(Graph(heads), self._taps, self._compute_dtype)
        self._attach_gradients()
        self._check_labels = LabelCheck(graph)
        self._monitor: tuple[Callable[[bytes, NDArray], Any], list[str], Plan] | None = None
        # The mode and random numbers of the latest forward pass, and its recording until backward uses that up.
        self._latest: tuple[bool, list[Sequence[int]]] | None = None
        self._recording: tuple[list[Any], list[Any], list[engine.Value]] | None = None

    def _attach_gradients(self) -> None:
        graph, leaves = self._graph, {}
        # Tied weights share a gradient array, which then gets the sum.
        sinks: dict[int, Sink] = {}
        for node, data, grad, request in zip(graph.arguments, self.arg_arrays, self.grad_arrays, self._grad_req):
            if grad is not None and request != "null":
                if grad.shape != data.shape:
                    raise MXNetError(f"{node.name} has shape {data.shape}, but its gradient array has {grad.shape}.")
                sink = sinks.setdefault(id(grad), Sink(grad, add=True))
                sink.add &= request == "add"
                leaves[node] = tape.leaf(self._ctx, sink)
        self._parents = [leaves.get(node) for node in graph.variables]
        self._differentiates = bool(leaves or self._retained)
        self._plan.only_predicts = not self._differentiates
        sources = [*leaves, *(self._plan.graph.heads[at].node for at in self._taps)]
        needy = downstream(graph, sources, lambda operation: operation.op.differentiable and not operation.is_loss)
        self._needs_head = [head.node in needy and not _is_loss(head) and not _is_flat(head) for head in graph.heads]

    # Arrays by name

    @property
    def arg_dict(self) -> dict[str, NDArray]:
        """The arguments by name."""
        return _by_name([node.name for node in self._graph.arguments], self.arg_arrays)

    @property
    def grad_dict(self) -> dict[str, Any]:
        """The arguments' gradients by name, with None where there is none."""
        return _by_name([node.name for node in self._graph.arguments], self.grad_arrays)

    @property
    def aux_dict(self) -> dict[str, NDArray]:
        """The auxiliary states by name."""
        return _by_name([node.name for node in self._graph.aux], self.aux_arrays)

    @property
    def output_dict(self) -> dict[str, NDArray]:
        """The outputs by name."""
        return _by_name([head.name for head in self._graph.heads], self.outputs)

    def get_internal_grads(self) -> dict[str, NDArray]:
        """Return the gradients of the internal outputs in `retain_grads`, from the latest backward pass."""
        return {name: sink.array for name, sink in self._retained.items()}

    # Running

    def forward(self, is_train: bool = False, **kwargs: Any) -> list[NDArray]:
        """Copy the inputs given by name into their arrays, compute the outputs and return them."""
        if kwargs:
            self._copy_in(kwargs)
        is_train = bool(is_train)
        self._recording = None
        if is_train:
            engine.report(engine.Event.TRAINING_PASS)
        self._latest = is_train, self._plan.draw()
        if self._monitor is not None:
            values = self._run_monitored(*self._monitor)
        elif is_train and self._differentiates:
            values = self._record()
        else:
            values = self._plan.run(self._arrays, None, self._ctx, *self._latest)[0]
        if self._plan.has_python:
            self.outputs[:] = [
                output if output._spec is engine.spec(value.spec.shape, value.spec.dtype) else wrap(value, self._ctx)
                for output, value in zip(self.outputs, values)
            ]
        assign_all(self.outputs, values)
        if not is_train:
            engine.report(engine.Event.RESULT)
        return self.outputs

    def _copy_in(self, inputs: Mapping[str, Any]) -> None:
        targets = self.arg_dict
        for name, source in inputs.items():
            if name not in targets:
                raise TypeError(f"{name!r} is not an argument of the symbol, which has {', '.join(targets)}.")
            if not isinstance(source, (NDArray, np.ndarray)):
                raise ValueError(f"{name} must be an NDArray or a NumPy array, not {type(source).__name__}.")
            if source.shape != targets[name].shape:
                raise ValueError(
                    f"{name} is bound with shape {targets[name].shape}, not {source.shape}: see reshape()."
                )
        with Scope(False, None):
            for name, source in inputs.items():
                targets[name][:] = source

    def _record(self) -> list[engine.Value]:
        """Run the latest forward pass on the tape."""
        assert self._latest is not None
        arguments = stored_in(self._arrays)
        values, nodes, entries = self._plan.run(self._arrays, self._parents, self._ctx, *self._latest)
        for at, sink in zip(self._taps, self._retained.values()) if self._taps else ():
            nodes[at][0].tap(nodes[at][1], sink)
        self._recording = nodes, entries, arguments
        return values

    def backward(self, out_grads: Any = None, is_train: bool = True) -> None:
        """Compute the gradients for the latest forward pass, and write or add them as `grad_req` says.

        `out_grads` has a gradient for each output, as a list or by name; those of loss layers can be left out.
        Operators are differentiated in the mode that they ran in; `is_train` is what Python operators are told.
        """
        if self._latest is None:
            # Head gradients can be pulled back through the arguments as they are. A loss without any is a slip.
            if out_grads is None:
                raise MXNetError("backward() needs the results of a forward pass: call forward(is_train=True) first.")
            self.forward(is_train)
        gradients = self._head_gradients(out_grads) + [None] * len(self._inner_losses)
        if not self._differentiates:
            return
        self._check_labels(self._arrays)
        if self._recording is None:
            # On a GPU a forward pass moves the averages, which this repeat of it must not do again.
            averages = self.aux_arrays if self._ctx.device_type == "gpu" else []
            before = [item.value for item in averages]
            self._record()
            assign_all(averages, before)
        assert self._recording is not None
        nodes, entries, arguments = self._recording
        # As in MXNet, backward reads the arguments as they are now, so a label can be chosen after forward.
        if (present := stored_in(self._arrays)) != arguments:
            arguments[:] = present
            for stage, entry in zip(self._plan.stages, entries):
                entry.inputs = [
                    present[slot] if slot < len(present) and not value.spec.stype else value
                    for slot, value in zip(stage.inputs, entry.inputs)
                ]
        # Holding on to the weights would make the update copy them, so a second backward pass runs forward again.
        # That is not done to the user's Python.
        if not self._plan.has_python:
            self._recording = None
        deliver(*tape.backward(list(zip(nodes, gradients)), self._plan.has_python, bool(is_train)))

    def _head_gradients(self, out_grads: Any) -> list[tape.Traced | None]:
        heads = self._graph.heads
        if out_grads is None and not any(self._needs_head):
            return [None] * len(heads)
        if isinstance(out_grads, Mapping):
            binding.check_names(out_grads, [head.name for head in heads], "outputs")
            out_grads = [out_grads.get(head.name) for head in heads]
        given = [] if out_grads is None else as_list(out_grads)
        if len(given) > len(heads):
            raise MXNetError(f"backward() got {len(given)} head gradients for {len(heads)} outputs.")
        found: list[tape.Traced | None] = []
        for head, output, needed, gradient in zip(heads, self.outputs, self._needs_head, given + [None] * len(heads)):
            if gradient is None and needed:
                raise MXNetError(
                    f"backward() needs a head gradient for {head.name}, which is not a loss. Pass out_grads, or wrap "
                    "the output in MakeLoss to minimize it, or in BlockGrad to leave it out."
                )
            if gradient is not None and not isinstance(gradient, NDArray):
                raise TypeError(f"The gradient of {head.name} must be an NDArray, not {type(gradient).__name__}.")
            if gradient is not None and gradient.shape != output.shape:
                if needed:
                    raise MXNetError(f"{head.name} has shape {output.shape}, but its gradient has {gradient.shape}.")
                gradient = None
            found.append(None if gradient is None else (gradient.astype(output.dtype, copy=False).value, None))
        return found

    def zero_grad(self) -> None:
        """Set every gradient array to zero, in place."""
        with Scope(False, None):
            for grad in (*self.grad_arrays, *self.get_internal_grads().values()):
                if grad is not None:
                    grad[:] = 0

    def release(self) -> None:
        """Free what the latest forward pass kept for backward. A later `backward` computes it again."""
        self._recording = None

    # Watching

    def set_monitor_callback(self, callback: Callable[[bytes, NDArray], Any] | None, monitor_all: bool = False) -> None:
        """Have each forward pass call `callback(name, array)` for every operator's outputs, or its inputs too.

        Names are bytes, as in MXNet. None removes the callback.
        """
        if callback is None:
            self._monitor = None
            return
        watched: list[tuple[str, Output]] = []
        for node in self._graph.nodes:
            if node.operation is None:
                continue
            if monitor_all:
                op = node.operation.op
                is_numbered = len(op.array_names) == 1 and not (op.variadic or op.names_input)
                for name, source in zip(("input0",) if is_numbered else node.operation.input_names, node.inputs):
                    if source.node.operation is None:
                        watched.append((source.name, source))
                    watched.append((f"{node.name}_{name}", source))
            watched += [(item.name, item) for item in node.outputs]
        # The plan's heads come first, so that the variables, the taps and the random numbers stay the same.
        graph = Graph([*self._plan.graph.heads, *(item for _, item in watched)])
        self._monitor = callback, [name for name, _ in watched], Plan(graph, self._taps, self._compute_dtype)

    def _run_monitored(self, callback: Callable[..., Any], names: list[str], plan: Plan) -> list[engine.Value]:
        assert self._latest is not None
        is_train, draws = self._latest
        values = plan.run(self._arrays, None, self._ctx, is_train, [*draws, *plan.draw()[len(draws) :]])[0]
        for name, value in zip(names, values[len(self._plan.heads) :]):
            callback(name.encode(), wrap(value, self._ctx))
        return values

    def debug_str(self) -> str:
        """Describe the graph and the bound arrays."""
        arrays = "".join(f"\n{node.name}: {item._spec}" for node, item in zip(self._graph.variables, self._arrays))
        return self._symbol.debug_str() + arrays

    def get_optimized_symbol(self) -> Any:
        """Return the symbol. Its optimized form exists only inside the compiler."""
        return self._symbol

    # Other arrays

    def copy_params_from(
        self,
        arg_params: Mapping[str, NDArray],
        aux_params: Mapping[str, NDArray] | None = None,
        allow_extra_params: bool = False,
    ) -> None:
        """Copy arrays by name into the arguments and auxiliary states, converting their dtypes."""
        pairs = []
        for given, targets, what in ((arg_params, self.arg_dict, "arguments"), (aux_params, self.aux_dict, "states")):
            for name, source in (given or {}).items():
                if name not in targets:
                    if not allow_extra_params:
                        raise ValueError(f"{name!r} is not among the {what}. Pass allow_extra_params=True to skip it.")
                elif source.shape != targets[name].shape:
                    raise MXNetError(f"{name} is bound with shape {targets[name].shape}, not {source.shape}.")
                else:
                    target = targets[name]
                    copy = array(source, target.context, target.dtype)
                    pairs.append((target, copy.stored if copy.stype == target.stype else copy.value))
        assign_all([target for target, _ in pairs], [value for _, value in pairs])

    def reshape(self, partial_shaping: bool = False, allow_up_sizing: bool = False, **kwargs: Any) -> "Executor":
        """Return an executor for other input shapes, whose arrays share this one's memory unless they are larger.

        `partial_shaping` lets arrays that are not named change their shape, and `allow_up_sizing` lets arrays grow.
        """
        graph = self._graph
        spare = binding.spare_names(kwargs, graph)
        dtypes = {node.name: item.dtype for node, item in zip(graph.variables, self._arrays)}
        inferred = infer(graph, {name: tuple(shape) for name, shape in kwargs.items()}, dtypes)
        binding.require_shapes(graph, inferred, spare)
        for node, old in zip(graph.variables, self._arrays):
            shape = inferred.shapes[Output(node, 0)]
            change = f"{node.name} would change its shape from {old.shape} to {shape}"
            if shape != old.shape and node.name not in kwargs and not partial_shaping:
                raise MXNetError(f"{change}, and lose its values. Name it, or pass partial_shaping=True.")
            if math.prod(shape) > old.size and not allow_up_sizing:
                raise MXNetError(f"{change}, which is larger. Pass allow_up_sizing=True.")

        def resized(nodes: Sequence[Node], arrays: Sequence[Any]) -> list[Any]:
            shapes = (inferred.shapes[Output(node, 0)] for node in nodes)
            return [None if old is None else _resized(old, shape) for old, shape in zip(arrays, shapes)]

        args, grads = (resized(graph.arguments, arrays) for arrays in (self.arg_arrays, self.grad_arrays))
        options = self._group2ctx, list(self._retained), self._compute_dtype
        new = Executor(
            self._symbol, self._ctx, args, grads, self._grad_req, resized(graph.aux, self.aux_arrays), *options
        )
        new.outputs[:] = [_resized(old, output.shape) for old, output in zip(self.outputs, new.outputs)]
        return new


def _resized(array: NDArray, shape: Shape) -> NDArray:
    """Return the first elements of an array in another shape, or new zeros if it has too few."""
    if math.prod(shape) > array.size or (array.stype != "default" and shape != array.shape):
        return zeros(shape, array.context, array.dtype, array.stype)
    return array if shape == array.shape else array._viewed(shape)


def _is_loss(head: Output) -> bool:
    return head.node.operation is not None and head.node.operation.is_loss


def _is_flat(head: Output) -> bool:
    operation = head.node.operation
    return operation is not None and operation.op.flat is not None and head.index in operation.op.flat(operation.attrs)


def _ignores_head(output: Output) -> bool:
    operation = output.node.operation
    return operation is not None and operation.is_loss and not getattr(operation.attrs, "out_grad", False)


def _by_name(names: list[str], arrays: list[Any]) -> dict[str, Any]:
    found = dict(zip(names, arrays))
    if len(found) != len(names):
        repeated = sorted({name for name in names if names.count(name) > 1})
        raise ValueError(f"Several nodes of the symbol share a name: {', '.join(repeated)}. Give each its own.")
    return found
