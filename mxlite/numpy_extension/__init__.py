"""`mx.npx`: what deep learning needs beside `mx.np`: neural-network operators, contexts, files and the switches."""

import typing as _typing

from ..context import Context, cpu, cpu_pinned, current_context, gpu, gpu_memory_info, num_gpus
from ..ndarray import waitall
from ..numpy.front import publish
from ..numpy.multiarray import ARRAYS as _ARRAYS
from ..util import is_np_array, is_np_shape, np_array, np_shape, reset_np, set_np, use_np, use_np_array, use_np_shape
from . import image, random
from . import operators as _operators
from .random import seed
from .utils import constraint_check, load, nonzero, save

publish(globals(), _operators.main_functions(_ARRAYS))

if _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> _typing.Any: ...
