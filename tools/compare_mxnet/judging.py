"""Whether two results of a case agree."""

from typing import Any

import numpy as np

from .worker import unpacked

Result = dict[str, Any]


def _moments_differ(expected: np.ndarray, found: np.ndarray) -> str | None:
    expected, found = (np.atleast_2d(array).astype("float64") for array in (expected, found))
    for centre, power in ((0, 1), (expected.mean(-1, keepdims=True), 2)):
        first, second = (expected - centre) ** power, (found - centre) ** power
        error = np.sqrt((first.var(-1) + second.var(-1)) / expected.shape[-1])
        if not np.all(np.abs(first.mean(-1) - second.mean(-1)) <= 5 * error + 1e-5):
            return f"moment {power} is {second.mean(-1).ravel()[:4]}, not {first.mean(-1).ravel()[:4]}"
    return None


def _values_differ(expected: np.ndarray, found: np.ndarray, tolerance: float) -> str | None:
    if expected.dtype.kind == "f":
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
        wrong = ~np.isclose(found, expected, rtol=tolerance, atol=tolerance / 10 * scale, equal_nan=True)
    else:
        wrong = found != expected
    if wrong.any():
        return f"{wrong.sum()} of {wrong.size} values are {found[wrong][:4]}, not {expected[wrong][:4]}"
    return None


def _difference(case: dict[str, Any], part: str, expected: list[Any], found: list[Any]) -> str | None:
    if len(expected) != len(found):
        return f"{len(found)} {part}, not {len(expected)}"
    tolerance = 3e-2 if any(item["dtype"] == "float16" for item in case["inputs"] + expected) else 3e-4
    for position, (first, second) in enumerate(zip(map(unpacked, expected), map(unpacked, found))):
        if (first.shape, first.dtype) != (second.shape, second.dtype):
            problem: str | None = f"{second.dtype}{list(second.shape)}, not {first.dtype}{list(first.shape)}"
        else:
            problem = _moments_differ(first, second) if case["moments"] else _values_differ(first, second, tolerance)
        if problem:
            return f"{part}[{position}]: {problem}"
    return None


def judge(case: dict[str, Any], expected: Result, found: Result) -> tuple[str, str]:
    """Return "agree", "differ" or "refused", and the details. What MXNet got before an error is still compared."""
    if case["refusal"]:
        kind = expected.get("kinds", ["no error"])[0]
        return ("agree", "") if kind in found.get("kinds", ()) else ("differ", f"{found.get('error')}, not {kind}")
    if "outputs" not in expected:
        return "refused", f"MXNet: {expected['error']}; mxlite: {found.get('error', 'runs it')}"
    for part in ("outputs", "gradients", "inputs afterwards"):
        if part in expected:
            problem = _difference(case, part, expected[part], found[part]) if part in found else found["error"]
            if problem:
                return "differ", problem
    return "agree", ""
