"""The checkpoints of `fit`, from which a run goes on exactly as if it had never stopped."""

import contextlib
import logging
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from .. import symbol as sym
from ..base import MXNetError, PathLike, warn
from ..graph.likeness import counterparts
from ..optimizer import Optimizer
from ..optimizer.records import describe
from ..symbol import Symbol
from ..symbol.checkpoints import Params, read_params, write_params
from . import resume_record as records
from .history import Epoch, History, Scores
from .prefix import Prefix, digest
from .resume_record import DAMAGE, Record
from .team import Team


class HasStates(Protocol):
    """What has an optimizer."""

    def save_optimizer_states(self, fname: PathLike) -> None: ...

    def load_optimizer_states(self, fname: PathLike) -> None: ...


class Model(NamedTuple):
    """What is saved: a symbol and an optimizer for each link. Only a model that `is_one_graph` has a symbol file.

    `describe_optimizer` gives JSON values. Shown a saved run's, `resume_optimizer` says whether its states apply.
    """

    symbols: Sequence[Symbol]
    is_one_graph: bool
    get_params: Callable[[], tuple[Params, Params]]
    set_params: Callable[[Params, Params], None]
    links: Sequence[HasStates]
    optimizers: Callable[[], Sequence[Optimizer]]
    describe_optimizer: Callable[[], Any]
    resume_optimizer: Callable[[Any], bool]


@dataclass
class Standing:
    """What a run knows besides its weights and states.

    Attributes:
        first: The epoch that it began with.
        given: The fingerprint of the parameters that it was last given.
        verdicts: Each epoch, with the first worker's validation scores.
        is_judged: Whether the validation callbacks' changes after the last epoch are in the saved state.
    """

    first: int
    given: int | None
    history: History = field(default_factory=History)
    verdicts: list[tuple[int, Scores]] = field(default_factory=list)
    is_judged: bool = False


class Checkpoints:
    """The checkpoints of one run. Every worker reads them, and the first writes them."""

    def __init__(self, prefix: PathLike, model: Model, iterator: Any, team: Team) -> None:
        self._prefix, self._model, self._iterator, self._team = Prefix(prefix, len(model.links)), model, iterator, team
        # The graphs as the run's first process named their layers, and that name for each of this one's parameters.
        self._graphs = [symbol.tojson() for symbol in model.symbols]
        self._names: dict[str, str] = {}
        self._has_begun = False

    def locked(self) -> contextlib.AbstractContextManager[None]:
        """Keep other runs from the prefix."""
        return contextlib.nullcontext() if self._team.rank else self._prefix.locked()

    def save(self, epoch: int, standing: Standing) -> None:
        """Save the state after `epoch` epochs. Call it before the iterator is reset."""
        own = records.capture(self._iterator) | {"history": standing.history.rows}
        workers = self._team.gather_bytes(records.pack(own))
        if self._team.rank == 0:
            entries: Record = {"version": records.VERSION, "workers": len(workers), "graphs": self._graphs}
            entries |= {"first": standing.first, "given": standing.given, "judged": standing.is_judged}
            entries |= {f"worker{rank}": np.frombuffer(state, np.uint8) for rank, state in enumerate(workers)}
            entries["optimizer"] = self._model.describe_optimizer()
            params = _renamed(self._model.get_params(), self._names)
            writers = [
                lambda path: write_params(path, *params),
                *(each.save_optimizer_states for each in self._model.links),
            ]
            if self._model.is_one_graph and not os.path.exists(self._prefix.symbol_file):
                sym.load_json(self._graphs[0]).save(self._prefix.symbol_file)
            self._prefix.save(epoch, self._has_begun, writers, lambda sums: records.pack(entries | {"sha256": sums}))
            logging.info('Saved checkpoint to "%s"', self._prefix.files(epoch)[0])
        self._has_begun = True

    def fingerprint(self) -> list[Any]:
        """Return something that compares unequal once a callback has changed what `save` would write."""
        weights = [array.value for params in self._model.get_params() for array in params.values()]
        settings = [repr(describe(optimizer, with_arrays=False)) for optimizer in self._model.optimizers()]
        return [weights, settings, records.pack(records.capture(self._iterator))]

    def prune(self, first: int, last: int, kept: Collection[int]) -> None:
        """Delete the checkpoints after epoch `first` and up to `last`, but for those that are `kept`."""
        for epoch in () if self._team.rank else self._prefix.epochs("resume"):
            if first < epoch <= last and epoch not in kept:
                self._prefix.delete(epoch)

    def weights_after(self, epoch: int) -> tuple[Params, Params]:
        """Return the saved parameters from the end of an epoch, which is counted from 0."""
        saved = read_params(self._prefix.files(epoch + 1)[0])
        return _renamed(saved, {theirs: own for own, theirs in self._names.items()})

    def restore(self, begin_epoch: int, num_epoch: int, fresh: Standing) -> tuple[int, Standing] | None:
        """Load the last complete epoch in this range, if there is one. Refuse a prefix that holds another's work.

        Return the number of epochs that are done, and the run's standing: `fresh`, as far as the file has none.
        """
        epoch, record = self._find(begin_epoch, num_epoch)
        if len(found := set(self._team.gather(epoch))) > 1:
            raise MXNetError(
                f"The workers find different epochs under {self._prefix.name}: {sorted(found)}. "
                "Keep checkpoints in a folder that they all can read."
            )
        self._has_begun = bool(record)
        self._match_graphs(record, self._prefix.files(epoch)[0])
        for later in self._prefix.epochs():
            if epoch < later <= num_epoch:
                self._prefix.protect(later, self._has_begun)
        if not record and (last := max(self._prefix.epochs("resume"), default=0)) > num_epoch > epoch:
            raise MXNetError(
                f"The run under {self._prefix.name} has come to epoch {last}, and has none up to num_epoch={num_epoch} "
                "to go on from. Raise num_epoch, or use another prefix."
            )
        return (epoch, self._load(epoch, record, fresh)) if record else None

    def _match_graphs(self, record: Record, params: str) -> None:
        """Take on the saved graphs' names for the parameters, or refuse them as another network's."""
        sources = [(params, record["graphs"])] if "graphs" in record else []
        if self._model.is_one_graph and os.path.exists(path := self._prefix.symbol_file):
            sources.insert(0, (path, [sym.load(path).tojson()]))
        own = [sym.load_json(text).graph for text in self._graphs]
        for source, texts in sources:
            found = [counterparts(graph, sym.load_json(text).graph) for graph, text in zip(own, texts)]
            if len(texts) != len(own) or None in found:
                raise MXNetError(
                    f"{source} belongs to another network, so this run can neither go on from it nor replace it. "
                    "Use another prefix."
                )
            self._graphs, self._names = texts, {name: theirs for each in found for name, theirs in (each or {}).items()}

    def _load(self, epoch: int, record: Record, fresh: Standing) -> Standing:
        params, *states = self._prefix.files(epoch)
        try:
            if record["workers"] != self._team.size:
                raise MXNetError(f"It was saved by {record['workers']} workers, not {self._team.size}.")
            own, first = (records.unpack(record[f"worker{rank}"].tobytes(), params) for rank in (self._team.rank, 0))
            history, judged = ([Epoch(*row) for row in each.get("history", ())] for each in (own, first))
            has_states = "optimizer" not in record or self._model.resume_optimizer(record["optimizer"])
            self._model.set_params(*self.weights_after(epoch - 1))
            for link, path in zip(self._model.links, states) if has_states else ():
                link.load_optimizer_states(path)
            records.reinstate(own, self._iterator)
        except DAMAGE as error:
            raise MXNetError(f"Cannot resume from {params}: {error} To start anew, use another prefix.") from None
        self._iterator.reset()
        verdicts = [(row.epoch, row.validation) for row in judged]
        began, given = record.get("first", fresh.first), record.get("given", fresh.given)
        return Standing(began, given, History(history), verdicts, record.get("judged", True))

    def _find(self, begin_epoch: int, num_epoch: int) -> tuple[int, Record]:
        for epoch in (epoch for epoch in self._prefix.epochs("resume") if begin_epoch < epoch <= num_epoch):
            path = self._prefix.record_file(epoch)
            try:
                record = records.read(path)
                if record["version"] > records.VERSION:
                    break
                for name, checksum in zip(self._prefix.files(epoch), record["sha256"], strict=True):
                    if digest(name) != checksum:
                        raise MXNetError(f"{name} is damaged, or was replaced since.")
                return epoch, record
            except DAMAGE as error:
                warn(f"Passing over {path}, which cannot be resumed from: {error}")
        else:
            return begin_epoch, {}
        raise MXNetError(f"{path} has format version {record['version']}: a newer mxlite is needed to resume from it.")


def _renamed(params: tuple[Params, Params], names: Mapping[str, str]) -> tuple[Params, Params]:
    arguments, states = ({names.get(name, name): array for name, array in own.items()} for own in params)
    return arguments, states
