"""Saving an optimizer's states and progress, and resuming from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..base import MXNetError, PathLike, warn
from ..formats import pickles, states
from ..formats.files import check_path, open_input
from ..formats.states import Record
from .base import Index, Optimizer
from .records import Rebuilding, Unsavable, describe, known_classes

States = dict[Index, Any]


def dump(tables: Sequence[States], optimizer: Optimizer | None = None, initial: Record | None = None) -> bytes:
    """Return the bytes for each device's states and, if given, the optimizer as it is and as it was at first."""
    try:
        tree = {"states": describe(list(tables))}
    except Unsavable as error:
        raise MXNetError(
            f"Cannot save optimizer states that hold {error}: use NDArrays, numbers, tuples, lists and dicts."
        ) from None
    if optimizer is not None:
        tree |= {"optimizer": describe(optimizer), "counts": describe(optimizer._get_counts()), "initial": initial}
    return states.dumps(tree)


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

    def imposes(self, settings: bool) -> bool:
        """Whether the file's optimizer, with all its settings, takes the place of the present one."""
        return self.optimizer is not None and (settings or self.initial is None)

    def states_for(self, device: int, devices: int) -> States:
        """Return new arrays for one of the devices. Unless each has its own states, all start from the first's."""
        return self._checked(Rebuilding().value, self.tables[device if devices == len(self.tables) else 0])

    def restore(self, optimizer: Optimizer, initial: Record, settings: bool) -> Optimizer:
        """Bring `optimizer`, which began as `initial`, to where the saved one was, and return it.

        With `settings`, all of them are the file's, and if the class differs the result is a new optimizer.
        """
        if self.optimizer is None:
            return optimizer
        plan = Rebuilding()
        if self.imposes(settings):
            restored = self._checked(plan.value, self.optimizer, optimizer)
            if not isinstance(restored, Optimizer):
                raise MXNetError(f"{self.source} is damaged: it holds a {self.optimizer.name} as its optimizer.")
            restored.param_dict, restored.sym_info = optimizer.param_dict, optimizer.sym_info
            restored._sparse_gradients = optimizer._sparse_gradients
        else:
            restored = optimizer
            self._checked(plan.update, optimizer, self.optimizer, self._resumed(optimizer, initial))
        plan.commit()
        restored._set_counts(self.counts)
        return restored

    def _resumed(self, optimizer: Optimizer, initial: Record) -> list[str]:
        """Name the attributes to take from the file: progress, and what this run has left as the saved run began."""
        assert self.optimizer is not None and self.initial is not None
        saved, began = self.optimizer.attributes, self.initial.attributes
        now = describe(optimizer, with_arrays=False).attributes
        names = [name for name in optimizer._progress if name in saved]
        if self.optimizer.name == type(optimizer).__name__:
            names += [name for name in saved if began.get(name) == initial.attributes.get(name) == now.get(name)]
        # A schedule moves by itself, so only its beginning tells whether it is the same one.
        schedule = "lr_scheduler"
        if schedule in saved and began.get(schedule) == initial.attributes.get(schedule):
            names.append(schedule)
        elif began.get(schedule) and now.get(schedule) and _differ(now[schedule], saved.get(schedule)):
            warn(
                f"The learning-rate schedule is not the one that {self.source} was saved with. It will be asked for "
                f"the updates from {saved['num_update'] + 1} on, so count its steps from the start of the whole run."
            )
        return names

    def _checked(self, action: Any, *arguments: Any) -> Any:
        try:
            return action(*arguments)
        except (ValueError, TypeError, OverflowError, MXNetError) as error:
            raise MXNetError(f"Cannot load {self.source}: {str(error).rstrip('.')}.") from None


def _differ(first: Any, second: Any) -> bool:
    return states.dumps(first) != states.dumps(second)


def read(data: bytes, source: str) -> Saved:
    """Parse the bytes of our format or of MXNet's pickle. Nothing is changed yet."""
    if not isinstance(data, (bytes, bytearray, memoryview)):
        raise TypeError(f"Optimizer states are the bytes that get_states returns, not {type(data).__name__}.")
    data = bytes(data)
    if pickles.is_pickle(data):
        tree = _from_mxnet(pickles.loads(data, source, known_classes()))
    else:
        tree = states.loads(data, source)
    match tree:
        case {"states": [*tables], **rest} if tables and all(isinstance(table, dict) for table in tables):
            match rest:
                case {} if not rest:
                    return Saved(source, tables)
                case {
                    "optimizer": Record(_, {"num_update": int() | float()}) as optimizer,
                    "counts": dict(counts),
                    "initial": Record() | None as initial,
                } if all(isinstance(count, (int, float)) and count >= 0 for count in counts.values()):
                    return Saved(source, tables, optimizer, counts, initial)
    raise MXNetError(f"{source} does not hold optimizer states: expected a state for each parameter.")


def read_file(path: PathLike) -> Saved:
    """Like `read`, for a file."""
    with open_input(path) as stream:
        return read(stream.read(), check_path(path))


def _from_mxnet(tree: Any) -> Any:
    match tree:
        case (table, Record(_, attributes) as optimizer):
            counts = attributes.get("_index_update_count")
            return {"states": [table], "optimizer": optimizer, "counts": counts, "initial": None}
    return {"states": [tree]}
