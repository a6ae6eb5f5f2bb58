"""Checkpoints with the weights split by gate, which fused and unfused cells can both load."""

from collections.abc import Callable, Sequence

from .. import callback, symbol
from ..base import PathLike, as_list, warn
from ..symbol import Symbol, checkpoints
from .base import BaseRNNCell, States, Steps, Weights

Cells = BaseRNNCell | Sequence[BaseRNNCell]


def _unpacked(cells: Cells, args: Weights) -> Weights:
    for cell in as_list(cells):
        args = cell.unpack_weights(args)
    return args


def save_rnn_checkpoint(
    cells: Cells, prefix: PathLike, epoch: int, symbol: Symbol, arg_params: Weights, aux_params: Weights
) -> None:
    """Save a checkpoint with the weights of `cells` unpacked."""
    checkpoints.save_checkpoint(prefix, epoch, symbol, _unpacked(cells, arg_params), aux_params)


def load_rnn_checkpoint(cells: Cells, prefix: PathLike, epoch: int) -> tuple[Symbol, Weights, Weights]:
    """Load a checkpoint, and pack its weights for `cells`. Return the symbol, the arguments and the aux states."""
    network, args, aux = checkpoints.load_checkpoint(prefix, epoch)
    for cell in as_list(cells):
        args = cell.pack_weights(args)
    return network, args, aux


def do_rnn_checkpoint(cells: Cells, prefix: PathLike, period: int = 1) -> Callable[..., None]:
    """Return an `epoch_end_callback` that saves as `save_rnn_checkpoint` does, every `period` epochs."""
    save = callback.do_checkpoint(prefix, period)
    return lambda iter_no, sym, arg, aux: save(iter_no, sym, _unpacked(cells, arg), aux)


def rnn_unroll(
    cell: BaseRNNCell,
    length: int,
    inputs: Steps = None,
    begin_state: States | None = None,
    input_prefix: str = "",
    layout: str = "NTC",
) -> tuple[Steps, States]:
    """The old form of `cell.unroll`. Without inputs it makes a variable for each step: "t0_data" and so on."""
    warn("Use cell.unroll() in place of rnn_unroll().", DeprecationWarning)
    if inputs is None:
        inputs = [symbol.var(f"{input_prefix}t{step}_data") for step in range(length)]
    return cell.unroll(length, inputs, begin_state=begin_state, layout=layout)
