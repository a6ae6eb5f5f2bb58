"""Under the alias a context's class has MXNet's name, but pickles stay readable without the alias."""

import pickle
import subprocess
import sys

import mxlite as mx

PROGRAM = """
import pickle, sys, mxlite.compat
mxlite.compat.install()
import mxnet as mx
assert f"{mx.Context.__module__}.{mx.Context.__qualname__}" == "mxnet.context.Context"
sys.stdout.buffer.write(pickle.dumps(mx.cpu(2)))
"""


def test_a_context_is_named_as_in_mxnet_and_pickles_without_it():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert b"mxnet" not in done.stdout and pickle.loads(done.stdout) == mx.cpu(2)
