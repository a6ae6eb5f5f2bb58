"""The side of a symbol that concerns shapes, dtypes and binding."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..base import FLOAT32, MXNetError, Shape, warn
from ..context import Context, as_context
from ..executor import Executor, binding
from ..graph import Output, infer, infer_dtypes
from ..graph.storage import declared, infer_storage
from ..ndarray import NDArray
from ..util import is_np_shape
from .composition import Handle

Groups = tuple[Any, Any, Any]


class Bindable(Handle):
    """Outputs whose graph can be given shapes and arrays."""

    def _given(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """Return what was given in the order of the arguments, or by name, as a dict."""
        if args and kwargs:
            raise ValueError("Give the arguments either by position or by name, not both.")
        if len(args) > len(self.graph.arguments):
            raise MXNetError(f"The symbol has {len(self.graph.arguments)} arguments, but {len(args)} were given.")
        binding.check_names(kwargs, [node.name for node in self.graph.variables], "inputs")
        pairs = zip((node.name for node in self.graph.arguments), args) if args else kwargs.items()
        return {name: item for name, item in pairs if item is not None}

    def _given_shapes(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Shape]:
        given = self._given(args, kwargs)
        for name, shape in given.items():
            if not isinstance(shape, (tuple, list)) or not all(hasattr(size, "__index__") for size in shape):
                raise TypeError(f"The shape of {name} must be a tuple of integers, not {shape!r}.")
        shapes = {name: tuple(map(int, shape)) for name, shape in given.items()}
        return {name: shape for name, shape in shapes.items() if shape or is_np_shape()}

    def _grouped(self, found: Mapping[Output, Any], unknown: Any) -> Groups:
        arguments, aux = ([Output(node, 0) for node in nodes] for nodes in (self.graph.arguments, self.graph.aux))
        return tuple([found.get(item, unknown) for item in items] for items in (arguments, self.heads, aux))  # type: ignore[return-value]

    def infer_shape_partial(self, *args: Any, **kwargs: Any) -> Groups:
        """Like `infer_shape`, but give what is known, with () for an unknown shape and 0 for an unknown size."""
        found = infer(self.graph, self._given_shapes(args, kwargs))
        if not is_np_shape():
            return self._grouped(found.shapes, ())
        marked = {item: tuple(size or -1 for size in shape) for item, shape in found.shapes.items()}
        return self._grouped(marked | {item: found.shapes[item] for item in found.empty}, None)

    def infer_shape(self, *args: Any, **kwargs: Any) -> Groups:
        """Return the shapes of the arguments, outputs and auxiliary states, or three Nones if any stays unknown."""
        found = infer(self.graph, self._given_shapes(args, kwargs))
        unknown = [node.name for node in self.graph.variables if not found.knows(Output(node, 0))]
        if not unknown and all(map(found.knows, self.heads)):
            return self._grouped(found.shapes, None)
        warn(f"The shapes of {', '.join(unknown[:8]) or 'the outputs'} cannot be inferred.")
        return None, None, None

    def infer_type_partial(self, *args: Any, **kwargs: Any) -> Groups:
        """Like `infer_type`, but give what is known, with None for the rest."""
        dtypes = infer_dtypes(self.graph, self._given(args, kwargs))
        return self._grouped({item: dtype.type for item, dtype in dtypes.items()}, None)

    def infer_type(self, *args: Any, **kwargs: Any) -> Groups:
        """Return the dtypes of the arguments, outputs and auxiliary states. Those that nothing decides are float32."""
        given = self._given(args, kwargs)
        known = infer_dtypes(self.graph, given)
        open_ = [node.name for node in self.graph.variables if Output(node, 0) not in known]
        dtypes = infer_dtypes(self.graph, dict.fromkeys(open_, FLOAT32) | given, strict=False) if open_ else known
        return self._grouped({item: dtype.type for item, dtype in dtypes.items()}, FLOAT32.type)

    def bind(
        self,
        ctx: Context,
        args: Any,
        args_grad: Any = None,
        grad_req: Any = "write",
        aux_states: Any = None,
        group2ctx: Mapping[str, Context] | None = None,
        shared_exec: Executor | None = None,
        *,
        retain_grads: Sequence[str] | None = None,
        compute_dtype: Any = None,
    ) -> Executor:
        """Return an executor on the caller's own arrays, each group given as a list or by name.

        Args:
            grad_req: "write", "add" or "null", for all arguments or as a list or dict.
            group2ctx: Where the arrays of each `ctx_group` are allocated. The whole graph computes on `ctx`.
            shared_exec: A hint to share scratch memory, which XLA does by itself.
            retain_grads: Internal outputs whose gradients `get_internal_grads()` should give.
            compute_dtype: A narrower type, such as "bfloat16", for the products of dense and convolutional layers.
        """
        if not isinstance(ctx, Context):
            raise TypeError(f"ctx must be a Context such as mx.cpu(), not {type(ctx).__name__}.")
        return Executor(self, ctx, args, args_grad, grad_req, aux_states, group2ctx, retain_grads, compute_dtype)

    def simple_bind(
        self,
        ctx: Context,
        grad_req: Any = "write",
        type_dict: Mapping[str, Any] | None = None,
        stype_dict: Mapping[str, str] | None = None,
        group2ctx: Mapping[str, Context] | None = None,
        shared_arg_names: Sequence[str] | None = None,
        shared_exec: Executor | None = None,
        shared_buffer: dict[str, NDArray] | None = None,
        *,
        retain_grads: Sequence[str] | None = None,
        compute_dtype: Any = None,
        **kwargs: Any,
    ) -> Executor:
        """Like `bind`, on new arrays of zeros whose shapes are inferred from those given by name.

        The arguments in `shared_arg_names`, their gradients and the auxiliary states are those of `shared_exec`.
        Other arguments come from `shared_buffer` where it has them in their shape, and are added to it where not.
        Shapes for names that the symbol lacks, such as an iterator's label, are passed over.
        `stype_dict` overrides the variables' storage. A weight that is only looked up gets a row_sparse gradient.
        """
        graph, ctx = self.graph, as_context(ctx)
        spare = binding.spare_names(kwargs, graph)
        shapes, types, storage = (
            {name: item for name, item in (given or {}).items() if name not in spare}
            for given in (kwargs, type_dict, stype_dict)
        )
        inferred = infer(graph, self._given_shapes((), shapes), self._given((), types))
        binding.require_shapes(graph, inferred, spare)
        storage = self._given((), storage)
        stypes = {node: storage.get(node.name) or declared(node) for node in graph.variables}
        grad_stypes = infer_storage(graph, inferred.shapes, storage).gradients
        requests = binding.requests(grad_req, [node.name for node in graph.arguments])
        shared_args, shared_grads, shared_aux = dict(shared_buffer or {}), {}, {}
        if shared_exec is not None:
            their_args, their_grads, shared_aux = shared_exec.arg_dict, shared_exec.grad_dict, shared_exec.aux_dict
            for name in set(shared_arg_names or ()).intersection(their_args):
                shared_args[name], shared_grads[name] = their_args[name], their_grads[name]
        args = binding.allocate(graph.arguments, inferred, ctx, group2ctx, shared_args, stypes)
        varied = [node for node, request in zip(graph.arguments, requests) if request != "null"]
        grads = binding.allocate(varied, inferred, ctx, group2ctx, shared_grads, grad_stypes)
        aux = binding.allocate(graph.aux, inferred, ctx, group2ctx, shared_aux, stypes)
        for node, array in zip(graph.arguments, args):
            if node.name in shared_grads and array is not shared_args[node.name]:
                theirs = shared_args[node.name].shape
                raise MXNetError(f"{node.name} needs the shape {array.shape}, but the shared executor's has {theirs}.")
            if shared_buffer is not None and node.name not in shared_grads:
                shared_buffer[node.name] = array
        by_node = dict(zip(varied, grads))
        ordered = [by_node.get(node) for node in graph.arguments]
        return Executor(self, ctx, args, ordered, requests, aux, group2ctx, retain_grads, compute_dtype)

    def eval(self, ctx: Context | None = None, **kwargs: NDArray) -> list[NDArray]:
        """Compute the outputs once, from arrays given by name."""
        return self.bind(as_context(ctx), kwargs, aux_states=kwargs).forward()
