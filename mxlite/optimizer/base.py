"""The base class of optimizers, which keeps rates, multipliers and update counts, and their registry."""

import numbers
import operator
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from ..base import BFLOAT16, as_list, warn
from ..lr_scheduler import LRScheduler, lend_rate
from ..ndarray import NDArray
from ..ops.update_rules import Rule, limit
from ..registry import Class, Registry, reject_unknown
from . import fused
from .fused import Hypers, Index
from .spelling import check_names

HALF_PRECISION = (np.dtype("float16"), BFLOAT16)

# A subclass that replaces one of these expects to be called as MXNet calls it, for each parameter or small group.
_HOOKS = ("update", "update_multi_precision", "_update_impl", "_update_count", "_get_lr", "_get_wd")
_hooks_of = operator.attrgetter(*_HOOKS)


class Optimizer:
    """The base of optimizers. A subclass defines `create_state` and `update`.

    The built-in ones instead name a `_rule`, one of `ops.update_rules`, to which `_hyper` supplies the numbers. Every
    attribute may be assigned between updates.

    Args:
        rescale_grad: A factor on every gradient, usually 1 / batch size.
        param_idx2name: The name of each index. Names that end in neither `_weight` nor `_gamma` get no weight decay.
        wd: The weight decay.
        clip_gradient: A bound on each element of the rescaled gradient.
        learning_rate: 0.01 unless the subclass or the schedule has another. A schedule without one starts from it.
        lr_scheduler: A function from the number of updates to the rate.
        sym: A Symbol whose variables' `lr_mult` and `wd_mult` apply.
        begin_num_update: The number of updates to count as already made.
        multi_precision: Keep a float32 copy of each 16-bit weight, and update that.
        param_dict: Gluon's Parameter for each index, whose `lr_mult` and `wd_mult` apply.
    """

    opt_registry: ClassVar[dict[str, Any]]
    _rule: ClassVar[Rule | None] = None
    # The attributes that the rule reads, and the number of arrays that it keeps for each parameter.
    _rule_settings: ClassVar[tuple[str, ...]] = ()
    _state_count: ClassVar[int] = 0
    # MXNet has a kernel of its own for some rules under `multi_precision`, which never calls `update`.
    _has_mixed_kernel: ClassVar[bool] = False
    # Where the master copy stands in a 16-bit weight's state.
    _master_at: ClassVar[int] = 0
    _decayed_endings: ClassVar[tuple[str, ...]] = ("_weight", "_gamma")
    # The attributes that tell how far a run has come, as opposed to settings.
    _progress: ClassVar[tuple[str, ...]] = ("num_update",)
    # What the model's variables declare, as {"lr_mult": {name: factor}, "wd_mult": ...}.
    _variables: Mapping[str, Mapping[str, float]] = {}
    # The attributes that were set for the model that the optimizer serves now: see `attaching`.
    _ties: Mapping[str, Any] | None = None
    _inside_update = False

    def __init__(
        self,
        rescale_grad: float = 1.0,
        param_idx2name: Mapping[Index, str] | None = None,
        wd: float = 0.0,
        clip_gradient: float | None = None,
        learning_rate: float | None = None,
        lr_scheduler: LRScheduler | None = None,
        sym: Any = None,
        begin_num_update: int = 0,
        multi_precision: bool = False,
        param_dict: Mapping[Index, Any] | None = None,
        **unknown: Any,
    ) -> None:
        reject_unknown(type(self), unknown)
        settings = {"rescale_grad": rescale_grad, "wd": wd, "clip_gradient": clip_gradient}
        for name, value in {**settings, "learning_rate": learning_rate}.items():
            if not (value is None or isinstance(value, (numbers.Real, np.ndarray, NDArray))):
                raise TypeError(f"{name} must be a number, not {value!r}.")
        if not isinstance(param_idx2name, (Mapping, type(None))):
            raise TypeError(f"param_idx2name must be a dict from index to name, not {type(param_idx2name).__name__}.")
        self.rescale_grad, self.wd, self.clip_gradient = rescale_grad, wd, clip_gradient
        self.lr_scheduler: Any = lr_scheduler
        self.lr: Any = float(learning_rate) if isinstance(learning_rate, float) else learning_rate
        if lr_scheduler is not None:
            lend_rate(lr_scheduler, learning_rate)
        elif learning_rate is None:
            self.lr = 0.01
        self.begin_num_update = self.num_update = begin_num_update
        self._set_counts({})
        self.multi_precision = multi_precision
        self.aggregate_num = 0
        self.allow_np_array = True
        self.idx2name = dict(param_idx2name or {})
        self.sym_info: Any = () if sym is None else (sym.attr_dict(), sym.list_arguments())
        self.param_dict = param_dict or {}
        self.lr_mult: dict[Index, float] = {}
        self.wd_mult: dict[Index, float] = {}
        self.set_lr_mult({})
        self.set_wd_mult({})

    @staticmethod
    def register(klass: Class) -> Class:
        """Register a subclass under its name, for `create`. Use it as a decorator."""
        return _registry.register(klass)

    @staticmethod
    def create_optimizer(name: str, **kwargs: Any) -> "Optimizer":
        """Make the optimizer registered under `name`, in any case."""
        return _registry.create(name, **kwargs)

    @property
    def learning_rate(self) -> float:
        """The current rate, before multipliers."""
        return self.lr if self.lr_scheduler is None else self.lr_scheduler(self.num_update)

    def set_learning_rate(self, lr: float) -> None:
        """Change the rate. With a schedule this raises UserWarning, as in MXNet."""
        if self.lr_scheduler is not None:
            raise UserWarning(
                "This optimizer takes its rate from lr_scheduler, so set_learning_rate would have no effect. "
                "Change the schedule, or set lr_scheduler to None first."
            )
        self.lr = lr

    def set_lr_mult(self, args_lr_mult: Mapping[Index, float]) -> None:
        """Replace the factors on the rate, by name or index. The others go back to those of the Symbol, or to 1."""
        check_names("lr_mult", args_lr_mult, map(self._name_of, [*self.idx2name, *self.param_dict]))
        self.lr_mult = {**self._declared("__lr_mult__"), **args_lr_mult}

    def set_wd_mult(self, args_wd_mult: Mapping[Index, float]) -> None:
        """Replace the factors on weight decay, by name or index. The others go back to their defaults."""
        check_names("wd_mult", args_wd_mult, map(self._name_of, [*self.idx2name, *self.param_dict]))
        undecayed = {name: 0.0 for name in self.idx2name.values() if not name.endswith(self._decayed_endings)}
        self.wd_mult = {**undecayed, **self._declared("__wd_mult__"), **args_wd_mult}

    def _declared(self, key: str) -> dict[str, float]:
        attributes, names = self.sym_info or ({}, ())
        return {name: float(attributes[name][key]) for name in names if key in attributes.get(name, ())}

    def create_state(self, index: Index, weight: NDArray) -> Any:
        """Return what `update` keeps for one parameter between calls, such as its momentum."""
        return fused.zeros_like(weight, self._state_count) or None

    def update(self, index: Index, weight: Any, grad: Any, state: Any) -> None:
        """Change `weight` and `state` in place, given the gradient. A built-in optimizer also takes lists."""
        if type(self)._rule is None:
            raise NotImplementedError(f"{type(self).__name__} must define update(index, weight, grad, state).")
        self._update_impl(index, weight, grad, state)

    def _has_master(self, weight: NDArray) -> bool:
        return self.multi_precision and weight.dtype in HALF_PRECISION

    def create_state_multi_precision(self, index: Index, weight: NDArray) -> Any:
        """Like `create_state`. Under `multi_precision`, a 16-bit weight gets a float32 copy and that copy's state."""
        if self._has_master(weight):
            master = weight.astype("float32")
            state = self.create_state(index, master)
            return (state, master) if self._master_at else (master, state)
        if weight.dtype == np.float16:
            warn("Small updates to float16 weights are lost: consider multi_precision=True.")
        return self.create_state(index, weight)

    def update_multi_precision(self, index: Index, weight: Any, grad: Any, state: Any) -> None:
        """Like `update`, for a state that `create_state_multi_precision` made."""
        if type(self)._rule is not None and not self._goes_through_update():
            self._update_impl(index, weight, grad, state, multi_precision=True)
        elif not self._has_mixed_kernel:
            self._update_master(index, weight, grad, state)
        else:
            # The base class asks for groups, but an `update` is written for one parameter. It may come back here.
            self._inside_update = True
            try:
                for row in zip(index, weight, grad, state) if is_group(index) else [(index, weight, grad, state)]:
                    self._update_master(*row)
            finally:
                del self._inside_update

    def _goes_through_update(self) -> bool:
        """Whether a subclass's `update` has to be called in place of the rule."""
        if self._inside_update or not self._replaces("update"):
            return False
        # A class that replaces both methods was written for MXNet's way around `update`, and would act twice.
        layers = map(vars, (self, *type(self).__mro__))
        nearest = next(layer for layer in layers if "update" in layer or "update_multi_precision" in layer)
        return not (self._has_mixed_kernel and "update_multi_precision" in nearest)

    def _update_master(self, index: Index, weight: Any, grad: Any, state: Any) -> None:
        if isinstance(weight, NDArray) and self._has_master(weight):
            master, inner = state[::-1] if self._master_at else state
            self.update(index, master, grad.astype("float32"), inner)
            master.astype(weight.dtype).copyto(weight)
        else:
            self.update(index, weight, grad, state)

    def _update_impl(self, indices: Any, weights: Any, grads: Any, states: Any, multi_precision: bool = False) -> None:
        if not is_group(indices):
            indices, weights, grads, states = [indices], [weights], [grads], [states]
        fused.apply(self, indices, weights, grads, states, multi_precision)

    def _replaces(self, method: str) -> bool:
        return method in self.__dict__ or getattr(type(self), method) is not _OWN_HOOKS[_HOOKS.index(method)]

    def _is_pure(self) -> bool:
        """Whether an update involves none of the user's Python, so that one kernel can serve all parameters."""
        kind = type(self)
        return kind._rule is not None and _hooks_of(kind) == _OWN_HOOKS and self.__dict__.keys().isdisjoint(_HOOKS)

    def _advance(self, indices: Sequence[Index]) -> Hypers:
        """Count an update, and return all the numbers of its rule."""
        self._update_count(indices if len(indices) > 1 else indices[0])
        lrs = list(map(self._get_lr, indices) if self._replaces("_get_lr") else self._get_lrs(indices))
        wds = list(map(self._get_wd, indices) if self._replaces("_get_wd") else self._get_wds(indices))
        common = {"rescale_grad": float(self.rescale_grad), "clip_gradient": limit(self.clip_gradient)}
        settings = {name: float(getattr(self, name)) for name in self._rule_settings}
        return {"lr": lrs, "wd": wds, **common, **settings, **self._hyper(indices, lrs)}

    def _hyper(self, indices: Sequence[Index], lrs: list[float]) -> Hypers:
        """Return the rule's further numbers for this update: a list gives one for each parameter."""
        return {}

    def _update_counts(self, indices: Sequence[Index]) -> list[int]:
        return list(map(self._index_update_count.__getitem__, indices))

    def _biases(self, beta: float, indices: Sequence[Index]) -> list[float]:
        """Return the share of its true size that each parameter's moving average has reached."""
        return [1 - beta**count for count in self._update_counts(indices)]

    def _name_of(self, index: Index) -> str:
        return getattr(self.param_dict.get(index), "name", None) or self.idx2name.get(index) or f"parameter {index}"

    def _set_counts(self, counts: Mapping[Index, int]) -> None:
        """Have every device go on from these counts of updates."""
        self._first_counts = dict(counts)
        self._all_index_update_counts: dict[int, dict[Index, int]] = {}
        self._set_current_context(0)

    def _get_counts(self) -> dict[Index, int]:
        """Return each parameter's count of updates, on the device that has come furthest."""
        counts = dict(self._first_counts)
        for table in (*self._all_index_update_counts.values(), self._index_update_count):
            counts.update({index: max(count, counts.get(index, count)) for index, count in table.items()})
        return counts

    def _set_current_context(self, device_id: int) -> None:
        """Count for this device from now on, so that updating several copies of a parameter counts once."""
        if device_id not in self._all_index_update_counts:
            self._all_index_update_counts[device_id] = dict(self._first_counts)
        self._index_update_count = self._all_index_update_counts[device_id]

    def _update_count(self, index: Index) -> None:
        """Count one update of a parameter, or of each in a list."""
        counts, begin, highest = self._index_update_count, self.begin_num_update, self.num_update
        for each in as_list(index):
            count = counts[each] = counts.get(each, begin) + 1
            if count > highest:
                highest = count
        self.num_update = highest

    def _multiplied(self, value: float, attribute: str, indices: Sequence[Index]) -> list[float]:
        parameters, factors, declared = self.param_dict, getattr(self, attribute), self._variables.get(attribute)
        values = [value * getattr(parameters[at], attribute) if at in parameters else value for at in indices]
        if not factors and not declared:
            return values
        factors = {**declared, **factors} if declared else factors
        return [
            own * (factors[index] if index in factors else factors.get(self._name_of(index), 1.0))
            for index, own in zip(indices, values)
        ]

    def _get_lrs(self, indices: Sequence[Index]) -> list[float]:
        """Return each parameter's current rate."""
        rate = self.lr if self.lr_scheduler is None else self.lr_scheduler(self.num_update)
        return self._multiplied(rate, "lr_mult", indices)

    def _get_wds(self, indices: Sequence[Index]) -> list[float]:
        """Return each parameter's weight decay."""
        return self._multiplied(self.wd, "wd_mult", indices)

    def _get_lr(self, index: Index) -> float:
        return self._get_lrs([index])[0]

    def _get_wd(self, index: Index) -> float:
        return self._get_wds([index])[0]

    def _fingerprint(self) -> str | None:
        """Return the settings that decide the next update, or None if they alone do not."""
        if not self._is_pure():
            return None
        attributes = [*vars(self).items(), *getattr(self.lr_scheduler, "__dict__", {}).items()]
        return repr([[item for item in attributes if isinstance(item[1], numbers.Real)], self.lr_mult, self.wd_mult])

    def __getstate__(self) -> dict[str, Any]:
        # The Parameters belong to the model, and a copy of the optimizer must not take copies of them.
        return {name: {} if name == "param_dict" else item for name, item in vars(self).items() if name != "_ties"}


def is_group(index: Any) -> bool:
    """Whether the arguments of an update are lists, with an entry for each of several parameters."""
    return isinstance(index, (list, tuple))


_OWN_HOOKS = _hooks_of(Optimizer)
_registry = Registry(Optimizer, "optimizer")
Optimizer.opt_registry = _registry.classes
register = Optimizer.register
create = Optimizer.create_optimizer
