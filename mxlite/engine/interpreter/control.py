"""Loops and branches, whose bodies are jaxprs."""

from typing import Any

import numpy as np

from .rules import VIEW, Routine, Site, Type, Work, rule

# The rounds that a loop of unknown length counts for.
_USUAL_ROUNDS = 10


@rule("scan")
def _scan(site: Site, *, jaxpr: Any, length: int, reverse: bool, **_: Any) -> Routine:
    body = site.code(jaxpr)
    # JAX's versions describe the inputs differently, but those with a row for each round have one more axis in all.
    sliced, stacked = (
        sum(outer != Type.of(inner) for outer, inner in zip(*pair))
        for pair in ((site.inputs, jaxpr.in_avals), (site.outputs, jaxpr.out_avals))
    )
    carried = len(site.outputs) - stacked
    fixed = len(site.inputs) - sliced - carried

    def scan(*arrays: Any) -> list[Any]:
        constants, state, tables = arrays[:fixed], list(arrays[fixed : fixed + carried]), arrays[fixed + carried :]
        outputs = [np.empty(*item) for item in site.outputs[carried:]]
        for at in reversed(range(length)) if reverse else range(length):
            state[:0] = constants
            state += [table[at] for table in tables]
            state = body(state)
            for output in reversed(outputs):
                output[at] = state.pop()
        return state + outputs

    moving = Work(sliced + stacked, sum(item.size for item in site.outputs[carried:]) // max(length, 1), 0, stacked)
    return Routine(scan, Work.total([body.work, moving]).repeated(length))


@rule("while")
def _while(site: Site, *, cond_jaxpr: Any, cond_nconsts: int, body_jaxpr: Any, body_nconsts: int) -> Routine:
    test, body = site.code(cond_jaxpr), site.code(body_jaxpr)

    def loop(*arrays: Any) -> list[Any]:
        state = list(arrays[cond_nconsts + body_nconsts :])
        while (running := test([*arrays[:cond_nconsts], *state])[0]).any():
            after = body([*arrays[cond_nconsts : cond_nconsts + body_nconsts], *state])
            # Under vmap each row has a condition of its own.
            state = [np.where(running.T, new.T, old.T).T for new, old in zip(after, state)] if running.ndim else after
        return state

    return Routine(loop, Work.total([test.work, body.work]).repeated(_USUAL_ROUNDS))


@rule("cond")
def _cond(site: Site, *, branches: Any, **_: Any) -> Routine:
    codes = list(map(site.code, branches))

    def choose(index: Any, *arrays: Any) -> list[Any]:
        return codes[min(max(int(index), 0), len(codes) - 1)](list(arrays))

    return Routine(choose, Work.total([code.work for code in codes]))


@rule("platform_index")
def _platform(site: Site, *, platforms: Any) -> Routine:
    index = next(at for at, names in enumerate(platforms) if names is None or "cpu" in names)
    return Routine(lambda: np.array(index, site.output.dtype), VIEW)
