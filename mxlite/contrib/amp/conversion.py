"""Writing mixed precision into a graph, as `amp_cast` nodes."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ... import ops
from ...base import BFLOAT16, CODE_BY_DTYPE, FLOAT32, MXNetError, as_dtype, as_list, suggest
from ...gluon import HybridBlock, SymbolBlock
from ...graph import Graph, Node, Output
from ...graph.nodes import operation_for
from ...module import BucketingModule
from ...ndarray import NDArray
from ...symbol import Symbol

Names = Sequence[str] | None
# An operator, one of its attributes, and the values of that attribute for which the operator stays float32.
Conditions = Sequence[tuple[str, str, Sequence[Any]]] | None
Params = Mapping[str, NDArray]


def half_dtype(dtype: Any) -> np.dtype:
    """Return the 16-bit dtype that a name or type stands for."""
    if as_dtype(dtype) not in (np.dtype("float16"), BFLOAT16):
        raise MXNetError(f"target_dtype must be 'float16' or 'bfloat16', not {dtype!r}.")
    return as_dtype(dtype)


def _chooser(narrow: Names, wide: Names, conditions: Conditions, excluded: Collection[str]) -> Callable[[Node], bool]:
    """Return the test of whether a node is computed in 16 bits."""
    chosen, kept = ({ops.find(name).name for name in names or ()} for names in (narrow, wide))
    if chosen & kept:
        raise MXNetError(f"{min(chosen & kept)} is in both target_dtype_ops and fp32_ops: choose one.")
    cases = {(ops.find(name).name, key, str(value)) for name, key, values in conditions or () for value in values}

    def is_narrow(node: Node) -> bool:
        if node.operation is None or node.name in excluded or node.operation.op.name in kept:
            return False
        op, attrs = node.operation.op, vars(node.operation.attrs)
        if any((op.name, key, str(value)) in cases for key, value in attrs.items()):
            return False
        return op.multiplies if narrow is None else op.name in chosen

    return is_narrow


def _narrowable(node: Node) -> list[int]:
    """Return the positions of a node's inputs that are neither indices nor running averages."""
    assert node.operation is not None
    op, names = node.operation.op, node.operation.input_names
    return [at for at, name in enumerate(names) if name not in op.loose and name not in op.aux]


def _cast(source: Output, dtype: np.dtype, name: str) -> Output:
    attrs = {"dtype": dtype.name}
    return Output(Node(operation_for(ops.find("amp_cast"), attrs, name, 1), name, attrs, [source]), 0)


def convert_symbol(
    sym: Symbol,
    target_dtype: Any = "float16",
    target_dtype_ops: Names = None,
    fp32_ops: Names = None,
    conditional_fp32_ops: Conditions = None,
    excluded_sym_names: Names = None,
    data_names: Names = None,
    cast_optional_params: bool = False,
) -> Symbol:
    """Return a float32 graph with its products, or else its `target_dtype_ops`, between casts to 16 bits and back.

    `fp32_ops`, `conditional_fp32_ops` and the layers `excluded_sym_names` stay as they are. With `cast_optional_params`
    a variable that is only used in 16 bits is declared so, unless it is among `data_names`.
    """
    dtype, graph, excluded = half_dtype(target_dtype), sym.graph, set(excluded_sym_names or ())
    layers = [node.name for node in graph.nodes]
    for name in sorted(excluded - set(layers)):
        raise MXNetError(f"excluded_sym_names has {name!r}, which is not in the graph.{suggest(name, layers)}")
    is_narrow = _chooser(target_dtype_ops, fp32_ops, conditional_fp32_ops, excluded)
    places = {node: _narrowable(node) for node in filter(is_narrow, graph.nodes)}
    needed = {src.node for node in graph.nodes for at, src in enumerate(node.inputs) if at not in places.get(node, ())}
    needed |= {head.node for head in graph.heads}
    heads = {head.node for head in graph.heads}
    # Inference finds a weight's dtype from its layer, and cannot see through a cast.
    narrowed = {node.inputs[at].node for node, ats in places.items() for at in ats}

    def replace(node: Node, inputs: list[Output]) -> list[Output] | None:
        attrs = dict(node.attrs)
        if node.operation is None and node in narrowed:
            stored = cast_optional_params and node not in needed and node.name not in (data_names or ())
            if stored or "__dtype__" not in attrs:
                attrs["__dtype__"] = str(CODE_BY_DTYPE[dtype if stored else FLOAT32])
            return Node(None, node.name, attrs).outputs
        if node not in places:
            return None
        for at in places[node]:
            inputs[at] = _cast(inputs[at], dtype, f"{node.name}_amp_cast{at}")
        # The last node takes the layer's name, so that the graph's outputs keep theirs.
        inner = Node(node.operation, f"{node.name}_amp" if node in heads else node.name, attrs, inputs)
        is_named = node in heads and len(inner.outputs) == 1
        return [_cast(out, FLOAT32, node.name if is_named else f"{out.name}_amp_cast") for out in inner.outputs]

    return Symbol(graph.rewritten(replace))


def _stored_as_declared(graph: Graph, params: Params, dtype: np.dtype) -> dict[str, NDArray]:
    narrow = {node.name for node in graph.variables if node.attrs.get("__dtype__") == str(CODE_BY_DTYPE[dtype])}
    return {name: array.astype(dtype) if name in narrow else array for name, array in params.items()}


def convert_model(
    sym: Symbol,
    arg_params: Params,
    aux_params: Params,
    target_dtype: Any = "float16",
    target_dtype_ops: Names = None,
    fp32_ops: Names = None,
    conditional_fp32_ops: Conditions = None,
    excluded_sym_names: Names = None,
    cast_optional_params: bool = False,
) -> tuple[Symbol, dict[str, NDArray], dict[str, NDArray]]:
    """Return `convert_symbol` of a checkpoint's graph, with the parameters in the dtypes that it declares."""
    data_names = [name for name in sym.list_inputs() if name not in arg_params and name not in aux_params]
    choices = target_dtype_ops, fp32_ops, conditional_fp32_ops, excluded_sym_names
    converted = convert_symbol(sym, target_dtype, *choices, data_names, cast_optional_params)
    return converted, _stored_as_declared(converted.graph, arg_params, half_dtype(target_dtype)), dict(aux_params)


def convert_hybrid_block(
    block: HybridBlock,
    target_dtype: Any = "float16",
    target_dtype_ops: Names = None,
    fp32_ops: Names = None,
    conditional_fp32_ops: Conditions = None,
    excluded_sym_names: Names = None,
    ctx: Any = None,
    cast_optional_params: bool = False,
) -> SymbolBlock:
    """Return `convert_model` of a hybridized block that has run, with copies of its values, on `ctx` if given."""
    capture = block._capture() if isinstance(block, SymbolBlock) else getattr(block, "_latest", None)
    if capture is None:
        raise MXNetError("convert_hybrid_block needs a HybridBlock with a graph: call hybridize(), and run it once.")
    values = {name: capture.others[name]._reduce() for name in capture.output.list_inputs() if name in capture.others}
    choices = target_dtype_ops, fp32_ops, conditional_fp32_ops, excluded_sym_names
    graph, values, _ = convert_model(capture.output, values, {}, target_dtype, *choices, cast_optional_params)
    converted = SymbolBlock(graph, capture.inputs)
    converted._out_format = capture.out_form
    contexts = as_list(ctx) if ctx is not None else block.collect_params().list_ctx() or None
    converted.params.load_dict(values, contexts, cast_dtype=True, dtype_source="saved")
    return converted


def convert_bucketing_module(
    bucketing_mod: BucketingModule,
    target_dtype: Any = "float16",
    target_dtype_ops: Names = None,
    fp32_ops: Names = None,
    conditional_fp32_ops: Conditions = None,
    excluded_sym_names: Names = None,
    cast_optional_params: bool = False,
) -> BucketingModule:
    """Return a new, unbound module with this one's parameters, and `convert_model` of each bucket's graph."""
    arguments, states = bucketing_mod.get_params()

    def convert(symbol: Symbol, excluded: Iterable[str]) -> tuple[Symbol, dict[str, NDArray], dict[str, NDArray]]:
        choices = target_dtype_ops, fp32_ops, conditional_fp32_ops, list(excluded)
        return convert_model(symbol, arguments, states, target_dtype, *choices, cast_optional_params)

    def sym_gen(key: Any) -> tuple[Symbol, Any, Any]:
        symbol, data_names, label_names = bucketing_mod._sym_gen(key)
        # A shorter bucket has fewer layers.
        present = {node.name for node in symbol.graph.nodes}.intersection(excluded_sym_names or ())
        return convert(symbol, present)[0], data_names, label_names

    key = bucketing_mod._default_bucket_key
    _, narrowed, _ = convert(bucketing_mod._call_sym_gen(key)[0], excluded_sym_names or ())
    options = {"fixed_param_names": bucketing_mod._fixed_param_names, **bucketing_mod._options}
    return BucketingModule.load_dict(None, sym_gen, key, narrowed, states, **options)
