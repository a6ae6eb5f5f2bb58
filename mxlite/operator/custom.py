"""The two classes that a custom operator derives from."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ..base import MXNetError, mx_real_t
from ..context import Context
from ..ndarray import NDArray
from ..ops.custom import PROPERTY_CLASSES

Arrays = list[NDArray]
PropClass = TypeVar("PropClass", bound=Callable[..., "CustomOpProp"])


class CustomOp:
    """The computation of a custom operator. It runs on the caller's thread, and may use NDArrays or NumPy freely."""

    def forward(self, is_train: bool, req: list[str], in_data: Arrays, out_data: Arrays, aux: Arrays) -> None:
        """Write the outputs into `out_data`, which starts as zeros. `aux` may be changed in place."""

    def backward(
        self, req: list[str], out_grad: Arrays, in_data: Arrays, out_data: Arrays, in_grad: Arrays, aux: Arrays
    ) -> None:
        """Write the inputs' gradients into `in_grad`, which starts as zeros. Those whose `req` is "null" are unused."""

    def assign(self, dst: NDArray, req: str, src: Any) -> None:
        """Write an array or a number into `dst`, add it, or do nothing, as `req` says."""
        if req in ("write", "inplace"):
            dst[:] = src
        elif req == "add":
            dst[:] = dst + (src if isinstance(src, NDArray) else _filled(dst, src))
        elif req != "null":
            raise MXNetError(f"req must be 'write', 'add', 'inplace' or 'null', such as req[0] is, not {req!r}.")


def _filled(like: NDArray, values: Any) -> NDArray:
    array = like.copy()
    array[:] = values
    return array


class CustomOpProp:
    """The description of a custom operator. The keywords given to `Custom` reach the constructor as strings.

    With `need_top_grad=False` it is a loss: `backward` can start from it without a head gradient.
    """

    def __init__(self, need_top_grad: bool = True) -> None:
        self.need_top_grad_ = need_top_grad

    def list_arguments(self) -> Sequence[str]:
        """Name the inputs."""
        return ["data"]

    def list_outputs(self) -> Sequence[str]:
        """Name the outputs."""
        return ["output"]

    def list_auxiliary_states(self) -> Sequence[str]:
        """Name the arrays that the operator keeps up to date itself, and that get no gradient."""
        return []

    def infer_shape(self, in_shape: list[Any]) -> tuple[Sequence[Any], ...]:
        """Return the shapes of the inputs, the outputs and the aux states. An unknown input arrives as `[]`."""
        return in_shape, (in_shape[0],) * len(self.list_outputs()), ()

    def infer_type(self, in_type: list[Any]) -> tuple[Sequence[Any], ...]:
        """Return the dtypes of the inputs, the outputs and the aux states. By default all follow the first input."""
        first = in_type[0] if in_type else mx_real_t
        return in_type, [first] * len(self.list_outputs()), [first] * len(self.list_auxiliary_states())

    def declare_backward_dependency(self, out_grad: list[int], in_data: list[int], out_data: list[int]) -> list[int]:
        """Say which arrays backward reads. This is a hint to save memory: backward always receives them all."""
        return [*(out_grad if self.need_top_grad_ else ()), *in_data, *out_data]

    def create_operator(self, ctx: Context, in_shapes: list[list[int]], in_dtypes: list[int]) -> CustomOp:
        """Return the CustomOp for inputs and aux states of these shapes. Dtypes are MXNet's codes: 0 is float32."""
        raise NotImplementedError(f"{type(self).__name__} must define create_operator(ctx, in_shapes, in_dtypes).")


def register(reg_name: str) -> Callable[[PropClass], PropClass]:
    """Return a decorator that makes a subclass of CustomOpProp available as `Custom(..., op_type=reg_name)`."""
    if not isinstance(reg_name, str):
        raise TypeError(f'register needs a name: write @mx.operator.register("my_op"), not with {reg_name!r}.')

    def decorate(prop_class: PropClass) -> PropClass:
        if isinstance(prop_class, type) and not issubclass(prop_class, CustomOpProp):
            raise TypeError(f"register({reg_name!r}) goes on a subclass of CustomOpProp, not on {prop_class.__name__}.")
        PROPERTY_CLASSES[reg_name] = prop_class
        return prop_class

    return decorate
