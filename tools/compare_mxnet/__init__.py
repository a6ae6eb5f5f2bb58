"""Compare mxlite's operators with MXNet's on randomly drawn cases. Run `python -m tools.compare_mxnet --help`."""
