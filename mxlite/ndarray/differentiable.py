"""The side of an array that concerns gradients."""

from collections.abc import Sequence
from typing import Any

from .. import tape
from ..base import MXNetError, suggest
from ..tape import Output, Sink, Traced, state
from .cell import Cell
from .delivery import deliver
from .dispatch import invoke
from .indexing import filled

GRAD_REQS = ("write", "add", "null")


def check_grad_req(grad_req: Any) -> str:
    """Return `grad_req` if it is valid."""
    if grad_req not in GRAD_REQS:
        hint = suggest(grad_req, GRAD_REQS)
        raise ValueError(f"grad_req must be 'write', 'add' or 'null', not {grad_req!r}.{hint}")
    return grad_req


class Differentiable(Cell):
    """A cell to which a gradient can be attached."""

    __slots__ = ()

    def attach_grad(self, grad_req: str = "write", stype: str | None = None) -> None:
        """Give the array a gradient of zeros, which `backward` will overwrite ("write") or add to ("add").

        On a recorded result, the gradient also receives what flows back from its uses so far, and that flows on to the
        leaves. To later uses the array is a leaf. `stype` is the gradient's storage, by default the array's.
        """
        if stype not in (None, "default", "row_sparse", "csr"):
            raise ValueError(f"stype must be 'default', 'row_sparse' or 'csr', not {stype!r}.")
        if sparse_class := self.sparse_classes.get(stype or self.stype):  # type: ignore[attr-defined]
            zeros = sparse_class._zeros(self._spec, self._ctx)
        else:
            zeros = self.result_class._holding(filled(self._spec.shape, self._spec.dtype, 0), self._ctx)
        self._mark(zeros, grad_req)

    def _mark(self, grad: Any, grad_req: str) -> None:
        """Send this array's gradient to `grad`."""
        if check_grad_req(grad_req) == "null":
            self.drop_grad()
            self._node = None
            return
        if not isinstance(grad, Cell) or grad._spec.shape != self._spec.shape:
            got = f"shape {grad._spec.shape}" if isinstance(grad, Cell) else type(grad).__name__
            raise MXNetError(f"The gradient must be an NDArray of shape {self._spec.shape}, not {got}.")
        if self._sink is not None:
            self._sink.array, self._sink.add, self._sink.fresh = grad, grad_req == "add", False
            return
        self._sink = Sink(grad, grad_req == "add")
        if self._node is not None and not self._node[0].freed:
            self._origin = self._node
            self._node[0].tap(self._node[1], self._sink)
        self._node = tape.leaf(self._ctx, self._sink)

    def drop_grad(self) -> None:
        """Free the attached gradient, so that `grad` is None again."""
        if self._sink is not None:
            self._sink.array = None
            self._node, self._sink, self._origin = self._origin, None, None

    @property
    def grad(self) -> Any:
        """The attached gradient, or None."""
        return None if self._sink is None else self._sink.array

    @property
    def grad_req(self) -> str:
        """What `backward` does with the gradient: "write", "add", or "null" if none is attached."""
        return "null" if self._sink is None else "add" if self._sink.add else "write"

    @property
    def is_leaf(self) -> bool:
        """Whether a gradient is attached and the array is not a recorded result. Writes in place keep it so."""
        return self._sink is not None and self._origin is None

    @property
    def _fresh_grad(self) -> bool:
        return self._sink is not None and self._sink.fresh

    @_fresh_grad.setter
    def _fresh_grad(self, fresh: bool) -> None:
        if self._sink is not None:
            self._sink.fresh = bool(fresh)

    def detach(self) -> Any:
        """Return an array that shares this one's memory, and through which no gradient flows."""
        if state.tracer is not None:
            return invoke("BlockGrad", (self,), {})
        return self._viewed(self._spec.shape)

    def backward(self, out_grad: Any = None, retain_graph: bool = False, train_mode: bool = True) -> None:
        """Compute the gradients of this array, weighted by `out_grad` or by ones, for all that have one attached."""
        run_backward([self], [out_grad], retain_graph, train_mode)


def heads_of(arrays: Sequence[Any], gradients: Sequence[Any]) -> list[tuple[Output, Traced | None]]:
    """Check the arrays that a backward pass starts from and their gradients, and return them as the tape takes them."""
    if len(arrays) != len(gradients):
        raise MXNetError(f"There are {len(arrays)} heads, but {len(gradients)} head gradients.")
    heads: list[tuple[Output, Traced | None]] = []
    for array, gradient in zip(arrays, gradients):
        if not isinstance(array, Cell) or not isinstance(gradient, (Cell, type(None))):
            found = gradient if isinstance(array, Cell) else array
            raise TypeError(f"Heads and their gradients must be NDArrays, not {type(found).__name__}.")
        node = array._origin or array._node
        if node is None:
            raise MXNetError(
                "Cannot differentiate this array, because it was not recorded. Compute it inside "
                "`with autograd.record():`, from arrays on which attach_grad() was called."
            )
        if gradient is not None:
            if gradient._spec.shape != array._spec.shape:
                shapes = gradient._spec.shape, array._spec.shape
                raise MXNetError("A head gradient of shape {} was given for an array of shape {}.".format(*shapes))
            gradient = gradient.astype(array._spec.dtype, copy=False)  # type: ignore[attr-defined]
        heads.append((node, None if gradient is None else (gradient.value, gradient._node)))
    return heads


def run_backward(arrays: Sequence[Any], gradients: Sequence[Any], retain_graph: bool, train_mode: bool) -> None:
    """Differentiate `arrays` and fill the attached gradients."""
    sinks, totals = tape.backward(heads_of(arrays, gradients), retain_graph, train_mode)
    if not sinks:
        raise MXNetError(
            "backward() reached no array with a gradient attached. Call attach_grad() on the inputs before recording. "
            "If you update a parameter with `p = p - lr * p.grad`, that makes `p` a new array, which is not a leaf and "
            "has no gradient: update it in place, with `p[:] = p - lr * p.grad` or `p -= lr * p.grad`."
        )
    deliver(sinks, totals)
