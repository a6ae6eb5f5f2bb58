"""The base of the built-in optimizers: a pure rule under MXNet's class interface."""

import functools
from collections.abc import Sequence
from numbers import Real
from typing import Any, ClassVar, cast

from .. import engine
from .. import ndarray as nd
from ..base import MXNetError, as_list, warn
from ..engine.host.signals import Uninterrupted
from ..ndarray import NDArray
from ..ndarray.dispatch import overwrite
from ..ops.update_rules import Rule, limit
from .base import Index, Optimizer
from .kernels import flatten, update_kernel

Hypers = dict[str, Any]

# The most parameters in one kernel. The time to compile a far larger program grows with the square of its size.
MAX_GROUP = 256

# A subclass that replaces one of these expects to be called as MXNet calls it, for each parameter or small group.
_HOOKS = ("update_multi_precision", "_update_count", "_get_lr", "_get_wd")


def zeros_like(weight: NDArray, count: int) -> tuple[NDArray, ...]:
    """Return `count` dense arrays of zeros, to be a weight's states."""
    if not weight.shape:
        return tuple(nd.zeros_like(weight) for _ in range(count))
    return tuple(nd.zeros(weight.shape, weight.context, weight.dtype) for _ in range(count))


class RuleOptimizer(Optimizer):
    """An optimizer given by `_rule`, one of `ops.update_rules`, and by `_hyper`, which supplies its numbers."""

    _rule: ClassVar[Rule]
    # MXNet has a kernel of its own for some rules under `multi_precision`, which never calls `update`.
    _skips_update: ClassVar[bool] = False
    # Where the master copy stands in a 16-bit weight's state.
    _master_at: ClassVar[int] = 0
    lazy_update = False

    def _hyper(self, indices: Sequence[Index], lrs: list[float]) -> Hypers:
        """Return the rule's own hyper-parameters for this update: a list gives one number for each parameter."""
        return {}

    def _counts(self, indices: Sequence[Index]) -> list[int]:
        return list(map(self._index_update_count.__getitem__, indices))

    def _biases(self, beta: float, indices: Sequence[Index]) -> list[float]:
        """Return the share of its true size that each parameter's moving average has reached."""
        return [1 - beta**count for count in self._counts(indices)]

    def create_state_multi_precision(self, index: Index, weight: NDArray) -> Any:
        state = super().create_state_multi_precision(index, weight)
        return state[::-1] if self._master_at and self._has_master(weight) else state

    def update(self, index: Index, weight: Any, grad: Any, state: Any) -> None:
        """Update one parameter in place, or several if the arguments are lists."""
        self._update_impl(index, weight, grad, state)

    def update_multi_precision(self, index: Index, weight: Any, grad: Any, state: Any) -> None:
        if self._replaces("update") and not self._skips_update:
            super().update_multi_precision(index, weight, grad, state)
        else:
            self._update_impl(index, weight, grad, state, multi_precision=True)

    def _update_impl(self, indices: Any, weights: Any, grads: Any, states: Any, multi_precision: bool = False) -> None:
        if isinstance(indices, (list, tuple)):
            self._apply(indices, weights, grads, states, multi_precision)
        else:
            self._apply([indices], [weights], [grads], [states], multi_precision)

    def _replaces(self, method: str) -> bool:
        return method in self.__dict__ or _replaced(cast(type, type(self)), method)

    def _is_pure(self) -> bool:
        """Whether an update involves none of the user's Python, so that one kernel can serve all parameters."""
        return _is_pure(cast(type, type(self))) and self.__dict__.keys().isdisjoint(("update", *_HOOKS))

    def _fingerprint(self) -> str | None:
        if not self._is_pure():
            return None
        attributes = [*vars(self).items(), *getattr(self.lr_scheduler, "__dict__", {}).items()]
        return repr([[item for item in attributes if isinstance(item[1], Real)], self.lr_mult, self.wd_mult])

    def _apply(
        self,
        indices: Sequence[Index],
        weights: Sequence[NDArray],
        grads: Sequence[NDArray],
        states: Sequence[Any],
        multi_precision: bool,
        heavy: bool = False,
    ) -> None:
        """Push the update of these parameters. It and the counts take effect together, or not at all."""
        with Uninterrupted():
            attributes, counts = self.__dict__.copy(), self._index_update_count.copy()
            try:
                mixed = multi_precision and self.multi_precision
                groups = [slice(at, at + MAX_GROUP) for at in range(0, len(indices), MAX_GROUP)]
                arrays = [self._arrays(indices[own], weights[own], grads[own], states[own], mixed) for own in groups]
                hyper, calls = self._advance(indices), []
                for own, (targets, holdings) in zip(groups, arrays):
                    kinds, numbers = flatten(hyper, own)
                    kernel = update_kernel(type(self).__name__, type(self)._rule, kinds, holdings, heavy)
                    calls.append((kernel, [*targets, *grads[own]], targets, numbers))
                # Every group is checked before any is changed.
                for kernel, inputs, targets, numbers in calls[1:]:
                    engine.specialize(kernel, [array.value for array in inputs], targets[0].context, len(numbers))
                for at, call in enumerate(calls):
                    if at:
                        engine.report(engine.Event.UPDATE)
                    overwrite(*call)
            except Exception as error:
                self.__dict__.update(attributes)
                self._index_update_count.clear()
                self._index_update_count.update(counts)
                raise self._explained(error, indices, weights, grads) from None

    def _advance(self, indices: Sequence[Index]) -> Hypers:
        """Count an update, and return all its hyper-parameters."""
        if len(indices) == 1:
            self._update_count(indices[0])
            lrs, wds = [self._get_lr(indices[0])], [self._get_wd(indices[0])]
        else:
            self._update_count(indices)
            lrs, wds = list(self._get_lrs(indices)), list(self._get_wds(indices))
        return {
            "lr": lrs,
            "wd": wds,
            "rescale_grad": float(self.rescale_grad),
            "clip_gradient": limit(self.clip_gradient),
            **self._hyper(indices, lrs),
        }

    def _arrays(
        self,
        indices: Sequence[Index],
        weights: Sequence[NDArray],
        grads: Sequence[NDArray],
        states: Sequence[Any],
        multi_precision: bool,
    ) -> tuple[list[NDArray], tuple[tuple[bool, int, bool], ...]]:
        """Return the arrays that an update writes, and each parameter's `kernels.Holding`."""
        targets, holdings, lazy = [], [], self.lazy_update
        for index, weight, grad, state in zip(indices, weights, grads, states, strict=True):
            targets.append(weight)
            master = multi_precision and self._has_master(weight)
            if master:
                targets.append(state[self._master_at])
                state = state[1 - self._master_at]
            own = [array for array in as_list(state) if array is not None]
            targets += own
            holdings.append(
                (master, len(own), lazy and (grad.stype == "row_sparse" or index in self._sparse_gradients))
            )
        return targets, tuple(holdings)

    def _explained(
        self, error: Exception, indices: Sequence[Index], weights: Sequence[Any], grads: Sequence[Any]
    ) -> Exception:
        """Return an error that names the parameter or setting at fault, where one can be found."""
        title = type(self).__name__
        for index, weight, grad in zip(indices, weights, grads):
            name = getattr(self.param_dict.get(index), "name", None) or self.idx2name.get(index, f"parameter {index}")
            if not isinstance(weight, NDArray) or not isinstance(grad, NDArray):
                found = f"{type(weight).__name__} and {type(grad).__name__}"
                return TypeError(f"{title}: the weight and gradient of {name} must be NDArrays, not {found}.")
            if weight.shape != grad.shape:
                return MXNetError(f"{title}: {name} has shape {weight.shape}, but its gradient has {grad.shape}.")
        if isinstance(error, (TypeError, ValueError)):
            for name, value in self.__dict__.items():
                if isinstance(value, str) and name != "warmup_strategy":
                    return TypeError(f"{title}: {name} must be a number, not {value!r}.")
        if isinstance(error, (ZeroDivisionError, ValueError)):
            for name in [name for name in ("beta1", "beta2") if getattr(self, name, 0) >= 1]:
                return ValueError(f"{title}: {name} must be below 1, not {getattr(self, name)}.")
        return error


@functools.lru_cache(maxsize=256)
def _replaced(klass: type, method: str) -> bool:
    return getattr(klass, method) is not getattr(RuleOptimizer, method)


@functools.lru_cache(maxsize=256)
def _is_pure(klass: Any) -> bool:
    if any(_replaced(klass, method) for method in (*_HOOKS, "_update_impl")):
        return False
    if _replaced(klass, "update") and klass._skips_update:
        warn(
            f"{klass.__name__}.update is never called: as in MXNet, its base class goes around it. "
            "Override update_multi_precision instead, and set aggregate_num = 0."
        )
        return True
    return not _replaced(klass, "update")
