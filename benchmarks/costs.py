"""Measure what mxlite costs besides its steps, for docs/performance.md: new shapes, the wait for a compile, watching.

    python benchmarks/costs.py [--all]

It needs Linux and an idle machine.
"""

import argparse
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from running import run_workload

os.environ["MXLITE_CACHE"] = "0"


def import_seconds(module):
    code = f"import time; start = time.perf_counter(); import {module}; print(time.perf_counter() - start)"
    return min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(5))


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def stack(mx, layers, grad_req="write"):
    """Return a bound stack of dense layers, and a batch for it."""
    net = mx.sym.var("data")
    for _ in range(layers):
        net = mx.sym.tanh(mx.sym.FullyConnected(net, num_hidden=32))
    module = mx.mod.Module(mx.sym.SoftmaxOutput(net, name="softmax"))
    module.bind([("data", (16, 32))], [("softmax_label", (16,))], grad_req=grad_req)
    module.init_params(mx.init.Xavier())
    module.init_optimizer(optimizer="adam")
    return module, mx.io.DataBatch([mx.nd.ones((16, 32))], [mx.nd.zeros(16)])


def new_shape(mx, sizes=range(3, 43)):
    """Return the time of an operator on a shape that it has not met."""
    seconds = []
    for size, name in itertools.product(sizes, ("exp", "softmax", "sum", "sort", "transpose")):
        array, start = mx.nd.ones((size, 7)), time.perf_counter()
        getattr(mx.nd, name)(array).asnumpy()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def watching(mx, turns=15, epochs=5):
    """Return the time of `mlp_fit` with clipping and a log, as a multiple of that without. The two take turns."""
    net = mx.sym.var("data")
    for width in (128, 64):
        net = mx.sym.relu(mx.sym.FullyConnected(net, num_hidden=width))
    net = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(net, num_hidden=10), name="softmax")
    data = mx.io.NDArrayIter(np.random.rand(10000, 784).astype("float32"), np.arange(10000) % 10, 100, shuffle=True)
    settings = {"optimizer_params": {"momentum": 0.9, "wd": 1e-4}, "initializer": mx.init.Xavier(), "progress": False}

    def seconds(module, **options):
        start = time.perf_counter()
        module.fit(data, num_epoch=epochs, **settings, **options)
        return time.perf_counter() - start

    plain, watched = mx.mod.Module(net), mx.mod.Module(net)
    with tempfile.TemporaryDirectory() as folder, mx.engine.compiling("always"):
        ratios = [seconds(watched, clip_global_norm=1, log_dir=folder) / seconds(plain) for _ in range(1 + turns)]
    return statistics.median(ratios[1:])


def print_growth(mx):
    """Print what could grow unnoticed: the import, initializing, memory over time, and deep graphs."""
    print(f"import jax: {import_seconds('jax'):.2f} s; import mxlite: {import_seconds('mxlite'):.2f} s")
    before = mx.engine.compiles.count
    module = mx.mod.Module(mx.gluon.model_zoo.vision.resnet50_v1()(mx.sym.var("data")), label_names=None)
    module.bind([("data", (1, 3, 224, 224))])
    module.init_params(mx.init.Xavier())
    mx.nd.waitall()
    print(f"initializing a ResNet-50: {mx.engine.compiles.count - before} compiles")

    for grad_req, period in (("write", 1), ("add", 25000)):
        module, batch = stack(mx, 3, grad_req)
        sizes = []
        for step in range(1, 25001):
            module.forward_backward(batch)
            if step % period == 0:
                module.update()
            if step in (19999, 24999):
                sizes.append(resident_megabytes())
        print(f"grad_req={grad_req}: {sizes[1] - sizes[0]:+.1f} MB over 5,000 compiled steps")

    for layers in (100, 1000):
        start = time.perf_counter()
        module, batch = stack(mx, layers)
        bound = time.perf_counter()
        module.forward_backward(batch)
        module.update()
        mx.nd.waitall()
        print(
            f"{layers} layers: bind {bound - start:.2f} s, first step {time.perf_counter() - bound:.1f} s", flush=True
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--all", action="store_true", help="also importing, memory over time and very deep graphs")
    args = parser.parse_args()
    import mxlite as mx

    print(f"an operator on a new shape: {new_shape(mx) * 1e3:.1f} ms")
    for name in ("lenet", "gluon_mlp", "resnet18_predict"):
        found = run_workload(sys.executable, "in_mxnet.py", "mxlite", name, UNTIL_PROMOTED="1", MXLITE_COMPILE="auto")
        print(f"{name}: {found}", end="", flush=True)
    print(f"mlp_fit with clipping and a log: {watching(mx):.2f} times as long", flush=True)
    if args.all:
        print_growth(mx)


if __name__ == "__main__":
    main()
