"""The `mxlite` command line: one file for each command."""

from ._dispatch import main
