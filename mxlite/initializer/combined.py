"""Initializers that hand the work to others, or take values from a file."""

import logging
import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from .. import ndarray as nd
from ..base import MXNetError, PathLike, suggest
from ..ndarray import NDArray
from ..ops.core.recurrent_layout import FlatLayout
from .base import InitDesc, Initializer, create, fill, register

Fill = Callable[[str, NDArray], None]


class Mixed:
    """Uses the initializer of the first regular expression that matches the start of a parameter's name."""

    def __init__(self, patterns: Sequence[str], initializers: Sequence[Fill]) -> None:
        if len(patterns) != len(initializers):
            raise ValueError(f"Mixed got {len(patterns)} patterns for {len(initializers)} initializers.")
        self.map = list(zip(map(re.compile, patterns), initializers))

    def __call__(self, name: str, arr: NDArray) -> None:
        """Initialize `arr`, the parameter called `name`."""
        chosen = next((initializer for pattern, initializer in self.map if pattern.match(name)), None)
        if chosen is None:
            patterns = [pattern.pattern for pattern, _ in self.map]
            raise ValueError(f"{name} matches none of {patterns}. End the patterns with '.*' to catch the rest.")
        chosen(name, arr)


class Load:
    """Takes values from a .params file or a dict, and uses `default_init` for the names that it lacks."""

    def __init__(
        self, param: PathLike | Mapping[str, NDArray], default_init: Fill | None = None, verbose: bool = False
    ) -> None:
        arrays = param if isinstance(param, Mapping) else nd.load(param)
        if not isinstance(arrays, Mapping):
            raise MXNetError(f"Load needs arrays with names, but those in {param} have none.")
        self.param = {re.sub("^(arg|aux):", "", name): array for name, array in arrays.items()}
        self.default_init = default_init
        self.verbose = verbose

    def __call__(self, name: str, arr: NDArray) -> None:
        """Initialize `arr`, the parameter called `name`."""
        if name in self.param:
            if self.param[name].shape != arr.shape:
                raise MXNetError(f"{name} has shape {arr.shape}, but the loaded one has {self.param[name].shape}.")
            fill(arr, self.param[name])
        elif self.default_init is None:
            raise MXNetError(f"{name} was not loaded, and Load has no default_init.{suggest(name, self.param)}")
        else:
            self.default_init(name, arr)
        if self.verbose:
            logging.info("Initialized %s by %s", name, "loading" if name in self.param else "default")


@register
class FusedRNN(Initializer):
    """Initializes the flat parameter vector of an RNN operator, gate by gate.

    Weights go to `init`, or to the model's initializer if that is None. An LSTM's forget gates get `forget_bias`.
    """

    def __init__(
        self,
        init: Initializer | str | None,
        num_hidden: int,
        num_layers: int,
        mode: str,
        bidirectional: bool = False,
        forget_bias: float = 1.0,
    ) -> None:
        self._layout = FlatLayout(mode, num_hidden, num_layers, bidirectional)
        self._init = None if init is None else create(init)
        self._forget_bias = forget_bias
        layout = {"num_hidden": num_hidden, "num_layers": num_layers, "mode": mode, "bidirectional": bidirectional}
        super().__init__(init=self._init and self._init.dumps(), **layout, forget_bias=forget_bias)

    def _init_weight(self, name: str, arr: NDArray) -> None:
        global_init = getattr(name, "global_init", None)
        init = self._init or global_init
        if init is None or (isinstance(init, FusedRNN) and init._init is None):
            raise MXNetError(f"FusedRNN has no initializer for the weights in {name}: give it one as `init`.")
        try:
            pieces = self._layout.gate_pieces(self._layout.input_size(arr.size))
        except ValueError as error:
            raise MXNetError(f"Cannot initialize {name}: {error}.") from None
        values = []
        for piece in pieces:
            part = nd.zeros(piece.shape, dtype=arr.dtype)
            if piece.name.endswith("_f_bias"):
                fill(part, self._forget_bias)
            else:
                init(InitDesc(piece.name, global_init=global_init), part)
            values.append(part.asnumpy().ravel())
        fill(arr, np.concatenate(values).reshape(arr.shape))
