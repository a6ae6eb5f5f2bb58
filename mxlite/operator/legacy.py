"""The interfaces that came before CustomOp, in which one object both describes and computes an operator."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

from .. import symbol
from .custom import Arrays, CustomOp, CustomOpProp, register

_numbers = itertools.count()


class PythonOp:
    """The base of NumpyOp and NDArrayOp. Calling an instance gives a symbol, which lasts only for this process."""

    def __init__(self, need_top_grad: bool = True) -> None:
        self.need_top_grad_ = need_top_grad

    def __call__(self, *args: Any, **kwargs: Any) -> symbol.Symbol:
        return self.get_symbol(*args, **kwargs)

    @functools.cached_property
    def _op_type(self) -> str:
        op_type = f"{type(self).__name__}#{next(_numbers)}"
        register(op_type)(functools.partial(_Adapter, self))
        return op_type

    def get_symbol(self, *args: Any, **kwargs: Any) -> symbol.Symbol:
        """Apply the operator to symbols."""
        return symbol.Custom(*args, op_type=self._op_type, **kwargs)

    def forward(self, in_data: list[Any], out_data: list[Any]) -> None:
        """Write the outputs into `out_data`. The default is the identity."""
        out_data[0][:] = in_data[0]

    def backward(self, out_grad: list[Any], in_data: list[Any], out_data: list[Any], in_grad: list[Any]) -> None:
        """Write the inputs' gradients into `in_grad`. The default is ones."""
        in_grad[0][:] = 1

    def infer_shape(self, in_shape: list[Any]) -> tuple[Sequence[Any], Sequence[Any]]:
        """Return the shapes of the inputs and of the outputs."""
        return in_shape, in_shape[:1]

    def list_arguments(self) -> Sequence[str]:
        """Name the inputs."""
        return ["data"]

    def list_outputs(self) -> Sequence[str]:
        """Name the outputs."""
        return ["output"]

    def need_top_grad(self) -> bool:
        """Whether backward reads `out_grad`. A loss does not."""
        return self.need_top_grad_


class NumpyOp(PythonOp):
    """An operator whose `forward` and `backward` get NumPy arrays. Prefer CustomOp."""


class NDArrayOp(PythonOp):
    """An operator whose `forward` and `backward` get NDArrays. Prefer CustomOp."""


class _Adapter(CustomOpProp, CustomOp):
    def __init__(self, op: PythonOp) -> None:
        super().__init__(op.need_top_grad())
        self._op = op

    def list_arguments(self) -> Sequence[str]:
        return self._op.list_arguments()

    def list_outputs(self) -> Sequence[str]:
        return self._op.list_outputs()

    def infer_shape(self, in_shape: list[Any]) -> tuple[Sequence[Any], ...]:
        return self._op.infer_shape(in_shape)

    def create_operator(self, ctx: Any, in_shapes: Any, in_dtypes: Any) -> CustomOp:
        return self

    def _call(self, method: Any, written: str, **groups: Arrays) -> None:
        if not isinstance(self._op, NumpyOp):
            method(**groups)
            return
        copies = {name: [array.asnumpy() for array in arrays] for name, arrays in groups.items()}
        method(**{name: [*arrays] for name, arrays in copies.items()})
        for target, values in zip(groups[written], copies[written]):
            target[:] = values

    def forward(self, is_train: bool, req: list[str], in_data: Arrays, out_data: Arrays, aux: Arrays) -> None:
        self._call(self._op.forward, "out_data", in_data=in_data, out_data=out_data)

    def backward(
        self, req: list[str], out_grad: Arrays, in_data: Arrays, out_data: Arrays, in_grad: Arrays, aux: Arrays
    ) -> None:
        self._call(self._op.backward, "in_grad", out_grad=out_grad, in_data=in_data, out_data=out_data, in_grad=in_grad)
