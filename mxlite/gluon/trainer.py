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
from ..optimizer.attaching import holder, tie
from .parameter import Parameter, ParameterDict
from .parameter.collection import gradients_of


class StaleGradientError(MXNetError, UserWarning):
    """A parameter had no backward pass since its last update. MXNet raises the second base."""


class Trainer:
    """Updates parameters from their gradients, which `kvstore` sums over contexts and machines.

    `optimizer` is an Optimizer, or a name with `optimizer_params`. With `update_on_kvstore=False`, `step` also leaves
    the sum in each context's gradient buffer.
    """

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
        self._update_on_kvstore = update_on_kvstore is not False
        self._sync = Synchronizer(kvstore, len(self._contexts), compression_params)
        self._kvstore = self._sync.kvstore
        self._init_optimizer(optimizer, optimizer_params or {})
        self._scale = self._optimizer.rescale_grad
        self._sampler = Sampler()
        # Sharing now lets the first gradients be computed from common weights. It is repeated at the first step,
        # for deferred parameters and for values loaded in between.
        self._unshared = list(self._params)
        self._share_weights()
        self._unshared = list(self._params)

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
        sparse = frozenset(at for at, parameter in enumerate(self._params) if parameter._grad_stype == "row_sparse")
        tie(optimizer, {"param_dict": dict(enumerate(self._params)), "_sparse_gradients": sparse})
        self._sync.set_optimizer(optimizer)

    @property
    def _updaters(self) -> list[Any]:
        return self._sync.updaters

    @property
    def optimizer(self) -> Any:
        """The Optimizer."""
        return self._sync.optimizer

    _optimizer = optimizer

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
        indices, grads, weights = self._due(batch_size, ignore_stale_grad)
        if self._update_on_kvstore:
            self._sync.step(indices, grads, weights)
        else:
            self._sync.allreduce(grads)
            self._sync.update(indices, grads, weights)
        self._finish(indices, weights)

    def allreduce_grads(self) -> None:
        """Replace each gradient by its sum over contexts and machines: the first half of `step`."""
        self._share_weights()
        self._sync.allreduce([grads for param in self._params if (grads := param._grad)])

    def update(self, batch_size: float, ignore_stale_grad: bool = False) -> None:
        """Update each context's parameters from its own gradients: the second half of `step`."""
        indices, grads, weights = self._due(batch_size, ignore_stale_grad)
        self._sync.update(indices, grads, weights)
        self._finish(indices, weights)

    def _share_weights(self) -> None:
        ready = [param for param in self._unshared if param._data is not None]
        if ready:
            self._sync.broadcast([param.name for param in ready], [param.list_data() for param in ready])
            self._unshared = [param for param in self._unshared if param._data is None]

    def _due(self, batch_size: float, ignore_stale_grad: bool) -> tuple[list[int], list[Any], list[Any]]:
        """Prepare an update, and return the positions, gradients and weights of the parameters that take part."""
        if not batch_size > 0:
            raise ValueError(f"batch_size must be positive, not {batch_size!r}.")
        if self._unshared:
            self._share_weights()
        indices, grads, weights = [], [], []
        for index, param in enumerate(self._params):
            if param._grad_req == "null" or (ignore_stale_grad and param._data is None):
                continue
            arrays = param._data or param.list_data()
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
            grads.append([array.grad for array in arrays])
            weights.append(arrays)
        holder(self._optimizer, "rescale_grad").rescale_grad = self._scale / batch_size
        return indices, grads, weights

    def _finish(self, indices: list[int], weights: list[list[NDArray]]) -> None:
        engine.report(engine.Event.TRAINER_STEP)
        for arrays in weights:
            for array in arrays:
                array._fresh_grad = False
        if weights and self._sampler.is_due():
            index, (array, *_) = min(zip(indices, weights), key=lambda pair: pair[1][0].size)
            self._sampler.keep(array.value, "nan", partial(divergence, self._params[index].name))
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
        self._sync.save_states(fname)

    def load_states(self, fname: PathLike) -> None:
        """Restore what `save_states` wrote, here or in MXNet."""
        saved, ours = saving.read_file(fname), self._numbering()
        theirs = saved.optimizer and saved.optimizer.attributes.get("numbering")
        # Numbers follow the sorted names, so a second network in one process may differ: dense10 sorts before dense9.
        if isinstance(theirs, dict) and theirs.keys() != ours.keys() and _is_numbering(theirs, len(ours)):
            saved.renumber(dict(zip(theirs.values(), ours.values())))
        self._sync.restore(saved, hyper_parameters=True)

    def _numbering(self) -> dict[Any, int]:
        """Return each parameter's number by its name, in the order in which they were given."""
        numbers = {param: number for number, param in enumerate(self._params)}
        return {param.name: numbers[param] for param in self._in_order}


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
