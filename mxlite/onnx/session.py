"""Running a graph's prediction on ONNX Runtime."""

import ctypes
import math
import os
import weakref
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from ..base import Shape, is_float
from ..graph.lowering import Stretch
from .libraries import onnx, runtime, type_code
from .tuning import tune
from .writing import live, placeholder, translate, write_model

_sessions: "weakref.WeakSet[Any]" = weakref.WeakSet()


def _abandon_sessions() -> None:
    """A forked child has none of a session's threads, for which freeing the session would wait."""
    for session in _sessions:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_sessions)


class Blueprint:
    """Code as a model that lacks the values of its weights. A shape may have None for a free size.

    Attributes:
        stored: The names of the weights that a session copies and rearranges, by their positions among the inputs.
        fed: The same for the inputs of each run.
    """

    def __init__(self, stretch: Stretch, types: Sequence[tuple[np.dtype, Any]], weights: Collection[int]) -> None:
        wanted = live(stretch, len(types))
        inputs = {at: placeholder(f"input{at}", *item) for at, item in enumerate(types) if at in wanted}
        outputs = translate(stretch, len(types), inputs)
        tune(outputs)
        model = write_model(list(inputs.values()), [(f"output{at}", item) for at, item in enumerate(outputs)])
        graph = model.graph
        # A table that is only looked up gains nothing from a copy.
        computed_on = {name for node in graph.node if node.op_type != "Gather" for name in node.input}
        self.stored = {at: item.name for at, item in inputs.items() if at in weights and item.name in computed_on}
        self.fed = {at: item.name for at, item in inputs.items() if at not in self.stored}
        given = [item for item in graph.input if item.name in self.fed.values()]
        graph.ClearField("input")
        graph.input.extend(given)
        graph.initializer.extend(_without_values(name, *types[at]) for at, name in self.stored.items())
        self.ranks_boxes = ranks_boxes(graph)
        self.model: bytes = model.SerializeToString()

    def session(self, arrays: Sequence[np.ndarray]) -> "Session":
        """Return a session for the weights among these inputs."""
        return Session(self, arrays)


def _without_values(name: str, dtype: np.dtype, shape: Shape) -> Any:
    tensor = onnx().TensorProto(name=name, data_type=type_code(dtype), dims=shape, data_location="EXTERNAL")
    tensor.external_data.add(key="location", value="memory")
    return tensor


def _threads() -> int:
    """ONNX Runtime would count the cores that this process may not use, and pin a thread to each."""
    chosen = os.environ.get("OMP_NUM_THREADS", "")
    if chosen.isdecimal() and int(chosen):
        return int(chosen)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def open_session(model: bytes, weights: Mapping[str, np.ndarray] | None = None) -> Any:
    """Return ONNX Runtime's session for a model, and the values that it leaves out, which the caller must keep."""
    library = runtime()
    options = library.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = _threads(), 4
    # It would keep a plan of its memory for every shape that it meets, to no gain.
    options.enable_mem_pattern = False
    # Between runs the cores belong to Python and XLA.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if weights:
        options.add_external_initializers(
            list(weights), list(map(library.OrtValue.ortvalue_from_numpy, weights.values()))
        )
    session = library.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    session.disable_fallback()
    _sessions.add(session)
    return session


class Session:
    """A blueprint with the values of its weights. Threads may share it."""

    def __init__(self, blueprint: Blueprint, arrays: Sequence[np.ndarray]) -> None:
        # While these are referred to, the engine does not write to them.
        self._weights = {name: np.require(arrays[at], requirements="C") for at, name in blueprint.stored.items()}
        self._session = open_session(blueprint.model, self._weights)
        self.fed = blueprint.fed

    def __call__(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Return the outputs for the inputs in `fed`. They are copies, since the session's memory is better reused."""
        return list(map(np.array, self._session.run(None, dict(zip(self.fed.values(), arrays)))))


def ranks_boxes(graph: Any) -> bool:
    """Whether an ONNX graph orders boxes by their scores, so that rounding may exchange two rows."""
    return any(node.op_type == "NonMaxSuppression" for node in graph.node)


def difference(found: np.ndarray, wanted: np.ndarray, in_any_order: bool) -> float:
    """Return the largest difference of two results, as a share of the largest element."""
    if found.shape != wanted.shape:
        return math.inf
    if in_any_order and wanted.ndim > 1:
        found, wanted = np.sort(found, -2), np.sort(wanted, -2)
    found, wanted = found.astype("float64"), wanted.astype("float64")
    differs = (found != wanted) & ~(np.isnan(found) & np.isnan(wanted))
    gap = np.nan_to_num(np.abs(found[differs] - wanted[differs]), nan=math.inf, posinf=math.inf).max(initial=0)
    return float(gap) / float(np.abs(wanted[np.isfinite(wanted)]).max(initial=1e-30))


def tolerance(dtype: np.dtype) -> float:
    """Return the `difference` that rounding can explain."""
    return 0 if not is_float(dtype) else 1e-3 if dtype.itemsize > 2 else 3e-2
