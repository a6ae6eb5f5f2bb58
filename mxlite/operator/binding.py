"""Running a custom operator on arrays."""

from collections.abc import Callable
from typing import Any

from .. import ndarray
from ..base import CODE_BY_DTYPE, MXNetError, as_dtype
from ..context import current_context
from ..ops import Attrs
from ..ops.custom import CUSTOM, Description
from ..tape import Scope
from .custom import Arrays


class _Binding:
    """The user's CustomOp for inputs of certain shapes and dtypes."""

    def __init__(self, attrs: Attrs, inputs: Arrays) -> None:
        # A description of its own, since users keep in it what `infer_shape` saw, for `create_operator`.
        described = Description(attrs)
        shapes, dtypes = [array.shape for array in inputs], [as_dtype(array.dtype) for array in inputs]
        unknown = [None] * len(described.outputs)
        self.outputs = list(zip(described.shapes(shapes, unknown)[1], described.dtypes(dtypes, unknown)[1]))
        for name, (shape, _) in zip(described.outputs, self.outputs):
            if shape is None:
                raise MXNetError(f"infer_shape of the custom operator {attrs.op_type!r} gives no shape for {name!r}.")
        self.count, self.ctx = len(described.arguments), inputs[0].context if inputs else current_context()
        codes = [CODE_BY_DTYPE[dtype] for dtype in dtypes]
        self.op = described.prop.create_operator(self.ctx, [list(shape) for shape in shapes], codes)
        if not hasattr(self.op, "forward"):
            raise MXNetError(f"create_operator of {attrs.op_type!r} must return a CustomOp, not {self.op!r}.")


def run(
    attrs: Attrs, inputs: Arrays, is_train: bool, state: dict[Any, Any]
) -> tuple[Arrays, Callable[[Arrays], list[Any]]]:
    """Call the user's forward, and return its outputs and a function that calls the user's backward."""
    layout = tuple((array.shape, array.dtype, array.context) for array in inputs)
    if layout not in state:
        state[layout] = _Binding(attrs, inputs)
    bound = state[layout]
    data, aux = inputs[: bound.count], inputs[bound.count :]
    outputs = [ndarray.zeros(shape, bound.ctx, dtype) for shape, dtype in bound.outputs]
    # Users replace items of these lists, to no effect in MXNet, so each call gets its own.
    bound.op.forward(is_train=is_train, req=["write"] * len(outputs), in_data=[*data], out_data=[*outputs], aux=[*aux])
    wanted = state.get("wanted", [True] * len(data))[: len(data)]

    def backward(heads: Arrays) -> list[Any]:
        gradients = [ndarray.zeros(array.shape, bound.ctx, array.dtype) for array in data]
        with Scope(False, None):
            bound.op.backward(
                req=["write" if needed else "null" for needed in wanted],
                out_grad=[*heads],
                in_data=[*data],
                out_data=[*outputs],
                in_grad=[*gradients],
                aux=[*aux],
            )
        return [*gradients, *[None] * len(aux)]

    return outputs, backward


CUSTOM.runner = run
