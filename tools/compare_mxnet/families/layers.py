"""Cases for the layers of networks."""

from collections.abc import Iterator

import numpy as np

from ..drawing import FLOATS, Case, Draw, call, fixed


def _convolutions(d: Draw) -> Iterator[Case]:
    for name in ("Convolution", "Deconvolution"):
        for rank in (1, 2, 2, 3 if name == "Convolution" else 2):
            groups, kernel, stride = d.pick(1, 1, 2, 3), d.sizes(rank, 1, 3), d.sizes(rank, 1, 3)
            ins, outs = d.sizes(2, 1, 3)
            options = d.some(dilate=d.sizes(rank, 1, 2), pad=d.sizes(rank, 0, 2 if name == "Convolution" else 1))
            weight = (groups * outs, ins) if name == "Convolution" else (groups * ins, outs)
            if name == "Deconvolution":
                options |= d.some(adj=tuple(d.randrange(step) for step in stride))
            inputs = [d.real((d.randint(1, 2), groups * ins, *d.sizes(rank, 5, 8))), d.real(weight + kernel)]
            inputs += [d.real((groups * outs,))] * d.flag()
            sizes = {"kernel": kernel, "stride": stride, "num_filter": groups * outs, "num_group": groups}
            yield call(name, *inputs, no_bias=len(inputs) == 2, **sizes, **options)


def _poolings(d: Draw) -> Iterator[Case]:
    for kind in ("max", "max", "max", "avg", "avg", "avg", "sum", "lp"):
        rank = d.pick(1, 2, 2, 3)
        kernel = d.sizes(rank, 1, 3)
        options = d.some(
            stride=d.sizes(rank, 1, 3),
            pad=tuple(d.randint(0, size // 2) for size in kernel),
            pooling_convention=d.pick("valid", "full"),
            global_pool=d.random() < 0.2,
        )
        options |= {"lp": {"p_value": d.randint(1, 3)}, "avg": d.some(count_include_pad=d.flag())}.get(kind, {})
        data = d.values((*d.sizes(2, 1, 2), *d.sizes(rank, 3, 7)), d.choice(FLOATS))
        yield call("Pooling", data, kernel=kernel, pool_type=kind, **options)
    options = {"kernel": d.sizes(1, 2), "stride": d.sizes(1, 1, 2), "pad": (0,), "pooling_convention": "same"}
    yield call("Pooling", d.real((2, 2, 7)), **options)


def _normalizations(d: Draw) -> Iterator[Case]:
    for training in (True, True, False):
        shape = d.sizes(d.randint(2, 4), 2, 4)
        axis = d.axis(shape)
        gamma, beta, mean, var = (d.real((shape[axis],), low=0.5) for _ in range(4))
        options = d.some(eps=0.01, momentum=d.number(0.5, 1), use_global_stats=d.flag())
        fix = d.flag()
        inputs = d.real(shape), np.ones_like(gamma) if fix else gamma, beta, fixed(mean), fixed(var)
        yield call("BatchNorm", *inputs, axis=axis, fix_gamma=fix, **options).but(training=training)
    scale = (shape[axis],)
    yield call("LayerNorm", d.real(shape), d.real(scale), d.real(scale), axis=axis, **d.some(eps=0.01))
    shape, groups = (d.randint(1, 3), 6, *d.sizes(d.randint(1, 3), 2, 3)), d.pick(1, 2, 3)
    yield call("InstanceNorm", d.real(shape), d.real((6,)), d.real((6,)), **d.some(eps=0.01))
    yield call("GroupNorm", d.real(shape), d.real((groups,)), d.real((groups,)), num_groups=groups)
    yield call("L2Normalization", d.real(shape), **d.some(mode=d.pick("instance", "channel", "spatial"), eps=0.1))
    options = d.some(alpha=d.number(), beta=d.number(), knorm=d.number())
    yield call("LRN", d.real(d.sizes(4)), nsize=d.pick(1, 3, 5), **options)


def layers(d: Draw) -> Iterator[Case]:
    """Convolutions, pooling, normalization, activations and resampling."""
    yield from _convolutions(d)
    yield from _poolings(d)
    yield from _normalizations(d)
    for flatten in (True, False):
        data, width = d.real(d.shape(2), d.choice(FLOATS)), d.randint(1, 4)
        weight = d.real((width, data[0].size if flatten else data.shape[-1]), data.dtype.name)
        bias = [d.real((width,), data.dtype.name)] * d.flag()
        yield call("FullyConnected", data, weight, *bias, num_hidden=width, flatten=flatten, no_bias=not bias)
    for kind in ("relu", "sigmoid", "tanh", "softrelu", "softsign"):
        yield call("Activation", d.values(d.shape(), d.choice(FLOATS)) * d.pick(1, 30), act_type=kind)
    for kind in ("leaky", "elu", "selu", "gelu"):
        yield call("LeakyReLU", d.values(d.shape(), d.choice(FLOATS)), act_type=kind, **d.some(slope=d.number()))
    shape = d.shape(2)
    yield call("LeakyReLU", d.values(shape, "float32"), d.real(d.pick(shape[1:2], (1,))), act_type="prelu")
    yield call("LeakyReLU", d.real(shape), act_type="rrelu").but(training=False, gradients=False)
    for name in ("softmax", "log_softmax", "softmin"):
        options = d.some(axis=d.axis(shape), temperature=d.number(), dtype=d.pick(None, "float64"))
        yield call(name, d.real(shape, d.pick(*FLOATS, "float16")), **options)
    yield call("softmax", d.real(shape), d.whole(shape[:-1], 0, shape[-1], "int32"), use_length=True)
    yield call("SoftmaxActivation", d.real(d.shape(3)), mode="channel")
    images = (*d.sizes(2, 1, 2), 4, 6)
    inputs = [d.real(images)] + [d.real((*images[:2], 2, 3))] * d.flag()
    options = d.some(multi_input_mode=d.pick("concat", "sum"))
    yield call("UpSampling", *inputs, scale=d.randint(1, 3), sample_type="nearest", **options)
    factor = d.randint(2, 3)
    weight = d.real((images[1], 1, *[2 * factor - factor % 2] * 2))
    options = {"scale": factor, "sample_type": "bilinear", "num_filter": images[1], "num_args": 2}
    yield call("UpSampling", d.real(images), weight, **options)
    options = d.some(stride=d.sizes(2, 1, 2), pad=d.sizes(2, 0, 1), dilate=(1, d.randint(1, 2)))
    yield call("im2col", d.real(images), kernel=d.sizes(2, 1, 3), **options)
    yield call("col2im", d.real((2, 8, 6)), output_size=(3, 4), kernel=(2, 2))


def losses(d: Draw) -> Iterator[Case]:
    """The layers whose gradient follows a rule."""
    for layout in ("plain", "plain", "multi_output", "multi_output", "preserve_shape", "probabilities"):
        shape = d.sizes(2 if layout in ("plain", "probabilities") else d.randint(3, 4), 2, 4)
        axis = 1 if layout == "multi_output" else -1
        label = d.whole(tuple(np.delete(shape, axis)), 0, shape[axis] - 1)
        options = d.some(
            grad_scale=d.number(),
            ignore_label=d.randint(0, 1),
            use_ignore=d.flag(),
            normalization=d.pick("null", "batch", "valid"),
            smooth_alpha=0 if layout == "multi_output" else d.pick(0, 0.1),
        )
        options |= {layout: True} if layout in ("multi_output", "preserve_shape") else {}
        label = fixed(d.real(shape, low=0, high=1)) if layout == "probabilities" else label
        yield call("SoftmaxOutput", d.real(shape), label, **options)
    for name in ("Linear", "Logistic", "MAE"):
        data = d.values(d.shape(), "float32")
        yield call(f"{name}RegressionOutput", data, d.whole(data.shape, 0, 1), **d.some(grad_scale=d.number()))
    for normalization in ("null", "batch", "valid"):
        options = d.some(grad_scale=d.number(), valid_thresh=d.number(0, 1))
        yield call("MakeLoss", d.real(d.shape()), normalization=normalization, **options)
    yield call("make_loss", d.real(d.shape()))
    options = d.some(margin=d.number(), regularization_coefficient=d.number(), use_linear=d.flag())
    yield call("SVMOutput", d.real((4, 3)), d.whole((4,), 0, 2), **options)
    yield call("softmax_cross_entropy", d.real((4, 3)), d.whole((4,), 0, 2))


def sequence(d: Draw) -> Iterator[Case]:
    """The fused RNN, CTC and the operators on padded sequences."""
    for mode, gates in (("rnn_relu", 1), ("rnn_tanh", 1), ("lstm", 4), ("gru", 3)):
        (steps, batch, width, hidden), depth, ways = d.sizes(4), d.randint(1, 2), d.randint(1, 2)
        count = sum(ways * gates * hidden * (size + hidden + 2) for size in [width, ways * hidden][:depth])
        states = [d.real((depth * ways, batch, hidden)) for _ in range(1 + (mode == "lstm"))]
        options = {"state_size": hidden, "num_layers": depth, "bidirectional": ways == 2, "state_outputs": d.flag()}
        inputs = d.real((steps, batch, width)), d.real((count,), low=-0.7, high=0.7), *states
        yield call("RNN", *inputs, mode=mode, **options)
    for name in ("SequenceMask", "SequenceLast", "SequenceReverse") * 2:
        shape, axis = d.shape(2), 0 if name == "SequenceReverse" else d.randint(0, 1)
        lengths = d.whole((shape[1 - axis],), 1, shape[axis], d.pick("float32", "int32"))
        options = d.some(value=d.number()) if name == "SequenceMask" else {}
        yield call(name, d.real(shape), lengths, use_sequence_length=True, axis=axis, **options)
    for blank in ("first", "last"):
        batch, first = d.randint(1, 3), blank == "first"
        label, lengths = d.whole((batch, 3), int(first), 2 + first), d.whole((batch,), 1, 3)
        label[np.arange(3) >= lengths[:, None]] = 0 if first else -1
        given = [d.whole((batch,), 6, 8), lengths][: d.randint(0, 2)]
        options = {"use_data_lengths": len(given) > 0, "use_label_lengths": len(given) > 1, "blank_label": blank}
        yield call("CTCLoss", d.real((8, batch, 4)), label, *given, **options)
