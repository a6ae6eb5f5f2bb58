"""Loggers that write MXNet's one-line format."""

import logging
from logging import CRITICAL, DEBUG, ERROR, INFO, NOTSET, WARNING

from .base import PathLike

__all__ = ["CRITICAL", "DEBUG", "ERROR", "INFO", "NOTSET", "WARNING", "getLogger", "get_logger"]

_FORMAT = "%(levelname).1s%(asctime)s %(process)d %(pathname)s:%(funcName)s:%(lineno)d] %(message)s"
_configured: set[str] = set()


def get_logger(
    name: str | None = None, filename: PathLike | None = None, filemode: str | None = None, level: int = WARNING
) -> logging.Logger:
    """Return a logger. The first call for a name sets its level and sends it to `filename`, or to standard error."""
    logger = logging.getLogger(name)
    if name is not None and name not in _configured:
        handler = logging.FileHandler(filename, filemode or "a") if filename else logging.StreamHandler()
        handler.setFormatter(logging.Formatter(_FORMAT, "%m%d %H:%M:%S"))
        logger.addHandler(handler)
        logger.setLevel(level)
        _configured.add(name)
    return logger


getLogger = get_logger
