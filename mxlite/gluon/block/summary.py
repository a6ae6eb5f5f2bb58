"""The table that `Block.summary` prints."""

import contextlib
import math
from typing import Any

from ...ndarray import NDArray

_WIDTH = 80


def _shapes(item: Any) -> str:
    if isinstance(item, (list, tuple)):
        return ", ".join(map(_shapes, item))
    return str(item.shape if isinstance(item, NDArray) else item)


def _size(params: Any) -> int:
    return sum(math.prod(param._shape) for param in params if param._data is not None)


def summarize(network: Any, inputs: tuple[Any, ...]) -> str:
    """Run a block, unhybridized, and describe each call of a layer within it."""
    calls: list[tuple[str, str, list[Any]]] = []

    def note(block: Any, _: Any, output: Any) -> None:
        # Inferring a deferred shape calls the children once more, with symbols.
        if not hasattr(output, "heads"):
            calls.append((f"{type(block).__name__}-{len(calls) + 1}", _shapes(output), list(block.params.values())))

    with contextlib.ExitStack() as undo:
        for block in {id(block): block for _, block in network._walk()}.values():
            if not block._is_sequence:
                undo.enter_context(block.register_forward_hook(note))
            if getattr(block, "_active", False):
                undo.callback(setattr, block, "_active", True)
                block._active = False
        network(*inputs)

    used = [param for _, _, params in calls for param in params]
    total, unique = _size(used), _size(set(used))
    trained = _size(param for param in used if param.grad_req != "null")
    rows = [("Input", _shapes(inputs), 0), *((label, shapes, _size(params)) for label, shapes, params in calls)]
    row = "{:>20}  {:>42} {:>15}".format
    return "\n".join(
        [
            "-" * _WIDTH,
            row("Layer (type)", "Output Shape", "Param #"),
            "=" * _WIDTH,
            *(row(*cells) for cells in rows),
            "=" * _WIDTH,
            f"Total params: {total}",
            f"Trainable params: {trained}",
            f"Non-trainable params: {total - trained}",
            f"Shared params, counted again above: {total - unique}",
            f"Unique params: {unique}",
            "-" * _WIDTH,
        ]
    )
