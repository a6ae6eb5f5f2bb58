"""BucketingModule: a symbol for each sequence length, all on one set of parameters."""

import functools
import logging
from collections.abc import Callable, Sequence
from typing import Any

from .. import ndarray as nd
from .. import symbol as sym
from ..base import MXNetError, PathLike, integer_types
from ..context import cpu
from ..formats.files import check_path
from ..gradients.sources import Gradients
from ..name import NameManager
from ..ndarray import NDArray
from ..symbol.checkpoints import Params, load_params, save_checkpoint
from .base_module import BaseModule
from .callers import Callers
from .module import Module


def _of_current(name: str) -> Any:
    """Return a method that calls the one of the Module that this thread has last run."""

    def method(self: "BucketingModule", *args: Any, **kwargs: Any) -> Any:
        return getattr(self._own_bucket(), name)(*args, **kwargs)

    return functools.wraps(getattr(Module, name))(method)


def _read_from_current(name: str) -> Any:
    return property(lambda self: getattr(self._curr_module, name), doc=getattr(Module, name).__doc__)


class BucketingModule(BaseModule):
    """Runs each batch on the symbol for its `bucket_key`. Buckets share parameters, gradients and the optimizer.

    `sym_gen(key)` returns (symbol, data_names, label_names). The default bucket's symbol must have every parameter.
    The other arguments are Module's.
    """

    def __init__(
        self,
        sym_gen: Callable[[Any], Any],
        default_bucket_key: Any = None,
        logger: Any = logging,
        context: Any = cpu(),
        work_load_list: Sequence[float] | None = None,
        fixed_param_names: Any = None,
        state_names: Any = None,
        group2ctxs: Any = None,
        compression_params: Any = None,
        *,
        compute_dtype: Any = None,
    ) -> None:
        super().__init__(logger)
        if not callable(sym_gen) or isinstance(sym_gen, sym.Symbol) or default_bucket_key is None:
            raise MXNetError("BucketingModule needs sym_gen, a function of the bucket key, and default_bucket_key.")
        self._sym_gen, self._default_bucket_key, self._context = sym_gen, default_bucket_key, context
        self._options = {
            "logger": logger,
            "context": context,
            "work_load_list": work_load_list,
            "state_names": state_names,
            "group2ctxs": group2ctxs,
            "compression_params": compression_params,
            "compute_dtype": compute_dtype,
        }
        symbol, data_names, label_names = self._call_sym_gen(default_bucket_key)
        self._default = Module(symbol, data_names, label_names, fixed_param_names=fixed_param_names, **self._options)
        self._fixed_param_names, self._state_names = self._default._fixed_param_names, self._default._state_names
        self._monitors: list[Any] = []
        self._forget_buckets()

    def _forget_buckets(self) -> None:
        self._buckets: dict[Any, Module] = {self._default_bucket_key: self._default}
        self._curr_module, self._curr_bucket_key = self._default, self._default_bucket_key
        self._callers: Callers[Module] = Callers()

    def _own_bucket(self) -> Module:
        with self._callers.lock:
            return self._callers.waiting() or self._curr_module

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return {**state, "_options": {**self._options, "logger": state["logger"]}, "_monitors": []}

    def _call_sym_gen(self, key: Any) -> tuple[Any, Any, Any]:
        # Fresh counters give unnamed layers, and so their weights, the same names in every bucket.
        with NameManager():
            made = self._sym_gen(key)
        if not isinstance(made, (tuple, list)) or len(made) != 3:
            raise MXNetError(f"sym_gen must return (symbol, data_names, label_names), not {made!r}.")
        return made[0], made[1], made[2]

    symbol = _read_from_current("symbol")
    data_names = _read_from_current("data_names")
    label_names = _read_from_current("label_names")
    output_names = _read_from_current("output_names")
    data_shapes = _read_from_current("data_shapes")
    label_shapes = _read_from_current("label_shapes")
    output_shapes = _read_from_current("output_shapes")
    backward = _of_current("backward")
    update = _of_current("update")
    update_metric = _of_current("update_metric")
    get_outputs = _of_current("get_outputs")
    get_input_grads = _of_current("get_input_grads")
    get_internal_grads = _of_current("get_internal_grads")
    other_gradients = _of_current("other_gradients")
    get_states = _of_current("get_states")
    set_states = _of_current("set_states")
    save_optimizer_states = _of_current("save_optimizer_states")
    load_optimizer_states = _of_current("load_optimizer_states")

    def bind(
        self,
        data_shapes: Any,
        label_shapes: Any = None,
        for_training: bool = True,
        inputs_need_grad: bool = False,
        force_rebind: bool = False,
        shared_module: "BucketingModule | None" = None,
        grad_req: Any = "write",
        *,
        retain_grads: Any = None,
    ) -> None:
        """Bind the default bucket, as `Module.bind` does. Each other bucket is bound when its first batch comes."""
        if self._skips_bind(force_rebind):
            return
        lender = shared_module._default if isinstance(shared_module, BucketingModule) else shared_module
        options = {"for_training": for_training, "inputs_need_grad": inputs_need_grad, "grad_req": grad_req}
        options["retain_grads"] = retain_grads
        self._default.bind(data_shapes, label_shapes, force_rebind=True, shared_module=lender, **options)
        self._bind_options, self.for_training, self.inputs_need_grad = options, for_training, inputs_need_grad
        self._forget_buckets()
        self._mirror_default()

    def _mirror_default(self) -> None:
        for flag in ("binded", "params_initialized", "optimizer_initialized", "_recipe"):
            setattr(self, flag, getattr(self._default, flag))

    def switch_bucket(self, bucket_key: Any, data_shapes: Any, label_shapes: Any = None) -> None:
        """Make a bucket the current one, and bind it if it is new."""
        module = self._bucket(bucket_key, data_shapes, label_shapes)
        if module is not self._curr_module:
            self._curr_module._exec_group.suspend()
            module._exec_group.resume()
            self._curr_module, self._curr_bucket_key = module, bucket_key

    def _bucket(self, key: Any, data_shapes: Any, label_shapes: Any) -> Module:
        if key not in self._buckets:
            self._require("Using another bucket", params=True)
            symbol, data_names, label_names = self._call_sym_gen(key)
            fixed = set(self._fixed_param_names).intersection(symbol.list_arguments())
            module = Module(symbol, data_names, label_names, fixed_param_names=fixed, **self._options)
            module._once = self._default._once
            module.bind(data_shapes, label_shapes, shared_module=self._default, **self._bind_options)
            for monitor in self._monitors:
                module.install_monitor(monitor)
            self._buckets[key] = module
        return self._buckets[key]

    def _describe(self, batch: Any) -> tuple[Any, Any, Any]:
        """Return a batch's bucket key and shapes. The shapes are needed only if the bucket is new."""
        key = getattr(batch, "bucket_key", None)
        key = self._default_bucket_key if key is None else key
        if key in self._buckets:
            return key, None, None
        shapes = []
        for kind in ("data", "label"):
            bound, arrays = getattr(self._default, f"{kind}_shapes") or (), getattr(batch, kind, None) or ()
            found = [desc._replace(shape=array.shape) for desc, array in zip(bound, arrays)]
            shapes.append(getattr(batch, f"provide_{kind}", None) or found)
        return key, shapes[0], shapes[1]

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        """Switch to the batch's bucket and compute its outputs."""
        self._require("forward", params=True)
        with self._callers.lock:
            self._callers.take_turn(lambda: self._curr_module)
            self.switch_bucket(*self._describe(data_batch))
            self._curr_module.forward(data_batch, is_train)

    def get_params(self) -> tuple[Params, Params]:
        """Return the arguments and auxiliary states of all buckets, as `Module.get_params` does."""
        return self._default.get_params()

    def init_params(self, *args: Any, **kwargs: Any) -> None:
        """Initialize the parameters of all buckets. The arguments are those of `Module.init_params`."""
        self._default.init_params(*args, **kwargs)
        self._mirror_default()

    def set_params(self, *args: Any, **kwargs: Any) -> None:
        """Set the parameters of all buckets. The arguments are those of `Module.set_params`."""
        self._default.set_params(*args, **kwargs)
        self._mirror_default()

    def init_optimizer(self, *args: Any, **kwargs: Any) -> None:
        """Set up the optimizer of all buckets. The arguments are those of `Module.init_optimizer`."""
        self._default.init_optimizer(*args, **kwargs)
        for module in self._buckets.values():
            module.borrow_optimizer(self._default)
        self._mirror_default()

    def zero_grad(self) -> None:
        """Set the gradients of all parameters, and of every bucket's inputs, to zero."""
        for module in self._buckets.values() if self.inputs_need_grad else (self._default,):
            module.zero_grad()

    def named_gradients(self) -> Gradients:
        """Return the live gradient arrays of the current bucket's parameters, one for each device."""
        return self._curr_module.named_gradients()

    def install_monitor(self, mon: Any) -> None:
        """Let a Monitor watch whichever bucket is current."""
        self._require("install_monitor")
        self._monitors.append(mon)
        for module in self._buckets.values():
            module.install_monitor(mon)
            if module is not self._curr_module:
                module._exec_group.suspend()

    def save_checkpoint(self, prefix: PathLike, epoch: int, remove_amp_cast: bool = False) -> None:
        """Write `prefix-EPOCH.params`, `prefix-KEY-symbol.json` for each bucket, and their keys in `prefix.buckets`."""
        self._require("save_checkpoint", params=True)
        if not all(isinstance(key, integer_types) for key in self._buckets):
            raise MXNetError("This format holds integer bucket keys only. Use save_params and load_params instead.")
        save_checkpoint(prefix, epoch, None, *self.get_params())
        for key, module in self._buckets.items():
            module.symbol.save(f"{check_path(prefix)}-{key}-symbol.json", remove_amp_cast=remove_amp_cast)
        nd.save(f"{check_path(prefix)}.buckets", nd.array(list(self._buckets), dtype="int32"))

    @staticmethod
    def load(
        prefix: PathLike, epoch: int, sym_gen: Any = None, default_bucket_key: Any = None, **kwargs: Any
    ) -> "BucketingModule":
        """Return a module with what `save_checkpoint` wrote. Buckets that were not saved come from `sym_gen`."""
        (keys,) = nd.load(f"{check_path(prefix)}.buckets")
        symbols = {key: sym.load(f"{check_path(prefix)}-{key}-symbol.json") for key in map(int, keys.asnumpy())}
        return BucketingModule.load_dict(symbols, sym_gen, default_bucket_key, *load_params(prefix, epoch), **kwargs)

    @staticmethod
    def load_dict(
        sym_dict: Any = None,
        sym_gen: Any = None,
        default_bucket_key: Any = None,
        arg_params: Params | None = None,
        aux_params: Params | None = None,
        **kwargs: Any,
    ) -> "BucketingModule":
        """Return a module with these parameters, whose buckets use the symbols in `sym_dict` where it has one."""
        if sym_gen is None or arg_params is None:
            raise MXNetError("Loading a BucketingModule needs its parameters, and sym_gen for the names of its inputs.")

        def saved_or_new(key: Any) -> tuple[Any, Any, Any]:
            symbol, data_names, label_names = sym_gen(key)
            return (sym_dict or {}).get(key, symbol), data_names, label_names

        module = BucketingModule(saved_or_new, default_bucket_key, **kwargs)
        module._default._preload(arg_params, aux_params or {})
        module._mirror_default()
        return module

    def _parts(self) -> Sequence[Module]:
        return (self._curr_module,)

    def _owners(self) -> Sequence[Module]:
        return (self._default,)

    def _unpadded_outputs(self, batch: Any) -> list[NDArray]:
        if type(self).get_outputs is not BucketingModule.get_outputs:
            return super()._unpadded_outputs(batch)
        return self._own_bucket()._unpadded_outputs(batch)
