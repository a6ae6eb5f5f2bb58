"""The description of one input, which iterators give and executors bind."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from ..base import MXNetError, Shape, mx_real_t


class _NameAndShape(NamedTuple):
    name: str
    shape: Shape


class DataDesc(_NameAndShape):
    """An input's name and shape, as a pair, with its `dtype` and its `layout` (such as "NCHW") as attributes."""

    dtype: Any
    layout: str | None

    def __new__(cls, name: str, shape: Shape, dtype: Any = mx_real_t, layout: str | None = "NCHW") -> "DataDesc":
        desc = super().__new__(cls, name, shape)
        desc.dtype, desc.layout = dtype, layout
        return desc

    def __repr__(self) -> str:
        return f"DataDesc[{self.name},{self.shape},{self.dtype},{self.layout}]"

    def _replace(self, **changes: Any) -> "DataDesc":
        return DataDesc(**{**self._asdict(), **vars(self), **changes})

    @staticmethod
    def get_batch_axis(layout: str | None) -> int:
        """Return the position of "N" in a layout: 0 for no layout, and -1 for one without a batch axis."""
        return 0 if layout is None else layout.find("N")

    @staticmethod
    def get_list(shapes: Iterable[tuple[str, Shape]], types: Iterable[tuple[str, Any]] | None) -> list["DataDesc"]:
        """Join (name, shape) pairs with (name, dtype) pairs. With no types, every input is float32."""
        if types is None:
            return [DataDesc(name, shape) for name, shape in shapes]
        dtypes = dict(types)
        try:
            return [DataDesc(name, shape, dtypes[name]) for name, shape in shapes]
        except KeyError as error:
            raise MXNetError(f"No dtype is given for {error}: the dtypes are for {list(dtypes)}.") from None
