"""The functions of `npx` and `npx.random`, for arrays and for symbols alike."""

from typing import Any

from ..base import numeric_types
from ..numpy.front import Front, Function
from ..numpy.samplers import draw
from ..ops import OPERATORS

# The classic operators that `npx` offers, by their names there.
CLASSIC = {
    "activation": "Activation",
    "arange_like": "_contrib_arange_like",
    "batch_flatten": "Flatten",
    "batch_norm": "BatchNorm",
    "convolution": "Convolution",
    "ctc_loss": "CTCLoss",
    "deconvolution": "Deconvolution",
    "dropout": "Dropout",
    "embedding": "Embedding",
    "fully_connected": "FullyConnected",
    "group_norm": "GroupNorm",
    "instance_norm": "InstanceNorm",
    "layer_norm": "LayerNorm",
    "leaky_relu": "LeakyReLU",
    "multibox_detection": "_contrib_MultiBoxDetection",
    "multibox_prior": "_contrib_MultiBoxPrior",
    "multibox_target": "_contrib_MultiBoxTarget",
    "pooling": "Pooling",
    "reshape": "_npx_reshape",
    "rnn": "RNN",
    "roi_pooling": "ROIPooling",
    "sequence_last": "SequenceLast",
    "sequence_mask": "SequenceMask",
    "sequence_reverse": "SequenceReverse",
}
_SAME_NAME = """
    batch_dot broadcast_like cast erf erfinv gamma gammaln gather_nd log_softmax one_hot pick relu reshape_like
    shape_array sigmoid slice smooth_l1 softmax stop_gradient topk
"""
CLASSIC |= {name: name for name in _SAME_NAME.split()}


def main_functions(F: Front) -> dict[str, Function]:
    """Return the operators of `npx`. Their results take the class of their first input."""
    return {name: F.classic(OPERATORS[operator], name) for name, operator in CLASSIC.items()}


def image_functions(F: Front) -> dict[str, Function]:
    """Return the operators of `npx.image`."""
    names = {name.removeprefix("_image_"): op for name, op in OPERATORS.items() if name.startswith("_image_")}
    return {name: F.classic(op, name) for name, op in names.items()}


def bernoulli(
    F: Front, prob: Any = None, logit: Any = None, size: Any = None, dtype: Any = None, ctx: Any = None, out: Any = None
) -> Any:
    """Draw ones with the probability `prob`, or `sigmoid(logit)`, and otherwise zeros."""
    if (prob is None) == (logit is None):
        raise ValueError("bernoulli() needs either prob or logit, and not both.")
    if isinstance(prob, numeric_types) and not 0 <= float(prob) <= 1:
        raise ValueError(f"prob must be from 0 to 1, not {prob}.")
    parameter = {"logit": logit} if prob is None else {"prob": prob}
    return draw(F, "bernoulli", parameter, is_logit=prob is None, size=size, dtype=dtype, ctx=ctx, out=out)


def uniform_n(
    F: Front, low: Any = 0.0, high: Any = 1.0, batch_shape: Any = None, dtype: Any = None, ctx: Any = None
) -> Any:
    """Draw evenly from [low, high). The result has `batch_shape` before the shape of the parameters."""
    return draw(F, "uniform_n", {"low": low, "high": high}, size=batch_shape, dtype=dtype, ctx=ctx)


def normal_n(
    F: Front, loc: Any = 0.0, scale: Any = 1.0, batch_shape: Any = None, dtype: Any = None, ctx: Any = None
) -> Any:
    """Draw from a normal distribution. The result has `batch_shape` before the shape of the parameters."""
    return draw(F, "normal_n", {"loc": loc, "scale": scale}, size=batch_shape, dtype=dtype, ctx=ctx)


def random_functions(F: Front) -> dict[str, Function]:
    """Return the functions of `npx.random`."""
    return F.bind((bernoulli, uniform_n, normal_n))
