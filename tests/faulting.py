"""What the tests in faults/ share: child processes, limits, and a small training run."""

import contextlib
import functools
import logging
import os
import re
import resource
import runpy
import signal
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pytest
from small_networks import START, X, Y

import mxlite as mx

CHILD_SECONDS = 180
CHILD_MEGABYTES = 2000
SEARCH_PATH = [os.path.abspath(entry) for entry in sys.path]


def resident_megabytes(pid="self"):
    try:
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * resource.getpagesize() / 2**20
    except (OSError, IndexError):
        return 0.0


def run_child(function):
    """Call a function of a test file in a new interpreter; return its exit status and output."""
    child = subprocess.Popen(
        [sys.executable, __file__, function.__code__.co_filename, function.__name__],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    deadline = time.monotonic() + CHILD_SECONDS
    try:
        while True:
            with contextlib.suppress(subprocess.TimeoutExpired):
                output = child.communicate(timeout=0.05)[0]
                return child.returncode, output.decode(errors="replace")[-3000:]
            assert time.monotonic() < deadline, f"still running after {CHILD_SECONDS} s"
            assert resident_megabytes(child.pid) < CHILD_MEGABYTES, "ran away with memory"
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)  # the child's own group: it and its workers
        child.wait()


def isolated(test):
    """Run a test that could crash or hang the interpreter in a child process."""

    @functools.wraps(test)
    def parent():
        status, output = run_child(test)
        assert status == 0, f"child exited with {status}\n{output}"

    return parent


@contextlib.contextmanager
def notices(errors=False):
    """Collect what the user is told: warnings, logged warnings and, if allowed, an exception."""
    told = []
    handler = logging.Handler(logging.WARNING)
    handler.emit = lambda record: told.append(record.getMessage())
    logging.getLogger().addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always")
            warnings.simplefilter("ignore", DeprecationWarning)
            warnings.showwarning = lambda message, *rest, **more: told.append(str(message))
            yield told
    except Exception as error:
        if not errors:
            raise
        told.append(str(error))
    finally:
        logging.getLogger().removeHandler(handler)


def mentions(told, pattern):
    return any(re.search(pattern, text, re.IGNORECASE) for text in told)


@contextlib.contextmanager
def refused(name):
    """The block must raise an ordinary exception whose message contains `name`."""
    with pytest.raises(Exception) as caught:
        yield
    assert name in str(caught.value), f"{name!r} is not in {caught.value!r}"


@contextlib.contextmanager
def unless_refused(name):
    """The block must either hold or be stopped by an exception whose message contains `name`."""
    try:
        yield
    except Exception as error:
        if name not in str(error):
            raise


@contextlib.contextmanager
def file_size_limit(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def same(got, want):
    got, want = (np.asarray(a.asnumpy() if hasattr(a, "asnumpy") else a) for a in (got, want))
    return got.shape == want.shape and np.allclose(got, want, rtol=1e-4, atol=1e-5)


def network():
    hidden = mx.sym.tanh(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=5, name="fc1"))
    return mx.sym.SoftmaxOutput(mx.sym.FullyConnected(hidden, num_hidden=3, name="fc2"), name="softmax")


def start_params():
    return {name: mx.nd.array(value) for name, value in START.items()}


def bound_module(size=8, **options):
    module = mx.mod.Module(network())
    module.bind([("data", (size, 4))], [("softmax_label", (size,))], **options)
    module.set_params(start_params(), {})
    return module


def batch(start=0, stop=8):
    return mx.io.DataBatch([mx.nd.array(X[start:stop])], [mx.nd.array(Y[start:stop])])


def batches(size=8, **options):
    return mx.io.NDArrayIter(X, Y, size, **options)


def fitted(data=None, epochs=1, **options):
    module = mx.mod.Module(network())
    module.fit(batches() if data is None else data, num_epoch=epochs, arg_params=start_params(), **options)
    return module


def flat(params):
    return np.concatenate([params[name].asnumpy().ravel() for name in sorted(params)])


def weights(module):
    return flat(module.get_params()[0])


def check_resume(optimizer, settings, **when_resuming):
    """Two epochs, a checkpoint and two more epochs must equal four epochs in one go."""
    straight = fitted(epochs=4, optimizer=optimizer, optimizer_params=settings())
    first = fitted(epochs=2, optimizer=optimizer, optimizer_params=settings())
    first.save_checkpoint("run", 2, save_optimizer_states=True)
    assert same(flat(mx.model.load_checkpoint("run", 2)[1]), weights(first))
    assert not same(weights(first), weights(straight))
    second = mx.mod.Module.load("run", 2, load_optimizer_states=True)
    second.fit(
        batches(), begin_epoch=2, num_epoch=4, optimizer=optimizer, optimizer_params=dict(settings(), **when_resuming)
    )
    assert same(weights(second), weights(straight))


def gradient(function, values, head=None):
    x = mx.nd.array(values)
    x.attach_grad()
    with mx.autograd.record():
        y = function(x)
    y.backward(None if head is None else mx.nd.array(head))
    return x.grad.asnumpy()


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    chosen = runpy.run_path(sys.argv[1])[sys.argv[2]]
    getattr(chosen, "__wrapped__", chosen)()
