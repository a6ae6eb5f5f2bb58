"""Callbacks that save a checkpoint after some epochs."""

from collections.abc import Callable
from typing import Any

from ..base import PathLike
from ..symbol.checkpoints import save_checkpoint


def module_checkpoint(
    mod: Any, prefix: PathLike, period: int = 1, save_optimizer_states: bool = False
) -> Callable[..., None]:
    """Return an `epoch_end_callback` that calls `mod.save_checkpoint` every `period` epochs."""

    def save(iter_no: int, sym: Any = None, arg: Any = None, aux: Any = None) -> None:
        if _is_due(iter_no, period):
            mod.save_checkpoint(prefix, iter_no + 1, save_optimizer_states)

    return save


def do_checkpoint(prefix: PathLike, period: int = 1) -> Callable[..., None]:
    """Return an `epoch_end_callback` that saves the symbol and the parameters every `period` epochs."""

    def save(iter_no: int, sym: Any, arg: Any, aux: Any) -> None:
        if _is_due(iter_no, period):
            save_checkpoint(prefix, iter_no + 1, sym, arg, aux)

    return save


def _is_due(epoch: int, period: int) -> bool:
    return (epoch + 1) % max(1, int(period)) == 0
