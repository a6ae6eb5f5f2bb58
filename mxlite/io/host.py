"""Work on single examples stays in NumPy: they come in many sizes, and each size would cost a compile."""

from typing import Any

import numpy as np

from .. import ndarray
from ..base import MXNetError
from ..ndarray import NDArray
from ..ndarray.indexing import is_watched
from ..util import is_np_array


def values(source: Any) -> np.ndarray:
    """Return an NDArray's or a NumPy array's values, which must not be written to. On the host, that copies nothing."""
    if not isinstance(source, NDArray):
        return np.asarray(source)
    data = source.stored.data if source._view is None and not is_watched() else None
    return data if isinstance(data, np.ndarray) else source.asnumpy()


def fresh(array: np.ndarray) -> NDArray:
    """Wrap a NumPy array that nobody will write to, as an `mx.np` array if those are switched on."""
    return _wrapped(array, is_np_array())


def like(source: Any, array: np.ndarray) -> Any:
    """Return `array`, which was made from `values(source)`, as the same kind of array as `source`."""
    if not isinstance(source, NDArray):
        return np.array(array, order="C")
    return _wrapped(array, source.numpy_semantics).as_in_context(source.context)


def _wrapped(array: np.ndarray, numpy_semantics: bool) -> NDArray:
    wrapped = ndarray.adopt(np.asarray(array, order="C"))
    return wrapped.as_np_ndarray() if numpy_semantics else wrapped


def will_do(source: Any) -> bool:
    """Whether NumPy may stand in for the operators: nothing is being recorded, and no GPU is used."""
    if not isinstance(source, NDArray):
        return isinstance(source, np.ndarray)
    return not is_watched() and source.context.device_type != "gpu"


def image_values(source: Any, owner: str, batches: bool = False) -> np.ndarray:
    """Return `values`, which must be an image or, if `batches`, may be several."""
    found = values(source)
    if found.ndim not in (3, 3 + batches) or not found.size:
        shapes = "(height, width, channels)" + " or (count, height, width, channels)" * batches
        raise MXNetError(f"{owner} needs an image of shape {shapes}, not {found.shape}.")
    return found
