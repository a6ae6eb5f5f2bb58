"""Which parts of making a batch may run in several threads at once.

MXNet's workers are processes, so a program's data set need not be safe for threads: it may seek in a file, or keep
something in `self` between two lines. Its code runs for one batch at a time. mxlite's own runs side by side.
"""

import functools
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...ndarray import NDArray
from ..block import Block
from .dataset import ArrayDataset, Dataset, SimpleDataset, _LazyTransformDataset, _SampledDataset, transformed

_PLAIN = (type(None), list, tuple, range, str, np.ndarray, np.memmap)
# The fields in which mxlite's data sets and transforms keep what a program gave them.
_GIVEN = ("_data", "_dataset", "_fn", "_transform", "_function", "_func")

_locks: "weakref.WeakValueDictionary[int, Any]" = weakref.WeakValueDictionary()
_locks_lock = threading.Lock()


def make_in_turns(samples: Sequence[Any], batchify_fn: Callable[[list[Any]], Any], dataset: Any) -> Any:
    """Return the batch of the examples at some positions. Threads can call this together."""
    steps: list[Callable[..., Any]] = []
    while type(dataset) is _LazyTransformDataset and not _is_ours(dataset):
        dataset, steps = dataset._data, [dataset._fn, *steps]
    examples: Any = (dataset[position] for position in samples)
    if _is_ours(dataset):
        examples = list(examples)
        if not steps and _is_ours(batchify_fn):
            return batchify_fn(examples)
    # Loaders over views of one data set take turns with each other too.
    with _locks_lock:
        lock = _locks.setdefault(id(_innermost(dataset)), threading.RLock())
    with lock:
        return batchify_fn([functools.reduce(transformed, steps, example) for example in examples])


def _innermost(dataset: Any) -> Any:
    while type(dataset) in (SimpleDataset, _LazyTransformDataset, _SampledDataset):
        dataset = dataset._dataset if isinstance(dataset, _SampledDataset) else dataset._data
    return dataset


def _is_ours(part: Any) -> bool:
    """Whether a data set or a transform is plain data, or mxlite's code through and through."""
    if type(part) in _PLAIN or isinstance(part, NDArray):
        return True
    if isinstance(part, functools.partial):
        return all(map(_is_ours, (part.func, *part.args)))
    if not (getattr(part, "__module__", None) or "").startswith("mxlite.") or hasattr(part, "__self__"):
        return False
    inner = [getattr(part, field, None) for field in _GIVEN] if isinstance(part, (Dataset, Block)) else []
    if isinstance(part, Block):
        inner += part._children.values()
    return all(map(_is_ours, part._data if isinstance(part, ArrayDataset) else inner))
