"""Record what the cases give on the real MXNet: `PYTHON_WITH_MXNET tests/parity/record.py AREA ...`."""

import argparse
import gzip
import importlib.util
import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent


def plain(value):
    """Turn a case's result into JSON values."""
    if hasattr(value, "asnumpy"):
        value = value.asnumpy()
    if isinstance(value, np.ndarray):
        return {"@dtype": value.dtype.name, "@shape": list(value.shape), "@data": value.ravel().tolist()}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    raise TypeError(f"a case cannot return a {type(value).__name__}")


def load_cases(path):
    spec = importlib.util.spec_from_file_location(f"parity_{path.stem}", path)
    module = importlib.util.module_from_spec(spec)
    sys.modules[spec.name] = module
    spec.loader.exec_module(module)
    return {name[5:]: case for name, case in vars(module).items() if name.startswith("case_")}


def record(area, mx):
    results = {}
    for name, case in load_cases(HERE / "cases" / f"{area}.py").items():
        with tempfile.TemporaryDirectory() as scratch, mx.name.NameManager():
            os.chdir(scratch)
            results[name] = plain(case(mx))
            os.chdir(HERE)
    text = json.dumps(results, sort_keys=True)
    (HERE / "expected" / f"{area}.json.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
    print(f"{area}: {len(results)} cases")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="+", choices=sorted(path.stem for path in HERE.glob("cases/*.py")))
    areas = parser.parse_args().areas
    # oneDNN's fusion of graphs gives wrong outputs on some networks.
    os.environ["MXNET_SUBGRAPH_BACKEND"] = "NONE"
    import mxnet

    for area in areas:
        record(area, mxnet)
