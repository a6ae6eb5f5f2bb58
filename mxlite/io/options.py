"""The keyword arguments of file iterators, which programs also give as strings."""

import dataclasses
import difflib
import os
from collections.abc import Collection, Mapping
from typing import Any, Literal, Self

from ..base import MXNetError, Shape, suggest, warn
from ..formats.files import check_path
from ..ops.core.attributes import DType, parser_for
from .batch import check_batch_size, check_part

# MXNet's own examples pass these, and MXNet has never read them.
_WITHOUT_MEANING = frozenset(("input_shape", "name"))
_HINTS = frozenset(
    ("ctx", "device_id", "prefetch_buffer", "preprocess_threads", "shuffle_chunk_size", "silent", "verbose")
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """What every file iterator takes. `prefetch_buffer` and `ctx` are tuning hints."""

    batch_size: int
    data_name: str = "data"
    label_name: str = "softmax_label"
    dtype: DType | None = None
    round_batch: bool = True
    shuffle: bool = False
    seed: int = 0
    num_parts: int = 1
    part_index: int = 0
    prefetch_buffer: int = 4
    ctx: Literal["cpu", "gpu", "cpu_pinned"] = "gpu"

    @classmethod
    def parse(cls, owner: str, given: dict[str, Any]) -> Self:
        """Check and convert the arguments given to the iterator named `owner`."""
        fields = {field.name: field for field in dataclasses.fields(cls)}
        unknown = {name: value for name, value in given.items() if name not in fields and name not in _WITHOUT_MEANING}
        refuse_slips(owner, unknown, fields.keys() - given.keys() - _HINTS)
        for name in unknown:
            # MXNet ignores what it does not know, so working programs pass such arguments.
            warn(f"{owner} has no argument {name!r}, so it has no effect.{suggest(name, fields)}")
        values = {}
        for name, field in fields.items():
            value = given.get(name)
            if value is not None:
                values[name] = _convert(owner, field, os.fspath(value) if isinstance(value, os.PathLike) else value)
            elif field.default is dataclasses.MISSING:
                raise MXNetError(f"{owner} needs the argument {name}.")
        parsed = cls(**values)
        check_batch_size(parsed.batch_size)
        check_part(parsed.part_index, parsed.num_parts)
        return parsed

    def part_of(self, count: int) -> slice:
        """Return this iterator's even share of `count` examples."""
        return slice(count * self.part_index // self.num_parts, count * (self.part_index + 1) // self.num_parts)


def refuse_slips(owner: str, unknown: Mapping[str, Any], unset: Collection[str]) -> None:
    """Refuse an unknown argument that names a file, or is nearly the name of one that was not given."""

    def words(name: str) -> str:
        return "_".join(sorted(name.lower().split("_")))

    for name, value in unknown.items():
        near = [other for other in unset if words(other) == words(name)]
        near = near or difflib.get_close_matches(name.lower(), unset, 1, 0.8)
        if near or (isinstance(value, (str, os.PathLike)) and os.path.isfile(value)):
            hint = f" Did you mean {near[0]!r}?" if near else suggest(name, unset)
            raise MXNetError(f"{owner} has no argument {name!r}.{hint}")


def _convert(owner: str, field: dataclasses.Field, value: Any) -> Any:
    try:
        parsed = parser_for(field.type)(value)
        if field.type == Shape and min(parsed, default=0) < 1:
            raise ValueError("a shape of positive sizes")
    except ValueError as error:
        expected, *hint = error.args
        raise MXNetError(f"{owner}: {field.name} must be {expected}, not {value!r}.{''.join(hint)}") from None
    return parsed


def input_files(paths: str) -> list[str]:
    """Return the files meant by one path, by several joined with ";", or by a folder."""
    found = []
    is_one = os.path.exists(check_path(paths)) or not paths.strip(";")
    for path in map(check_path, [paths] if is_one else filter(None, paths.split(";"))):
        if not os.path.isdir(path):
            found.append(path)
            continue
        names = sorted(entry.path for entry in os.scandir(path) if entry.is_file() and not entry.name.startswith("."))
        if not names:
            raise MXNetError(f"The folder {path} holds no files.")
        found += names
    return found


def is_given(path: str) -> bool:
    """Whether an optional path names a file. MXNet writes "NULL" or "" for none."""
    return path not in ("", "NULL")
