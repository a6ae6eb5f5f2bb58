"""The weights outlive signals, a lack of memory and forks."""

import os
import signal
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import mxlite as mx
from mxlite.engine import queue

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Linux's signals, limits and fork")

LOOPS = """
import os, resource, signal, sys, threading
import numpy as np
import mxlite as mx
from mxlite import nd

def gluon(width):
    net = mx.gluon.nn.HybridSequential()
    net.add(mx.gluon.nn.Dense(width, "relu", in_units=2), mx.gluon.nn.Dense(1, in_units=width))
    net.initialize()
    net.hybridize()
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 1e-3})
    def step(rows=8):
        with mx.autograd.record():
            loss = net(nd.ones((rows, 2))).square().mean()
        loss.backward()
        trainer.step(1)
        return loss.asnumpy()
    return step, lambda: [p.data().asnumpy() for p in net.collect_params().values()]

def module(width):
    hidden = mx.sym.relu(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=width))
    mod = mx.mod.Module(mx.sym.SoftmaxOutput(mx.sym.FullyConnected(hidden, num_hidden=2), name="softmax"))
    mod.bind([("data", (8, 2))], [("softmax_label", (8,))])
    mod.init_params()
    mod.init_optimizer(optimizer="adam")
    def step(rows=8):
        mod.forward_backward(mx.io.DataBatch([nd.ones((rows, 2))], [nd.zeros(rows)]))
        mod.update()
        return mod.get_outputs()[0].asnumpy()
    return step, lambda: [array.asnumpy() for array in mod.get_params()[0].values()]

def by_hand(width):
    weight = nd.ones((2, width)) / width
    weight.attach_grad()
    def step(rows=8):
        with mx.autograd.record():
            loss = nd.dot(nd.ones((rows, 2)), weight).square().mean()
        loss.backward()
        weight[:] = weight - 0.1 * weight.grad
        return loss.asnumpy()
    return step, lambda: [weight.asnumpy()]
"""


def run(code, mode):
    command = [sys.executable, "-W", "ignore", "-c", LOOPS + textwrap.dedent(code)]
    env = {**os.environ, "MXLITE_COMPILE": mode}
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, env=env)
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stdout.splitlines()


@pytest.mark.parametrize("mode", ["auto", "always"])
def test_a_batch_too_large_for_memory_leaves_the_weights_as_they_were(mode):
    code = """
        loops = [make(20000) for make in (gluon, module, by_hand)]
        for step, _ in loops:
            step(), step()
        room = int(open("/proc/self/statm").read().split()[0]) * 4096 + 2**30
        resource.setrlimit(resource.RLIMIT_AS, (room, room))
        for step, weights in loops:
            before = weights()
            try:
                step(100000)
            except mx.MXNetError:
                mx.autograd.set_recording(False)
                print(all(map(np.array_equal, before, weights())), np.isfinite(step()).all(), flush=True)
    """
    assert run(code, mode) == ["True True"] * 3


@pytest.mark.parametrize("mode", ["auto", "always"])
def test_a_forked_child_computes_or_names_the_fork(mode):
    code = """
        step, weights = module(16)
        step()
        square = nd.ones((300, 300))
        unfinished = nd.dot(square, square)
        mx.engine.report(mx.engine.Event.RESULT)
        pending = unfinished + 1
        if child := os.fork():
            print("status", os.waitpid(child, 0)[1], pending[0, 0].asscalar())
        else:
            signal.alarm(60)
            print(unfinished[0, 0].asscalar(), pending[0, 0].asscalar(), np.isfinite(step(5)).all(), flush=True)
            print(nd.random.uniform(1, 2, (3,)).min().asscalar() >= 1, flush=True)
            try:
                nd.linalg.potrf(nd.eye(3)).asnumpy()
            except mx.MXNetError as error:
                print("fork" in str(error), flush=True)
            os._exit(0)
    """
    assert run(code, mode) == ["300.0 301.0 True", "True", "True", "status 0 301.0"]


@pytest.mark.parametrize(("first", "is_shown"), [("", False), ("import jax", True)])
def test_jax_warns_of_a_fork_only_in_a_program_that_uses_it_itself(first, is_shown):
    code = f"{first}\nimport os, mxlite as mx; (mx.nd.ones(2) + 1).asnumpy(); os.wait() if os.fork() else os._exit(0)"
    env = {**os.environ, "PYTHONWARNINGS": ""}
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=env, check=True)
    assert ("JAX is multithreaded" in done.stderr) == is_shown


def test_a_handler_that_exits_finds_the_weights_whole():
    code = """
        step, weights = gluon(64)
        received = []
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(received.append(1)))
        step(), step(), step()
        for attempt in range(40):
            try:
                threading.Timer(0.002 + attempt * 1e-4, os.kill, (os.getpid(), signal.SIGTERM)).start()
                while len(received) <= attempt:
                    step()
            except SystemExit:
                mx.autograd.set_recording(False)
            assert all(np.isfinite(array).all() for array in weights())
        print(len(received))
    """
    assert run(code, "always") == ["40"]


def test_a_handler_that_computes_while_a_run_is_being_planned_loses_nothing(tier, monkeypatch):
    def interrupted(*arguments, plan=queue.Run):
        planned = plan(*arguments)
        monkeypatch.setattr(queue, "Run", plan)
        signal.raise_signal(signal.SIGUSR1)
        return planned

    weight, saved = mx.nd.ones(4) * 2, []
    for _ in range(2):
        weight += 1
        weight.wait_to_read()
    weight += 1
    before = signal.signal(signal.SIGUSR1, lambda *_: saved.extend([weight.asnumpy(), weight * 10]))
    monkeypatch.setattr(queue, "Run", interrupted)
    try:
        assert weight.asnumpy().tolist() == saved[0].tolist() == [5] * 4
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert np.array_equal(saved[1].asnumpy(), [50] * 4)
