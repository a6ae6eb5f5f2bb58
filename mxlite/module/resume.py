"""The checkpoints of `fit`, from which a run goes on exactly as if it had never stopped.

Beside an epoch's `.params` and `.states` is a `.resume` file, written last, which marks the epoch complete. It holds
their checksums, and each worker's random and iterator state. docs/module.md describes it.
"""

import hashlib
import json
import os
import random
import re
from typing import Any

import numpy as np

from .. import engine
from ..base import MXNetError, PathLike, warn
from ..formats import arrays
from ..formats.atomic import atomic_write
from ..formats.files import check_path, file_error, open_input
from ..symbol.checkpoints import checkpoint_path, read_params, save_checkpoint

VERSION = 1
_DAMAGE = (MXNetError, KeyError, TypeError, ValueError, RecursionError)


class Checkpoints:
    """The checkpoints of one run, under a prefix."""

    def __init__(self, prefix: PathLike, module: Any, iterator: Any) -> None:
        self._prefix, self._module, self._iterator = check_path(prefix), module, iterator
        self._parts = module._trained_parts("fit(checkpoint=)")
        self._sync = self._parts[0]._sync
        if self._sync is None:
            raise MXNetError(
                f"fit(checkpoint=) cannot resume the optimizer that {type(self._parts[0]).__name__}.init_optimizer set "
                "up by itself. Have it call Module.init_optimizer, or save with mx.callback.do_checkpoint."
            )
        self._folder = os.path.dirname(self._prefix) or "."
        try:
            os.makedirs(self._folder, exist_ok=True)
        except OSError as error:
            raise file_error("create the folder", self._folder, error) from None

    def _files(self, epoch: int) -> list[str]:
        """Return the name of the parameters' file, and then of each optimizer's."""
        states = [f"{position}.states" if position else "states" for position in range(len(self._parts))]
        return [checkpoint_path(self._prefix, epoch, extension) for extension in ("params", *states)]

    def save(self, epoch: int) -> None:
        """Save the state after `epoch` epochs. Call it before the iterator is reset. Only rank 0 writes."""
        workers = self._gather(_pack(_capture(self._iterator)))
        if self._sync.rank == 0:
            files = self._files(epoch)
            save_checkpoint(self._prefix, epoch, self._module._checkpoint_symbol(), *self._module.get_params())
            for part, path in zip(self._parts, files[1:]):
                part.save_optimizer_states(path)
            record: dict[str, Any] = {"version": VERSION, "workers": len(workers), "sha256": list(map(_digest, files))}
            record |= {f"worker{rank}": np.frombuffer(state, np.uint8) for rank, state in enumerate(workers)}
            with atomic_write(checkpoint_path(self._prefix, epoch, "resume")) as stream:
                stream.write(_pack(record))

    def restore(self, begin_epoch: int, num_epoch: int) -> int:
        """Load the last complete epoch in this range, if there is one, and return the epoch to go on from."""
        epoch, record = self._find(begin_epoch, num_epoch)
        if len(found := set(self._gather(str(epoch).encode()))) > 1:
            raise MXNetError(
                f"The workers find different epochs under {self._prefix}: {sorted(map(int, found))}. "
                "Keep checkpoints in a folder that they all can read."
            )
        self._refuse_to_overwrite(epoch, num_epoch)
        if record:
            params, *states = self._files(epoch)
            try:
                if record["workers"] != self._sync.num_workers:
                    raise MXNetError(f"It was saved by {record['workers']} workers, not {self._sync.num_workers}.")
                self._module.set_params(*read_params(params))
                for part, path in zip(self._parts, states):
                    part.load_optimizer_states(path)
                _reinstate(_unpack(record[f"worker{self._sync.rank}"].tobytes(), params), self._iterator)
            except _DAMAGE as error:
                raise MXNetError(f"Cannot resume from {params}: {error} To start anew, use another prefix.") from None
            self._iterator.reset()
            self._module.logger.info('Resuming after epoch %d, from "%s"', epoch, params)
        return epoch

    def _epochs(self, extension: str, after: int, last: int) -> set[int]:
        pattern = re.compile(rf"{re.escape(os.path.basename(self._prefix))}-([0-9]{{4,}})\.{extension}")
        matches = filter(None, map(pattern.fullmatch, os.listdir(self._folder)))
        return {epoch for match in matches if after < (epoch := int(match[1])) <= last}

    def _refuse_to_overwrite(self, epoch: int, num_epoch: int) -> None:
        """Protect checkpoints that another kind of run saved. Of our own, only the next can lack its `.resume`."""
        if others := self._epochs("params", epoch + 1, num_epoch) - self._epochs("resume", epoch + 1, num_epoch):
            raise MXNetError(
                f"{checkpoint_path(self._prefix, max(others))} has no .resume file, so this run cannot go on from it "
                "and would overwrite it. Use another prefix, or Module.load and fit(begin_epoch=) to train it further."
            )

    def _find(self, begin_epoch: int, num_epoch: int) -> tuple[int, dict[str, Any]]:
        for epoch in sorted(self._epochs("resume", begin_epoch, num_epoch), reverse=True):
            path = checkpoint_path(self._prefix, epoch, "resume")
            try:
                with open_input(path) as stream:
                    record = _unpack(stream.read(), path)
                if record["version"] > VERSION:
                    break
                for name, digest in zip(self._files(epoch), record["sha256"], strict=True):
                    if _digest(name) != digest:
                        raise MXNetError(f"{name} is damaged, or was replaced since.")
                return epoch, record
            except _DAMAGE as error:
                warn(f"Passing over {path}, which cannot be resumed from: {error}")
        else:
            return begin_epoch, {}
        raise MXNetError(f"{path} has format version {record['version']}: a newer mxlite is needed to resume from it.")

    def _gather(self, data: bytes) -> list[bytes]:
        return self._sync.kvstore.allgather_bytes(data) if self._sync.num_workers > 1 else [data]


def _digest(path: str) -> str:
    with open_input(path) as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()  # type: ignore[call-overload]


def _capture(iterator: Any) -> dict[str, Any]:
    """Return the state of the three global generators and of the iterator."""
    numpy = json.dumps(np.random.get_state(legacy=False), default=np.ndarray.tolist)
    own = iterator.get_state() if hasattr(iterator, "get_state") else {}
    generators = {"mxlite": engine.random.get_state(), "numpy": json.loads(numpy), "python": random.getstate()}
    return generators | {f"iterator.{key}": value for key, value in own.items()}


def _reinstate(state: dict[str, Any], iterator: Any) -> None:
    own = {key.removeprefix("iterator."): value for key, value in state.items() if key.startswith("iterator.")}
    if own and hasattr(iterator, "set_state"):
        iterator.set_state(own)
    version, words, gaussian = state["python"]
    random.setstate((version, tuple(words), gaussian))
    np.random.set_state(state["numpy"])
    engine.random.set_state(state["mxlite"])


def _pack(entries: dict[str, Any]) -> bytes:
    """Return NumPy arrays and JSON values as a file of arrays, whose first holds the JSON text."""
    stored = {key: value for key, value in entries.items() if isinstance(value, np.ndarray)}
    text = json.dumps({key: value for key, value in entries.items() if key not in stored}, default=np.generic.item)
    return arrays.dumps([np.frombuffer(text.encode(), np.uint8), *stored.values()], ["json", *stored], True)


def _unpack(data: bytes, source: str) -> dict[str, Any]:
    stored, names = arrays.loads(data, source)
    entries: dict[str, Any] = dict(zip(names, stored))
    return {**json.loads(bytes(entries.pop("json"))), **entries}
