"""The members that each kind of module supplies. Module describes their arguments."""

from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

from ..initializer import Uniform
from ..symbol.checkpoints import Params
from .optimizing import DEFAULT_OPTIMIZER_PARAMS

_Member = TypeVar("_Member", bound=Callable[..., Any])


def _needing_nothing(member: _Member) -> _Member:
    """Make a member's arguments optional, so that any call of it says that the member itself is missing."""
    given = member.__defaults__ or ()
    member.__defaults__ = (None,) * (member.__code__.co_argcount - 1 - len(given)) + given
    return member


class Interface:
    """What `fit`, `score` and `predict` are built on. A subclass may leave out what it is never asked for."""

    def _lacks(self, name: str) -> NoReturn:
        raise NotImplementedError(f"{type(self).__name__} does not define {name}.")

    @property
    def data_names(self) -> list[str]:
        """The names of the inputs."""
        self._lacks("data_names")

    @property
    def output_names(self) -> list[str]:
        """The names of the outputs."""
        self._lacks("output_names")

    @property
    def data_shapes(self) -> Any:
        """The names and shapes of the inputs."""
        self._lacks("data_shapes")

    @property
    def label_shapes(self) -> Any:
        """The names and shapes of the labels, or None."""
        self._lacks("label_shapes")

    @property
    def output_shapes(self) -> Any:
        """The names and shapes of the outputs."""
        self._lacks("output_shapes")

    @_needing_nothing
    def bind(
        self,
        data_shapes: Any,
        label_shapes: Any = None,
        for_training: bool = True,
        inputs_need_grad: bool = False,
        force_rebind: bool = False,
        shared_module: Any = None,
        grad_req: Any = "write",
    ) -> None:
        """Allocate the arrays for inputs of these shapes."""
        self._lacks("bind")

    def init_params(
        self,
        initializer: Any = Uniform(0.01),
        arg_params: Params | None = None,
        aux_params: Params | None = None,
        allow_missing: bool = False,
        force_init: bool = False,
        allow_extra: bool = False,
    ) -> None:
        """Initialize the parameters."""
        self._lacks("init_params")

    def get_params(self) -> tuple[Params, Params]:
        """Return the arguments and the auxiliary states."""
        self._lacks("get_params")

    def init_optimizer(
        self,
        kvstore: Any = "local",
        optimizer: Any = "sgd",
        optimizer_params: Any = DEFAULT_OPTIMIZER_PARAMS,
        force_init: bool = False,
    ) -> None:
        """Set up the optimizer."""
        self._lacks("init_optimizer")

    @_needing_nothing
    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        """Compute the outputs for a batch."""
        self._lacks("forward")

    def backward(self, out_grads: Any = None) -> None:
        """Compute the gradients."""
        self._lacks("backward")

    def update(self) -> None:
        """Apply the gradients."""
        self._lacks("update")

    @_needing_nothing
    def update_metric(self, eval_metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        """Update a metric with the latest outputs."""
        self._lacks("update_metric")

    def get_outputs(self, merge_multi_context: bool = True) -> list[Any]:
        """Return the latest outputs."""
        self._lacks("get_outputs")

    def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]:
        """Return the gradients of the inputs."""
        self._lacks("get_input_grads")

    @_needing_nothing
    def install_monitor(self, mon: Any) -> None:
        """Let a Monitor watch the computation."""
        self._lacks("install_monitor")
