"""Saving an optimizer's states and progress, and resuming from them."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..base import MXNetError, PathLike, warn
from ..formats import pickles, states
from ..formats.files import check_path, open_input
from ..formats.states import Record
from .attaching import holder
from .base import Index, Optimizer
from .records import COUNTS, Rebuilding, Unmade, Unsavable, checked_counts, describe, has_objects

States = dict[Index, Any]


def dump(tables: Sequence[States], optimizer: Optimizer | None = None, initial: Record | None = None) -> bytes:
    """Return the bytes for each device's states and, if given, the optimizer as it is and as it was at first."""
    try:
        tree: dict[str, Any] = {"states": [_whole(describe(table)) for table in tables]}
    except Unsavable as error:
        raise MXNetError(
            f"Cannot save optimizer states that hold {error}: use arrays, numbers, and containers or objects of those."
        ) from None
    if optimizer is not None:
        tree |= {"optimizer": describe(optimizer), "counts": describe(optimizer._get_counts()), "initial": initial}
    return states.dumps(tree)


def _whole(tree: Any) -> Any:
    """Return a tree of states, unless an object in it has an attribute that could not be described."""
    if isinstance(tree, Record) and tree.omitted:
        raise Unsavable(f"the {tree.omitted[0]} of a {tree.name}")
    inner = tree.attributes if isinstance(tree, Record) else tree
    for part in inner.values() if isinstance(inner, dict) else inner if isinstance(inner, (list, tuple)) else ():
        _whole(part)
    return tree


@dataclass
class Saved:
    """What a states file holds, as plain data."""

    source: str
    tables: list[States]
    optimizer: Record | None = None
    counts: Any = None
    initial: Record | None = None

    def renumber(self, indices: Mapping[str, Index]) -> None:
        """Replace parameters' names with their indices. On several devices, MXNet's Module saves states by name."""
        self.tables = [{indices.get(key, key): state for key, state in table.items()} for table in self.tables]
        self.counts = self.counts and {indices.get(key, key): count for key, count in self.counts.items()}

    def renumber_for(self, optimizer: Optimizer) -> dict[str, Index]:
        """Use the indices that an optimizer has for its model's parameters, and return them by name."""
        indices = {name: index for index, name in optimizer.idx2name.items()}
        indices |= {parameter.name: index for index, parameter in optimizer.param_dict.items()}
        self.renumber(indices)
        return indices

    def imposes(self, settings: bool) -> bool:
        """Whether the file's optimizer, with all its settings, takes the place of the present one."""
        return self.optimizer is not None and (settings or self.initial is None)

    def states_for(self, device: int, devices: int) -> States:
        """Return new arrays for one of the devices. Unless each has its own states, all start from the first's."""
        table = self.tables[device if devices == len(self.tables) else 0]
        with loading(self.source):
            return {at: Unmade(tree) if has_objects(tree) else Rebuilding().value(tree) for at, tree in table.items()}

    def restore(self, optimizer: Optimizer, initial: Record, settings: bool) -> Optimizer:
        """Bring `optimizer`, which began as `initial`, to where the saved one was, and return it.

        With `settings`, all of them are the file's, and if the class differs the result is a new optimizer.
        """
        if self.optimizer is None:
            return optimizer
        plan, restored = Rebuilding(), optimizer
        with loading(self.source):
            counts = checked_counts(self.counts)
            if self.initial is None or settings:
                restored = plan.value(self.optimizer, optimizer)
                if not isinstance(restored, Optimizer):
                    raise ValueError(f"it holds a {self.optimizer.name} as its optimizer")
            else:
                self._resume(plan, optimizer, self.optimizer, self.initial, initial)
        plan.commit()
        if restored is not optimizer:
            restored.param_dict, restored.sym_info = optimizer.param_dict, optimizer.sym_info
        if counts or COUNTS in vars(restored):
            holder(restored, COUNTS)._set_counts(counts)
        return restored

    def _resume(self, plan: Rebuilding, optimizer: Optimizer, saved: Record, began: Record, initial: Record) -> None:
        """Plan to take from the file the progress, and what this run has left as the saved run began."""
        now = describe(optimizer, with_arrays=False)
        names = [name for name in optimizer._progress if name in saved.attributes]
        for name, value in saved.attributes.items():
            first, ours, present = (record.attributes.get(name) for record in (began, initial, now))
            inner = vars(optimizer).get(name)
            if isinstance(inner, Optimizer) and all(isinstance(item, Record) for item in (value, first, ours)):
                self._resume(plan, inner, value, first, ours)  # type: ignore[arg-type]
            elif name != "lr_scheduler":
                names += [name] if saved.name == now.name and first == ours == present else []
            # A schedule moves by itself, so only its beginning tells whether it is the same one.
            elif _began_alike(first, ours) and name not in now.omitted:
                names.append(name)
            elif first and present and states.dumps(present) != states.dumps(value):
                warn(
                    f"The learning-rate schedule is not the one that {self.source} was saved with. It goes on from "
                    f"update {saved.attributes.get('num_update')}, so count its steps from the start of the whole run."
                )
        plan.update(optimizer, saved, names)


def _began_alike(saved: Any, ours: Any) -> bool:
    """Whether two schedules began the same. Some files have 0.01 where a schedule now takes the optimizer's rate."""
    if isinstance(saved, Record) and isinstance(ours, Record):
        unset = {name: 0.01 for name in ("warmup_final_lr", "base_lr_orig") if saved.attributes.get(name) == 0.01}
        ours = Record(ours.name, ours.attributes | unset, ours.omitted)
    return saved == ours


@contextlib.contextmanager
def loading(source: str) -> Iterator[None]:
    """Name the file in the errors that its contents cause."""
    try:
        yield
    except (ValueError, TypeError, OverflowError, MXNetError) as error:
        raise MXNetError(f"Cannot load {source}: {str(error).rstrip('.')}.") from None


def read(data: bytes, source: str) -> Saved:
    """Parse the bytes of our format or of MXNet's pickle. Nothing is changed yet."""
    if not isinstance(data, (bytes, bytearray, memoryview)):
        raise TypeError(f"Optimizer states are the bytes that get_states returns, not {type(data).__name__}.")
    data = bytes(data)
    tree = _from_mxnet(pickles.loads(data, source)) if pickles.is_pickle(data) else states.loads(data, source)
    match tree:
        case {"states": [*tables], **rest} if tables and all(isinstance(table, dict) for table in tables):
            match rest:
                case {} if not rest:
                    return Saved(source, tables)
                case {
                    "optimizer": Record(_, attributes) as optimizer,
                    "counts": dict(counts),
                    "initial": Record() | None as initial,
                } if isinstance(attributes.get("num_update", 0), (int, float)):
                    return Saved(source, tables, optimizer, counts, initial)
    raise MXNetError(f"{source} does not hold optimizer states: expected a state for each parameter.")


def read_file(path: PathLike) -> Saved:
    """Like `read`, for a file."""
    with open_input(path) as stream:
        return read(stream.read(), check_path(path))


def _from_mxnet(tree: Any) -> Any:
    match tree:
        case (table, Record(_, attributes) as optimizer):
            counts = attributes.get(COUNTS, {})
            return {"states": [table], "optimizer": optimizer, "counts": counts, "initial": None}
    return {"states": [tree]}
