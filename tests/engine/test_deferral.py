"""The engine runs work late and together, with the results of running each call at once."""

import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import mxlite as mx
from mxlite import engine
from mxlite.engine import policy
from mxlite.engine.compile import program
from mxlite.engine.interpreter import Code


def network():
    net = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=4, name="fc1")
    net = mx.sym.Dropout(mx.sym.BatchNorm(net, fix_gamma=False, name="bn"), p=0.25, name="drop")
    return mx.sym.SoftmaxOutput(mx.sym.FullyConnected(net, num_hidden=3, name="fc2"), name="softmax")


def random_program(seed):
    """Repeat one random list of actions, so that it gets compiled too, and return everything that it read.

    It works in float64, because training on four rows magnifies float32's rounding beyond any useful tolerance.
    """
    rng, seen = np.random.RandomState(seed), []
    mx.random.seed(seed)
    flat = mx.nd.array(rng.uniform(-1, 1, 32), dtype=float)
    grid = mx.nd.array(rng.uniform(-1, 1, (4, 4)), dtype=float)
    pool = [grid, flat[:16].reshape(4, 4), flat[8:24].reshape(4, 4), mx.nd.ones((4, 4), dtype=float)]
    leaf = mx.nd.array(rng.uniform(-1, 1, (4, 4)), dtype=float)
    leaf.attach_grad(["write", "add"][seed % 2])
    exe = network().simple_bind(mx.cpu(), ["add", "write"][seed % 2], {"data": np.float64}, data=(4, 4))
    for name, array in exe.arg_dict.items():
        array[:] = rng.randint(0, 3, array.shape) if name.endswith("label") else rng.uniform(-1, 1, array.shape)
    exe.forward(is_train=True)
    updater = mx.optimizer.get_updater(mx.optimizer.SGD(learning_rate=0.05, momentum=0.9))
    weights = ["fc1_weight", "fc2_weight"]

    def differentiate(a, b, i):
        with mx.autograd.record():
            loss = (mx.nd.dot(leaf, a) * b).tanh()
        loss.backward()

    def add_in_place(a, b, i):
        a += b.tanh() / 2

    actions = [
        add_in_place,
        differentiate,
        lambda a, b, i: a.__setitem__(i, b[3 - i]),
        lambda a, b, i: a.__setitem__((slice(None), i), i / 4),
        lambda a, b, i: a.__setitem__(slice(None), b),
        lambda a, b, i: mx.nd.tanh(b, out=a),
        lambda a, b, i: pool.__setitem__(3, (a * b).tanh()),
        lambda a, b, i: leaf.__setitem__(slice(None), leaf - 0.1 * leaf.grad.tanh()),
        lambda a, b, i: exe.forward(is_train=True, data=a),
        lambda a, b, i: exe.backward(),
        lambda a, b, i: exe.zero_grad(),
        lambda a, b, i: updater([0, 1], [exe.grad_dict[n] for n in weights], [exe.arg_dict[n] for n in weights]),
        lambda a, b, i: a.__setitem__(slice(None), exe.grad_dict["fc1_weight"].tanh()),
        lambda a, b, i: seen.append(a[i].asnumpy()),
        lambda a, b, i: seen.append(exe.outputs[0].asnumpy()),
    ]
    steps = rng.randint(0, [len(actions), 4, 4, 4], (18, 4))
    for _ in range(7):
        for action, a, b, i in steps:
            actions[action](pool[a], pool[b], int(i))
        seen.append(flat.asnumpy())
    return seen + [x.asnumpy() for x in (*pool, leaf, leaf.grad, *exe.arg_arrays, *exe.grad_arrays, *exe.aux_arrays)]


@pytest.mark.parametrize("seed", range(8))
def test_random_programs_give_the_naive_engines_results(seed, impatient):
    deferred = random_program(seed)
    with engine.naive(), engine.compiling("never"):
        at_once = random_program(seed)
    for found, wanted in zip(deferred, at_once, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-7, atol=1e-9)


def test_the_naive_engine_is_chosen_by_mxnets_variable():
    code = "import mxlite as mx; print((mx.nd.ones(2) + 1).value.data is not None)"
    for kind, has_run in (("NaiveEngine", "True"), ("ThreadedEngine", "False")):
        env = {**os.environ, "MXNET_ENGINE_TYPE": kind}
        assert subprocess.check_output([sys.executable, "-c", code], env=env, text=True).strip() == has_run


def test_numbers_and_positions_vary_without_compiling(compiled):
    x = mx.nd.ones((9, 3)) * 1

    def step(i):
        x[i, 1:] = x[i - 1, :2] * (i + 0.5)
        return x.asnumpy()

    for i in range(1, 6):
        step(i)
    before = engine.compiles.count
    results = [step(i) for i in range(6, 9)]
    assert engine.compiles.count == before
    assert results[-1][8, 1] == 8.5


def test_making_and_filling_arrays_compiles_nothing(compiled):
    before = engine.compiles.count
    x = mx.nd.zeros((13, 5))
    x[2:4] = 7
    x[:, 1] = np.arange(13)
    y = x.astype("int32").reshape(5, 13).copy()
    assert y.asnumpy().sum() == 7 * 8 + 78
    assert engine.compiles.count == before


def test_a_value_that_is_still_held_survives_its_donation(tier):
    x = mx.nd.arange(6) * 1
    x.wait_to_read()
    kept = x.copy()
    x[1:3] = -1
    assert (x.asnumpy().tolist(), kept.asnumpy().tolist()) == ([0, -1, -1, 3, 4, 5], [0, 1, 2, 3, 4, 5])


def test_pending_work_is_bounded():
    x = mx.nd.zeros(3)
    for _ in range(3 * policy.MAX_PENDING_CALLS):
        x += 1
    assert len(x.value.queue.calls) <= policy.MAX_PENDING_CALLS
    assert x.asnumpy().tolist() == [3 * policy.MAX_PENDING_CALLS] * 3


def test_a_loop_that_changes_at_every_step_stays_right_within_bounded_caches():
    w = mx.nd.array([0.5])
    w.attach_grad()
    for size in range(1, 7):
        with mx.autograd.record():
            y = mx.nd.ones(size)
            for _ in range(size):
                y = y * w
        y.backward()
        assert w.grad.asscalar() == pytest.approx(size * size * 0.5 ** (size - 1))
    caches = [
        item
        for name, module in list(sys.modules.items())
        if name.startswith(("mxlite.engine", "mxlite.tape"))
        for item in vars(module).values()
        if getattr(item, "__wrapped__", None) and hasattr(item, "cache_info") and item.cache_info().currsize > 4
    ]
    assert program.program_for in caches
    assert all(cache.cache_info().maxsize is not None for cache in caches)


def test_threads_use_each_others_pending_results(tier):
    shared, results = mx.nd.arange(4) + 1, {}

    def work(number):
        total = shared * number
        for _ in range(50):
            total = total + shared
        results[number] = total

    threads = [threading.Thread(target=work, args=(number,)) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert {n: x.asnumpy().tolist() for n, x in results.items()} == {
        n: [(50 + n) * k for k in (1, 2, 3, 4)] for n in range(4)
    }


def test_interrupts_lose_no_array(tier):
    x, interrupts = mx.nd.zeros((64, 64)) + 0, 0
    for _ in range(6):
        x[0] += 1
        engine.report(engine.Event.RESULT)
    # A process that was started in the background ignores SIGINT.
    interrupt = signal.signal(signal.SIGINT, signal.default_int_handler)
    previous = signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        for trial in range(40):
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.001 + trial / 7000)
                # Python drops an interrupt that lands in a finalizer, so the loop has an end.
                for _ in range(2000):
                    x[0] += 1
                    engine.report(engine.Event.RESULT)
            except KeyboardInterrupt:
                interrupts += 1
            values = x.asnumpy()
            assert (values[0] == values[0, 0]).all() and not values[1:].any()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
        signal.signal(signal.SIGINT, interrupt)
    assert interrupts > 30


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGALRM])
def test_a_handler_that_raises_during_a_run_loses_no_array(number, monkeypatch):
    def stop(*details):
        raise TimeoutError

    run = Code.__call__
    monkeypatch.setattr(Code, "__call__", lambda *arguments: signal.raise_signal(number) or run(*arguments))
    previous, x = signal.signal(number, stop), mx.nd.ones(3)
    try:
        with engine.compiling("never"), pytest.raises(TimeoutError):
            x += 1
            x.wait_to_read()
    finally:
        signal.signal(number, previous)
    assert x.asnumpy().tolist() == [2, 2, 2]


def test_a_compiled_write_leaves_alone_the_numpy_memory_that_it_was_given(compiled):
    memory = np.ones(4096 + 16, "float32")
    start = -memory.ctypes.data % 64 // 4  # XLA reads an aligned array in place
    x = mx.nd.wrap(engine.from_host(memory[start : start + 4096]), mx.cpu())
    x[:2] = mx.nd.ones(2) * 5
    assert (x.asnumpy()[:3].tolist(), set(memory)) == ([5, 5, 1], {1})


def test_importing_changes_no_jax_setting_and_starts_no_backend():
    code = (
        "import jax; before = dict(jax.config.values); import mxlite as mx; mx.nd.ones(2); "
        "jax.config.update('jax_num_cpu_devices', 3); (mx.nd.ones(2, dtype='float64') + 1).asnumpy(); "
        "now = jax.config.values; print([key for key in before if now[key] != before[key]], jax.numpy.ones(1).dtype)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "['jax_num_cpu_devices'] float32"


def test_a_gpu_that_is_not_there_names_the_ways_out():
    with pytest.raises(mx.MXNetError, match="MXLITE_GPU_FALLBACK|numbered from 0"):
        mx.nd.ones(2, ctx=mx.gpu(mx.num_gpus()))


def test_small_rounds_of_accumulation_become_one_program_with_the_same_results(compiled):
    def train():
        mx.random.seed(0)
        module = mx.mod.Module(network())
        module.bind([("data", (6, 5))], [("softmax_label", (6,))], grad_req="add")
        module.init_params(mx.init.Xavier())
        module.init_optimizer(optimizer_params={"learning_rate": 0.002})
        batches = [mx.io.DataBatch([mx.nd.array(rows)], [mx.nd.array([0, 1, 2] * 2)]) for rows in data]
        for _ in range(8):
            for batch in batches:
                module.forward_backward(batch)
            module.update()
            module.zero_grad()
        return [array.asnumpy() for group in module.get_params() for array in group.values()]

    data, before = np.random.default_rng(0).normal(size=(3, 6, 5)), engine.compiles.count
    deferred = train()
    assert [record.kernels.count("backward") for record in engine.compiles.since(before) if record.heavy] == [3]
    with engine.naive(), engine.compiling("never"):
        for found, wanted in zip(deferred, train(), strict=True):
            np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("reads", ["loss", "weight", "nothing"])
def test_a_loop_that_reads_its_loss_gets_it_ahead_of_the_update(reads, compiled):
    def train():
        mx.random.seed(0)
        net, seen = mx.gluon.nn.Dense(len(reads), in_units=5), []
        net.initialize()
        net.hybridize()
        trainer = mx.gluon.Trainer(net.collect_params(), "sgd", {"momentum": 0.9})
        for step in range(steps + 4):
            with mx.autograd.record():
                loss = (net(data) - 1) ** 2
            loss.backward()
            trainer.step(6)
            if reads != "nothing" and step < steps:
                seen.append((loss if reads == "loss" else net.weight.data()).mean().asscalar())
        return [*seen, *net.weight.data().asnumpy().ravel()]

    steps = 6
    data, before = mx.nd.array(np.random.default_rng(0).normal(size=(6, 5))), engine.compiles.count
    deferred = train()
    large = [(record.kernels[0], record.kernels[-1]) for record in engine.compiles.since(before) if record.heavy]
    assert large == [*[("forward", "mean"), ("backward", "SGD")] * (reads == "loss"), ("forward", "SGD")]
    with engine.naive(), engine.compiling("never"):
        np.testing.assert_allclose(deferred, train(), rtol=1e-4, atol=1e-6)
