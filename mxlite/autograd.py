"""Recording operations on arrays, and differentiating them."""

import importlib
from collections.abc import Sequence
from typing import Any

from . import tape
from .base import MXNetError, as_list
from .ndarray import NDArray
from .ndarray.differentiable import heads_of, run_backward
from .ndarray.python_calls import record_python
from .tape import Scope, Sink, state

Arrays = NDArray | Sequence[NDArray]


def is_recording() -> bool:
    """Whether operations on this thread are being recorded."""
    return state.recording


def is_training() -> bool:
    """Whether operators on this thread, such as Dropout and BatchNorm, act as in training."""
    return state.training


def set_recording(is_recording: bool) -> bool:
    """Start or stop recording, and return the earlier setting."""
    return state.set_recording(bool(is_recording))


def set_training(train_mode: bool) -> bool:
    """Choose training or predicting, and return the earlier setting."""
    before, state.training = state.training, bool(train_mode)
    return before


def record(train_mode: bool = True) -> Scope:
    """Return a `with` block whose operations can be differentiated."""
    return Scope(True, bool(train_mode))


def pause(train_mode: bool = False) -> Scope:
    """Return a `with` block whose operations are not recorded."""
    return Scope(False, bool(train_mode))


def train_mode() -> Scope:
    """Return a `with` block in which operators act as in training, recorded or not."""
    return Scope(None, True)


def predict_mode() -> Scope:
    """Return a `with` block in which operators act as in prediction, recorded or not."""
    return Scope(None, False)


def mark_variables(variables: Arrays, gradients: Arrays, grad_reqs: str | Sequence[str] = "write") -> None:
    """Attach gradients as `attach_grad` does, in arrays that the caller provides."""
    variables, gradients = as_list(variables), as_list(gradients)
    requests = [grad_reqs] * len(variables) if isinstance(grad_reqs, str) else grad_reqs
    if not len(variables) == len(gradients) == len(requests):
        raise MXNetError(f"There are {len(variables)} variables, {len(gradients)} gradients and {len(requests)} reqs.")
    for variable, gradient, request in zip(variables, gradients, requests):
        variable._mark(gradient, request)


def _paired(heads: Arrays, head_grads: Any) -> tuple[list[Any], list[Any]]:
    heads = as_list(heads)
    return heads, [None] * len(heads) if head_grads is None else as_list(head_grads)


def backward(heads: Arrays, head_grads: Any = None, retain_graph: bool = False, train_mode: bool = True) -> None:
    """Fill the attached gradients with those of the sum of `heads`, each weighted by its head gradient or by ones.

    The graph is freed unless `retain_graph`. Operators are differentiated in the mode that they ran in; `train_mode`
    is what `is_training()` tells a Function's backward.
    """
    run_backward(*_paired(heads, head_grads), retain_graph, train_mode)


def grad(
    heads: Arrays,
    variables: Arrays,
    head_grads: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    train_mode: bool = True,
) -> list[NDArray]:
    """Return the list of the gradients of `heads` for `variables`, and leave attached gradients as they are.

    With `create_graph` the results are recorded and can be differentiated again; `retain_graph` defaults to it.
    """
    variables = as_list(variables)
    sinks: dict[tape.Output, Sink] = {}
    for at, variable in enumerate(variables):
        if not isinstance(variable, NDArray) or variable._node is None:
            raise MXNetError(f"Variable {at} must be an NDArray on which attach_grad() was called before recording.")
        sink = sinks.setdefault(variable._node, Sink(variable, add=False))
        if variable._origin is not None:
            sinks[variable._origin] = sink
    retain = create_graph if retain_graph is None else retain_graph
    with Scope(create_graph, train_mode):
        totals = tape.gradients(heads_of(*_paired(heads, head_grads)), sinks, retain, create_graph)
    results = []
    for at, variable in enumerate(variables):
        if sinks[variable._node] not in totals:
            raise MXNetError(f"The heads do not depend on variable {at}, so it has no gradient.")
        value, node = totals[sinks[variable._node]]
        results.append(variable.result_class._holding(value, variable.context, node))
    return results


def get_symbol(x: NDArray) -> Any:
    """Return the recorded operations that made `x` as a Symbol, with variables `var0`, `var1`, ... in order of use."""
    # Symbols are a layer above.
    return importlib.import_module(f"{__package__}.symbol.recorded").symbol_of(x)


class Function:
    """An operation with a gradient of your own: override `forward` and `backward`, and call an instance on arrays.

    Both methods take and return NDArrays, and may use any Python. Make a new instance for each call.
    """

    saved_tensors: tuple[Any, ...] = ()
    _used = False

    def save_for_backward(self, *args: Any) -> None:
        """Keep arrays in `saved_tensors`."""
        self.saved_tensors = args

    def forward(self, *inputs: Any) -> Any:
        """Return the output, or a tuple of outputs."""
        raise NotImplementedError(f"{type(self).__name__} must define forward().")

    def backward(self, *output_grads: Any) -> Any:
        """Take a gradient for each output, and return one for each input."""
        raise NotImplementedError(f"{type(self).__name__} must define backward().")

    def __call__(self, *inputs: NDArray) -> Any:
        if self._used:
            raise MXNetError(f"This {type(self).__name__} has been called already: make a new one for each call.")
        self._used = True
        if state.tracer is not None and inputs:
            state.tracer.on_read(inputs[0])
        with Scope(False, None):
            result = self.forward(*inputs)
        if not state.recording:
            return result
        outputs = as_list(result)
        if not all(isinstance(array, NDArray) for array in (*inputs, *outputs)):
            raise TypeError(f"The inputs and outputs of {type(self).__name__} must all be NDArrays.")
        # An output keeps its identity where it can, so that a saved one leads back here under create_graph.
        taken = {id(array) for array in inputs}
        for at, array in enumerate(outputs):
            if array._node is not None or id(array) in taken:
                outputs[at] = array.detach()
            taken.add(id(array))
        parents = [array._node for array in inputs]
        record_python(inputs, parents, outputs, lambda heads: as_list(self.backward(*heads)))
        return outputs[0] if isinstance(result, NDArray) else type(result)(outputs)
