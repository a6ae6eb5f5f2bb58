"""The base class of initializers, which chooses a rule from a parameter's name, and their registry."""

import json
import logging
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .. import engine
from ..ndarray import NDArray
from ..registry import Registry

# The method `_init_X` for each ending of a name. A plain string, as old programs pass, has a few rules of its own.
_COMMON_ENDINGS = {"weight": "weight", "bias": "bias", "gamma": "gamma", "beta": "beta", "min": "zero", "max": "one"}
_DESC_ENDINGS = {**_COMMON_ENDINGS, "weight_quantize": "quantized_weight", "bias_quantize": "quantized_bias"}
_STRING_ENDINGS = {
    **_COMMON_ENDINGS,
    **dict.fromkeys(("moving_mean", "moving_inv_var", "moving_avg"), "zero"),
    "moving_var": "one",
}


class InitDesc(str):
    """A parameter's name, with its variable's attributes and the initializer of the whole model."""

    attrs: Mapping[str, Any]
    global_init: "Initializer | None"

    def __new__(
        cls, name: str, attrs: Mapping[str, Any] | None = None, global_init: "Initializer | None" = None
    ) -> "InitDesc":
        desc = super().__new__(cls, name)
        desc.attrs, desc.global_init = attrs or {}, global_init
        return desc


def fill(array: NDArray, values: Any) -> None:
    """Overwrite a whole array, of any rank, with a number or with values that broadcast to it."""
    array[slice(None) if array.shape else ...] = values


class Initializer:
    """Fills an array in place: `initializer(InitDesc(name), array)`.

    A variable's own `init` wins. Otherwise the end of the name decides: `bias` and `beta` start at 0, `gamma` at 1,
    and `weight` goes to `_init_weight`, which subclasses define. The keywords given here are what `dumps` writes.
    """

    # For subclasses that never call this constructor.
    _verbose = False
    _print_func: Callable[[NDArray], Any] | None = None

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs

    def set_verbosity(self, verbose: bool = False, print_func: Callable[[NDArray], Any] | None = None) -> "Initializer":
        """Log `print_func(array)`, by default the root mean square, for each array initialized. Return self."""
        self._verbose, self._print_func = verbose, print_func
        return self

    def _verbose_print(self, desc: str, init: Any, arr: NDArray) -> None:
        if self._verbose:
            summary = self._print_func(arr) if self._print_func else np.sqrt(np.mean(np.square(arr.asnumpy())))
            logging.info("Initialized %s as %s: %s", desc, init, summary)

    def dumps(self) -> str:
        """Return the JSON from which `create` makes an equal initializer."""
        return json.dumps([type(self).__name__.lower(), self._kwargs], default=_plain)

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and self.dumps() == other.dumps()

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in getattr(self, "_kwargs", {}).items())
        return f"{type(self).__name__}({arguments})"

    def __call__(self, desc: str, arr: NDArray) -> None:
        """Initialize `arr`, the parameter named `desc`."""
        if not isinstance(desc, InitDesc):
            self._legacy_init(desc, arr)
            return
        if desc.global_init is None:
            desc.global_init = self
        if own := desc.attrs.get("__init__"):
            create(own)._init_weight(desc, arr)
            self._verbose_print(desc, own, arr)
        else:
            self._init_by_ending(desc, arr, _DESC_ENDINGS)

    def _legacy_init(self, name: str, arr: NDArray) -> None:
        if not isinstance(name, str):
            raise TypeError(f"An initializer takes a parameter's name and then its array, not {type(name).__name__}.")
        if name.startswith("upsampling"):
            self._init_bilinear(name, arr)
        elif name.startswith("stn_loc") and name.endswith("weight"):
            self._init_zero(name, arr)
        elif name.startswith("stn_loc") and name.endswith("bias"):
            self._init_loc_bias(name, arr)
        else:
            self._init_by_ending(name, arr, _STRING_ENDINGS)

    def _init_by_ending(self, name: str, arr: NDArray, rules: Mapping[str, str]) -> None:
        rule = next((rule for ending, rule in rules.items() if name.endswith(ending)), "default")
        getattr(self, f"_init_{rule}")(name, arr)
        self._verbose_print(name, rule, arr)

    def _init_weight(self, name: str, arr: NDArray) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define _init_weight(name, array) to initialize {name}.")

    def _init_default(self, name: str, arr: NDArray) -> None:
        raise ValueError(
            f"Cannot tell how to initialize {name}: its name does not end in weight, bias, gamma or beta. "
            f"Rename it, give it an initializer of its own with mx.sym.var({str(name)!r}, init=...), or, if it is an "
            "input, list it in data_names or label_names."
        )

    def _init_zero(self, name: str, arr: NDArray) -> None:
        fill(arr, 0)

    def _init_one(self, name: str, arr: NDArray) -> None:
        fill(arr, 1)

    _init_bias = _init_beta = _init_quantized_bias = _init_zero
    _init_gamma = _init_one

    def _init_quantized_weight(self, name: str, arr: NDArray) -> None:
        fill(arr, engine.random.host_generator().integers(-127, 127, arr.shape, np.int8))

    def _init_loc_bias(self, name: str, arr: NDArray) -> None:
        if arr.shape != (6,):
            raise ValueError(f"{name} holds an affine transform, so its shape must be (6,), not {arr.shape}.")
        fill(arr, np.eye(2, 3).ravel())

    def _init_bilinear(self, name: str, arr: NDArray) -> None:
        if len(arr.shape) != 4:
            raise ValueError(f"A bilinear kernel has four dimensions, but {name} has shape {arr.shape}.")
        scale = math.ceil(arr.shape[3] / 2)
        center = (2 * scale - 1 - scale % 2) / (2 * scale)
        rows, columns = (1 - np.abs(np.arange(size) / scale - center) for size in arr.shape[2:])
        fill(arr, np.broadcast_to(np.outer(rows, columns), arr.shape))


def _plain(value: Any) -> Any:
    if isinstance(value, NDArray):
        value = value.asnumpy()
    if isinstance(value, (np.ndarray, np.generic)):
        return value.tolist()
    raise TypeError(f"An initializer's arguments must be expressible in JSON, and {value!r} is not.")


_registry = Registry(Initializer, "initializer")
register = _registry.register
alias = _registry.alias
create = _registry.create
