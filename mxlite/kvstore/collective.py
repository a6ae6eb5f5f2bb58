"""Sums over devices: many arrays at a time, packed so that one XLA collective serves them all."""

import functools
import itertools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from .. import engine
from ..base import MXNetError
from ..context import Context
from ..engine import Kernel, Spec, Value
from ..ndarray import NDArray
from .replicas import Groups, pair
from .rows import has_rows, sum_contexts

# Smaller arrays are joined into one buffer for each dtype. A larger one takes longer to copy than a message to start.
MAX_PACKED_BYTES = 2**19


class Traffic:
    """How many collectives this process has run, and the bytes that each of its devices gave to them."""

    collectives = 0
    nbytes = 0


traffic = Traffic()


def positions_by(keys: Iterable[Hashable]) -> dict[Any, list[int]]:
    """Return the positions at which each key occurs."""
    found: dict[Any, list[int]] = {}
    for position, key in enumerate(keys):
        found.setdefault(key, []).append(position)
    return found


@functools.lru_cache(maxsize=64)
def _adder(copies: int) -> Kernel:
    def add(numbers: Any, *arrays: Any) -> list[Any]:
        return [sum(arrays[at + 1 : at + copies], arrays[at]) for at in range(0, len(arrays), copies)]

    return Kernel(add, "sum over contexts")


def _pack(numbers: Any, *arrays: Any) -> list[Any]:
    by_dtype = positions_by(array.dtype for array in arrays)
    return [jnp.concatenate([arrays[at].ravel() for at in positions]) for positions in by_dtype.values()]


_PACKER = Kernel(_pack, "pack")


@functools.lru_cache(maxsize=256)
def _unpacker(specs: tuple[Spec, ...]) -> Kernel:
    def unpack(numbers: Any, *buffers: Any) -> list[Any]:
        arrays = {}
        for buffer, positions in zip(buffers, positions_by(item.dtype for item in specs).values()):
            for at, end in zip(positions, itertools.accumulate(specs[at].size for at in positions)):
                arrays[at] = buffer[end - specs[at].size : end].reshape(specs[at].shape)
        return [arrays[at] for at in range(len(specs))]

    return Kernel(unpack, "unpack")


@functools.lru_cache(maxsize=64)
def _summing(members: tuple[Any, ...]) -> tuple[NamedSharding, Callable[..., Any]]:
    mesh, split = Mesh(members, ("members",)), PartitionSpec("members")

    def total(*buffers: Any) -> list[Any]:
        # Each buffer is a message. Short ones of one dtype, such as a note and a pack, share the first.
        sums: dict[int, Any] = {}
        is_short = (buffer.ndim == 1 and buffer.nbytes <= MAX_PACKED_BYTES for buffer in buffers)
        kinds = (buffer.dtype.name if short else at for at, (buffer, short) in enumerate(zip(buffers, is_short)))
        for positions in positions_by(kinds).values():
            joined = jnp.concatenate([buffers[at] for at in positions])
            ends = list(itertools.accumulate(len(buffers[at]) for at in positions))
            sums.update(zip(positions, jnp.split(jax.lax.psum(joined, "members").astype(joined.dtype), ends[:-1])))
        return [sums[at] for at in range(len(buffers))]

    return NamedSharding(mesh, split), jax.jit(jax.shard_map(total, mesh=mesh, in_specs=split, out_specs=split))


def all_reduce(parts: Sequence[Sequence[jax.Array]], members: tuple[Any, ...]) -> list[list[jax.Array]]:
    """Sum buffers over the JAX devices `members`. `parts` and the result have the buffers of each in this process."""
    sharding, total = _summing(members)
    with jax.enable_x64(True):
        spread = [
            jax.make_array_from_single_device_arrays(
                (len(members) * len(shards[0]), *shards[0].shape[1:]), sharding, list(shards)
            )
            for shards in zip(*parts)
        ]
        results = [{shard.device: shard.data for shard in result.addressable_shards} for result in total(*spread)]
    traffic.collectives += 1
    traffic.nbytes += sum(buffer.nbytes for buffer in parts[0])
    return [[result[device] for result in results] for device in (part[0].device for part in parts)]


def sum_packed(
    values: dict[Context, list[Value]],
    reduce: Callable[[list[list[jax.Array]]], list[list[jax.Array]]],
    everywhere: bool = False,
) -> list[Value]:
    """Pack each context's values, have `reduce` sum the buffers, and return the sums on the first context.

    With `everywhere` they get twins on the others.
    """
    specs = [value.spec for value in next(iter(values.values()))]
    small = [at for at, item in enumerate(specs) if item.nbytes <= MAX_PACKED_BYTES]
    large = [at for at, item in enumerate(specs) if item.nbytes > MAX_PACKED_BYTES]
    packed = [
        [*(own[at] for at in large), *(engine.push(_PACKER, [own[at] for at in small], ctx) if small else ())]
        for ctx, own in values.items()
    ]
    # Every device starts before any is waited for.
    engine.report(engine.Event.RESULT)
    totals = reduce([[engine.on_device(buffer, ctx) for buffer in own] for ctx, own in zip(values, packed)])
    results: list[list[Value]] = []
    for ctx, own in zip(values, totals if everywhere else totals[:1]):
        device = engine.device_for(ctx)
        sums = [engine.from_device(total, device) for total in own]
        if small:
            sums[len(large) :] = engine.push(_unpacker(tuple(specs[at] for at in small)), sums[len(large) :], ctx)
        by_position = dict(zip(large + small, sums))
        results.append([by_position[at] for at in range(len(specs))])
        if results[1:]:
            pair(results[0], results[-1], device)
    return results[0]


def _sum_alike(groups: Groups, contexts: Sequence[Context], everywhere: bool) -> list[Value]:
    """Sum groups whose arrays are all on `contexts`."""
    subtotals = {}
    for columns in positions_by(map(engine.device_for, contexts)).values():
        ctx, values = contexts[columns[0]], [group[at].value for group in groups for at in columns]
        subtotals[ctx] = values if len(columns) == 1 else engine.push(_adder(len(columns)), values, ctx)
    if len(subtotals) == 1:
        return subtotals[contexts[0]]
    members = tuple(engine.device_for(ctx).jax_device for ctx in subtotals)
    if len({member.platform for member in members}) > 1:
        # No collective spans a CPU and a GPU. The engine copies its inputs to where it runs.
        values = [value for row in zip(*subtotals.values()) for value in row]
        return engine.push(_adder(len(members)), values, contexts[0])
    return sum_packed(subtotals, lambda parts: all_reduce(parts, members), everywhere)


def sum_devices(groups: Groups, everywhere: bool = False) -> list[NDArray]:
    """Return the sum of each group of arrays, on the context of its first. A group of one gives that array itself.

    With `everywhere`, the other devices keep the sums that the collective has left on them, as twins.
    """
    totals = [group[0] for group in groups]
    if sum(map(len, groups)) == len(groups):
        return totals
    for contexts, positions in positions_by(tuple([array._ctx for array in group]) for group in groups).items():
        if len(contexts) > 1:
            for group in map(groups.__getitem__, positions):
                if any(array._spec is not group[0]._spec for array in group):
                    found = [array._spec for array in group]
                    raise MXNetError(f"Arrays to be summed must have one shape and dtype, but they are {found}.")
            by_rows = [at for at in positions if totals[at]._empty_spec and all(map(has_rows, groups[at]))]
            for at in by_rows:
                totals[at] = sum_contexts(groups[at])
            if dense := [at for at in positions if at not in by_rows]:
                for at, value in zip(dense, _sum_alike([groups[at] for at in dense], contexts, everywhere)):
                    totals[at] = totals[at].result_class._holding(value, contexts[0])
    return totals
