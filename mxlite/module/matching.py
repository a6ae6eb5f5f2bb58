"""Matching a batch's arrays to a module's inputs, and labels to outputs, by their names."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..base import is_inside
from ..graph import Graph
from ..io import DataBatch, DataDesc
from .inputs import as_descs


def served_names(source: Any, kind: str, names: Sequence[str]) -> Sequence[str]:
    """Return `names` in the order in which a batch or an iterator serves its "data" or "label", if it says so."""
    if len(names) > 1:
        served = [desc[0] for desc in getattr(source, f"provide_{kind}", None) or ()]
        if len(found := served[: len(names)]) == len(names) and set(found) == set(names):
            return found
    return names


def in_order(batch: Any, kind: str, names: Sequence[str]) -> Sequence[Any]:
    """Return a batch's arrays of one kind for `names`: by name if it has the same ones, and otherwise by position."""
    arrays = getattr(batch, kind, None) or ()
    if len(arrays) < len(names) or (served := served_names(batch, kind, names)) is names:
        return arrays[: len(names)]
    return [arrays[served.index(name)] for name in names]


def described(batches: Iterable[Any], iterator: Any, module: Any) -> Iterator[Any]:
    """Return batches that name their arrays as their iterator does, if that has another order than the module."""
    orders = {}
    for kind in ("data", "label"):
        if len(descs := getattr(iterator, f"provide_{kind}", None) or ()) > 1:
            shapes = getattr(module, f"{kind}_shapes")
            bound = [desc[0] for desc in shapes] if shapes else getattr(module, f"{kind}_names", [])
            if served_names(iterator, kind, bound) != bound:
                orders[kind] = as_descs(descs, f"provide_{kind}")
    return (_named(batch, orders) for batch in batches) if orders else iter(batches)


def _named(batch: Any, orders: Mapping[str, list[DataDesc]]) -> Any:
    if isinstance(batch, list):
        return [_named(part, orders) for part in batch]
    # A subclass of Module may look for its own kind of batch.
    if hasattr(batch, "__dict__"):
        batch = copy.copy(batch)
    else:
        known = ("label", "pad", "index", "bucket_key", "provide_data", "provide_label")
        batch = DataBatch(batch.data, *(getattr(batch, name, None) for name in known))
    for kind, descs in orders.items():
        if not getattr(batch, f"provide_{kind}", None):
            arrays = getattr(batch, kind, None) or ()
            setattr(batch, f"provide_{kind}", [desc._replace(shape=array.shape) for desc, array in zip(descs, arrays)])
    return batch


def own_labels(graph: Graph, labels: Sequence[str]) -> list[str] | None:
    """Return the label of each output, if each was computed with one of its own."""
    found = [[node.name for node in Graph([head]).variables if node.name in labels] for head in graph.heads]
    firsts = [names[0] for names in found if len(names) == 1]
    return firsts if len(firsts) == len(found) and sorted(firsts) == sorted(labels) else None


def for_metric(
    labels: dict[str, Any], metric: Any, declared: Sequence[str], paired: Sequence[str] | None
) -> dict[str, Any]:
    """Order labels for a metric. Ours pair them with the outputs, and a program's own expects them as `declared`."""
    order = paired if paired and _pairs_in_order(metric) else declared
    return {name: labels[name] for name in order} if labels.keys() == set(order) else labels


def _pairs_in_order(metric: Any) -> bool:
    code = getattr(getattr(metric, "update", None), "__code__", None)
    is_ours = code is not None and is_inside(code.co_filename)
    return is_ours and all(map(_pairs_in_order, getattr(metric, "metrics", ())))
