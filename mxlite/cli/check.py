"""List what programs, notebooks and symbol files use that mxlite lacks.

Nothing in them is run. The exit status is 1 if anything is lacking or a file cannot be read.
"""

import argparse

from ..base import MXNetError, printable
from ..compat.check import check_file, files_under
from ..compat.namespaces import PAGE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a .py, .ipynb or .json file, or a folder of them")


def main(args: argparse.Namespace) -> int:
    """Print each finding, then a count."""
    files = list(files_under(args.paths))
    if not files:
        raise MXNetError(f"There are no Python files, notebooks or symbol files in {', '.join(args.paths)}.")
    findings = [finding for file in files for finding in check_file(file)]
    for finding in findings:
        print(printable(str(finding)))
    verdict = f"Findings: {len(findings)}. See {PAGE}." if findings else "Nothing is lacking."
    print(f"Files checked: {len(files)}. {verdict}")
    return 1 if findings else 0
