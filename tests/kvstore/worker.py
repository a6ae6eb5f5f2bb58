"""What the processes of test_workers.py run: `python worker.py SCENARIO FOLDER`."""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import time
from pathlib import Path
from sys import exit as leave

import numpy as np
from small_networks import MOMENTUM, NET, START, X, Y, scores, start, weights

import mxlite as mx
from mxlite.kvstore.collective import traffic

ADAM = {"learning_rate": 0.05}


def share(store, rows):
    """Return this worker's part of each batch of 8 rows."""
    return rows.reshape(3, store.num_workers, -1, *rows.shape[1:])[:, store.rank].reshape(-1, *rows.shape[1:])


def fit(store, epochs=2, net=NET, batches=3, **options):
    size = 8 // store.num_workers
    data = mx.io.NDArrayIter(share(store, X)[: batches * size], share(store, Y)[: batches * size], size)
    first = {name: array + store.rank for name, array in start().items()}
    options = {"optimizer": "adam", "optimizer_params": ADAM, "allow_missing": True} | options
    module = mx.mod.Module(net)
    module.fit(data, num_epoch=epochs, kvstore=store, arg_params=first, **options)
    return weights(module)


def gluon(store, rows=8, **options):
    net = mx.gluon.nn.Dense(3, weight_initializer=mx.init.Constant(START["fc2_weight"][:, :4] + store.rank), in_units=4)
    net.initialize()
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd", MOMENTUM, kvstore=store, **options)
    for data, label in zip(np.split(share(store, X), 3), np.split(share(store, Y), 3)):
        with mx.autograd.record():
            loss = mx.gluon.loss.SoftmaxCrossEntropyLoss()(net(mx.nd.array(data)), mx.nd.array(label))
        loss.backward()
        trainer.step(rows)
    return {"weight": net.weight.data().asnumpy(), "bias": net.bias.data().asnumpy()}


def looked_up(store):
    """Train a table of a million rows, and return those that change and the bytes that were sent."""
    table = mx.gluon.nn.Embedding(10**6, 1, weight_initializer="ones", sparse_grad=True)
    table.initialize()
    trainer = mx.gluon.Trainer(table.collect_params(), "adam", {**ADAM, "wd": 0.1}, kvstore=store)
    for indices in np.split(share(store, np.arange(24) ** 2 % 11), 3):
        before = traffic.nbytes
        with mx.autograd.record():
            loss = table(mx.nd.array(indices)) ** 2
        loss.backward()
        trainer.step(8)
    return {"rows": table.weight.data().asnumpy()[:12], "is_brief": np.float32(traffic.nbytes - before < 10**5)}


def by_key(store):
    out, own = mx.nd.zeros(3), mx.nd.full(3, store.rank + 1)
    store.broadcast("key", own, out)
    first = out.asnumpy()
    store.pushpull("key", [own, own], out)
    summed = out.asnumpy()
    store.set_optimizer(mx.optimizer.SGD(learning_rate=0.5 + store.rank))
    store.pushpull("key", own, out)
    return {"first": first, "summed": summed, "updated": out.asnumpy()}


def exchanged(store, **options):
    before = traffic.collectives
    fit(store, epochs=1, **options)
    return traffic.collectives - before


def changing_sums(store):
    """Return the collectives and the result of each of a list of sums, with a barrier where the size is 0."""
    found = []
    for size in (2, 2, 2, 2, 3, 3, 3, 0, 3, 200_000, 200_000, 200_000):
        before, arrays = traffic.collectives, [mx.nd.full(size or 1, store.rank + 1), mx.nd.ones(1, dtype="int64")]
        totals = store._workers.sum(arrays) if size else store._barrier() or []
        found.append((traffic.collectives - before, [np.unique(total.asnumpy()).item() for total in totals]))
    return found


def sockets():
    listing = subprocess.run(["ss", "-tuanpH"], capture_output=True, text=True, check=True).stdout
    return [line.split()[1:6] for line in listing.splitlines() if f"pid={os.getpid()}," in line]


def steered(store, **options):
    """Only the first worker's validation score falls at once."""
    module, size = mx.mod.Module(NET), 8 // store.num_workers
    data = mx.io.NDArrayIter(share(store, X), share(store, Y), size)
    metric = mx.metric.np(lambda label, output: -len(history) * (1 - 2 * store.rank), "score")
    history, stopping = [], mx.callback.EarlyStopping("score", 2, restore_best=False, mode="max")
    options |= {"epoch_end_callback": lambda *_: history.append(0), "eval_end_callback": stopping, "num_epoch": 9}
    norms = module.fit(
        data, data, validation_metric=metric, kvstore=store, arg_params=start(), clip_global_norm=0.1, **options
    ).gradient_norm
    return weights(module) | {"norms": norms}


def stopped_by_one(store):
    def stop(epoch, *_):
        epochs.append(epoch)
        if store.rank and epoch == 1:
            raise mx.callback.StopTraining

    epochs = []
    fit(store, epochs=5, epoch_end_callback=stop)
    return epochs


def healthy(store, folder):
    with contextlib.suppress(SystemExit):
        sys.exit(3)  # caught, so not a failure
    mx.random.seed(store.rank)
    normalized = mx.sym.SoftmaxOutput(mx.sym.BatchNorm(scores(), name="norm"), name="softmax")
    return {
        "place": (store.rank, store.num_workers),
        "module": fit(store),
        "checkpointed": fit(store, checkpoint=folder / "healthy"),
        "steered": steered(store, checkpoint=folder / "steered", keep=1, log_dir=folder / "log"),
        "stopped by one": stopped_by_one(store),
        "plain descent": fit(store, optimizer="sgd"),
        "accumulated": fit(store, accumulate=3, optimizer="sgd"),
        "collectives": [exchanged(store, batches=1), exchanged(store, accumulate=3), exchanged(store)],
        "collectives with clipping": exchanged(store, clip_global_norm=0.1),
        "changing sums": changing_sums(store),
        "normalized": fit(store, net=normalized),
        "noisy": fit(store, optimizer="sgld"),
        "trainer": gluon(store),
        "table": looked_up(store),
        "trainer by halves": gluon(store, update_on_kvstore=False),
        "trainer that disagrees": gluon(store, 8 + 1000 * store.rank),
        "store": by_key(mx.kv.create("dist_device_sync")),
        "sockets": sockets() if "--sockets" in sys.argv else None,
    }


def killed_once(store, folder):
    epochs = []

    def after_batch(where):
        epochs.append(where.epoch)
        if (store.rank, where.epoch, where.nbatch) == (1, 1, 1) and not (folder / "killed").exists():
            (folder / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)

    return fit(store, checkpoint=folder / "run", batch_end_callback=after_batch), set(epochs)


def unequal(store, folder):
    fit(store, batches=3 - store.rank)


def early_exit(store, folder):
    if store.rank == 0:
        by_key(store)


def failing_exit(store, folder):
    """The other worker expects a sum, and fails too."""
    fit(store, epochs=1, batch_end_callback=lambda where: store.rank == 0 and where.nbatch == 1 and leave(3))


def stuck(store, folder):
    os.environ["MXLITE_DIST_TIMEOUT"] = "1"
    time.sleep(600 * store.rank)
    by_key(store)


if __name__ == "__main__":
    store, folder = mx.kv.create("dist_sync"), Path(sys.argv[2])
    result = globals()[sys.argv[1]](store, folder)
    (folder / f"{store.rank}.pickle").write_bytes(pickle.dumps(result))
