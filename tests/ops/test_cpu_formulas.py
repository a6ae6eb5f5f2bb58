"""The CPU's formulas and layout give the plain lowering's outputs and gradients."""

import jax
import numpy as np
import pytest

from mxlite import cpu, engine, sym
from mxlite.graph import lower

X = sym.var("data")


def conv(filters, kernel, stride=1, pad=0, dilate=1, groups=1, data=X, layer=sym.Convolution, **more):
    kernel, stride, pad, dilate = (tuple(np.broadcast_to(item, 2)) for item in (kernel, stride, pad, dilate))
    attributes = {"kernel": kernel, "stride": stride, "pad": pad, "dilate": dilate, "num_group": groups}
    return layer(data, num_filter=filters, **attributes, **more)


def pool(kind, kernel, stride, pad=(0, 0), data=X, **more):
    return sym.Pooling(data, pool_type=kind, kernel=kernel, stride=stride, pad=pad, **more)


def network():
    first = sym.LeakyReLU(sym.BatchNorm(conv(6, 3, pad=1), fix_gamma=False), act_type="prelu")
    gate = sym.sigmoid(conv(6, 1, data=sym.Pooling(first, global_pool=True, pool_type="avg")))
    joined = sym.concat(sym.broadcast_mul(first, gate) + first * 2, X, sym.LRN(first, nsize=3))
    larger = conv(4, 2, 2, data=sym.broadcast_add(joined, sym.var("row", shape=(1, 8))), layer=sym.Deconvolution)
    return sym.Group([sym.softmax(larger, axis=1), sym.flatten(pool("max", (2, 2), (2, 2), data=joined))])


CASES = {
    "few channels": (lambda: conv(5, (3, 2), (2, 1), (1, 0)), (2, 3, 9, 8)),
    "few channels, dilated": (lambda: conv(5, 3, 1, 2, 2), (2, 2, 9, 8)),
    "pointwise": (lambda: conv(7, 1), (2, 9, 5, 4)),
    "pointwise, strided and padded": (lambda: conv(7, 1, 2, 1), (2, 9, 6, 5)),
    "few windows": (lambda: conv(12, (5, 3), (1, 2), (1, 2)), (3, 10, 9, 8)),
    "few windows, dilated": (lambda: conv(4, 3, 2, 1, (1, 2)), (3, 10, 9, 8)),
    "few windows, many weights": (lambda: conv(512, 3, pad=1), (1, 128, 3, 4)),
    "few rows": (lambda: sym.FullyConnected(X, num_hidden=1024, flatten=False), (2, 3, 512)),
    "narrow weights": (lambda: sym.dot(X, sym.var("weight", shape=(130, 3))), (7, 130)),
    "large stride": (lambda: conv(6, 2, 3, 4), (2, 6, 10, 9)),
    "many windows": (lambda: conv(8, 3, 2, 1), (5, 8, 17, 16)),
    "products by tap": (lambda: conv(40, (5, 4), pad=(0, 1)), (3, 5, 9, 8)),
    "products by tap, strided": (lambda: conv(48, 5, 2, 1), (3, 2, 9, 10)),
    "groups": (lambda: conv(12, 3, 2, 1, groups=2), (2, 6, 7, 8)),
    "depthwise": (lambda: conv(6, 3, 1, 1, groups=6), (2, 6, 7, 8)),
    "depthwise, strided": (lambda: conv(6, (5, 3), 2, (2, 0), groups=6), (2, 6, 9, 8)),
    "depthwise, dilated": (lambda: conv(6, 3, 1, 2, 2, groups=6), (2, 6, 9, 8)),
    "Winograd, narrow": (lambda: conv(16, 3, pad=1), (8, 16, 16, 16)),
    "Winograd, ragged": (lambda: conv(40, 3, pad=(0, 2)), (3, 48, 19, 13)),
    "Winograd, small tiles": (lambda: conv(64, 3, pad=1), (1, 64, 13, 14)),
    "transposed": (lambda: conv(6, 4, 2, 1, layer=sym.Deconvolution, no_bias=False), (2, 8, 5, 4)),
    "transposed, adjusted": (lambda: conv(6, 3, 3, (0, 4), adj=(2, 1), layer=sym.Deconvolution), (2, 4, 5, 6)),
    "transposed, depthwise": (lambda: conv(4, 4, 2, 1, groups=4, layer=sym.Deconvolution), (2, 4, 5, 6)),
    "transposed, dilated": (lambda: conv(6, 3, 2, 1, 2, 2, adj=(1, 0), layer=sym.Deconvolution), (2, 4, 5, 6)),
    "channels last": (lambda: conv(5, 3, 2, 1, layout="NHWC"), (2, 9, 8, 6)),
    "max": (lambda: pool("max", (2, 2), (2, 2)), (2, 3, 7, 8)),
    "max, overlapping": (lambda: pool("max", (3, 3), (2, 1), (1, 1)), (2, 3, 7, 8)),
    "max, with ties": (
        lambda: pool("max", (3, 2), (2, 2), data=sym.round(X) + (X - sym.BlockGrad(X))),
        (2, 3, 7, 8),
    ),
    "max, with gaps": (lambda: pool("max", (2, 2), (3, 3), pooling_convention="full"), (2, 3, 7, 8)),
    "average": (lambda: pool("avg", (3, 3), (2, 2), (1, 1), count_include_pad=False), (2, 3, 7, 8)),
    "sum, channels last": (lambda: pool("sum", (2, 3), (1, 2), layout="NHWC"), (2, 7, 8, 3)),
    "BatchNorm": (lambda: sym.BatchNorm(X + 30, axis=3, fix_gamma=False), (6, 7, 8, 5)),
    "BatchNorm, prime sizes": (lambda: sym.BatchNorm(X), (67, 5)),
    "average of all": (lambda: sym.Pooling(X, global_pool=True, pool_type="avg", layout="NHWC"), (2, 19, 7, 40)),
    "softmax": (lambda: sym.Group([sym.softmax(X), sym.log_softmax(X), sym.softmax(X, axis=0)]), (21, 333)),
    "argmax": (lambda: sym.Group([X, sym.argmax(sym.round(X), axis=-1), sym.argmax(X, axis=0)]), (21, 333)),
    "random layers": (lambda: sym.LeakyReLU(sym.Dropout(conv(5, 3)), act_type="rrelu"), (2, 3, 7, 8)),
    "network": (network, (3, 2, 6, 8)),
}


def derivatives(symbol, shape, platform, order=1, dtype="float32"):
    """Return the outputs and the gradients of a weighted sum of them, as traced for a platform."""
    random = np.random.default_rng(0)
    arguments, _, states = symbol.infer_shape(data=shape)
    shapes = dict(zip(symbol.list_arguments() + symbol.list_auxiliary_states(), arguments + states))
    arrays = [random.normal(size=shapes[name]).astype(dtype) for name in symbol.list_inputs()]

    def weighted(results):
        return sum((item * np.cos(np.arange(item.size, dtype=dtype)).reshape(item.shape)).sum() for item in results)

    def total(arrays):
        outputs, moved = lower(symbol.graph)(arrays, None, True)
        return weighted(item**order for item in outputs), (outputs, moved)

    gradient = jax.grad(total, has_aux=True)
    if order == 2:
        gradient = jax.grad(lambda arrays, first=gradient: weighted(first(arrays)[0]))
    with engine.tracing(platform):
        return list(map(np.asarray, jax.tree.leaves(jax.jit(gradient)(arrays))))


def assert_alike(symbol, shape, **options):
    tuned, plain = (derivatives(symbol, shape, platform, **options) for platform in ("cpu", None))
    scale = max(abs(item).max() for item in plain)
    for found, wanted in zip(tuned, plain, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=0, atol=2e-5 * abs(wanted).max() + 1e-6 * scale, strict=True)


@pytest.mark.parametrize("name", CASES)
def test_a_formula_equals_the_plain_one(name):
    assert_alike(CASES[name][0](), CASES[name][1])


@pytest.mark.parametrize("name", [name for name in CASES if name.startswith(("Winograd", "transposed"))])
def test_so_does_the_one_for_a_pass_that_is_not_differentiated(name, tier):
    symbol, random = CASES[name][0](), np.random.default_rng(0)
    exe = symbol.simple_bind(cpu(), "null", data=CASES[name][1])
    for array in exe.arg_arrays:
        array[:] = random.normal(size=array.shape)
    wanted = lower(symbol.graph)([array.asnumpy() for array in exe.arg_arrays])[0][0]
    np.testing.assert_allclose(exe.forward()[0].asnumpy(), wanted, atol=2e-5 * abs(wanted).max())


@pytest.mark.parametrize(
    "name", ["few windows", "depthwise, strided", "Winograd, small tiles", "max", "BatchNorm", "softmax"]
)
def test_so_do_its_second_derivatives(name):
    assert_alike(CASES[name][0](), CASES[name][1], order=2, dtype="float64")


def test_other_platforms_get_the_plain_operators():
    def text(platform):
        with engine.tracing(platform):
            return str(
                jax.make_jaxpr(lower(conv(4, 1, no_bias=True).graph))([np.ones((1, 8, 2, 2)), np.ones((4, 8, 1, 1))])
            )

    assert ["conv_general_dilated" in text(platform) for platform in ("cpu", "gpu")] == [False, True]
