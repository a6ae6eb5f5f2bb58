"""A jaxpr as a flat list of JAX's primitives."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from jax.extend.core import Literal

# Primitives that only call a function, and the parameter that holds it.
_CALLS = {
    "jit": "jaxpr",
    "remat2": "jaxpr",
    "closed_call": "call_jaxpr",
    "custom_jvp_call": "call_jaxpr",
    "custom_vjp_call": "call_jaxpr",
}


class Equation(NamedTuple):
    """One primitive. Values are named by numbers."""

    primitive: Any
    parameters: dict[str, Any]
    inputs: list[int]
    outputs: list[int]


class Equations:
    """What a closed jaxpr computes, with calls expanded and their custom gradients dropped. The inputs come first."""

    def __init__(self, traced: Any) -> None:
        self.equations: list[Equation] = []
        self.constants: dict[int, Any] = {}
        self.types: list[Any] = []
        self.inputs = list(map(self._new, traced.jaxpr.invars))
        self.outputs = self._expand(traced, self.inputs)

    def _new(self, variable: Any, constant: Any = None) -> int:
        self.types.append(variable.aval)
        if constant is not None:
            self.constants[len(self.types) - 1] = constant
        return len(self.types) - 1

    def _expand(self, closed: Any, inputs: list[int]) -> list[int]:
        jaxpr, consts = getattr(closed, "jaxpr", closed), getattr(closed, "consts", ())
        names = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*map(self._new, jaxpr.constvars, consts), *inputs]))

        def read(atoms: Sequence[Any]) -> list[int]:
            return [self._new(atom, atom.val) if isinstance(atom, Literal) else names[atom] for atom in atoms]

        for item in jaxpr.eqns:
            body = item.params.get(_CALLS.get(item.primitive.name))
            if body is None:
                outputs = list(map(self._new, item.outvars))
                self.equations.append(Equation(item.primitive, item.params, read(item.invars), outputs))
            else:
                outputs = self._expand(body, read(item.invars))
            names.update(zip(item.outvars, outputs))
        return read(jaxpr.outvars)

    def leading_to(self, outputs: Sequence[int]) -> tuple[list[Equation], dict[int, None]]:
        """Return the equations that compute `outputs`, and all the values involved."""
        found, read = [], dict.fromkeys(outputs)
        for equation in reversed(self.equations):
            if any(item in read for item in equation.outputs):
                found.append(equation)
                read.update(dict.fromkeys(equation.inputs))
        return found[::-1], read
