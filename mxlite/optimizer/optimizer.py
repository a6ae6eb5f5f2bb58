"""MXNet's import path for the optimizers."""

from . import *  # noqa: F403
