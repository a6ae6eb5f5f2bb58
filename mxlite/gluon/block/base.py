"""Block: a forward function with its parameters and children."""

import collections
import contextlib
import re
import threading
from collections.abc import Callable, Container, Iterator
from typing import Any, Self

from ...base import MXNetError, PathLike, warn
from ...name import NameManager, Prefix
from ..parameter import Parameter, ParameterDict, files
from ..parameter.single import Contexts
from ..utils import HookHandle
from . import structure
from .marks import Marking
from .summary import summarize


class _Scopes(threading.local):
    def __init__(self) -> None:
        self.open: list[Block] = []


_scopes = _Scopes()


def _holds_blocks(item: Any, known: Container[int]) -> bool:
    if isinstance(item, (list, tuple, dict)):
        return any(_holds_blocks(part, known) for part in (item.values() if isinstance(item, dict) else item))
    return isinstance(item, Block) and id(item) not in known


class Block(Marking):
    """The base of layers and networks. Write `forward`; blocks and parameters set as attributes are registered.

    `prefix` starts the names of the parameters. `params`, from another block, shares that block's parameters.
    """

    # A block that only chains its children has no row in a summary.
    _is_sequence = False

    def __init__(self, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        if not isinstance(prefix, (str, type(None))) or not isinstance(params, (ParameterDict, type(None))):
            raise TypeError(f"A block takes a string as prefix and a ParameterDict as params, not {prefix, params}.")
        parent = _scopes.open[-1] if _scopes.open else None
        self._empty_prefix = prefix == ""
        if prefix is None:
            prefix = (NameManager.current.get(None, self._alias()) if parent is None else parent._number(self)) + "_"
        self._prefix: str = prefix if parent is None else parent.prefix + prefix
        self._name = self._prefix.removesuffix("_")
        if params is not None:
            self._params: ParameterDict = ParameterDict(params.prefix, params)
        elif parent is not None:
            self._params = ParameterDict(parent.params.prefix + prefix, parent.params._shared)
        else:
            self._params = ParameterDict(prefix)
        self._counts: collections.Counter[str] = collections.Counter()
        self._children: dict[str, Any] = collections.OrderedDict()
        self._reg_params: dict[str, Parameter] = {}
        self._forward_hooks: dict[Any, Callable[..., Any]] = {}
        self._forward_pre_hooks: dict[Any, Callable[..., Any]] = {}
        self._marks = {}

    def _alias(self) -> str:
        return type(self).__name__.lower()

    def _number(self, child: "Block") -> str:
        kind = child._alias()
        self._counts[kind] += 1
        return f"{kind}{self._counts[kind] - 1}"

    def __repr__(self) -> str:
        rows = [f"  ({key}): " + repr(child).replace("\n", "\n  ") for key, child in self._children.items()]
        return f"{type(self).__name__}(\n" + "\n".join(rows) + "\n)"

    def __setattr__(self, name: str, value: Any) -> None:
        held = self.__dict__.get(name)
        for kind in (Block, Parameter):
            if isinstance(held, kind) and not isinstance(value, kind):
                raise TypeError(
                    f"{self.name}.{name} is a {kind.__name__}, and cannot become a {type(value).__name__}. "
                    "To change a parameter's values, use set_data(); to remove the attribute, use del."
                )
        if isinstance(value, (Block, Parameter)):
            if "_children" not in self.__dict__:
                raise MXNetError(f"{type(self).__name__} must call super().__init__() before it sets {name!r}.")
            if isinstance(value, Block):
                self.register_child(value, name)
            else:
                self._reg_params[name] = value
        object.__setattr__(self, name, value)

    def __delattr__(self, name: str) -> None:
        object.__delattr__(self, name)
        self._children.pop(name, None)
        if name in self._reg_params:
            self._params._params.pop(self._reg_params.pop(name).name, None)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_marks": {}}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run `forward` and the hooks."""
        if self._marks:
            self._marks.clear()
        if self._forward_pre_hooks:
            for hook in list(self._forward_pre_hooks.values()):
                hook(self, args)
        output = self._compute(args, kwargs)
        if self._marks and not getattr(self, "_active", False):
            self._refuse_late_marks(output)
        if self._forward_hooks:
            for hook in list(self._forward_hooks.values()):
                hook(self, args, output)
        return output

    def _compute(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return self.forward(*args, **kwargs)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Compute the block's outputs from arrays. Subclasses write this."""
        raise NotImplementedError(f"{type(self).__name__} needs a forward() method.")

    @property
    def prefix(self) -> str:
        """What the names of this block's parameters and nodes start with."""
        return self._prefix

    @property
    def name(self) -> str:
        """The prefix, without its final underscore."""
        return self._name

    @property
    def params(self) -> ParameterDict:
        """This block's own parameters, without those of its children."""
        return self._params

    @contextlib.contextmanager
    def name_scope(self) -> Iterator[None]:
        """Return a context in which new blocks and symbols are named after this block."""
        if self._empty_prefix:
            yield
            return
        _scopes.open.append(self)
        try:
            with Prefix(self._prefix):
                yield
        finally:
            _scopes.open.pop()

    def _walk(self, path: str = "") -> Iterator[tuple[str, Any]]:
        """Yield this block and then all within it, each with its attribute path, such as "features.0."."""
        yield path, self
        for key, child in self._children.items():
            yield from child._walk(f"{path}{key}.")

    def register_child(self, block: "Block", name: str | None = None) -> None:
        """Make `block` a child, under `name` or the next number. Setting an attribute does this too."""
        if not isinstance(block, Block):
            raise TypeError(f"A child of {self.name} must be a Block, not {block!r}. Wrap a function in nn.Lambda.")
        self._children[str(len(self._children)) if name is None else name] = block

    def collect_params(self, select: str | None = None) -> ParameterDict:
        """Return the parameters of this block and all within it whose names match the regular expression `select`."""
        everything = ParameterDict(self._params.prefix)
        blocks = {id(block): block for _, block in self._walk()}
        for block in blocks.values():
            block._warn_of_strays(blocks)
            everything.update(block.params)
            for key, param in block._reg_params.items():
                # A parameter made without a dictionary has the same name in every instance of its block.
                if not param._in_dict and everything._params.get(param.name, param) is not param:
                    name = block.prefix + key
                    param.name, param._var = f"{name}{len(everything)}" if name in everything else name, None
                everything._params.setdefault(param.name, param)
        if select:
            everything._params = {name: param for name, param in everything.items() if re.match(select, name)}
        return everything

    def _warn_of_strays(self, registered: Container[int]) -> None:
        for key, item in vars(self).items():
            if key != "_children" and _holds_blocks(item, registered):
                warn(
                    f"{type(self).__name__}.{key} holds blocks that are not registered, so they are neither "
                    "initialized nor trained: put them in an nn.Sequential, or call register_child()."
                )

    def _collect_params_with_prefix(self, prefix: str = "") -> dict[str, Parameter]:
        """Return the parameters by attribute path, the keys of `save_parameters`."""
        stem = f"{prefix}." if prefix else ""
        found = {stem + key: param for key, param in self._reg_params.items()}
        for key, child in self._children.items():
            found |= child._collect_params_with_prefix(stem + key)
        return found

    def initialize(
        self, init: Any = None, ctx: Contexts = None, verbose: bool = False, force_reinit: bool = False
    ) -> None:
        """Initialize all parameters on `ctx`. `init` (by default Uniform) is for those that have no initializer."""
        self.collect_params().initialize(init, ctx, verbose, force_reinit)

    def zero_grad(self) -> None:
        """Clear the gradients of all parameters."""
        self.collect_params().zero_grad()

    def named_gradients(self) -> dict[str, list[Any]]:
        """Return each trained parameter's gradient buffers, one for each context, by name."""
        return self.collect_params().named_gradients()

    def reset_ctx(self, ctx: Contexts) -> None:
        """Move all parameters to other contexts."""
        self.collect_params().reset_ctx(ctx)

    def save_parameters(self, filename: PathLike, deduplicate: bool = False) -> None:
        """Save the parameters under their attribute paths. `deduplicate` stores a shared parameter once."""
        params = self._collect_params_with_prefix()
        if deduplicate:
            params = {key: param for param, key in {param: key for key, param in params.items()}.items()}
        files.write(filename, params)

    def load_parameters(
        self,
        filename: PathLike,
        ctx: Contexts = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        cast_dtype: bool = False,
        dtype_source: str = "current",
    ) -> None:
        """Load all parameters or none, from a file keyed by attribute path or by name, with or without the prefix."""
        arrays = {files.plain_name(key): array for key, array in files.read(filename).items()}
        by_name = self.collect_params()._params
        unprefixed = {name.removeprefix(self._prefix): param for name, param in by_name.items()}
        namings = (self._collect_params_with_prefix(), unprefixed, by_name)
        params = max(namings, key=lambda naming: len(naming.keys() & arrays.keys()))
        files.restore(params, arrays, filename, ctx, allow_missing, ignore_extra, cast_dtype, dtype_source)

    def save(self, prefix: PathLike) -> None:
        """Save the tree of blocks in "prefix-model.json", and the parameters in "prefix-model.params"."""
        structure.save(self, prefix)

    def load(self, prefix: PathLike) -> None:
        """Take the parameters that `save` wrote for a block with the same tree, and hybridize what was hybridized."""
        structure.load(self, prefix)

    def save_params(self, filename: PathLike) -> None:
        """Save the parameters under their names less the prefix, the older format."""
        self.collect_params().save(filename, strip_prefix=self._prefix)

    load_params = load_parameters

    def register_forward_pre_hook(self, hook: Callable[..., Any]) -> HookHandle:
        """Call `hook(block, inputs)` before each forward pass, until the handle is detached."""
        return HookHandle().attach(self._forward_pre_hooks, hook)

    def register_forward_hook(self, hook: Callable[..., Any]) -> HookHandle:
        """Call `hook(block, inputs, output)` after each forward pass, until the handle is detached."""
        return HookHandle().attach(self._forward_hooks, hook)

    def register_op_hook(self, callback: Callable[..., Any], monitor_all: bool = False) -> None:
        """Call `callback(name, operator, array)` for each output in hybridized blocks; `monitor_all` adds inputs."""
        for child in self._children.values():
            child.register_op_hook(callback, monitor_all)

    def apply(self, fn: Callable[["Block"], Any]) -> Self:
        """Call `fn` on every block within this one, children first, and on this one."""
        for child in self._children.values():
            child.apply(fn)
        fn(self)
        return self

    def hybridize(self, active: bool = True, **kwargs: Any) -> None:
        """Make the HybridBlocks within this block run as graphs, or stop them doing so."""
        for child in self._children.values():
            child.hybridize(active, **kwargs)

    def cast(self, dtype: Any) -> None:
        """Convert all parameters to `dtype`."""
        for child in self._children.values():
            child.cast(dtype)
        for param in dict.fromkeys([*self._params.values(), *self._reg_params.values()]):
            param.cast(dtype)

    def summary(self, *inputs: Any) -> None:
        """Run the block on `inputs`, and print each layer's output shape and number of parameters."""
        print(summarize(self, inputs))
