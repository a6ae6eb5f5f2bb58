"""The update operators, with which users write optimizers: `nd.sgd_update(weight, grad, lr=..., out=weight)`.

Each returns the new weight and overwrites its states. They differ only in their rule, inputs and attributes, so their
signatures are built from the tables here.
"""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array

from . import update_rules as rules
from .core.attributes import Attrs, Scalar, Scalars
from .core.registry import operator
from .core.signatures import declare
from .update_rules import Arrays, Hyper, Rule

MAX_ARRAYS = 1024

_REQUIRED = inspect.Parameter.empty
_MASTER = "weight32"
# A negative bound is off. Bounds, flags and counts are compiled in, and all other attributes vary freely.
_BOUNDS = ("clip_gradient", "clip_grad", "clip_weights", "lower_bound", "upper_bound")
_LISTS = {"lrs": "lr", "learning_rates": "lr", "wds": "wd", "etas": "eta", "step_count": "t"}
_TYPES: dict[str, Any] = {
    **dict.fromkeys(_BOUNDS, float),
    **dict.fromkeys(_LISTS, Scalars),
    **{"bias_correction": bool, "lazy_update": bool, "num_weights": int, "num_tensors": int},
}


def _register(
    name: str, body: Callable[..., Any], arrays: Sequence[str] | None, attributes: Mapping[str, Any], **facts: Any
) -> None:
    """Register `body` with a signature of these arrays, or `*data` for None, and these attributes and defaults."""
    typed = {each: (_TYPES.get(each, Scalar), default) for each, default in attributes.items()}
    operator(name, differentiable=False, **facts)(declare(body, body.__doc__, arrays, typed, random=False))


def _hyper(given: Mapping[str, Any]) -> dict[str, Any]:
    """Turn attributes into what the rules read."""
    hyper: dict[str, Any] = {name: None if name in _BOUNDS and value < 0 else value for name, value in given.items()}
    hyper.setdefault("clip_gradient", hyper.get("clip_grad"))
    if "t" in hyper:
        corrected = hyper.get("bias_correction", True)
        hyper |= {f"bias{n}": 1 - hyper[f"beta{n}"] ** hyper["t"] if corrected else 1 for n in (1, 2)}
    return hyper


def _step(rule: Rule, arrays: Sequence[Array], master: bool, hyper: Mapping[str, Any]) -> Arrays:
    """Update (weight, grad, *states), whose last is the master copy if there is one. Return (weight, *states)."""
    weight, grad, *states = arrays
    if not master:
        return rules.run(rule, _hyper(hyper), weight, grad, states)
    precise, *states = rules.run(rule, _hyper(hyper), states[-1], grad, states[:-1])
    return precise.astype(weight.dtype), *states, precise


def _single(name: str, rule: Rule, states: str, attributes: Mapping[str, Any]) -> None:
    """Register the update of one weight. An input `rescale_grad` is an array that holds that number."""
    names = ("weight", "grad", *states.split())
    written = tuple(each for each in names[2:] if each != "rescale_grad")

    def update(**given: Any) -> Arrays:
        arrays = [given.pop(each) for each in ("weight", "grad", *written)]
        if "rescale_grad" in names:
            given["rescale_grad"] = given["rescale_grad"].reshape(())
        return _step(rule, arrays, _MASTER in names, {"wd": None, **given})

    update.__doc__ = rule.__doc__
    loose = names[2:] if _MASTER in names or rule is rules.rmsprop else ("rescale_grad",)
    _register(name, update, names, attributes, mutates=written, loose=loose, replaces_part=True)


@functools.cache
def _numbered(names: tuple[str, ...], count: int = MAX_ARRAYS) -> tuple[str, ...]:
    """Return `count` rounds of the names, as in weight_0, grad_0, weight_1, grad_1."""
    if not 0 < count <= MAX_ARRAYS:
        raise ValueError(f"it takes from 1 to {MAX_ARRAYS} sets of arrays, not {count}")
    return tuple(f"{name}_{at}" for at in range(count) for name in names)


class _Everything:
    def __contains__(self, name: object) -> bool:
        return True


# Weights of several dtypes may be updated in one call.
_LOOSE = _Everything()


def _multiple(name: str, rule: Rule, states: str, attributes: Mapping[str, Any], last: Sequence[str] = ()) -> None:
    """Register the update of several weights, whose arrays come in turn. The inputs `last` hold hyper-parameters."""
    names = ("weight", "grad", *states.split())
    counter = "num_tensors" if rule is rules.lamb else "num_weights"

    def update(*data: Array, **given: Any) -> list[Array]:
        count = given.pop(counter)
        given |= {each: array.ravel() for each, array in zip(last, data[count * len(names) :])}
        lists = {each: given.pop(each) for each in _LISTS if each in given}
        for each, values in lists.items():
            if len(values) != count:
                raise ValueError(f"{each} has {len(values)} entries, but {counter} is {count}")
        if "rescale_grad" in last:
            given["rescale_grad"] = given["rescale_grad"].reshape(())
        results = []
        for at in range(count):
            own = {**given, **{_LISTS[each]: values[at] for each, values in lists.items()}}
            results.append(_step(rule, data[at * len(names) :][: len(names)], _MASTER in names, own))
        return [result[0] for result in results] + [state for result in results for state in result[1:]]

    def inputs(attrs: Attrs) -> tuple[str, ...]:
        return (*_numbered(names, getattr(attrs, counter)), *last)

    update.__doc__ = f"For each of several weights, whose ({', '.join(names)}) come in turn: {rule.__doc__}"
    facts = {"inputs": inputs, "outputs": lambda attrs: getattr(attrs, counter), "loose": _LOOSE}
    _register(name, update, None, {**attributes, counter: 1}, mutates=_numbered(names[2:]), **facts)


_RATE = {"lr": _REQUIRED}
_CLIP = {"rescale_grad": 1.0, "clip_gradient": -1.0}
_COMMON = {"wd": 0.0, **_CLIP}
_MOMENTUM = {**_RATE, "momentum": 0.0, **_COMMON}
_BETAS = {"beta1": 0.9, "beta2": 0.999, "epsilon": 1e-8}
_RMS = {"epsilon": 1e-8, **_COMMON, "clip_weights": -1.0}
_LAMB = {**_BETAS, "epsilon": 1e-6}
_LAMB_BOUNDS = {"lower_bound": -1.0, "upper_bound": -1.0}
# Whether a row_sparse gradient changes only its own rows.
_LAZY = {"lazy_update": True}

_single("adam_update", rules.adam, "mean var", {**_RATE, **_BETAS, **_COMMON, **_LAZY})
_single("signsgd_update", rules.signum, "", {**_RATE, **_COMMON})
_single("signum_update", rules.signum, "mom", {**_MOMENTUM, "wd_lh": 0.0})
_single("rmsprop_update", rules.rmsprop, "n", {**_RATE, "gamma1": 0.95, **_RMS})
_single("rmspropalex_update", rules.rmsprop, "n g delta", {**_RATE, "gamma1": 0.95, "gamma2": 0.9, **_RMS})
_single("ftrl_update", rules.ftrl, "z n", {**_RATE, "lamda1": 0.01, "beta": 1.0, **_COMMON})
_single(
    "ftml_update",
    rules.ftml,
    "d v z",
    {**_RATE, **_BETAS, "beta1": 0.6, "t": _REQUIRED, "wd": 0.0, "rescale_grad": 1.0, "clip_grad": -1.0},
)
_single("_sparse_adagrad_update", rules.adagrad, "history", {**_RATE, "epsilon": 1e-7, **_COMMON})
_single("_contrib_group_adagrad_update", rules.group_adagrad, "history", {**_RATE, **_CLIP, "epsilon": 1e-5})


def _lamb_phases(prefix: str, master: Sequence[str]) -> None:
    def first(weight: Array, grad: Array, mean: Array, var: Array, weight32: Any = None, **given: Any) -> Arrays:
        """Return LAMB's direction, and update the moments."""
        precise = weight if weight32 is None else weight32
        return rules.run(rules.lamb_direction, _hyper(given), precise, grad, (mean, var))

    def second(weight: Array, g: Array, r1: Array, r2: Array, weight32: Any = None, **given: Any) -> Arrays:
        """Move the weight along LAMB's direction `g`, given the norms `r1` of the weight and `r2` of `g`."""

        def rule(hyper: Hyper, precise: Array, direction: Array) -> Arrays:
            return rules.lamb_step(hyper, precise, direction, *(r.reshape(()).astype(hyper.dtype) for r in (r1, r2)))

        return _step(rule, (weight, g, *[weight32] * len(master)), bool(master), given)

    attributes = {**_LAMB, "t": _REQUIRED, "bias_correction": True, "wd": _REQUIRED, **_CLIP}
    names = ("weight", "grad", "mean", "var", *master)
    _register(f"{prefix}lamb_update_phase1", first, names, attributes, mutates=names[2:4], loose=names[2:])
    names = ("weight", "g", "r1", "r2", *master)
    _register(f"{prefix}lamb_update_phase2", second, names, {**_RATE, **_LAMB_BOUNDS}, mutates=master, loose=names[1:])


def _family(mp: str, master: str) -> None:
    """Register the operators that also come in multiple precision, with a float32 master copy of each weight."""
    _single(f"{mp}sgd_update", rules.sgd, master, {**_RATE, **_COMMON, **_LAZY})
    _single(f"{mp}sgd_mom_update", rules.sgd, f"mom {master}", {**_MOMENTUM, **_LAZY})
    _single(f"{mp}nag_mom_update", rules.nag, f"mom {master}", _MOMENTUM)
    adamw = {**_RATE, **_BETAS, "wd": 0.0, "eta": _REQUIRED, "clip_gradient": -1.0}
    _single(f"_{mp}adamw_update", rules.adamw, f"mean var {master} rescale_grad", adamw)
    _lamb_phases(mp, tuple(master.split()))
    for kind, states, momentum in (("sgd", master, {}), ("sgd_mom", f"mom {master}", {"momentum": 0.0})):
        listed = {"lrs": _REQUIRED, "wds": _REQUIRED}
        _multiple(f"multi_{mp}{kind}_update", rules.sgd, states, {**listed, **momentum, **_CLIP})
        _multiple(f"preloaded_multi_{mp}{kind}_update", rules.sgd, states, {**momentum, **_CLIP}, tuple(listed))
    adamw = {"lrs": _REQUIRED, **_BETAS, "wds": _REQUIRED, "etas": _REQUIRED, "clip_gradient": -1.0}
    _multiple(f"_multi_{mp}adamw_update", rules.adamw, f"mean var {master}", adamw, ("rescale_grad",))
    lamb = {"learning_rates": _REQUIRED, **_LAMB, "wds": _REQUIRED, **_CLIP, **_LAMB_BOUNDS, "bias_correction": True}
    _multiple(f"_multi_{mp}lamb_update", rules.lamb, f"mean var {master}", {**lamb, "step_count": _REQUIRED})


_family("", "")
_family("mp_", _MASTER)


@operator("multi_lars", differentiable=False)
def multi_lars(
    lrs: Array,
    weights_sum_sq: Array,
    grads_sum_sq: Array,
    wds: Array,
    *,
    eta: Scalar,
    eps: Scalar,
    rescale_grad: Scalar = 1.0,
) -> Array:
    """Scale each layer's rate by LARS's ratio, given the sums of squares of its weight and its gradient."""
    hyper = Hyper(lrs.dtype, {"eta": eta, "eps": eps, "rescale_grad": rescale_grad, "wd": wds})
    return lrs * rules.trust_ratio(hyper, jnp.sqrt(weights_sum_sq), jnp.sqrt(grads_sum_sq))


_COUNTED: dict[str, Any] = {
    "inputs": lambda attrs: _numbered(("array",), attrs.num_arrays),
    "loose": _LOOSE,
    "differentiable": False,
}


@operator("multi_sum_sq", **_COUNTED)
def multi_sum_sq(*data: Array, num_arrays: int) -> Array:
    """Return each array's sum of squares, in float32."""
    return jnp.stack([jnp.sum(jnp.square(array.astype("float32"))) for array in data])


@operator("reset_arrays", outputs=0, mutates=_numbered(("array",)), **_COUNTED)
def reset_arrays(*data: Array, num_arrays: int) -> list[Array]:
    """Fill the arrays with zeros, in place."""
    return [jnp.zeros_like(array) for array in data]


@operator("multi_all_finite", **_COUNTED)
def multi_all_finite(*data: Array, num_arrays: int = 1, init_output: bool = True) -> Array:
    """Return 1 if no array holds an infinity or a NaN, and 0 otherwise."""
    if not init_output:
        raise ValueError("init_output=False is not supported: multiply the results of several calls instead")
    return jnp.stack([jnp.isfinite(array).all() for array in data]).all().astype("float32")


@operator("all_finite", differentiable=False)
def all_finite(data: Array, *, init_output: bool = True) -> Array:
    """Return 1 if the array holds no infinity and no NaN, and 0 otherwise."""
    return multi_all_finite(data, init_output=init_output)
