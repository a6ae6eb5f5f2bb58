"""The files under a run's prefix: locking them, knowing which the run wrote, and replacing or deleting only those."""

import contextlib
import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence

from ..base import MXNetError, PathLike
from ..formats.atomic import atomic_write
from ..formats.files import check_path, file_error, open_input
from ..optimizer import saving
from ..symbol.checkpoints import checkpoint_path, read_params
from . import resume_record
from .resume_record import DAMAGE


def digest(path: str) -> str:
    """Return a file's SHA-256."""
    with open_input(path) as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()  # type: ignore[call-overload]


class Prefix:
    """A prefix for epochs that each have a file of parameters, one for each of `optimizers`, and a `.resume` file.

    A file is the run's own if its checksum is in its epoch's `.resume` file, or in the hidden note of the latest save,
    which is written before that save's files appear.
    """

    def __init__(self, prefix: PathLike, optimizers: int) -> None:
        self.name = check_path(prefix)
        self._folder, self._leaf = os.path.dirname(self.name) or ".", os.path.basename(self.name)
        self._extensions = ["params", *(f"{at}.states" if at else "states" for at in range(optimizers))]
        self.symbol_file = f"{self.name}-symbol.json"
        try:
            os.makedirs(self._folder, exist_ok=True)
        except OSError as error:
            raise file_error("create the folder", self._folder, error) from None

    def _hidden(self, extension: str) -> str:
        return os.path.join(self._folder, f".{self._leaf}.{extension}")

    def files(self, epoch: int) -> list[str]:
        """Return the name of the parameters' file, and then of each optimizer's."""
        return [checkpoint_path(self.name, epoch, extension) for extension in self._extensions]

    def record_file(self, epoch: int) -> str:
        """Return the name of the `.resume` file."""
        return checkpoint_path(self.name, epoch, "resume")

    def epochs(self, extension: str = r"(?:params|(?:[0-9]+\.)?states|resume)") -> list[int]:
        """Return, latest first, the epochs that have a file with an extension that matches."""
        pattern = re.compile(rf"{re.escape(self._leaf)}-([0-9]{{4,}})\.{extension}")
        return sorted({int(match[1]) for name in os.listdir(self._folder) if (match := pattern.fullmatch(name))})[::-1]

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out. The system lets go of the lock when the process ends, however it does."""
        import filelock

        lock = filelock.FileLock(self._hidden("lock"), timeout=0)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise MXNetError(f"Another run is training under {self.name}. Stop it, or use another prefix.") from None
        except OSError as error:
            raise file_error("lock", lock.lock_file, error) from None
        try:
            yield
        finally:
            lock.release()

    def _recorded(self, epoch: int) -> list[str]:
        with contextlib.suppress(*DAMAGE):
            return list(resume_record.read(self.record_file(epoch))["sha256"])
        return []

    def _noted(self) -> tuple[list[str], bool]:
        """Return the checksums of the latest save, and whether it came to its end."""
        with contextlib.suppress(*DAMAGE), open_input(self._hidden("last")) as stream:
            note = json.load(stream)
            return list(note["sha256"]), bool(note["complete"])
        return [], True

    def _note(self, digests: Sequence[str], complete: bool) -> None:
        with atomic_write(self._hidden("last")) as stream:
            stream.write(json.dumps({"sha256": digests, "complete": complete}).encode())

    def protect(self, epoch: int, has_begun: bool, coming: Sequence[str] = ()) -> list[str]:
        """Refuse to save an epoch over anything of value that is not the run's own. Return its files' checksums.

        A run that neither `has_begun` nor resumes another owns only an unfinished save. `coming` has the checksums of
        the new files: a callback may have written the same already.
        """
        found = {path: digest(path) for path in self.files(epoch) if os.path.exists(path)}
        recorded, (noted, is_complete) = self._recorded(epoch), self._noted()
        for path, checksum in found.items():
            is_params = path.endswith("params")
            if checksum in coming or (checksum in noted and not is_complete):
                continue
            if checksum in recorded + noted:
                if has_begun or not is_params:
                    continue
                problem = "holds trained weights, but the other files of its epoch are missing or damaged"
            elif recorded and not _is_readable(path, read_params if is_params else saving.read_file):
                continue
            else:
                problem = "was not written by this run, or has changed since"
            raise MXNetError(
                f"{path} {problem}. This run cannot go on from it, and would overwrite it. Use another prefix, move "
                f"the file away, or train it further with Module.load and fit(begin_epoch={epoch})."
            )
        return list(found.values())

    def save(
        self,
        epoch: int,
        has_begun: bool,
        writers: Sequence[Callable[[str], None]],
        record: Callable[[list[str]], bytes],
    ) -> None:
        """Write an epoch: each file by its writer, and last the `.resume` file, which `record` makes from checksums."""
        staged = [self._hidden(f"new.{extension}") for extension in self._extensions]
        try:
            for write, path in zip(writers, staged):
                write(path)
            digests = list(map(digest, staged))
            self._note([*digests, *self.protect(epoch, has_begun, digests)], complete=False)
            for source, path in zip(staged, self.files(epoch)):
                try:
                    os.replace(source, path)
                except OSError as error:
                    raise file_error("write", path, error) from None
        finally:
            _remove(staged)
        with atomic_write(self.record_file(epoch)) as stream:
            stream.write(record(digests))
        self._note(digests, complete=True)

    def delete(self, epoch: int) -> None:
        """Delete those of an epoch's files that are still as the run wrote them."""
        if recorded := self._recorded(epoch):
            own = [path for path in self.files(epoch) if os.path.exists(path) and digest(path) in recorded]
            _remove([*own, self.record_file(epoch)])


def _is_readable(path: str, read: Callable[[str], object]) -> bool:
    try:
        read(path)
    except MXNetError:
        return False
    except ValueError:  # whole, but of another kind
        pass
    return True


def _remove(paths: Sequence[str]) -> None:
    for path in paths:
        try:
            os.unlink(path)
        except FileNotFoundError:
            pass
        except OSError as error:
            raise file_error("delete", path, error) from None
