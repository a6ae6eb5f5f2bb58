"""Combining and ordering the elements along some axes."""

import functools

from ...graph import Output
from .rules import RULES, Sized, rule
from .sizes import call, node
from .values import Site, Value

# What comes before the reduction, the reduction, and what follows it.
_REDUCTIONS = {
    **{kind: ("", kind.lower(), "") for kind in ("Sum", "Mean", "Prod", "Max", "Min")},
    "L1": ("abs", "sum", ""),
    "L2": ("", "norm", ""),
    "SumSquare": ("square", "sum", ""),
    "LogSum": ("", "sum", "log"),
}


def _axes(site: Site, data: Value) -> tuple[int, ...]:
    return tuple(site.numbers("axes", 1) or range(0 if site.get("noop_with_empty_axes") else data.ndim))


def _reduce(kind: str, site: Site, data: Value, given: Value | None = None) -> Output:
    (before, name, after), output = _REDUCTIONS[kind], data.output
    output = call(before, output) if before else output
    if axes := _axes(site, data):
        output = call(name, output, axis=axes, keepdims=bool(site.get("keepdims", 1)))
    elif name == "norm":
        output = call("abs", output)
    return call(after, output) if after else output


RULES.update({f"Reduce{kind}": functools.partial(_reduce, kind) for kind in _REDUCTIONS})


@rule("ReduceLogSumExp")
def log_sum_exp(site: Site, data: Value, given: Value | None = None) -> Output:
    if not (axes := _axes(site, data)):
        return data.output
    largest = call("max", data.output, axis=axes, keepdims=True)
    total = call("sum", call("exp", call("broadcast_sub", data.output, largest)), axis=axes, keepdims=True)
    output = call("elemwise_add", call("log", total), largest)
    return output if site.get("keepdims", 1) else call("squeeze", output, axis=axes)


def _position(is_ascend: bool, site: Site, data: Value) -> Output:
    site.require(select_last_index=0)
    axis = site.get("axis", 0)
    output = call("topk", data.output, axis=axis, is_ascend=is_ascend, dtype="int64")
    return output if site.get("keepdims", 1) else call("squeeze", output, axis=(axis,))


RULES.update(ArgMax=functools.partial(_position, False), ArgMin=functools.partial(_position, True))


@rule("TopK")
def top_k(site: Site, data: Value, given: Value | None = None) -> list[Sized]:
    axis, count = site.get("axis", -1) % data.ndim, site.get("k") if given is None else given.sizes()[0]
    k = 0 if count == data.shape[axis] else count if given is None else given.elements().item()
    found = node(
        "topk", data.output, axis=axis, k=k, ret_typ="both", is_ascend=not site.get("largest", 1), dtype="int64"
    )
    return [
        Sized(output, [count if at == axis else size for at, size in enumerate(data.shape)]) for output in found.outputs
    ]


@rule("CumSum")
def cumulative_sum(site: Site, data: Value, axis: Value) -> Output:
    site.require(exclusive=0, reverse=0)
    return call("cumsum", data.output, axis=axis.elements().item())
