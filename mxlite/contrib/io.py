"""Feeding a Module from a Gluon DataLoader."""

import itertools
from collections.abc import Iterator
from typing import Any

from .. import ndarray as nd
from ..base import FLOAT32, MXNetError, as_dtype
from ..formats.narrowing import as_float32
from ..io import DataBatch
from ..io.batch import WholeBatchIter
from ..io.desc import DataDesc


class DataLoaderIter(WholeBatchIter):
    """A DataIter over a loader of (data, label) pairs, cast to `dtype`. A short batch is padded with zeros."""

    def __init__(
        self, loader: Any, data_name: str = "data", label_name: str = "softmax_label", dtype: Any = "float32"
    ) -> None:
        pairs = iter(loader)
        first = next(pairs, None)
        if not isinstance(first, (tuple, list)) or len(first) != 2:
            raise MXNetError("DataLoaderIter needs a loader that gives at least one batch, as a (data, label) pair.")
        super().__init__(first[0].shape[0])
        self.dtype, self._loader = dtype, loader
        self.provide_data = [DataDesc(data_name, first[0].shape, dtype)]
        self.provide_label = [DataDesc(label_name, first[1].shape, dtype)]
        self._pairs: Iterator[Any] | None = itertools.chain([first], pairs)

    def reset(self) -> None:
        """Start another pass over the loader."""
        self._pairs = None

    def _fetch(self) -> DataBatch | None:
        self._pairs = self._pairs or iter(self._loader)
        if (pair := next(self._pairs, None)) is None:
            return None
        pad = max(0, self.batch_size - pair[0].shape[0])
        data, label = (self._padded(self._converted(array), pad) for array in pair)
        return DataBatch([data], [label], pad)

    def _converted(self, array: nd.NDArray) -> nd.NDArray:
        if as_dtype(self.dtype) != FLOAT32 or as_dtype(array.dtype) == FLOAT32 or as_dtype(array.dtype).itemsize < 4:
            return array.astype(self.dtype)
        return nd.array(as_float32(array.asnumpy(), "The loader's batch", "Pass a wider dtype."), array.context)

    def _padded(self, array: nd.NDArray, pad: int) -> nd.NDArray:
        return nd.concat(array, nd.zeros((pad, *array.shape[1:]), array.context, self.dtype), dim=0) if pad else array
