"""Finding the loops in straight-line code, such as an unrolled recurrent cell.

XLA takes about a second to compile each step of an unrolled LSTM, but compiles the body of a loop once.
"""

import collections
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from ..engine.tables import is_special
from ..ops.core.channels import restored

# Fewer rounds are cheap to compile as they are.
MIN_ROUNDS = 4


class Loop(NamedTuple):
    """`rounds` repeats of the `period` instructions from `start`. Each round fills `width` registers, from `base` on.

    Attributes:
        wiring: For each instruction of a round, the slots of its inputs. The slots are `carried`, then `outside`, then
            the round's own registers.
        carried: For each of a round's registers that the next one reads, the register that the first round reads.
        outside: For each value from before the loop, its register in each round.
        kept: The round's registers that are read after the loop.
    """

    start: int
    period: int
    rounds: int
    base: int
    width: int
    wiring: list[list[int]]
    carried: dict[int, int]
    outside: list[tuple[int, ...]]
    kept: list[int]

    @property
    def stop(self) -> int:
        return self.start + self.period * self.rounds


def find_loops(instructions: Sequence[Any], arity: int, outputs: Sequence[int]) -> dict[int, Loop]:
    """Return loops that do not overlap, by their start. A product that keeps using one weight gives them away."""
    firsts = list(itertools.accumulate((len(item.operation.output_names) for item in instructions), initial=arity))
    uses = collections.defaultdict(list)
    for at, item in enumerate(instructions):
        if item.operation.op.multiplies:
            uses[item.inputs[1]].append(at)
    loops: list[Loop] = []
    for places in uses.values():
        for at, place in enumerate(places[: 1 - MIN_ROUNDS]):
            period = places[at + 1] - place
            if places[at + 2] - places[at + 1] != period or any(loop.start <= place < loop.stop for loop in loops):
                continue
            low = max([place - period + 1, 0] + [loop.stop for loop in loops if loop.stop <= place])
            high = min([len(instructions)] + [loop.start for loop in loops if loop.start > place])
            tries = (_loop_at(instructions, firsts, start, period, high, outputs) for start in range(low, place + 1))
            loops += itertools.islice(filter(None, tries), 1)
    return {loop.start: loop for loop in loops}


def _loop_at(
    instructions: Sequence[Any], firsts: list[int], start: int, period: int, limit: int, outputs: Sequence[int]
) -> Loop | None:
    if start + MIN_ROUNDS * period > limit:
        return None
    base, width = firsts[start], firsts[start + period] - firsts[start]

    def body(number: int) -> Sequence[Any]:
        return instructions[start + number * period : start + (number + 1) * period]

    def offset(source: int, number: int) -> int | None:
        """Where a source is from the start of round `number`: negative in an earlier round, None before the loop."""
        return None if source < base else source - base - number * width

    def repeats(number: int) -> bool:
        return (
            start + (number + 1) * period <= limit
            and all(
                item.operation == model.operation
                and [offset(source, number) for source in item.inputs] == [offset(source, 1) for source in model.inputs]
                # A stack of layers with weights of their own is better left as it is: a loop would copy them.
                and (not item.operation.op.weights or item.inputs[1:] == model.inputs[1:])
                for item, model in zip(body(number), body(1))
            )
        )

    if any(one.operation != two.operation or one.operation.aux for one, two in zip(body(0), body(1))):
        return None
    rounds = next(number for number in itertools.count(2) if not repeats(number))
    if rounds < MIN_ROUNDS:
        return None
    columns = [list(zip(*(item.inputs for item in same))) for same in zip(*map(body, range(rounds)))]
    carried: dict[int, int] = {}
    outside: dict[tuple[int, ...], None] = {}
    for column in itertools.chain(*columns):
        first, later = offset(column[0], 0), offset(column[1], 1)
        if later is None or later >= 0:
            if first != later:
                return None
            if later is None:
                outside[column] = None
        elif first is not None or carried.setdefault(later + width, column[0]) != column[0]:
            return None
    slots = {key: at for at, key in enumerate([*(own - width for own in carried), *outside, *range(width)])}
    wiring = [[slots[item if item in outside else item[1] - base - width] for item in row] for row in columns]
    read = itertools.chain(outputs, *(item.inputs for item in instructions[start + rounds * period :]))
    kept = sorted({(source - base) % width for source in read if base <= source < base + rounds * width})
    return Loop(start, period, rounds, base, width, wiring, carried, list(outside), kept)


class _Unsteady(Exception):
    """The shapes or dtypes differ between rounds."""


def _check_alike(arrays: Sequence[Any]) -> None:
    if len({(array.shape, array.dtype) for array in arrays}) > 1:
        raise _Unsteady


def run_loop(loop: Loop, registers: list[Any], apply: Callable[[int, Any, list[Any]], list[Any]]) -> list[Any] | None:
    """Return the registers that a loop fills, with None for those never read. Return None if it cannot run as a loop.

    `apply(at, position, inputs)` computes instruction `at` in the place of the one at the traced `position`.
    """

    def one_round(carry: list[Any], given: tuple[Any, dict[int, Any]]) -> tuple[list[Any], list[Any]]:
        shift, varying = given
        slots = carry + [varying.get(at, values[0]) for at, values in enumerate(outside)]
        for at, sources in enumerate(loop.wiring, loop.start):
            slots += apply(at, at + shift, [slots[source] for source in sources])
        own = {at: restored(slots[at - loop.width]) for at in (*loop.carried, *loop.kept)}
        for before, at in zip(carry, loop.carried):
            _check_alike([before, own[at]])
        return [own[at] for at in loop.carried], [own[at] for at in loop.kept]

    outside = [[restored(registers[source]) for source in column] for column in loop.outside]
    start = [restored(registers[source]) for source in loop.carried.values()]
    if any(map(is_special, itertools.chain(start, *outside))):
        return None
    try:
        stacks = {}
        for at, column in enumerate(loop.outside):
            if len(set(column)) > 1:
                _check_alike(outside[at])
                stacks[at] = jnp.stack(outside[at])
        shifts = jnp.arange(loop.rounds, dtype="uint32") * loop.period
        _, results = jax.lax.scan(one_round, start, (shifts, stacks))
    except _Unsteady:
        return None
    filled: list[Any] = [None] * (loop.rounds * loop.width)
    for at, result in zip(loop.kept, results):
        filled[at :: loop.width] = jnp.unstack(result)
    return filled
