"""Small programs give the results that were recorded from Apache MXNet 1.9.1.

A case is a function `case_NAME(mx)` in cases/AREA.py, and its result is in expected/AREA.json.gz. Shapes and dtypes
must match exactly, and floats within the case's `tol` attribute, relative to the largest magnitude in the array.
"""

import functools
import gzip
import json
from pathlib import Path

import numpy as np
import pytest
from parity.record import load_cases, plain

import mxlite as mx

HERE = Path(__file__).parent
DEFAULT_TOL = 1e-4
NOISE_FLOOR = 1e-6


def numbers_differ(got, want, tol):
    got, want = np.asarray(got, "float64").ravel(), np.asarray(want, "float64").ravel()
    scale = np.abs(want[np.isfinite(want)]).max(initial=0.0)
    close = np.isclose(got, want, rtol=0, atol=tol * scale + NOISE_FLOOR, equal_nan=True)
    if close.all():
        return None
    at = int(np.argmin(close))
    return f"element {at} is {got[at]:.8g}, MXNet gives {want[at]:.8g} ({(~close).sum()} of {close.size} differ)"


def difference(got, want, tol, where="result"):
    """Describe the first difference between two results, or return None."""
    if isinstance(want, dict) and isinstance(got, dict) and got.keys() == want.keys():
        if "@data" in want:
            for key in ("@dtype", "@shape"):
                if got[key] != want[key]:
                    return f"{where}: {key[1:]} is {got[key]}, MXNet gives {want[key]}"
            if "float" not in want["@dtype"]:
                return None if got == want else f"{where}: {got['@data']!r:.120}, MXNet gives {want['@data']!r:.120}"
            found = numbers_differ(got["@data"], want["@data"], tol)
            return found and f"{where}: {found}"
        parts = [(got[key], want[key], f"{where}[{key!r}]") for key in want]
    elif isinstance(want, list) and isinstance(got, list) and len(got) == len(want):
        parts = [(g, w, f"{where}[{i}]") for i, (g, w) in enumerate(zip(got, want))]
    elif isinstance(want, float) and isinstance(got, (int, float)):
        found = numbers_differ(got, want, tol)
        return found and f"{where}: {found}"
    else:
        return None if got == want else f"{where}: {got!r:.200}, MXNet gives {want!r:.200}"
    return next(filter(None, (difference(g, w, tol, at) for g, w, at in parts)), None)


@functools.cache
def recorded(area):
    return json.loads(gzip.decompress((HERE / "expected" / f"{area}.json.gz").read_bytes()))


CASES = [
    pytest.param(path.stem, name, case, id=f"{path.stem}.{name}")
    for path in sorted((HERE / "cases").glob("*.py"))
    for name, case in load_cases(path).items()
]


@pytest.mark.parametrize("mode", ["auto", "never", "always"])
@pytest.mark.parametrize(("area", "name", "case"), CASES)
def test_result_is_mxnets(area, name, case, mode, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with mx.name.NameManager(), mx.engine.compiling(mode):
        result = plain(case(mx))
    assert difference(result, recorded(area)[name], getattr(case, "tol", DEFAULT_TOL)) is None
