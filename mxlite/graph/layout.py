"""Keeping feature maps with their channels last from one layer to the next, which is how a CPU computes them fastest.

Convolutions start it. An operator with a rule carries it on, and any other gets its inputs back in MXNet's order.
"""

import contextlib
from collections.abc import Callable
from typing import Any

from ..base import MXNetError
from ..ops import Operation
from ..ops.core.channels import ChannelsLast, each_element, restored


def in_best_layout(apply: Callable[..., list[Any]], operation: Operation, inputs: list[Any]) -> list[Any]:
    """Return `apply(operation, inputs)`, with the first output's channels last where that suits the call."""
    op = operation.op
    rule = each_element if op.elementwise else op.channels_last
    has_reason = op.multiplies or any(isinstance(value, ChannelsLast) for value in inputs)
    if rule is not None and has_reason and (call := rule(operation, inputs)) is not None:
        # A mistake is raised again below, with the shapes that the user knows.
        with contextlib.suppress(MXNetError):
            first, *rest = apply(*call)
            return [ChannelsLast(first), *rest]
    return apply(operation, list(map(restored, inputs)))
