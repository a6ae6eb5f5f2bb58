"""Time a training step on one worker and on two, with a core each, and an exchange by itself.

    python benchmarks/distributed.py

It needs Linux, and two idle cores. The last column is the same sum in bare JAX, which is the least that Gloo takes.
The columns are timed in turns, in one run, and each is the median of its rounds.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time

# Each worker's batch, the widths of the layers after 784 inputs, and the steps in a round.
NETWORKS = [(100, (128, 64, 10), 50), (256, (1024, 1024, 10), 10)]
ROUNDS = 9


def bare_sum(size):
    """Return a function that sums so many float32 over the workers, with JAX alone."""
    import jax
    import numpy as np

    mesh, split = jax.sharding.Mesh(jax.devices("cpu"), ("workers",)), jax.sharding.PartitionSpec("workers")
    total = jax.jit(jax.shard_map(lambda own: jax.lax.psum(own, "workers"), mesh=mesh, in_specs=split, out_specs=split))
    data = jax.make_array_from_process_local_data(jax.sharding.NamedSharding(mesh, split), np.ones(size, "float32"))
    return lambda: total(data).block_until_ready()


def network(rows, widths, store):
    """Return a module, and a function that trains it for a step."""
    import mxlite as mx

    net = mx.sym.var("data")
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

    train()
    return module, train


def measure(rows, widths, steps):
    """Return the gradients' bytes, and the seconds of a step alone and together, an exchange and a bare sum."""
    import mxlite as mx

    store = mx.kv.create("dist_sync")
    (_, alone), (module, together) = network(rows, widths, None), network(rows, widths, store)
    names, grads = map(list, zip(*module.named_gradients().items()))
    totals, size = [copies[0].copy() for copies in grads], sum(copies[0].size for copies in grads)

    def run(step, count):
        start = time.perf_counter()
        for _ in range(count):
            step()
        mx.nd.waitall()
        return (time.perf_counter() - start) / count

    def timed(step):
        store.allgather_bytes(b"")
        run(step, 3)
        return run(step, steps)

    # While the first worker trains alone, the other is idle.
    kinds = (
        (lambda: None) if store.rank else alone,
        together,
        lambda: store.pushpull(names, grads, totals),
        bare_sum(size),
    )
    return 4 * size, *map(statistics.median, zip(*([timed(step) for step in kinds] for _ in range(ROUNDS))))


def work():
    rank = int(os.environ["MXLITE_RANK"])
    # Before JAX is imported, so that all its threads inherit the core.
    os.sched_setaffinity(0, {sorted(os.sched_getaffinity(0))[rank]})
    results = [measure(*each) for each in NETWORKS]
    if rank == 0:
        print("result", json.dumps(results))


def launch():
    command = [sys.executable, "-m", "mxlite", "launch", "-n", "2", sys.executable, __file__, "--worker"]
    env = {**os.environ, "MXLITE_COMPILE": "always"}
    done = subprocess.run(command, env=env, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout.split("result")[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.worker:
        return work()
    if len(os.sched_getaffinity(0)) < 2:
        parser.error("two workers on a core each need two cores")
    print("| Network | Rows a worker | Gradients | 1 worker | 2 workers | Exchange | Bare sum |\n" + "|---" * 7 + "|")
    for (rows, widths, _), (nbytes, one, two, exchange, bare) in zip(NETWORKS, launch()):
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
