"""A run of tape entries, differentiated in reverse as one kernel that is cached by its structure."""

import functools
from collections.abc import Collection, Sequence
from typing import Any

import jax.numpy as jnp

from ..engine import Kernel, Spec, Step, sparse
from .derivative import Split, replay

# How to differentiate one entry, and the accumulators of its outputs and of its inputs (-1 for none).
# Without a rule, the one "output" is added to the one "input".
Pull = tuple[Step | Split | None, tuple[int, ...], tuple[int, ...]]
# An accumulator, and what is added to it at the start: a register, or ones of a spec.
Seed = tuple[int, int | Spec]


class Segment:
    """A leg of a route that pushes one kernel, on the context of `entry`.

    `saved` are the registers that the pulls read, and `results` the accumulators that it returns.

    Attributes:
        numbered: The entries whose numbers the kernel takes.
        sources: The registers of its inputs.
        used_up: Those among them that hold gradients.
    """

    def __init__(
        self,
        entry: int,
        pulls: tuple[Pull, ...],
        saved: list[int],
        numbered: list[int],
        seeds: Sequence[Seed],
        results: tuple[tuple[int, Spec], ...],
    ) -> None:
        self.entry, self.numbered = entry, numbered
        self._pulls, self._saved, self._seeds, self._results = pulls, saved, seeds, results
        self.sources, self.kernel = self.without(())
        self.used_up = self.sources[len(saved) :]

    def without(self, empty: Collection[int]) -> tuple[list[int], Kernel]:
        """Return the sources and the kernel, if some of the seeds' registers hold no gradient."""
        present = [(slot, part) for slot, part in self._seeds if part not in empty]
        sources = self._saved + [part for _, part in present if isinstance(part, int)]
        seeds = tuple((slot, None if isinstance(part, int) else part) for slot, part in present)
        return sources, _kernel(self._pulls, seeds, self._results, len(sources))


def _fitted(gradient: Any, spec: Spec) -> Any:
    """Return a gradient for an array with this spec. It stays sparse if both are."""
    return gradient if spec.stype else sparse.dense(gradient, "The backward pass")


def _result(gradient: Any, spec: Spec) -> Any:
    if spec.stype and not isinstance(gradient, sparse.Sparse):
        sparse.notices.note("The backward pass", spec.stype, spec.shape, spec.dtype)
    return _fitted(gradient, spec).astype(spec.dtype)


@functools.lru_cache(maxsize=256)
def _kernel(
    pulls: tuple[Pull, ...],
    seeds: tuple[tuple[int, Spec | None], ...],
    results: tuple[tuple[int, Spec], ...],
    arity: int,
) -> Kernel:
    """Make the kernel. Its inputs are those of each pull, then one for each seed that is not ones of a given spec."""
    given = [slot for slot, ones in seeds if ones is None]
    first_seed = arity - len(given)

    def backward(numbers: Any, *arrays: Any) -> list[Any]:
        sums: dict[int, Any] = {}

        def add(slot: int, gradient: Any) -> None:
            sums[slot] = sparse.total([sums[slot], gradient]) if slot in sums else gradient

        rest = iter(arrays[first_seed:])
        for slot, ones in seeds:
            add(slot, next(rest) if ones is None else jnp.ones(ones.shape, ones.dtype))
        start = number = 0
        for rule, heads, tails in pulls:
            gradients = [sums.get(slot) for slot in heads]
            if rule is not None:
                gradients = list(map(_fitted, gradients, rule.outputs))
            if isinstance(rule, Split):
                own = arrays[start : (start := start + len(rule.kept) + 1)]
                found = rule.backward(own, gradients) if any(slot in sums for slot in heads) else {}
            elif rule is not None:
                own = arrays[start : (start := start + len(rule.inputs))]
                own_numbers = numbers[number : (number := number + rule.count)]
                found = replay(rule, own_numbers, own, gradients, tuple(slot >= 0 for slot in tails))
            else:
                found = {} if gradients[0] is None else {0: gradients[0]}
            for at, gradient in found.items():
                if tails[at] >= 0:
                    add(tails[at], gradient)
        return [_result(sums[slot], spec) if slot in sums else sparse.zeros(spec) for slot, spec in results]

    kernels = [(rule.step if isinstance(rule, Split) else rule).kernel for rule, _, _ in pulls if rule is not None]
    position = {slot: at for at, (slot, _) in enumerate(results)}
    donated = {position[slot]: at for at, slot in reversed(list(enumerate(given, first_seed))) if slot in position}
    return Kernel(
        backward,
        "backward",
        heavy=any(kernel.heavy for kernel in kernels),
        donates=tuple((source, target) for target, source in donated.items()),
        operations=max(1, sum(kernel.operations for kernel in kernels)),
        takes_sparse=True,
    )
