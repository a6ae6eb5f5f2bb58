"""The libraries of the extra, which are imported on first use."""

import functools
import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..base import import_extra

# The first with LayerNormalization, and old enough for most other runtimes.
OPSET, IR_VERSION = 17, 8

# A dtype, and sizes that are numbers, names or unknown. A shape of None has an unknown rank.
Type = tuple[np.dtype, Sequence[int | str | None] | None]


@functools.cache
def onnx() -> Any:
    """Return the package `onnx`."""
    return import_extra("onnx", "onnx")


@functools.cache
def runtime() -> Any:
    """Return ONNX Runtime, whose official builds report to their maker unless they are told not to."""
    is_late = "onnxruntime" in sys.modules
    is_unwanted = os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1") != "0"
    module = import_extra("onnxruntime", "onnx")
    if is_late and is_unwanted:
        module.disable_telemetry_events()
    return module


def type_code(dtype: Any) -> int:
    """Return ONNX's number for a dtype."""
    return onnx().helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def dtype_of(code: int) -> np.dtype:
    """Return the dtype for one of ONNX's numbers."""
    return onnx().helper.tensor_dtype_to_np_dtype(code)


def read_type(proto: Any) -> Type:
    """Return what a TypeProto says of a tensor."""
    tensor = proto.tensor_type
    sizes = [size.dim_value if size.HasField("dim_value") else size.dim_param or None for size in tensor.shape.dim]
    return dtype_of(tensor.elem_type), sizes if tensor.HasField("shape") else None


def infer_types(node: Any, opset: int, types: Mapping[str, Type], known: Mapping[str, np.ndarray]) -> list[Type | None]:
    """Return the types of a node's outputs, from those of its inputs and the `known` values of some."""
    library = onnx()
    protos = {name: library.helper.make_tensor_type_proto(type_code(item[0]), item[1]) for name, item in types.items()}
    # Only short vectors can be sizes or axes.
    values = {name: library.numpy_helper.from_array(array) for name, array in known.items() if array.size <= 1024}
    try:
        schema = library.defs.get_schema(node.op_type, opset)
        found = library.shape_inference.infer_node_outputs(schema, node, protos, values)
    except (library.shape_inference.InferenceError, library.checker.ValidationError, library.defs.SchemaError) as error:
        raise ValueError(str(error).splitlines()[0]) from None
    return [read_type(found[name]) if name in found else None for name in node.output]


def default_of(kind: str, opset: int, name: str) -> Any:
    """Return the value that an operator's attribute has if it is left out, or None."""
    attribute = onnx().defs.get_schema(kind, opset).attributes.get(name)
    value = attribute and onnx().helper.get_attribute_value(attribute.default_value)
    return value.decode() if isinstance(value, bytes) else value


def evaluate(node: Any, opset: int, arrays: Mapping[str, np.ndarray]) -> list[np.ndarray]:
    """Compute a node of constants, with ONNX's reference implementation."""
    helper = onnx().helper
    inputs, outputs = ([helper.make_empty_tensor_value_info(name) for name in names] for names in (arrays, node.output))
    graph = helper.make_graph([node], "constants", inputs, outputs)
    evaluator = import_extra("onnx.reference", "onnx").ReferenceEvaluator(graph, opsets={"": opset})
    with np.errstate(all="ignore"):
        return list(map(np.asarray, evaluator.run(None, dict(arrays))))
