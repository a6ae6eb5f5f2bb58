"""Trainer: applies an optimizer to parameters."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from .. import engine
from .. import optimizer as optimizers
from ..base import MXNetError, PathLike
from ..gradients.checks import Sampler, divergence
from ..kvstore.sync import Synchronizer
from ..ndarray import NDArray
from ..optimizer import saving
from ..optimizer.attaching import check_factors, holder, tie
from .parameter import Parameter, ParameterDict
from .parameter.collection import gradients_of


class StaleGradientError(MXNetError, UserWarning):
    """A parameter had no backward pass since its last update. MXNet raises the second base."""


class Trainer:
    """Updates parameters from their gradients, which `kvstore` sums over contexts and machines.

    `optimizer` is an Optimizer, or a name with `optimizer_params`. With `update_on_kvstore=False`, `step` also leaves
    the sum in each context's gradient buffer. So it does for a subclass that replaces one of its halves,
    `_allreduce_grads` and `_update`. The other private names are MXNet's too, since programs use them.
    """

    # Set by `contrib.amp.init_trainer`.
    _amp_loss_scaler: Any = None

    def __init__(
        self,
        params: ParameterDict | Mapping[str, Parameter] | Iterable[Parameter],
        optimizer: Any,
        optimizer_params: Mapping[str, Any] | None = None,
        kvstore: Any = "device",
        compression_params: Mapping[str, Any] | None = None,
        update_on_kvstore: bool | None = None,
    ) -> None:
        self._in_order, self._params = _orders(params)
        self._contexts = self._check_contexts()
        self._param2idx = {param.name: index for index, param in enumerate(self._params)}
        self._sync = Synchronizer(kvstore, len(self._contexts), compression_params)
        self._distributed = self._sync.num_workers > 1
        self._update_on_kvstore = update_on_kvstore is not False and self._kvstore is not None
        self._init_optimizer(optimizer, optimizer_params or {})
        self._scale = self._optimizer.rescale_grad
        self._sampler = Sampler()
        # Sharing now lets the first gradients be computed from common weights. It is repeated at the first step,
        # for deferred parameters and for values loaded in between.
        self._share_weights(self._params)
        self._reset_kvstore()

    def _check_contexts(self) -> list[Any]:
        first, *others = self._params
        for param in others:
            if param.list_ctx() != first.list_ctx():
                raise MXNetError(
                    f"A Trainer's parameters must share their contexts, but {first.name!r} is on {first.list_ctx()} "
                    f"and {param.name!r} is on {param.list_ctx()}."
                )
        return first.list_ctx()

    def _init_optimizer(self, optimizer: Any, optimizer_params: Mapping[str, Any]) -> None:
        if not isinstance(optimizer, optimizers.Optimizer):
            optimizer = optimizers.create(optimizer, **optimizer_params)
        elif optimizer_params:
            raise MXNetError("optimizer_params goes with an optimizer's name: give them to the Optimizer itself.")
        check_factors(optimizer, list(self._param2idx))
        self._optimizer = optimizer

    @property
    def _kvstore(self) -> Any:
        return self._sync.kvstore

    @_kvstore.setter
    def _kvstore(self, kvstore: Any) -> None:
        if kvstore is not self._sync.kvstore:
            updaters, self._sync = self._updaters, Synchronizer(kvstore, len(self._contexts))
            self._updaters = updaters

    @property
    def _updaters(self) -> list[Any]:
        return self._sync.updaters

    @_updaters.setter
    def _updaters(self, updaters: list[Any]) -> None:
        self._sync.updaters = updaters

    @property
    def _optimizer(self) -> Any:
        return self._sync.optimizer

    @_optimizer.setter
    def _optimizer(self, optimizer: Any) -> None:
        if not self._updaters or optimizer is not self._sync.optimizer:
            tie(optimizer, {"param_dict": dict(enumerate(self._params))})
            self._sync.set_optimizer(optimizer)

    @property
    def optimizer(self) -> Any:
        """The Optimizer."""
        return self._optimizer

    @property
    def learning_rate(self) -> float:
        """The present learning rate, from the schedule if there is one."""
        return self._optimizer.learning_rate

    def set_learning_rate(self, lr: float) -> None:
        """Change the learning rate of an optimizer that has no schedule."""
        self._optimizer.set_learning_rate(lr)

    def step(self, batch_size: float, ignore_stale_grad: bool = False) -> None:
        """Sum the gradients, divide them by `batch_size`, and update the parameters.

        A parameter without a backward pass since its last update is an error, or with `ignore_stale_grad` is skipped.
        """
        self._prepare(batch_size)
        if ignore_stale_grad:
            self._clear_stale_parts()
        # An overflow is looked for in the sum, so that all workers skip the same steps.
        if self._amp_loss_scaler or self._replaces("_allreduce_grads") or self._replaces("_update"):
            self._allreduce_grads()
            self._update(ignore_stale_grad)
            return
        indices, grads, weights = self._due(ignore_stale_grad)
        if self._update_on_kvstore:
            self._sync.step(indices, grads, weights)
        else:
            self._sync.allreduce(grads, indices)
            self._sync.update(indices, grads, weights)
        self._finish(indices, weights)

    def allreduce_grads(self) -> None:
        """Replace each gradient by its sum over contexts and machines: the first half of `step`."""
        self._prepare()
        self._allreduce_grads()

    def update(self, batch_size: float, ignore_stale_grad: bool = False) -> None:
        """Update each context's parameters from its own gradients: the second half of `step`."""
        self._prepare(batch_size)
        self._update(ignore_stale_grad)

    def _replaces(self, method: str) -> bool:
        return method in self.__dict__ or getattr(type(self), method) is not _HALVES[method]

    def _prepare(self, batch_size: float | None = None) -> None:
        if batch_size is not None:
            if not batch_size > 0:
                raise ValueError(f"batch_size must be positive, not {batch_size!r}.")
            self._check_and_rescale_grad(self._scale / batch_size)
        if not self._kv_initialized:
            self._init_kvstore()
        if self._params_to_init:
            self._init_params()

    def _check_and_rescale_grad(self, scale: float) -> None:
        holder(self._optimizer, "rescale_grad").rescale_grad = scale

    def _reset_kvstore(self) -> None:
        self._kv_initialized, self._params_to_init = False, list(self._params)

    def _init_kvstore(self) -> None:
        """The store is made with the Trainer. A subclass may put another in `_kvstore` here, before the first step."""
        self._kv_initialized = True

    def _init_params(self) -> None:
        self._params_to_init = self._share_weights(self._params_to_init)

    def _share_weights(self, params: list[Parameter]) -> list[Parameter]:
        """Give all contexts and workers the same values, and return the parameters that have none yet."""
        ready = [param for param in params if param._data is not None]
        if ready:
            self._sync.broadcast([param.name for param in ready], [param._stored() for param in ready])
        return [param for param in params if param._data is None]

    def _allreduce_grads(self) -> None:
        indices = [index for index, param in enumerate(self._params) if param._grad]
        self._sync.allreduce([self._params[index].list_grad() for index in indices], indices)

    def _update(self, ignore_stale_grad: bool = False) -> None:
        indices, grads, weights = self._due(ignore_stale_grad)
        if not (self._amp_loss_scaler and self._amp_loss_scaler.has_overflow(self._params)):
            self._sync.update(indices, grads, weights)
        self._finish(indices, weights)

    def _clear_stale_parts(self) -> None:
        """Keep the old gradient of a context or worker that did not use a parameter out of the sum."""
        for param in self._params:
            arrays = param._data if param.grad_req == "write" and param._data else []
            if self._sync.num_workers > 1 or any(array._fresh_grad for array in arrays):
                for array in [array for array in arrays if not array._fresh_grad]:
                    array.grad[...] = 0

    def _due(self, ignore_stale_grad: bool) -> tuple[list[int], list[Any], list[Any]]:
        """Return the positions, gradients and weights of the parameters that take part in an update."""
        indices, grads, weights = [], [], []
        for index, param in enumerate(self._params):
            if param.grad_req == "null" or (ignore_stale_grad and param._data is None):
                continue
            arrays = param._data or param._stored()
            if len(arrays) != len(self._contexts):
                raise MXNetError(f"{param.name!r} has moved to {param.list_ctx()}: make a new Trainer for it.")
            fresh = [array._fresh_grad for array in arrays]
            if not all(fresh):
                if not ignore_stale_grad:
                    raise StaleGradientError(
                        f"No backward pass has reached {param.name!r} on {arrays[fresh.index(False)].context} since "
                        "the last step. Call backward() first or, if only a part of the model ran, pass "
                        "ignore_stale_grad=True."
                    )
                # Workers have to exchange the same parameters, whichever of them each one used.
                if not any(fresh) and self._sync.num_workers == 1:
                    continue
            indices.append(index)
            grads.append(param.list_grad())
            weights.append(param.list_data())
        return indices, grads, weights

    def _finish(self, indices: list[int], weights: list[list[NDArray]]) -> None:
        engine.report(engine.Event.TRAINER_STEP)
        for arrays in weights:
            for array in arrays:
                array._fresh_grad = False
        if weights and self._sampler.is_due():
            index, (array, *_) = min(zip(indices, weights), key=lambda pair: pair[1][0].size)
            # Holding a table would make its next update copy it. What spoils it shows in its gradient.
            watched = array.grad if array.grad.stype == "row_sparse" else array
            self._sampler.keep(watched.stored, "nan", partial(divergence, self._params[index].name))
            self._sampler.examine()

    def zero_grad(self) -> None:
        """Clear the gradients of all the parameters."""
        for param in self._params:
            param.zero_grad()

    def named_gradients(self) -> dict[str, list[NDArray]]:
        """Return each trained parameter's gradient buffers, one for each context, by name."""
        return gradients_of(self._in_order)

    def save_states(self, fname: PathLike) -> None:
        """Save the optimizer's states, update counts, schedule and hyper-parameters, atomically."""
        self._optimizer.numbering = self._numbering()
        if self._amp_loss_scaler:
            self._optimizer.loss_scaling = self._amp_loss_scaler.loss_scale, self._amp_loss_scaler.streak
        self._sync.save_states(fname)

    def load_states(self, fname: PathLike) -> None:
        """Restore what `save_states` wrote, here or in MXNet."""
        saved, ours = saving.read_file(fname), self._numbering()
        theirs = saved.optimizer and saved.optimizer.attributes.get("numbering")
        # Numbers follow the sorted names, so a second network in one process may differ: dense10 sorts before dense9.
        if isinstance(theirs, dict) and theirs.keys() != ours.keys() and _is_numbering(theirs, len(ours)):
            saved.renumber(dict(zip(theirs.values(), ours.values())))
        self._sync.restore(saved, hyper_parameters=True)
        if self._amp_loss_scaler and "loss_scaling" in vars(self._optimizer):
            self._amp_loss_scaler.loss_scale, self._amp_loss_scaler.streak = vars(self._optimizer).pop("loss_scaling")

    def _numbering(self) -> dict[Any, int]:
        """Return each parameter's number by its name, in the order in which they were given."""
        numbers = {param: number for number, param in enumerate(self._params)}
        return {param.name: numbers[param] for param in self._in_order}


_HALVES = {"_allreduce_grads": Trainer._allreduce_grads, "_update": Trainer._update}


def _is_numbering(numbers: dict[Any, Any], count: int) -> bool:
    return all(type(number) is int for number in numbers.values()) and sorted(numbers.values()) == list(range(count))


def _orders(params: Any) -> tuple[list[Parameter], list[Parameter]]:
    """Return the distinct parameters as they were given, and as MXNet numbers them: a dictionary's by key."""
    is_dict = isinstance(params, (ParameterDict, Mapping))
    items = params.values() if is_dict else params
    given = list(items) if isinstance(items, Iterable) else [items]
    for param in given:
        if not isinstance(param, Parameter):
            raise ValueError(
                f"A Trainer takes a list or dictionary of Parameters, such as net.collect_params(), but got a "
                f"{type(param).__name__}."
            )
    if not given:
        raise ValueError("A Trainer needs at least one parameter, but got none.")
    numbered = [params[key] for key in sorted(params)] if is_dict else given
    return list(dict.fromkeys(given)), list(dict.fromkeys(numbered))
