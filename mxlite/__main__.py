"""`python -m mxlite`, the same as the `mxlite` command."""

import sys

from .cli import main

if __name__ == "__main__":
    sys.exit(main())
