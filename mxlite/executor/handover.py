"""Handing a graph's predictions on a CPU to ONNX Runtime, where that pays and gives the same results.

A session holds a rearranged copy of the weights. It belongs to their arrays, serves every size of the other inputs, and
goes when one of the weights' values does. Whatever it cannot do goes to the engine as usual.
"""

import functools
import importlib.util
import itertools
import logging
import operator
import os
import sys
import threading
import weakref
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from .. import engine
from ..base import MXNetError, is_float
from ..context import Context
from ..engine import Spec, Step, Value, policy
from ..engine.interpreting import interpret_step
from ..engine.kernel import known_steps
from ..engine.target import INTERPRETED
from ..ndarray import NDArray
from ..ndarray.prepared import OperatorKernel

_log = logging.getLogger(__name__)
_clock = itertools.count()
_SPEC, _USED = operator.attrgetter("spec"), operator.attrgetter("used")

# The ids of the weights that a recorded pass has read, with the references that remove them.
_learning: dict[int, Any] = {}
# By the form and the ids of the weights' arrays.
_leases: dict[tuple[Any, ...], "_Lease"] = {}


@functools.cache
def is_installed() -> bool:
    """Whether the libraries can be found, without importing them."""
    return all(sys.modules.get(name) or importlib.util.find_spec(name) for name in ("onnx", "onnxruntime"))


def note_learning(arrays: Sequence[NDArray], weights: Sequence[int]) -> None:
    """Note that a recorded pass reads the arrays at these positions as its weights, which will keep changing."""
    if weights and id(arrays[weights[-1]]) not in _learning:
        for array in map(arrays.__getitem__, weights):
            _learning[id(array)] = weakref.ref(array, functools.partial(_learning.pop, id(array)))


def predict(
    kernel: OperatorKernel,
    fixed: tuple[int, ...],
    weights: Sequence[NDArray],
    inputs: list[Value],
    ctx: Context,
    numbers: Sequence[float],
) -> list[Value] | None:
    """Return a kernel's outputs, or None to leave it to the engine. `weights` are the arrays of the inputs `fixed`."""
    mode, device = policy.settings.mode, engine.queue_for(ctx).device
    if mode == "never" or not (kernel.heavy and device.is_cpu and is_installed()):
        return None
    # Under `always` no count may decide, so each update would mean a new session.
    is_learning = mode == "always" and not _learning.keys().isdisjoint(map(id, weights))
    if is_learning or os.environ.get("MXNET_SUBGRAPH_BACKEND", "").upper() == "NONE":
        return None
    try:
        step = known_steps.heavy(kernel, INTERPRETED, len(numbers), *map(_SPEC, inputs))
        if not step.is_plain:
            return None
        for is_free in (True, False):
            form = _form_for(kernel, fixed, step.inputs, is_free)
            outputs = None if form.is_refused else _lease_for(form, weights).run(step, inputs, numbers)
            if not form.needs_sizes:
                break
    except (MXNetError, jax.errors.JaxRuntimeError):
        return None  # a wrong shape or a failed input, which the engine reports in its own way
    return [Value(item, array, device, None) for item, array in zip(step.outputs, outputs)] if outputs else None


class _Form:
    """A kernel for inputs of some dtypes and shapes, in which None is a free size.

    Attributes:
        fixed: The positions of the weights among the inputs.
        needs_sizes: It has been refused, but might do with all sizes fixed.
    """

    def __init__(self, kernel: OperatorKernel, fixed: tuple[int, ...], types: tuple[tuple[np.dtype, Any], ...]) -> None:
        self.kernel, self.fixed, self._types = kernel, fixed, types
        self.is_refused = any(is_float(dtype) and dtype.itemsize < 4 for dtype, _ in types)
        self.needs_sizes = False

    @functools.cached_property
    def blueprint(self) -> Any:
        """The translation, or None. Only a graph that has a rule for each operator loads the libraries."""
        from ..onnx import session, writing

        stretch = self.kernel.code(())
        try:
            if not (lacking := writing.lacking(stretch, len(self._types))):
                return session.Blueprint(stretch, self._types, self.fixed)
            _log.debug("A prediction stays on JAX: ONNX has no %s.", lacking[0].operation.op.name)
        except Exception as error:
            self.needs_sizes = isinstance(error, writing.Untranslatable)
            _log.debug("A prediction with these sizes free stays on JAX: %s", error)
        self.is_refused = True
        return None


_form = functools.lru_cache(maxsize=policy.HEAVY_STEPS_KEPT)(_Form)


@functools.lru_cache(maxsize=policy.HEAVY_STEPS_KEPT)
def _form_for(kernel: OperatorKernel, fixed: tuple[int, ...], specs: tuple[Spec, ...], is_free: bool) -> _Form:
    sized = set(fixed if is_free else range(len(specs)))
    shapes = (item.shape if at in sized else (None,) * len(item.shape) for at, item in enumerate(specs))
    return _form(kernel, fixed, tuple(zip((item.dtype for item in specs), shapes)))


def _lease_for(form: _Form, weights: Sequence[NDArray]) -> "_Lease":
    key = form, *map(id, weights)
    if (lease := _leases.get(key)) is None:
        if len(_leases) >= policy.PROGRAMS_KEPT:
            min(_leases.copy().values(), key=_USED).end()
        lease = _leases.setdefault(key, _Lease(form, key, weights))
    return lease


class _Lease:
    """A form on one set of weights' arrays, with a session for their present values once that has paid."""

    def __init__(self, form: _Form, key: tuple[Any, ...], weights: Sequence[NDArray]) -> None:
        self.used, self.nbytes = next(_clock), sum(item._spec.nbytes for item in weights)
        self.session: Any = None
        self._form, self._key = form, key
        self._arrays = [weakref.ref(item, self.end) for item in weights]
        self._values: list[weakref.ref[Value]] = []
        self._tenure = policy.Tenure(form.kernel.operations, self.nbytes)
        self._has_failed = False
        self._lock = threading.RLock()

    def end(self, reference: Any = None) -> None:
        """Forget the lease."""
        _leases.pop(self._key, None)
        self._arrays = []
        self.release()

    def release(self, reference: Any = None) -> None:
        """Drop the session. The next one is paid for anew."""
        self.session, self._values = None, []

    def run(self, step: Step, inputs: list[Value], numbers: Sequence[float]) -> list[np.ndarray] | None:
        """Return the outputs if there is a session, or if this run makes it due."""
        weights = list(map(inputs.__getitem__, self._form.fixed))
        with self._lock:
            self.used = next(_clock)
            if list(map(operator.call, self._values)) != weights:
                self.session, self._values = None, [weakref.ref(item, self.release) for item in weights]
                self._has_failed = False
                self._tenure.restart()
            is_due = self._tenure.count(step)
            if (session := self.session) is None:
                return self._start(step, inputs, numbers) if is_due and not self._has_failed else None
        return self._outputs(session, step, inputs)

    def _start(self, step: Step, inputs: list[Value], numbers: Sequence[float]) -> list[np.ndarray] | None:
        """Make the session and return its first results, if they are the interpreter's."""
        if (blueprint := self._form.blueprint) is None:
            return None
        arrays = [np.asarray(engine.resolve(item)) for item in inputs]
        if any(_is_unfit(arrays[at]) for at in blueprint.fed if at not in self._form.fixed):
            return None
        from ..onnx.session import difference, tolerance

        policy.Tenure.has_loaded = True
        try:
            if any(_is_unfit(arrays[at]) for at in self._form.fixed):
                raise ValueError("a weight holds a NaN")
            wanted = interpret_step(step, [np.array(numbers, np.float64), *arrays])
            outputs = self._outputs(session := blueprint.session(arrays), step, inputs)
            gaps = (difference(a, b, blueprint.ranks_boxes) - tolerance(b.dtype) for a, b in zip(outputs or (), wanted))
            if max(gaps, default=1) > 0:
                raise ValueError("its first result is not the interpreter's")
        except Exception as error:
            _log.debug("A prediction stays on JAX, and not on ONNX Runtime: %s", error)
            self._has_failed = True
            return None
        self.session = session
        _evict()
        return outputs

    def _outputs(self, session: Any, step: Step, inputs: list[Value]) -> list[np.ndarray] | None:
        arrays = {at: np.asarray(engine.resolve(inputs[at])) for at in session.fed}
        if any(_is_unfit(array) for at, array in arrays.items() if at not in self._form.fixed):
            return None
        try:
            with jax.profiler.TraceAnnotation(step.kernel.name, span_of="ONNX Runtime"):
                outputs = session(list(arrays.values()))
        except Exception as error:
            _log.debug("ONNX Runtime could not run a prediction, which goes to JAX: %s", error)
            return None
        return outputs if tuple(engine.spec(item.shape, item.dtype) for item in outputs) == step.outputs else None


def _is_unfit(array: np.ndarray) -> bool:
    """ONNX Runtime's maximum skips a NaN, and it reads a size of 0 as "keep this axis"."""
    return not array.size or (array.dtype.kind == "f" and bool(np.isnan(array.min())))


def _evict() -> None:
    """Drop the sessions that have been unused for longest, down to the bounds."""
    latest = sorted((item for item in _leases.copy().values() if item.session), key=_USED, reverse=True)
    totals = itertools.accumulate(item.nbytes for item in latest)
    for at, (lease, total) in enumerate(zip(latest, totals)):
        if at and (at >= policy.SESSIONS_KEPT or total > policy.SESSION_BYTES_KEPT):
            lease.release()
