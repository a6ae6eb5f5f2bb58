"""Stores and devices within one process."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from small_networks import TWO_DEVICES, assert_close, fitted, weights

import mxlite as mx

ONES = np.ones(2)


def stored(kind="local"):
    store = mx.kv.create(kind)
    store.init("key", mx.nd.ones(2))
    return store


def pulled(store):
    out = mx.nd.zeros(2)
    store.pull("key", out)
    return out


def test_on_distinct_jax_devices():
    command = [sys.executable, "-m", "pytest", "-q", "-pno:cacheprovider", Path(__file__).with_name("on_devices.py")]
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "4"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=180)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("kind", ["local", "device", "nccl"])
def test_a_push_replaces_the_value_with_the_sum_and_keeps_no_reference(kind):
    store, parts = stored(kind), [mx.nd.full(2, 2, mx.cpu(0)), mx.nd.full(2, 3, mx.cpu(1))]
    store.push("key", parts)
    parts[0][:] = 0
    pulled(store)[:] = 0
    assert_close(pulled(store), 5 * ONES)
    assert (store.type, store.rank, store.num_workers) == (kind, 0, 1)


def test_an_optimizer_in_the_store_resumes_from_its_file(tmp_path):
    first, second = stored(), stored()
    for store in (first, second):
        store.set_optimizer(mx.optimizer.SGD(learning_rate=1, momentum=0.5))
    first.push("key", mx.nd.full(2, 4))
    assert_close(pulled(first), -3 * ONES)
    first.save_optimizer_states(tmp_path / "store.states")
    second.load_optimizer_states(tmp_path / "store.states")
    second.push("key", mx.nd.zeros(2))
    assert_close(pulled(second), -ONES)


def test_row_sparse_pull_gives_the_chosen_rows():
    store, out = mx.kv.create(), mx.nd.sparse.zeros("row_sparse", (3, 1))
    store.init(7, mx.nd.array([[1], [2], [3]]))
    store.row_sparse_pull(7, out, row_ids=mx.nd.array([2, 0]))
    assert out.asnumpy().tolist() == [[1], [0], [3]]


def test_a_users_store_serves_a_module():
    @mx.kv.KVStoreBase.register
    class Doubling(mx.kv.KVStoreBase):
        rank, num_workers = 0, 1

        def broadcast(self, key, value, out, priority=0):
            for array in out:
                array[:] = value

        def pushpull(self, key, value, out=None, priority=0):
            out[:] = 2 * value[0]

    doubled = fitted(kvstore="doubling", optimizer_params={"learning_rate": 0.05, "momentum": 0.9})
    assert_close(weights(doubled), weights(fitted()))


def test_a_modules_update_written_with_the_private_functions():
    store, in_store = mx.model._create_kvstore("local", 2, {})
    params, grads = ([[mx.nd.ones(2, ctx) for ctx in TWO_DEVICES]] for _ in range(2))
    mx.model._initialize_kvstore(store, params, {"key": mx.nd.zeros(2)}, ["key"], in_store)
    mx.model._update_params(params, grads, mx.optimizer.get_updater(mx.optimizer.Test()), 2, store, ["key"])
    assert_close(params[0][1], 2 * ONES)


def test_a_distributed_store_without_other_workers_warns_and_trains_alone():
    with pytest.warns(UserWarning, match="mxlite launch"):
        assert_close(weights(fitted(kvstore="dist_sync")), weights(fitted()))


@pytest.mark.skipif(mx.context.num_gpus() > 0, reason="needs a machine without an accelerator")
def test_a_missing_gpu_says_what_to_do(monkeypatch):
    monkeypatch.delenv("MXLITE_GPU_FALLBACK", raising=False)
    with pytest.raises(mx.MXNetError, match="CUDA build.*MXLITE_GPU_FALLBACK=1"):
        mx.nd.ones(2, mx.gpu(13)).asnumpy()


@pytest.mark.parametrize(
    "action, error, words",
    [
        (lambda: mx.kv.create("dist_async"), mx.MXNetError, "need a parameter server"),
        (lambda: mx.kv.create("dist_snyc"), mx.MXNetError, "Did you mean 'dist_sync'"),
        (lambda: stored().init("key", mx.nd.ones(2)), mx.MXNetError, "already initialized"),
        (lambda: stored().push("kye", mx.nd.ones(2)), mx.MXNetError, "call init first"),
        (lambda: stored().push("key", mx.nd.ones(3)), mx.MXNetError, r"holds shape \(2,\), not \(3,\)"),
        (lambda: stored().push("key", ONES), TypeError, "must be an NDArray"),
        (lambda: stored().push(["key", "key"], [mx.nd.ones(2)]), mx.MXNetError, "2 keys"),
        (lambda: stored().save_optimizer_states("unwritten"), mx.MXNetError, "call set_optimizer"),
        (lambda: stored().set_gradient_compression({"type": "2bit"}), mx.MXNetError, "not supported"),
    ],
)
def test_mistakes_are_named(action, error, words):
    with pytest.raises(error, match=words):
        action()


def test_a_modules_store_shows_its_updater():
    module = mx.mod.Module(
        mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=1), label_names=None, context=[mx.cpu(0), mx.cpu(1)]
    )
    module.bind([("data", (2, 1))])
    module.init_params()
    module.init_optimizer(optimizer_params={"learning_rate": 2, "momentum": 0.5})
    module.forward(mx.io.DataBatch([mx.nd.ones((2, 1))]))
    module.backward([mx.nd.ones((2, 1))])
    module.update()
    assert [state.asscalar() for state in module._kvstore._updater.states.values()] == [-2, -2]
