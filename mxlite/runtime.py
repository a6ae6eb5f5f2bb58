"""What this installation can do, under the names of MXNet's build options."""

import importlib.util
from typing import NamedTuple

from .base import MXNetError, suggest
from .engine.devices import accelerator_kinds

# Options that chose the parts of MXNet's C++ build. XLA has its own, so none of these is in use.
_NEVER = (
    "BLAS_APPLE BLAS_ATLAS BLAS_MKL BLAS_OPEN CAFFE CPU_AVX CPU_AVX2 CPU_SSE CPU_SSE2 CPU_SSE3 CPU_SSE4A CPU_SSE4_1 "
    "CPU_SSE4_2 CUDA_RTC CXX14 DEBUG F16C JEMALLOC MKLDNN OPENMP SIGNAL_HANDLER SSE TENSORRT TVM_OP"
)


class Feature(NamedTuple):
    """One build option, and whether what it stands for works here."""

    name: str
    enabled: bool

    def __repr__(self) -> str:
        return f"{'✔' if self.enabled else '✖'} {self.name}"


def feature_list() -> list[Feature]:
    """Return every feature. OPENCV is on if `cv2` is installed."""
    cuda = any("cuda" in kind.lower() for kind in accelerator_kinds())
    states = {
        **dict.fromkeys(("CUDA", "CUDNN", "NCCL"), cuda),
        **dict.fromkeys(("LAPACK", "DIST_KVSTORE", "INT64_TENSOR_SIZE", "PROFILER"), True),
        "OPENCV": importlib.util.find_spec("cv2") is not None,
        **dict.fromkeys(_NEVER.split(), False),
    }
    return [Feature(*state) for state in states.items()]


class Features(dict[str, Feature]):
    """The features by name."""

    def __init__(self) -> None:
        super().__init__((feature.name, feature) for feature in feature_list())

    def __repr__(self) -> str:
        return repr(list(self.values()))

    def is_enabled(self, feature_name: str) -> bool:
        """Whether the feature with this name, in any case, is available."""
        if feature_name.upper() not in self:
            raise MXNetError(f"There is no feature {feature_name!r}.{suggest(feature_name, self)}")
        return self[feature_name.upper()].enabled
