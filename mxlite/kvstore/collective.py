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
from ..ndarray.cell import assign_all

# One list for each parameter, with an array for each device.
Groups = Sequence[Sequence[NDArray]]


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
        return [jax.lax.psum(buffer, "members").astype(buffer.dtype) for buffer in buffers]

    return NamedSharding(mesh, split), jax.jit(jax.shard_map(total, mesh=mesh, in_specs=split, out_specs=split))


def all_reduce(parts: Sequence[Sequence[jax.Array]], members: tuple[Any, ...]) -> list[jax.Array]:
    """Sum flat buffers over the JAX devices `members`. `parts` has the buffers of each one in this process.

    The sums are returned on the device of the first part.
    """
    sharding, total = _summing(members)
    with jax.enable_x64(True):
        spread = [
            jax.make_array_from_single_device_arrays((len(members) * shards[0].size,), sharding, list(shards))
            for shards in zip(*parts)
        ]
        results = total(*spread)
    traffic.collectives += 1
    traffic.nbytes += sum(buffer.nbytes for buffer in parts[0])
    home = parts[0][0].device
    return [next(shard.data for shard in result.addressable_shards if shard.device == home) for result in results]


def sum_packed(
    values: dict[Context, list[Value]], reduce: Callable[[list[list[jax.Array]]], list[jax.Array]]
) -> list[Value]:
    """Pack each context's values, have `reduce` sum the buffers, and return the sums on the first context."""
    packed = [engine.push(_PACKER, own, ctx) for ctx, own in values.items()]
    # Every device starts before any is waited for.
    engine.report(engine.Event.RESULT)
    totals = reduce([[engine.on_device(buffer, ctx) for buffer in own] for ctx, own in zip(values, packed)])
    home, first = next(iter(values.items()))
    buffers = [engine.from_device(total, engine.device_for(home)) for total in totals]
    return engine.push(_unpacker(tuple(value.spec for value in first)), buffers, home)


def _sum_alike(groups: Groups, contexts: Sequence[Context]) -> list[Value]:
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
    return sum_packed(subtotals, lambda parts: all_reduce(parts, members))


def sum_devices(groups: Groups) -> list[NDArray]:
    """Return the sum of each group of arrays, on the context of its first. A group of one gives that array itself."""
    totals = [group[0] for group in groups]
    for contexts, positions in positions_by(tuple([array._ctx for array in group]) for group in groups).items():
        if len(contexts) > 1:
            alike = [groups[at] for at in positions]
            for group in alike:
                if any(array._spec is not group[0]._spec for array in group):
                    found = [array._spec for array in group]
                    raise MXNetError(f"Arrays to be summed must have one shape and dtype, but they are {found}.")
            for at, value in zip(positions, _sum_alike(alike, contexts)):
                totals[at] = totals[at].result_class._holding(value, contexts[0])
    return totals


def copy_out(sources: Sequence[NDArray], groups: Groups) -> None:
    """Write each source into every array of its group, with one transfer for each other device."""
    pairs = [(source, array) for source, group in zip(sources, groups) for array in group if array is not source]
    values = [source.value for source, _ in pairs]
    devices = [engine.device_for(array._ctx) for _, array in pairs]
    for device, positions in positions_by(devices).items():
        moving = [at for at in positions if values[at].device not in (None, device)]
        if moving:
            for at, data in zip(moving, device.put([engine.resolve(values[at]) for at in moving])):
                values[at] = engine.from_device(data, device)
    assign_all([array for _, array in pairs], values)
