"""Time the file iterators beside MXNet's, on the same files.

    python benchmarks/data.py PYTHON_WITH_MXNET [images] [csv] [--scale 0.1]

Each measurement runs in a process of its own, so that peak memory belongs to it alone.
"""

import argparse
import importlib
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

IMAGES, CSV_COLUMNS, CSV_MEGABYTES = 512, 100, (50, 500)
NORMALIZE = {"mean_r": 123.68, "mean_g": 116.78, "mean_b": 103.94, "std_r": 58.4, "std_g": 57.1, "std_b": 57.4}
PIPELINES = {
    "random crop, mirror": {"rand_crop": True, "rand_mirror": True},
    "resize 256, centre crop": {"resize": 256},
    "random resized crop, mirror": {
        "random_resized_crop": True,
        "rand_mirror": True,
        "min_random_area": 0.08,
        "min_aspect_ratio": 3 / 4,
        "max_aspect_ratio": 4 / 3,
    },
}


def write_images(path, count):
    """Write 500 x 375 JPEGs of about 60 kB, smooth with some grain, as photographs are."""
    import cv2

    from mxlite import recordio

    random, encoded = np.random.default_rng(0), []
    for label in range(32):
        smooth = cv2.resize(random.integers(0, 256, (40, 50, 3), np.uint8), (500, 375), interpolation=cv2.INTER_CUBIC)
        pixels = smooth + random.integers(-8, 8, (375, 500, 3))
        encoded.append(recordio.pack_img((0, label, 0, 0), pixels, quality=90))
    with recordio.MXRecordIO(path, "w") as writer:
        for position in range(count):
            writer.write(encoded[position % len(encoded)])


def write_csv(path, megabytes):
    rows = np.random.default_rng(0).normal(size=(1000, CSV_COLUMNS))
    text = "".join(",".join(f"{value:.6f}" for value in row) + "\n" for row in rows)
    with open(path, "w") as stream:
        for _ in range(max(1, round(megabytes * 1e6 / len(text)))):
            stream.write(text)


def peak_megabytes():
    # On Linux, getrusage also counts the parent's peak.
    status = Path("/proc/self/status")
    if status.exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def read_epoch(batches):
    rows = sum(len(batch.data[0].asnumpy()) for batch in batches)
    batches.reset()
    return rows


def measure(library, iterator, arguments, epochs, warm):
    """Print the cost of making an iterator and reading `epochs` epochs or, if `warm`, of those after a first one."""
    mx = importlib.import_module(library)
    make = getattr(mx.io, iterator)
    idle = peak_megabytes()
    wall, cpu = time.perf_counter(), time.process_time()
    batches = make(**arguments)
    if warm:
        read_epoch(batches)
        wall, cpu = time.perf_counter(), time.process_time()
    rows = sum(read_epoch(batches) for _ in range(epochs))
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(json.dumps({"rows": rows, "wall": wall, "cpu": cpu, "peak": peak_megabytes(), "idle": idle}))


def both(peer, *job):
    results = []
    for python, library in ((sys.executable, "mxlite"), (peer, "mxnet")):
        command = [python, __file__, "--measure", json.dumps([library, *job])]
        results.append(json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()[-1]))
    return results


def compare_images(peer, folder, scale):
    write_images(folder / "images.rec", max(32, round(IMAGES * scale)))
    common = {"path_imgrec": str(folder / "images.rec"), "data_shape": (3, 224, 224), "batch_size": 32, **NORMALIZE}
    print("| ImageRecordIter | mxlite, images/s | MXNet, images/s | Ratio | Ratio by CPU time |\n|---|---|---|---|---|")
    for name, pipeline in PIPELINES.items():
        arguments = {**common, **pipeline, "preprocess_threads": os.cpu_count(), "verbose": False}
        ours, theirs = both(peer, "ImageRecordIter", arguments, 4, True)
        rates = [result["rows"] / result["wall"] for result in (ours, theirs)]
        ratios = f"{rates[0] / rates[1]:.2f} | {theirs['cpu'] / ours['cpu']:.2f}"
        print(f"| {name} | {rates[0]:.0f} | {rates[1]:.0f} | {ratios} |", flush=True)


def compare_csv(peer, folder, scale):
    print("| CSVIter | Library | Seconds | CPU seconds | Peak MB | MB after import |\n|---|---|---|---|---|---|")
    for megabytes in (size * scale for size in CSV_MEGABYTES):
        write_csv(folder / "table.csv", megabytes)
        arguments = {"data_csv": str(folder / "table.csv"), "data_shape": (CSV_COLUMNS,), "batch_size": 100}
        for library, got in zip(("mxlite", "MXNet"), both(peer, "CSVIter", arguments, 1, False)):
            figures = f"{got['wall']:.2f} | {got['cpu']:.2f} | {got['peak']:.0f} | {got['idle']:.0f}"
            print(f"| {megabytes:g} MB | {library} | {figures} |", flush=True)


def main():
    if sys.argv[1:2] == ["--measure"]:
        return measure(*json.loads(sys.argv[2]))
    comparisons = {"images": compare_images, "csv": compare_csv}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("peer", help="the path of a Python that has MXNet")
    parser.add_argument("parts", nargs="*", help="images, csv or, by default, both")
    parser.add_argument("--scale", type=float, default=1, help="a factor on the size of the files")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.parts) - set(comparisons):
        parser.error(f"unknown part {unknown.pop()!r}")
    with tempfile.TemporaryDirectory() as folder:
        for part in arguments.parts or comparisons:
            comparisons[part](arguments.peer, Path(folder), arguments.scale)
            print()


if __name__ == "__main__":
    main()
