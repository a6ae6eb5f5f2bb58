"""Time a training step on one worker and on two, with a core each, and an exchange by itself.

    python benchmarks/distributed.py

It needs Linux, and two idle cores. The last column is the same sum in bare JAX, which is the least that Gloo takes.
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
ROUNDS = 5


def timed(step, wait, store, seconds):
    """Return the median seconds of a step."""

    def run(steps):
        start = time.perf_counter()
        for _ in range(steps):
            step()
        wait()
        return (time.perf_counter() - start) / steps

    run(5)
    # All workers must take the same number of steps.
    steps = int(store.allgather_bytes(b"%d" % (1 + seconds / ROUNDS / run(5)))[0])
    return statistics.median(run(steps) for _ in range(ROUNDS))


def bare_sum(size):
    """Return a function that sums so many float32 over the workers, with JAX alone."""
    import jax
    import numpy as np

    mesh, split = jax.sharding.Mesh(jax.devices("cpu"), ("workers",)), jax.sharding.PartitionSpec("workers")
    total = jax.jit(jax.shard_map(lambda own: jax.lax.psum(own, "workers"), mesh=mesh, in_specs=split, out_specs=split))
    data = jax.make_array_from_process_local_data(jax.sharding.NamedSharding(mesh, split), np.ones(size, "float32"))
    return lambda: total(data).block_until_ready()


def measure(rows, widths, seconds):
    """Return the seconds of a step, of an exchange of its gradients and of a bare sum, and the gradients' bytes."""
    import mxlite as mx

    store, net = mx.kv.create("dist_sync"), mx.sym.var("data")
    for width in widths[:-1]:
        net = mx.sym.relu(mx.sym.FullyConnected(net, num_hidden=width))
    module = mx.mod.Module(mx.sym.SoftmaxOutput(mx.sym.FullyConnected(net, num_hidden=widths[-1]), name="softmax"))
    module.bind([("data", (rows, 784))], [("softmax_label", (rows,))])
    module.init_params(mx.init.Xavier())
    module.init_optimizer(store, "sgd", {"learning_rate": 0.001, "momentum": 0.9})
    batch = mx.io.DataBatch([mx.nd.random.uniform(shape=(rows, 784))], [mx.nd.arange(rows) % 10])

    def train():
        module.forward_backward(batch)
        module.update()

    def exchange():
        store.pushpull(names, grads, out=totals)

    step = timed(train, mx.nd.waitall, store, seconds)
    names, grads = map(list, zip(*module.named_gradients().items()))
    totals, size = [copies[0].copy() for copies in grads], sum(copies[0].size for copies in grads)
    return step, *(timed(each, mx.nd.waitall, store, seconds / 3) for each in (exchange, bare_sum(size))), 4 * size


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


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=3, help="how long to time each network")
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.worker:
        return work(args.seconds)
    if len(os.sched_getaffinity(0)) < 2:
        parser.error("two workers on a core each need two cores")
    alone, together = launch(1, args.seconds), launch(2, args.seconds)
    print("| Network | Rows a worker | Gradients | 1 worker | 2 workers | Exchange | Bare sum |\n" + "|---" * 7 + "|")
    for (rows, widths), (one, *_), (two, exchange, bare, nbytes) in zip(NETWORKS, alone, together):
        name, pair = "-".join(map(str, (784, *widths))), f"{1e3 * two:.2f} ms ({2 * one / two:.2f}x)"
        cells = [
            f"{nbytes / 1e6:.2f} MB",
            f"{1e3 * one:.2f} ms",
            pair,
            f"{1e3 * exchange:.2f} ms",
            f"{1e3 * bare:.2f} ms",
        ]
        print(f"| {name} | {rows} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
