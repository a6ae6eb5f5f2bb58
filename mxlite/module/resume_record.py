"""The contents of a `.resume` file. docs/checkpoints.md describes the format."""

import json
import random
from typing import Any

import numpy as np

from .. import engine
from ..base import MXNetError
from ..formats import arrays
from ..formats.files import open_input

VERSION = 1
DAMAGE = (MXNetError, KeyError, TypeError, ValueError, RecursionError)
"""What reading a damaged one may raise."""

Record = dict[str, Any]


def capture(iterator: Any) -> Record:
    """Return the state of the three global generators and of the iterator."""
    numpy = json.dumps(np.random.get_state(legacy=False), default=np.ndarray.tolist)
    own = iterator.get_state() if hasattr(iterator, "get_state") else {}
    generators = {"mxlite": engine.random.get_state(), "numpy": json.loads(numpy), "python": random.getstate()}
    return generators | {f"iterator.{key}": value for key, value in own.items()}


def reinstate(state: Record, iterator: Any) -> None:
    """Undo `capture`."""
    own = {key.removeprefix("iterator."): value for key, value in state.items() if key.startswith("iterator.")}
    if own and hasattr(iterator, "set_state"):
        iterator.set_state(own)
    version, words, gaussian = state["python"]
    random.setstate((version, tuple(words), gaussian))
    np.random.set_state(state["numpy"])
    engine.random.set_state(state["mxlite"])


def pack(entries: Record) -> bytes:
    """Return NumPy arrays and JSON values as a file of arrays, whose first holds the JSON text."""
    stored = {key: value for key, value in entries.items() if isinstance(value, np.ndarray)}
    text = json.dumps({key: value for key, value in entries.items() if key not in stored}, default=np.generic.item)
    return arrays.dumps([np.frombuffer(text.encode(), np.uint8), *stored.values()], ["json", *stored], True)


def unpack(data: bytes, source: str) -> Record:
    """Undo `pack`. `source` names the bytes in errors."""
    stored, names = arrays.loads(data, source)
    entries: Record = dict(zip(names, stored))
    return {**json.loads(bytes(entries.pop("json"))), **entries}


def read(path: str) -> Record:
    """Return the record in a file."""
    with open_input(path) as stream:
        return unpack(stream.read(), path)
