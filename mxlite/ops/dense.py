"""The fully connected layer."""

import math

from jax import Array, lax

from . import cpu
from .core.attributes import Attrs, Shape
from .core.layer_rules import keeps_batch, with_optional_bias
from .core.operation import merge_shapes
from .core.registry import Shapes, operator
from .cpu.products import few_rows_product, has_few_rows
from .cpu.reductions import add_bias


def _weights(attrs: Attrs, data: Shape) -> dict[str, Shape]:
    if attrs.num_hidden < 1:
        raise ValueError(f"num_hidden must be positive, not {attrs.num_hidden}")
    width = math.prod(data[1:]) if attrs.flatten else data[-1]
    return {"weight": (attrs.num_hidden, width), "bias": (attrs.num_hidden,)}


def _shapes(attrs: Attrs, inputs: Shapes, outputs: Shapes) -> tuple[Shapes, Shapes]:
    data, weight, output = keeps_batch(attrs, inputs, outputs)[0][0], inputs[1], outputs[0]
    if output and not attrs.flatten:
        data = merge_shapes(data, (*output[:-1], 0))
    if data and weight and not data[-1] and (len(data) == 2 or not attrs.flatten):
        data = (*data[:-1], weight[-1])
    if data:
        output = merge_shapes(output, (*(data[:1] if attrs.flatten else data[:-1]), attrs.num_hidden))
    return [data, *inputs[1:]], [output]


@operator("FullyConnected", inputs=with_optional_bias, weights=_weights, shapes=_shapes, multiplies=True)
def fully_connected(
    data: Array,
    weight: Array,
    bias: Array | None = None,
    *,
    num_hidden: int,
    no_bias: bool = False,
    flatten: bool = True,
) -> Array:
    """Compute `data @ weight.T + bias`; `flatten` first folds all axes after the batch."""
    rows = data.reshape(-1, weight.shape[1])
    if cpu.serves(rows) and has_few_rows(rows, weight):
        output = few_rows_product(rows, weight)
    else:
        output = lax.dot_general(rows, weight, (((1,), (1,)), ((), ())))
    if bias is not None:
        output = add_bias(output, bias) if cpu.serves(output) and bias.dtype == output.dtype else output + bias
    return output if flatten else output.reshape(*data.shape[:-1], num_hidden)
