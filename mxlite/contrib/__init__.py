"""`mx.contrib`: the contributed operators under their older paths. Its packages are imported on first use."""

import sys

from ..ndarray import contrib as ndarray
from ..symbol import contrib as symbol

nd, sym = ndarray, symbol

# Programs also import them: `from mxnet.contrib.ndarray import MultiBoxPrior`.
sys.modules[f"{__name__}.ndarray"] = ndarray
sys.modules[f"{__name__}.symbol"] = symbol
