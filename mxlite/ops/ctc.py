"""The loss of connectionist temporal classification."""

from typing import Literal

import jax
import jax.numpy as jnp
from jax import Array, lax

from .core.attributes import Attrs, Shape
from .core.layer_rules import follows_data, widened
from .core.registry import Classes, Names, operator

# Stands for the logarithm of zero. A true infinity would put NaN into the gradient.
_NEVER = -1e30


def _inputs(attrs: Attrs) -> Names:
    optional = {"data_lengths": attrs.use_data_lengths, "label_lengths": attrs.use_label_lengths}
    return ("data", "label", *(name for name, used in optional.items() if used))


def _weights(attrs: Attrs, data: Shape) -> dict[str, Shape]:
    if len(data) != 3:
        raise ValueError(f"data must have the shape (time, batch, classes), not {data}")
    return {"label": (data[1], 0), "data_lengths": data[1:2], "label_lengths": data[1:2]}


def _log_likelihood(scores: Array, label: Array, blank: int, steps: Array, length: Array) -> Array:
    """Sum over the alignments of one sequence, whose `scores` are log-probabilities of shape (time, classes)."""
    # An alignment walks through the label with a blank around each class. It may skip one between unequal classes.
    path = jnp.full(2 * len(label) + 1, blank, "int32").at[1::2].set(label)
    may_skip = jnp.zeros(len(path), bool).at[3::2].set(label[1:] != label[:-1])

    def advance(reached: Array, item: tuple[Array, Array]) -> tuple[Array, None]:
        emitted, inside = item
        behind = jnp.pad(reached, (2, 0), constant_values=_NEVER)
        sources = jnp.stack([reached, behind[1:-1], jnp.where(may_skip, behind[:-2], _NEVER)])
        return jnp.where(inside, jax.nn.logsumexp(sources, 0) + emitted, reached), None

    start = jnp.full(len(path), _NEVER, scores.dtype).at[0].set(0)
    reached, _ = lax.scan(advance, start, (scores.take(path, 1, mode="clip"), jnp.arange(len(scores)) < steps))
    to_end = 2 * length - jnp.arange(len(path))
    return jax.nn.logsumexp(jnp.where((to_end == 0) | (to_end == 1), reached, _NEVER))


@operator(
    "CTCLoss",
    "ctc_loss",
    "_contrib_CTCLoss",
    "_contrib_ctc_loss",
    inputs=_inputs,
    outputs=("output0",),
    hidden_outputs=1,
    weights=_weights,
    loose=("label", "data_lengths", "label_lengths"),
    dtypes=follows_data,
    keeps_residuals=True,
    classes=lambda attrs, data, label: None if attrs.use_label_lengths else Classes(data[-1], -1),
)
def ctc_loss(
    data: Array,
    label: Array,
    data_lengths: Array | None = None,
    label_lengths: Array | None = None,
    *,
    use_data_lengths: bool = False,
    use_label_lengths: bool = False,
    blank_label: Literal["first", "last"] = "first",
) -> Array:
    """Return each sequence's negative log-likelihood, from unnormalized scores of shape (time, batch, classes).

    The blank is the first or the last class. Without `label_lengths`, a row of `label` ends at its first 0 if the blank
    is first, and at its first -1 otherwise. A label too long for its sequence has a loss and a gradient of zero.
    """
    total, batch, classes = data.shape
    blank, padding = (0, 0) if blank_label == "first" else (classes - 1, -1)
    label = label.astype("int32")
    steps = jnp.full(batch, total) if data_lengths is None else data_lengths.astype("int32")
    if label_lengths is None:
        lengths = jnp.cumprod(label != padding, 1, dtype="int32").sum(1)
    else:
        lengths = jnp.clip(label_lengths.astype("int32"), 0, label.shape[1])
    inside = (jnp.arange(total)[:, None] < steps)[..., None]
    scores = jax.nn.log_softmax(jnp.where(inside, widened(data), 0))
    likelihood = jax.vmap(_log_likelihood, (1, 0, None, 0, 0))(scores, label, blank, steps, lengths)
    return jnp.where(likelihood < _NEVER / 2, 0, -likelihood).astype(data.dtype)
