"""Writing TensorBoard's event files."""

import time
from collections.abc import Mapping

from ..base import PathLike, import_extra
from .files import check_path, file_error


class EventLog:
    """A new event file in a folder, which is created if need be."""

    def __init__(self, folder: PathLike) -> None:
        writers = import_extra("tensorboard.summary.writer.event_file_writer", "tensorboard")
        try:
            self._writer = writers.EventFileWriter(check_path(folder))
        except OSError as error:
            raise file_error("write a log in", folder, error) from None

    def add(self, scalars: Mapping[str, float], step: int) -> None:
        """Write some numbers under their tags, so that TensorBoard sees them at once."""
        event = import_extra("tensorboard.compat.proto.event_pb2", "tensorboard").Event(
            step=step, wall_time=time.time()
        )
        for tag, value in scalars.items():
            event.summary.value.add(tag=tag, simple_value=float(value))
        self._writer.add_event(event)
        self._writer.flush()

    def close(self) -> None:
        """Close the file, and end the thread that writes it."""
        self._writer.close()
