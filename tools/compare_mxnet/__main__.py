"""Draw seeded cases, run them on MXNet and on mxlite, and list the differences. The status is 1 if any is unknown."""

import argparse
import collections
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from . import known, worker
from .drawing import Draw, Fixed
from .families import FAMILIES
from .judging import judge

VERDICTS = ("agree", "refused", "known", "differ")
REFERENCE = {"MXNET_SUBGRAPH_BACKEND": "NONE", "OMP_NUM_THREADS": "1"}


def drawn(family: str, seed: int) -> list[dict[str, Any]]:
    """Return one round of a family's cases, as plain data."""
    draw, cases = Draw(f"{family} {seed}"), []
    for number, case in enumerate(FAMILIES[family](draw)):
        numpy = family.startswith("numpy")
        varying = [i for i, x in enumerate(case.inputs) if x.dtype.kind == "f" and not isinstance(x, Fixed)]
        described = {
            "id": f"{family}:{seed}:{number}",
            "inputs": list(map(worker.packed, case.inputs)),
            "varying": varying if case.gradients and not case.moments else [],
            "numpy": numpy,
            "graph": (draw.random() < 0.3 and case.may_be_graph and not numpy) or case.is_graph,
        }
        cases.append(vars(case) | described)
    return cases


def results(python: str, library: str, cases: list[dict[str, Any]], settings: dict[str, str]) -> list[dict[str, Any]]:
    """Run cases in another process. A case that kills the process gets an error, and the rest go on."""
    with tempfile.TemporaryDirectory() as folder:
        given, found = Path(folder, "cases"), Path(folder, "results")
        given.write_text("".join(json.dumps(case) + "\n" for case in cases))
        found.touch()
        command = [python, worker.__file__, library, str(given), str(found)]
        while len(found.read_text().splitlines()) < len(cases):
            process = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
            if process.returncode == 1:
                raise SystemExit(f"{python} could not run {library}:\n{process.stderr[-2000:]}")
            if len(found.read_text().splitlines()) < len(cases):
                with found.open("a") as file:
                    print(json.dumps({"error": f"the process ended with status {process.returncode}"}), file=file)
        return list(map(json.loads, found.read_text().splitlines()))


def verdicts(python: str, cases: list[dict[str, Any]]) -> list[tuple[str, str]]:
    """Judge each case. MXNet's own kernels and oneDNN's each have faults, so it is enough to agree with one."""
    first, found = results(python, "mxnet", cases, REFERENCE), results(sys.executable, "mxlite", cases, {})
    judged = list(map(judge, cases, first, found))
    again = [at for at, (verdict, _) in enumerate(judged) if verdict != "agree"]
    plain = results(python, "mxnet", [cases[at] for at in again], REFERENCE | {"MXNET_MKLDNN_ENABLED": "0"})
    for at, expected in zip(again, plain):
        second = judge(cases[at], expected, found[at])
        if second[0] != "refused":
            judged[at] = second
    return judged


def describe(case: dict[str, Any]) -> str:
    """Return a case as one line."""
    inputs = " ".join(f"{item['dtype']}{list(item['shape'])}" for item in case["inputs"])
    return f"{case['id']} {case['source']} on {inputs or 'nothing'}{' as a graph' * case['graph']}"


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tools.compare_mxnet", description=__doc__)
    parser.add_argument("python", help="a Python that can import MXNet 1.9.1")
    parser.add_argument("families", nargs="*", help=f"all by default: {', '.join(FAMILIES)}")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], help="each seed draws one round of cases")
    parser.add_argument("--only", default="", help="run the cases whose line matches this regular expression")
    parser.add_argument("--list", nargs="+", choices=VERDICTS, default=["differ"], help="the verdicts to print")
    arguments = parser.parse_args()
    if unknown := set(arguments.families) - set(FAMILIES):
        parser.error(f"there is no family {min(unknown)!r}. Choose from {', '.join(FAMILIES)}")
    return arguments


def main() -> int:
    """Print the chosen cases, and a table of counts."""
    arguments = _arguments()
    families = arguments.families or list(FAMILIES)
    cases = [case for family in families for seed in arguments.seeds for case in drawn(family, seed)]
    cases = [case for case in cases if re.search(arguments.only, describe(case))]
    counts: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for case, (verdict, details) in zip(cases, verdicts(arguments.python, cases)):
        line = f"{describe(case)} -> {details}"
        if verdict == "differ" and (why := known.reason(line)):
            verdict, line = "known", f"{line} ({why})"
        counts[case["id"].partition(":")[0]][verdict] += 1
        if verdict in arguments.list:
            print(verdict, line)
    print("| Family | Cases | Agree | MXNet refuses | Known difference | Differ |\n|---|---|---|---|---|---|")
    for family, count in counts.items():
        print(f"| {family} | {count.total()} | {' | '.join(str(count[verdict]) for verdict in VERDICTS)} |")
    return int(any(count["differ"] for count in counts.values()))


if __name__ == "__main__":
    sys.exit(main())
