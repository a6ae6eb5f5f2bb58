"""Products, convolution, pooling, normalization and softmax."""

import functools
import math
from typing import Any, NamedTuple

from ...graph import Output
from .elementwise import plus, times
from .rules import RULES, Sized, rule
from .shapes import padded
from .sizes import Free, call, filled, node
from .values import Site, Value


@rule("Gemm")
def gemm(site: Site, data: Value, weight: Value, bias: Value | None = None) -> Output:
    alpha, beta, flips = site.get("alpha", 1), site.get("beta", 1), (bool(site.get("transA")), bool(site.get("transB")))
    if data.ndim != 2:
        raise ValueError("its first input must be a matrix")
    is_dense = (alpha, beta, flips) == (1, 1, (False, True)) and isinstance(weight.shape[0], int)
    if is_dense and (bias is None or bias.shape == weight.shape[:1]):
        return call("FullyConnected", *_outputs(data, weight, bias), num_hidden=weight.shape[0], no_bias=bias is None)
    output = times(call("dot", data.output, weight.output, transpose_a=flips[0], transpose_b=flips[1]), alpha)
    return output if bias is None else call("broadcast_add", output, times(bias.output, beta))


def _outputs(*values: Value | None) -> list[Output]:
    return [item.output for item in values if item is not None]


@rule("MatMul")
def matmul(site: Site, lhs: Value, rhs: Value) -> Output:
    name = "dot" if rhs.ndim <= 2 else "batch_dot" if lhs.shape[:-2] == rhs.shape[:-2] else "_npi_matmul"
    return call(name, lhs.output, rhs.output)


@rule("Einsum")
def einsum(site: Site, *operands: Value) -> Output:
    if not all(item.ndim for item in operands):
        raise ValueError("an operand has the rank 0")
    equation = site.get("equation").replace(" ", "")
    output = call("_npi_einsum", *_outputs(*operands), subscripts=equation)
    letters = equation.replace(",", "")
    is_number = equation.endswith("->") or all(letters.count(letter) > 1 and letter.isalpha() for letter in letters)
    return call("Reshape", output, shape=(1,)) if is_number else output


class _Grid(NamedTuple):
    """Where the windows of a convolution or a pooling lie."""

    kernel: tuple[int, ...]
    stride: tuple[int, ...]
    dilate: tuple[int, ...]
    before: tuple[int, ...]
    after: tuple[int, ...]

    @classmethod
    def of(cls, site: Site, data: Value, kernel: Any) -> "_Grid":
        count, mode = len(kernel), site.get("auto_pad", "NOTSET")
        stride, dilate = (tuple(site.get(name, [1] * count)) for name in ("strides", "dilations"))
        pads = site.get("pads", [0] * 2 * count)
        if mode.startswith("SAME"):
            if any(isinstance(size, Free) and step > 1 for size, step in zip(data.shape[2:], stride)):
                raise ValueError(f"with auto_pad={mode} and a stride, the sizes of its input must be fixed")
            rests = [0 if step == 1 else (size - 1) % step for size, step in zip(data.shape[2:], stride)]
            totals = [max((size - 1) * gap - rest, 0) for size, gap, rest in zip(kernel, dilate, rests)]
            first = [(total + (mode == "SAME_LOWER")) // 2 for total in totals]
            pads = first + [total - part for total, part in zip(totals, first)]
        return cls(tuple(kernel), stride, dilate, tuple(pads[:count]), tuple(pads[count:]))

    def counts(self, data: Value) -> list[Any]:
        """Return the number of windows along each axis. A free size that stays is known to be the same."""
        rooms = (size + a + b - (span - 1) * gap - 1 for size, span, _, gap, a, b in zip(data.shape[2:], *self))
        counts = [(room + step) // step for room, step in zip(rooms, self.stride)]
        return [
            None if isinstance(count, Free) and count != size else count for count, size in zip(counts, data.shape[2:])
        ]

    def pad(self, data: Output, value: float = 0) -> Output:
        return padded(data, (0, 0, *self.before), (0, 0, *self.after), value)


@rule("Conv")
def convolution(site: Site, data: Value, weight: Value, bias: Value | None = None) -> Sized:
    grid = _Grid.of(site, data, weight.shape[2:])
    source, pad = (data.output, grid.before) if grid.before == grid.after else (grid.pad(data.output), ())
    window = {"kernel": grid.kernel, "stride": grid.stride, "dilate": grid.dilate, "pad": pad}
    filters = {"num_filter": weight.shape[0], "num_group": site.get("group", 1), "no_bias": bias is None}
    output = call("Convolution", source, *_outputs(weight, bias), **window, **filters)
    return Sized(output, [data.shape[0], weight.shape[0], *grid.counts(data)])


@rule("ConvTranspose")
def deconvolution(site: Site, data: Value, weight: Value, bias: Value | None = None) -> Output:
    site.require(output_shape=None)
    if site.get("auto_pad", "NOTSET").startswith("SAME"):
        raise ValueError("auto_pad is not supported")
    grid, groups = _Grid.of(site, data, weight.shape[2:]), site.get("group", 1)
    extra = [
        more + a - b for more, a, b in zip(site.get("output_padding", [0] * len(grid.kernel)), grid.before, grid.after)
    ]
    window = {"kernel": grid.kernel, "stride": grid.stride, "dilate": grid.dilate, "pad": grid.before}
    filters = {"num_filter": weight.shape[1] * groups, "num_group": groups, "no_bias": bias is None}
    output = call(
        "Deconvolution", *_outputs(data, weight, bias), **window, adj=tuple(max(more, 0) for more in extra), **filters
    )
    for axis, more in enumerate(extra, 2):
        output = call("slice_axis", output, axis=axis, begin=0, end=more) if more < 0 else output
    return output


def _pool(kind: str, site: Site, data: Value) -> Sized:
    grid = given = _Grid.of(site, data, site.get("kernel_shape"))
    if set(grid.dilate) != {1}:
        raise ValueError("dilations are not supported")
    convention, includes = "valid", bool(site.get("count_include_pad"))
    if site.get("ceil_mode"):
        # A window that would start in the padding is dropped.
        reach = tuple(margin + step - 1 for margin, step in zip(grid.after, grid.stride))
        grid = grid._replace(after=tuple(min(far, size - 1) for far, size in zip(reach, grid.kernel)))
        convention = "full" if grid.after == reach else ""
    window = {"kernel": grid.kernel, "stride": grid.stride}
    if convention and given.before == given.after:
        options = {"count_include_pad": includes} if kind == "avg" else {}
        output = call(
            "Pooling", data.output, **window, pad=grid.before, pool_type=kind, pooling_convention=convention, **options
        )
    elif kind == "max":
        output = call("Pooling", grid.pad(data.output, -math.inf), **window)
    else:
        ones = filled([1, 1, *data.shape[2:]], 1, data.dtype)
        beyond = grid._replace(
            before=(0,) * len(grid.kernel), after=tuple(a - b for a, b in zip(grid.after, given.after))
        )
        counted = beyond.pad(given.pad(ones, 1)) if includes else grid.pad(ones)
        total, counts = (call("Pooling", item, **window, pool_type="sum") for item in (grid.pad(data.output), counted))
        output = call("broadcast_div", total, counts)
    return Sized(output, [*data.shape[:2], *grid.counts(data)])


def _pool_whole(kind: str, site: Site, data: Value) -> Output:
    return call("Pooling", data.output, kernel=(1,) * (data.ndim - 2), global_pool=True, pool_type=kind)


for _name, _kind in (("MaxPool", "max"), ("AveragePool", "avg")):
    RULES[_name], RULES[f"Global{_name}"] = functools.partial(_pool, _kind), functools.partial(_pool_whole, _kind)


@rule("BatchNormalization")
def batch_norm(site: Site, data: Value, gamma: Value, beta: Value, mean: Value, variance: Value) -> Output:
    site.require(spatial=1)
    numbers = {"eps": site.get("epsilon", 1e-5), "momentum": site.get("momentum", 0.9)}
    # Each layer moves averages of its own.
    states = (Value.known(item.name, item.elements(), True).variable for item in (mean, variance))
    return call("BatchNorm", *_outputs(data, gamma, beta), *states, fix_gamma=False, **numbers)


@rule("InstanceNormalization")
def instance_norm(site: Site, data: Value, gamma: Value, beta: Value) -> Output:
    return call("InstanceNorm", *_outputs(data, gamma, beta), eps=site.get("epsilon", 1e-5))


def _scaled(site: Site, data: Output, axes: tuple[int, ...]) -> Output:
    """Divide by the root of the mean square."""
    squares = call("mean", call("square", data), axis=axes, keepdims=True)
    return call("broadcast_mul", data, call("rsqrt", plus(squares, site.get("epsilon", 1e-5))))


def _standardized(site: Site, data: Output, axes: tuple[int, ...]) -> Output:
    return _scaled(site, call("broadcast_sub", data, call("mean", data, axis=axes, keepdims=True)), axes)


@rule("LayerNormalization")
def layer_norm(site: Site, data: Value, gamma: Value, beta: Value | None = None) -> Output | list[Output]:
    axes = tuple(range(site.get("axis", -1) % data.ndim, data.ndim))
    if len(axes) == 1 and beta is not None and gamma.shape == beta.shape and gamma.ndim == 1:
        eps = site.get("epsilon", 1e-5)
        output, *rest = node(
            "LayerNorm", *_outputs(data, gamma, beta), eps=eps, output_mean_var=any(site.used[1:])
        ).outputs
        return [output, rest[0], call("reciprocal", rest[1])] if rest else output
    output = call("broadcast_mul", _standardized(site, data.output, axes), gamma.output)
    return output if beta is None else call("broadcast_add", output, beta.output)


@rule("RMSNormalization")
def rms_norm(site: Site, data: Value, gamma: Value) -> Output:
    axes = tuple(range(site.get("axis", -1) % data.ndim, data.ndim))
    return call("broadcast_mul", _scaled(site, data.output, axes), gamma.output)


@rule("GroupNormalization")
def group_norm(site: Site, data: Value, gamma: Value, beta: Value) -> Sized:
    groups = _standardized(site, call("Reshape", data.output, shape=(0, site.get("num_groups"), -1)), (2,))
    # Early operator sets have a scale for each group, and later ones for each channel.
    output = call("Reshape", groups, shape=(0, gamma.shape[0], -1))
    for name, vector in (("broadcast_mul", gamma), ("broadcast_add", beta)):
        output = call(name, output, call("expand_dims", vector.output, axis=1))
    return Sized(call("reshape_like", output, data.output), data.shape)


@rule("LRN")
def local_response_norm(site: Site, data: Value) -> Output:
    numbers = {"alpha": site.get("alpha", 1e-4), "beta": site.get("beta", 0.75), "knorm": site.get("bias", 1.0)}
    if site.get("size") % 2 == 0:
        raise ValueError("its size must be odd")
    return call("LRN", data.output, nsize=site.get("size"), **numbers)


@rule("LpNormalization")
def lp_norm(site: Site, data: Value) -> Output:
    length = call("norm", data.output, ord=site.get("p", 2), axis=site.get("axis", -1), keepdims=True)
    return call("broadcast_div", data.output, call("elemwise_add", length, call("logical_not", length)))


def _softmax(name: str, site: Site, data: Value) -> Output:
    axis = site.get("axis", -1 if site.opset >= 13 else 1) % data.ndim
    if site.opset >= 13 or axis == data.ndim - 1:
        return call(name, data.output, axis=axis)
    rows = call("Reshape", data.output, shape=(0,) * axis + (-1,))
    return call("reshape_like", call(name, rows), data.output)


RULES.update(Softmax=functools.partial(_softmax, "softmax"), LogSoftmax=functools.partial(_softmax, "log_softmax"))
