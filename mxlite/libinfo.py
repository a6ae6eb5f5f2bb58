"""The release of MXNet whose API mxlite follows."""

__version__ = "1.9.1"
