"""ParameterDict: parameters by name, and what can be done to all of them at once."""

import difflib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from ... import initializer
from ...base import PathLike, as_dtype, suggest
from ...context import Context
from ...ndarray import NDArray
from . import files
from .single import Constant, Contexts, Parameter, ParameterError

_SETTINGS = ("grad_req", "lr_mult", "wd_mult")


def gradients_of(params: Iterable[Parameter]) -> dict[str, list[NDArray]]:
    """Return the gradient buffers of the parameters that have any, by name. A repeated name gets a number."""
    found: dict[str, list[NDArray]] = {}
    for param in dict.fromkeys(params):
        for name, gradients in param.named_gradients().items():
            found[f"{name}#{len(found)}" if name in found else name] = gradients
    return found


class ParameterDict:
    """An ordered dictionary of parameters. `get` adds `prefix` to names, and looks in `shared` before creating."""

    def __init__(self, prefix: str = "", shared: "ParameterDict | None" = None) -> None:
        self._prefix = prefix
        self._shared = shared
        self._params: dict[str, Parameter] = {}

    def __repr__(self) -> str:
        rows = "\n".join(f"  {param!r}" for param in self.values())
        return f"{self._prefix} (\n{rows}\n)".lstrip()

    def __getitem__(self, name: str) -> Parameter:
        if name not in self._params:
            raise KeyError(f"There is no parameter {name!r}.{suggest(name, self._params)}")
        return self._params[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._params)

    def __contains__(self, name: object) -> bool:
        return name in self._params

    def __len__(self) -> int:
        return len(self._params)

    def __bool__(self) -> bool:
        # Programs write `if params:` to mean "not None", and share dictionaries that are still empty.
        return True

    def items(self) -> Any:
        """Return the pairs of name and parameter."""
        return self._params.items()

    def keys(self) -> Any:
        """Return the names."""
        return self._params.keys()

    def values(self) -> Any:
        """Return the parameters."""
        return self._params.values()

    @property
    def prefix(self) -> str:
        """What `get` puts in front of a name."""
        return self._prefix

    def _find(self, name: str) -> Parameter | None:
        if name not in self._params and self._shared is not None and name in self._shared:
            self._params[name] = self._shared[name]
        return self._params.get(name)

    def _add(self, param: Parameter) -> Parameter:
        param._in_dict = True
        self._params[param.name] = param
        return param

    def get(self, name: str, **kwargs: Any) -> Parameter:
        """Return the parameter `prefix + name`, created from `kwargs` if it is new. Otherwise they must agree."""
        param = self._find(self._prefix + name)
        if param is None:
            return self._add(Parameter(self._prefix + name, **kwargs))
        for key, wanted in kwargs.items():
            held = getattr(param, key, None)
            if wanted is None:
                continue
            if held is None or key == "shape":
                setattr(param, key, wanted)
            elif as_dtype(held) != as_dtype(wanted) if key == "dtype" else held != wanted:
                raise ParameterError(f"The parameter {param.name!r} exists with {key}={held!r}, not {wanted!r}.")
        return param

    def get_constant(self, name: str, value: Any = None) -> Parameter:
        """Return the constant `prefix + name`, created from `value` if it is new."""
        param = self._find(self._prefix + name)
        if param is None and value is None:
            raise KeyError(f"There is no constant {self._prefix + name!r} yet: give a value to create it.")
        if value is None:
            return self[self._prefix + name]
        wanted = Constant(self._prefix + name, value)
        if param is None:
            return self._add(wanted)
        if not (isinstance(param, Constant) and np.array_equal(param.value.asnumpy(), wanted.value.asnumpy())):
            raise ParameterError(f"{param.name!r} exists already, and is not a constant with this value.")
        return param

    def update(self, other: "ParameterDict | Mapping[str, Parameter]") -> None:
        """Add the parameters of `other`. A name that both have must stand for the same parameter."""
        for name, param in other.items():
            if self._params.get(name, param) is not param:
                raise ParameterError(
                    f"Two different parameters are called {name!r}: give their blocks different prefixes, "
                    "or create them under name_scope()."
                )
        self._params.update(other.items())

    def initialize(
        self, init: Any = None, ctx: Contexts = None, verbose: bool = False, force_reinit: bool = False
    ) -> None:
        """Initialize every parameter. `init` (by default Uniform) is for those that have no initializer."""
        init = initializer.create(init) if isinstance(init, str) else init or initializer.Uniform()
        if isinstance(init, type) or not callable(init):
            raise TypeError(f"init must be an initializer such as mx.init.Xavier(), or its name, not {init!r}.")
        if verbose:
            init.set_verbosity(verbose=True)
        for param in self.values():
            param.initialize(None, ctx, init, force_reinit=force_reinit)

    def zero_grad(self) -> None:
        """Clear every gradient."""
        for param in self.values():
            param.zero_grad()

    def named_gradients(self) -> dict[str, list[NDArray]]:
        """Return each trained parameter's gradient buffers, one for each context, by name."""
        return gradients_of(self.values())

    def reset_ctx(self, ctx: Contexts) -> None:
        """Move every parameter to other contexts."""
        for param in self.values():
            param.reset_ctx(ctx)

    def list_ctx(self) -> list[Context]:
        """Return the contexts that any parameter is on."""
        return list(dict.fromkeys(context for param in self.values() for context in param.list_ctx()))

    def setattr(self, name: str, value: Any) -> None:
        """Set an attribute, such as "grad_req" or "lr_mult", on every parameter."""
        is_new = not all(hasattr(param, name) for param in self.values())
        if is_new and difflib.get_close_matches(name, _SETTINGS, cutoff=0.8):
            raise AttributeError(f"A Parameter has no attribute {name!r}.{suggest(name, _SETTINGS)}")
        for param in self.values():
            setattr(param, name, value)

    def _without(self, prefix: str) -> dict[str, Parameter]:
        for name in self:
            if not name.startswith(prefix):
                raise ValueError(
                    f"The parameter {name!r} does not start with the prefix {prefix!r}. "
                    "Was its block created outside name_scope()?"
                )
        return {name.removeprefix(prefix): param for name, param in self.items()}

    def save(self, filename: PathLike, strip_prefix: str = "") -> None:
        """Save the values under the parameters' names, less `strip_prefix`."""
        files.write(filename, self._without(strip_prefix))

    def load(
        self,
        filename: PathLike,
        ctx: Contexts = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        restore_prefix: str = "",
        cast_dtype: bool = False,
        dtype_source: str = "current",
    ) -> None:
        """Load a file written by `save`, by `export` or by a Module. See `load_dict`."""
        arrays = files.read(filename)
        self.load_dict(arrays, ctx, allow_missing, ignore_extra, restore_prefix, filename, cast_dtype, dtype_source)

    def load_dict(
        self,
        param_dict: Mapping[str, NDArray],
        ctx: Contexts = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        restore_prefix: str = "",
        filename: PathLike | None = None,
        cast_dtype: bool = False,
        dtype_source: str = "current",
    ) -> None:
        """Take the values of named arrays, all or none. `restore_prefix` goes in front of their names.

        With `cast_dtype`, dtypes that differ become the parameter's ("current") or the array's ("saved").
        """
        arrays = {restore_prefix + files.plain_name(key): array for key, array in param_dict.items()}
        files.restore(self._params, arrays, filename, ctx, allow_missing, ignore_extra, cast_dtype, dtype_source)
