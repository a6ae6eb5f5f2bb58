"""The optimizers of `mx.optimizer.contrib`."""

from collections.abc import Sequence
from typing import Any

from .. import ndarray as nd
from ..base import MXNetError
from ..ndarray import NDArray
from ..ops import update_rules
from .adaptive import AdaGrad
from .base import Index, register
from .fused import Hypers


@register
class GroupAdaGrad(AdaGrad):
    """AdaGrad for embeddings, with one sum of squares for each row of a matrix. It has no weight decay."""

    _rule = update_rules.group_adagrad

    def __init__(self, eps: float = 1e-5, **kwargs: Any) -> None:
        super().__init__(eps, **kwargs)

    def create_state(self, index: Index, weight: NDArray) -> Any:
        if weight.ndim != 2:
            name = self._name_of(index)
            raise MXNetError(f"GroupAdaGrad updates matrices only, but {name} has shape {weight.shape}.")
        return nd.zeros((weight.shape[0], 1), weight.context)

    def _hyper(self, indices: Sequence[Index], lrs: list[float]) -> Hypers:
        if any(self._get_wds(indices)):
            raise MXNetError(f"GroupAdaGrad has no weight decay, but wd is {self.wd}.")
        return super()._hyper(indices, lrs)
