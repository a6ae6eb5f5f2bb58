"""Checking a symbol's outputs and gradients."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .. import ndarray as nd
from ..base import as_list, is_float
from ..context import Context, as_context
from ..symbol import Symbol
from .compare import assert_almost_equal, to_numpy

ByName = Mapping[str, Any] | Sequence[Any]

_STEPS = {"float16": 2**-6, "float32": 2**-9, "float64": 2**-14}


def _by_name(values: ByName, names: list[str], what: str, whole: bool = True) -> dict[str, Any]:
    named = dict(values) if isinstance(values, Mapping) else dict(zip(names, values))
    if len(named) < len(values) or set(named) - set(names) or whole and set(names) - set(named):
        given = list(values) if isinstance(values, Mapping) else f"{len(values)} arrays"
        raise ValueError(f"The symbol's {what} are {names}, but got {given}.")
    return named


def _arrays(values: ByName, names: list[str], what: str, ctx: Context | None, dtype: Any) -> dict[str, nd.NDArray]:
    """Return copies by name. NDArrays keep their dtype, and so do NumPy arrays if `dtype` is "asnumpy"."""
    arrays = {}
    for name, value in _by_name(values, names, what).items():
        keep = isinstance(value, nd.NDArray) or isinstance(dtype, str) and dtype == "asnumpy"
        arrays[name] = nd.array(to_numpy(value), ctx, value.dtype if keep else dtype)
        if (stype := getattr(value, "stype", "default")) != "default":
            arrays[name] = arrays[name].tostype(stype)
    return arrays


def _bind(
    sym: Symbol,
    location: ByName,
    aux_states: ByName | None,
    ctx: Context | None,
    dtype: Any,
    grad_req: Any = "null",
    stypes: Any = None,
) -> Any:
    names = sym.list_arguments()
    args = _arrays(location, names, "arguments", ctx, dtype)
    aux = _arrays(aux_states or (), sym.list_auxiliary_states(), "auxiliary states", ctx, dtype)
    requests = _by_name([grad_req] * len(names) if isinstance(grad_req, str) else grad_req, names, "arguments", False)
    storage = _by_name(stypes or (), names, "arguments", False)
    grads = {
        name: nd.zeros(args[name].shape, ctx, args[name].dtype, storage.get(name))
        for name, request in requests.items()
        if request != "null"
    }
    return sym.bind(as_context(ctx), args, grads or None, requests, aux)


def simple_forward(sym: Symbol, ctx: Context | None = None, is_train: bool = False, **inputs: Any) -> Any:
    """Return a symbol's output for NumPy inputs as a NumPy array, or its outputs as a list."""
    outputs = [output.asnumpy() for output in _bind(sym, inputs, None, ctx, np.float32).forward(is_train=is_train)]
    return outputs[0] if len(outputs) == 1 else outputs


def check_symbolic_forward(
    sym: Symbol,
    location: ByName,
    expected: ByName,
    rtol: float | None = None,
    atol: float | None = None,
    aux_states: ByName | None = None,
    ctx: Context | None = None,
    equal_nan: bool = False,
    dtype: Any = np.float32,
) -> list[nd.NDArray]:
    """Raise AssertionError unless the outputs at the arguments `location` are as `expected`. Return the outputs."""
    outputs = _bind(sym, location, aux_states, ctx, dtype).forward(is_train=False)
    names = sym.list_outputs()
    wanted = [expected[name] for name in names] if isinstance(expected, Mapping) else expected
    if len(wanted) != len(names):
        raise ValueError(f"The symbol's outputs are {names}, but got {len(wanted)} expected arrays.")
    for name, want, output in zip(names, wanted, outputs):
        assert_almost_equal(want, output, rtol, atol, ("expected", name), equal_nan)
    return outputs


def check_symbolic_backward(
    sym: Symbol,
    location: ByName,
    out_grads: ByName | None,
    expected: ByName,
    rtol: float | None = None,
    atol: float | None = None,
    aux_states: ByName | None = None,
    grad_req: Any = "write",
    ctx: Context | None = None,
    grad_stypes: Any = None,
    equal_nan: bool = False,
    dtype: Any = np.float32,
) -> dict[str, nd.NDArray]:
    """Raise AssertionError unless the gradients for the head gradients `out_grads` are as `expected`. Return them."""
    executor = _bind(sym, location, aux_states, ctx, dtype, grad_req, grad_stypes)
    grads = {name: grad for name, grad in executor.grad_dict.items() if grad is not None}
    outputs = executor.forward(is_train=True)
    heads = [out_grads[name] for name in sym.list_outputs()] if isinstance(out_grads, Mapping) else out_grads
    if heads is not None and len(as_list(heads)) > len(outputs):
        raise ValueError(f"There are {len(as_list(heads))} head gradients for {len(outputs)} outputs.")
    pairs = zip(as_list(heads), outputs)
    executor.backward(
        None if heads is None else [nd.array(to_numpy(head), output.context, output.dtype) for head, output in pairs]
    )
    for name, want in _by_name(expected, sym.list_arguments(), "arguments", False).items():
        if name in grads:
            assert_almost_equal(want, grads[name], rtol, atol, ("expected", f"gradient of {name}"), equal_nan)
    return grads


def _differences(
    executor: Any, name: str, weights: Sequence[Any], eps: float, is_train: bool, aux: Mapping[str, Any]
) -> np.ndarray:
    """Return the central differences, in one argument, of the weighted sum of the first outputs."""
    array = executor.arg_dict[name]
    start = array.asnumpy()
    slopes = np.zeros(start.shape)
    for place in np.ndindex(start.shape):
        ends = []
        for step in (eps / 2, -eps / 2):
            moved = start.copy()
            moved[place] += step
            array[:] = moved
            for key, state in aux.items():
                executor.aux_dict[key][:] = state
            outputs = executor.forward(is_train=is_train)
            ends.append(sum(np.sum(out.asnumpy() * weight, dtype=np.float64) for out, weight in zip(outputs, weights)))
        slopes[place] = (ends[0] - ends[1]) / eps
    array[:] = start
    return slopes.astype(start.dtype)


def numeric_grad(
    executor: Any,
    location: Mapping[str, Any],
    aux_states: Mapping[str, Any] | None = None,
    eps: float = 1e-4,
    use_forward_train: bool = True,
    dtype: Any = np.float32,
) -> dict[str, np.ndarray]:
    """Return finite-difference gradients of the sum of an executor's first output, at the arguments `location`."""
    for name, value in location.items():
        executor.arg_dict[name][:] = value
    return {
        name: _differences(executor, name, [1], eps, use_forward_train, aux_states or {}).astype(dtype)
        for name in location
    }


def check_numeric_gradient(
    sym: Symbol,
    location: ByName,
    aux_states: ByName | None = None,
    numeric_eps: float | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    grad_nodes: Mapping[str, str] | Sequence[str] | None = None,
    use_forward_train: bool = True,
    ctx: Context | None = None,
    grad_stype_dict: Any = None,
    dtype: Any = np.float32,
) -> None:
    """Raise AssertionError unless the gradients of `grad_nodes` (all by default) agree with finite differences."""
    wanted = sym.list_arguments() if grad_nodes is None else grad_nodes
    requests = wanted if isinstance(wanted, Mapping) else dict.fromkeys(wanted, "write")
    executor = _bind(sym, location, aux_states, ctx, dtype, requests, grad_stype_dict)
    aux = {name: state.copy() for name, state in executor.aux_dict.items()}
    outputs = executor.forward(is_train=use_forward_train)
    # Unequal weights, or the gradient of anything normalized would be zero and prove nothing.
    random = np.random.default_rng(0)
    weights = [random.uniform(0.1, 1.1, output.shape) for output in outputs]
    executor.backward(
        [nd.array(weight, output.context, output.dtype) for weight, output in zip(weights, outputs)],
        is_train=use_forward_train,
    )
    for name, request in requests.items():
        kind = np.dtype(executor.arg_dict[name].dtype)
        if request != "null" and is_float(kind):
            eps = numeric_eps or _STEPS.get(kind.name, _STEPS["float16"])
            numeric = _differences(executor, name, weights, eps, use_forward_train, aux)
            assert_almost_equal(numeric, executor.grad_dict[name], rtol, atol, ("numeric", f"gradient of {name}"))
