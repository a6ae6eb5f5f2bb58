"""What code is being traced for, so that an operator can choose the body that suits it.

A target is one of JAX's platforms, for code that is compiled, or one of the two below. Outside the engine it is None.
"""

import contextlib
from collections.abc import Iterator

import jax

# The interpreter takes the plain formulas. Under the second, unrolled loops also stay as they are written.
INTERPRETED, VERBATIM = "interpreted", "verbatim"

# JAX keeps the traces of each value apart.
_target = jax.make_user_context(None)


def current() -> str | None:
    """Return the target of the code that this thread is tracing."""
    return _target.value


def on_cpu() -> bool:
    """Whether the code will be compiled for a CPU."""
    return _target.value == "cpu"


def on_accelerator() -> bool:
    """Whether the code will be compiled for another kind of device."""
    return is_compiled() and not on_cpu()


def is_interpreted(target: str | None) -> bool:
    """Whether a target is the interpreter's."""
    return target in (INTERPRETED, VERBATIM)


def is_compiled() -> bool:
    """Whether the engine will compile the code."""
    return _target.value not in (None, INTERPRETED, VERBATIM)


@contextlib.contextmanager
def tracing(target: str | None) -> Iterator[None]:
    """Apply the engine's JAX settings on this thread, whatever the host program has chosen."""
    # Accelerators multiply float32 in fewer bits by default. A precision that the user has set wins.
    precision = getattr(jax.config, "jax_default_matmul_precision", None)
    if precision is None and target != "cpu" and not is_interpreted(target):
        precision = "highest"
    with (
        jax.enable_x64(True),
        jax.default_matmul_precision(precision),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
        _target(target),
    ):
        yield
