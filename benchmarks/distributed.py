"""Time a training step on one worker and on two, with a core each, and estimate it for more machines.

    python benchmarks/distributed.py [--gbps 10] [--latency-us 50]

It needs Linux, and two idle cores. docs/distributed.md explains the estimate.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time

# Each worker's batch, and the widths of the layers after 784 inputs.
NETWORKS = [(100, (128, 64, 10)), (256, (1024, 1024, 10))]
MACHINES = (8, 64)
ROUNDS = 5


def measure(rows, widths, seconds):
    """Return the median seconds of a step, and the bytes that this worker gives to its collectives."""
    import mxlite as mx
    from mxlite.kvstore.collective import traffic

    store, net = mx.kv.create("dist_sync"), mx.sym.var("data")
    for width in widths[:-1]:
        net = mx.sym.relu(mx.sym.FullyConnected(net, num_hidden=width))
    module = mx.mod.Module(mx.sym.SoftmaxOutput(mx.sym.FullyConnected(net, num_hidden=widths[-1]), name="softmax"))
    module.bind([("data", (rows, 784))], [("softmax_label", (rows,))])
    module.init_params(mx.init.Xavier())
    module.init_optimizer(store, "sgd", {"learning_rate": 0.001, "momentum": 0.9})
    batch = mx.io.DataBatch([mx.nd.random.uniform(shape=(rows, 784))], [mx.nd.arange(rows) % 10])

    def timed(steps):
        start = time.perf_counter()
        for _ in range(steps):
            module.forward_backward(batch)
            module.update()
        mx.nd.waitall()
        return (time.perf_counter() - start) / steps

    timed(5)
    # All workers must take the same number of steps.
    steps = int(store.allgather_bytes(b"%d" % (1 + seconds / ROUNDS / timed(5)))[0])
    before = traffic.nbytes
    step = statistics.median(timed(steps) for _ in range(ROUNDS))
    return step, (traffic.nbytes - before) / (steps * ROUNDS)


def work(seconds):
    rank = int(os.environ["MXLITE_RANK"])
    # Before JAX is imported, so that all its threads inherit the core.
    os.sched_setaffinity(0, {sorted(os.sched_getaffinity(0))[rank]})
    results = [measure(rows, widths, seconds) for rows, widths in NETWORKS]
    if rank == 0:
        print("result", json.dumps(results))


def launch(workers, seconds):
    command = [sys.executable, "-m", "mxlite", "launch", "-n", str(workers)]
    command += [sys.executable, __file__, "--worker", "--seconds", str(seconds)]
    env = {**os.environ, "MXLITE_COMPILE": "always"}
    done = subprocess.run(command, env=env, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout.split("result")[-1])


def estimate(two, nbytes, machines, gbps, latency):
    """Add the network's share of two ring all-reduces, a tiny one and the gradients', to the step of two workers."""
    hops = 2 * (machines - 1)
    return two + hops / machines * nbytes * 8 / (gbps * 1e9) + 2 * hops * latency


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--gbps", type=float, default=10, help="the bandwidth to assume between machines")
    parser.add_argument("--latency-us", type=float, default=50, help="the latency to assume between machines")
    parser.add_argument("--seconds", type=float, default=3, help="how long to time each network")
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.worker:
        return work(args.seconds)
    if len(os.sched_getaffinity(0)) < 2:
        parser.error("two workers on a core each need two cores")
    alone, together = launch(1, args.seconds), launch(2, args.seconds)
    titles = ["Network", "Rows a worker", "1 worker", "2 workers", "Exchanged a step"]
    titles += [f"{machines} machines (estimate)" for machines in MACHINES]
    print("| " + " | ".join(titles) + " |\n" + "|---" * len(titles) + "|")
    for (rows, widths), (one, _), (two, nbytes) in zip(NETWORKS, alone, together):
        steps = {count: estimate(two, nbytes, count, args.gbps, args.latency_us / 1e6) for count in MACHINES}
        pair, *estimates = (
            f"{1e3 * step:.2f} ms ({count * one / step:.1f}x)" for count, step in ({2: two} | steps).items()
        )
        name = "-".join(map(str, (784, *widths)))
        print(f"| {name} | {rows} | {1e3 * one:.2f} ms | {pair} | {nbytes:,.0f} bytes | {' | '.join(estimates)} |")


if __name__ == "__main__":
    main()
