"""Checking the names and shapes of a module's inputs."""

from collections.abc import Sequence
from typing import Any

from ..base import MXNetError, is_whole, suggest, warn
from ..io.desc import DataDesc
from ..symbol import Symbol

_PARAMETER_ENDINGS = ("_weight", "_bias", "_gamma", "_beta", "_parameters")


def as_names(names: Any) -> list[str]:
    """Return a list of names for None, one name or several."""
    return [] if names is None else [names] if isinstance(names, str) else list(names)


def _check_input_names(symbol: Symbol, names: Sequence[str], typename: str, throw: bool) -> None:
    """Raise, or else warn, if one of `names` is not an argument of `symbol`."""
    arguments = symbol.list_arguments()
    known = set(arguments)
    for name in names:
        if name not in known:
            inputs = [argument for argument in arguments if not argument.endswith(_PARAMETER_ENDINGS)]
            message = (
                f"{typename}_names holds {name!r}, which is not an argument of the symbol. Besides its weights it has "
                f"{inputs[:20]}.{suggest(name, arguments)}"
            )
            if throw:
                raise ValueError(message)
            warn(f"{message} Pass {typename}_names=None if it takes no {typename}.")


def as_descs(shapes: Any, argument: str) -> list[DataDesc]:
    """Return a list of (name, shape) pairs or DataDescs as DataDescs."""
    try:
        descs = [item if isinstance(item, DataDesc) else DataDesc(*item) for item in shapes]
        if all(isinstance(name, str) and all(map(is_whole, shape)) for name, shape in descs):
            return [desc._replace(shape=tuple(map(int, desc.shape))) for desc in descs]
    except TypeError:
        pass
    raise MXNetError(f"{argument} must be a list of (name, shape), such as [('data', (32, 784))], not {shapes!r}.")


def _parse_data_desc(
    data_names: Sequence[str], label_names: Sequence[str] | None, data_shapes: Any, label_shapes: Any
) -> tuple[list[DataDesc], list[DataDesc] | None]:
    """Return the shapes as DataDescs, checked against the names that the module was made with."""
    data = as_descs(data_shapes, "data_shapes")
    labels = as_descs(label_shapes, "label_shapes") if label_shapes else None
    if sorted(desc.name for desc in data) != sorted(data_names):
        raise ValueError(name_mismatch("data", data, data_names))
    if labels and label_names and sorted(desc.name for desc in labels) != sorted(label_names):
        warn(name_mismatch("label", labels, label_names))
    return data, labels


def name_mismatch(kind: str, descs: Sequence[DataDesc], names: Sequence[str]) -> str:
    """Say that an iterator and a module name their inputs differently."""
    return (
        f"{kind}_shapes names {[desc.name for desc in descs]}, but the module's {kind}_names are {list(names)}. "
        f"Make them agree, with {kind}_name= on the iterator or {kind}_names= on the module."
    )


def check_labels(arguments: Sequence[str], label_names: Sequence[str], labels: list[DataDesc] | None) -> None:
    """Refuse labels that would miss the symbol's own. If it has none, they can still serve a metric."""
    given = {desc.name for desc in labels or ()}
    unfed = [name for name in label_names if name in arguments and name not in given]
    if labels and unfed and not given.issubset(arguments):
        raise ValueError(name_mismatch("label", labels, label_names))
