"""Contexts: the labels that say where an array lives."""

import threading
from typing import Any, ClassVar

from .base import MXNetError, suggest
from .engine import accelerators
from .engine.devices import accelerator_kinds


class _HasDefault(type):
    @property
    def default_ctx(cls) -> "Context":
        """The default context of this thread, which can also be assigned."""
        return _defaults.value

    @default_ctx.setter
    def default_ctx(cls, ctx: "Context") -> None:
        _defaults.value = as_context(ctx)


class Context(metaclass=_HasDefault):
    """A device label such as `cpu(0)` or `gpu(1)`. As a `with` block it sets the default context."""

    devtype2str: ClassVar[dict[int, str]] = {1: "cpu", 2: "gpu", 3: "cpu_pinned", 5: "cpu_shared"}
    devstr2type: ClassVar[dict[str, int]] = {name: code for code, name in devtype2str.items()}
    _default_ctx: ClassVar["_Defaults"]

    def __init__(self, device_type: "str | Context", device_id: int = 0) -> None:
        if isinstance(device_type, Context):
            device_id, device_type = device_type.device_id, device_type.device_type
        if device_type not in self.devstr2type:
            raise MXNetError(f"Unknown device type {device_type!r}.{suggest(device_type, self.devstr2type)}")
        self.device_type: str = device_type
        self.device_typeid: int = self.devstr2type[device_type]
        self.device_id: int = int(device_id)
        self.label: str = f"{device_type}({self.device_id})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Context) and self.label == other.label

    def __hash__(self) -> int:
        return hash(self.label)

    def __repr__(self) -> str:
        return self.label

    def __reduce__(self) -> tuple[Any, ...]:
        # Not the class: under `mxlite run` it is named in `mxnet`, which a later reader may not have.
        return as_context, (self.label,)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Accept the state of a Context pickled by MXNet."""
        Context.__init__(self, self.devtype2str[state["device_typeid"]], state["device_id"])

    def __enter__(self) -> "Context":
        _defaults.outer.append(_defaults.value)
        _defaults.value = self
        return self

    def __exit__(self, *error: object) -> None:
        _defaults.value = _defaults.outer.pop()

    @property
    def default_ctx(self) -> "Context":
        """The default context of this thread."""
        return current_context()

    def empty_cache(self) -> None:
        """Accept the request to release pooled memory, a hint: XLA manages its own pool."""


class _Defaults(threading.local):
    def __init__(self) -> None:
        self.value = Context("cpu")
        self.outer: list[Context] = []


_defaults = Context._default_ctx = _Defaults()


def current_context() -> Context:
    """Return the context of the innermost `with ctx:` block, or `cpu(0)`."""
    return _defaults.value


def as_context(ctx: Context | str | None) -> Context:
    """Return `ctx`, which may be written as "gpu(1)", or the current context for None."""
    if isinstance(ctx, Context):
        return ctx
    if ctx is None or ctx == "":
        return _defaults.value
    if isinstance(ctx, str):
        kind, _, number = ctx.rstrip(")").partition("(")
        return Context(kind, int(number or 0))
    raise MXNetError(f"Expected a context such as mx.cpu(), but got {ctx!r}.")


def cpu(device_id: int = 0) -> Context:
    """Return a CPU context. Any number is valid; several may share one device."""
    return Context("cpu", device_id)


def cpu_pinned(device_id: int = 0) -> Context:
    """Return a context that behaves as `cpu(device_id)`."""
    return Context("cpu_pinned", device_id)


def gpu(device_id: int = 0) -> Context:
    """Return the context of JAX's `device_id`-th accelerator."""
    return Context("gpu", device_id)


def num_gpus() -> int:
    """Return the number of accelerators that JAX sees. This does not start JAX, so the program may still fork."""
    return len(accelerator_kinds())


def gpu_memory_info(device_id: int = 0) -> tuple[int, int]:
    """Return the free and total bytes of JAX's pool on an accelerator."""
    devices = accelerators()
    if not 0 <= device_id < len(devices):
        raise MXNetError(f"There is no gpu({device_id}): JAX sees {len(devices)} accelerators.")
    stats = devices[device_id].memory_stats()
    return stats["bytes_limit"] - stats["bytes_in_use"], stats["bytes_limit"]
