"""Run cases on one library: `python worker.py LIBRARY CASES RESULTS`. It needs only that library and NumPy.

Both files hold one JSON value a line. Cases that already have a result are skipped, so a run resumes after a crash.
"""

import contextlib
import importlib
import json
import signal
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np


def packed(array: Any) -> dict[str, Any]:
    """Return an array as plain data, which any version of NumPy can read."""
    array = np.asarray(array.asnumpy() if hasattr(array, "asnumpy") else array)
    return {"dtype": array.dtype.name, "shape": array.shape, "values": array.ravel().tolist()}


def unpacked(item: dict[str, Any]) -> np.ndarray:
    """Undo `packed`."""
    return np.array(item["values"], item["dtype"]).reshape(item["shape"])


def _head(output: Any) -> np.ndarray:
    return np.asarray(np.cos(np.arange(output.size) * 1.7 + 1).reshape(output.shape), output.dtype)


def _as_list(results: Any) -> list[Any]:
    return list(results) if isinstance(results, (list, tuple)) else [results]


def _imperative(mx: Any, case: dict[str, Any], result: dict[str, Any]) -> None:
    array = mx.np.array if case["numpy"] else mx.nd.array
    inputs = [array(unpacked(item), dtype=item["dtype"]) for item in case["inputs"]]
    for position in case["varying"]:
        inputs[position].attach_grad()
    scope = mx.autograd.record if case["varying"] else mx.autograd.pause
    with scope(train_mode=case["training"]):
        outputs = _as_list(eval(case["source"], {"F": mx.nd, "np": mx.np, "npx": mx.npx, "x": inputs}))
    result["outputs"] = list(map(packed, outputs))
    if case["varying"]:
        floats = [output for output in outputs if np.dtype(output.dtype).kind == "f"]
        heads = [array(_head(output), dtype=output.dtype) for output in floats]
        mx.autograd.backward(floats, heads, train_mode=case["training"])
        result["gradients"] = [packed(inputs[position].grad) for position in case["varying"]]
    mx.nd.waitall()
    result["inputs afterwards"] = list(map(packed, inputs))


def _symbolic(mx: Any, case: dict[str, Any], result: dict[str, Any]) -> None:
    arrays = {f"x{i}": mx.nd.array(unpacked(item), dtype=item["dtype"]) for i, item in enumerate(case["inputs"])}
    graph = mx.sym.Group(_as_list(eval(case["source"], {"F": mx.sym, "x": list(map(mx.sym.var, arrays))})))
    graph = mx.sym.load_json(graph.tojson())
    gradients = {f"x{i}": mx.nd.zeros_like(arrays[f"x{i}"]) for i in case["varying"]}
    states = [arrays[name] for name in graph.list_auxiliary_states()]
    arguments = [arrays[name] for name in graph.list_arguments()]
    requests = {name: "write" if name in gradients else "null" for name in graph.list_arguments()}
    executor = graph.bind(mx.cpu(), arguments, gradients or None, requests, states)
    outputs = executor.forward(is_train=case["training"])
    result["outputs"] = list(map(packed, outputs))
    if gradients:
        executor.backward([mx.nd.array(_head(output), dtype=output.dtype) for output in outputs], case["training"])
        result["gradients"] = list(map(packed, gradients.values()))
    mx.nd.waitall()
    result["inputs afterwards"] = list(map(packed, arrays.values()))


def run(mx: Any, case: dict[str, Any]) -> dict[str, Any]:
    """Return what a case gave as far as it got, with any error under "error"."""
    result: dict[str, Any] = {}
    (mx.npx.set_np if case["numpy"] else mx.npx.reset_np)()
    mx.random.seed(0)
    try:
        (_symbolic if case["graph"] else _imperative)(mx, case, result)
    except Exception as error:
        lines = [line.strip() for line in str(error).splitlines() if line.strip()]
        result["error"] = f"{type(error).__name__}: {lines[-1] if lines else ''}"
        result["kinds"] = [kind.__name__ for kind in type(error).__mro__]
        # MXNet would raise it again in the next case.
        with contextlib.suppress(Exception):
            mx.nd.waitall()
    return result


def main(library: str, cases: str, results: str) -> None:
    """Append the missing results."""
    warnings.simplefilter("ignore")
    mx = importlib.import_module(library)
    done = len(Path(results).read_text().splitlines())
    with open(results, "a") as file:
        for line in Path(cases).read_text().splitlines()[done:]:
            # MXNet hangs on some cases, and the alarm then ends the process. mxlite needs time to compile.
            signal.alarm(5 if library == "mxnet" else 120)
            print(json.dumps(run(mx, json.loads(line))), file=file, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
