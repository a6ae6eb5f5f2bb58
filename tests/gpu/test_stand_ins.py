"""mxlite's code for GPUs, as far as it can be tested without one."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import mxlite as mx
from mxlite.engine import devices


def test_on_stand_ins():
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        Path(__file__).with_name("on_stand_ins.py"),
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    "move",
    [
        lambda ctx: mx.nd.array([1]).as_in_context(ctx),
        lambda ctx: (mx.nd.ones(2) + 1).copyto(ctx),
        lambda ctx: mx.np.ones(2).as_in_ctx(ctx),
        lambda ctx: mx.nd.ones((1, 2)).tostype("csr").as_in_context(ctx),
        lambda ctx: mx.gluon.nn.Dense(2).initialize(ctx=[mx.cpu(), ctx]),
        lambda ctx: mx.gluon.nn.Dense(2, in_units=2).initialize(ctx=ctx),
    ],
)
def test_a_missing_gpu_is_refused_at_once(move, monkeypatch):
    monkeypatch.delenv("MXLITE_GPU_FALLBACK", raising=False)
    with pytest.raises(mx.MXNetError, match=r"gpu\(63\)"):
        move(mx.gpu(63))


@pytest.mark.parametrize(
    "given, wanted",
    [
        ({}, "false"),
        ({"XLA_PYTHON_CLIENT_PREALLOCATE": "true"}, "true"),
        ({"XLA_PYTHON_CLIENT_MEM_FRACTION": ".5"}, None),
    ],
)
def test_memory_is_not_taken_at_the_start_unless_the_user_asks(given, wanted, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(given))
    monkeypatch.setattr(devices, "_may_have_accelerators", lambda: True)
    devices.accelerators()
    assert os.environ.get("XLA_PYTHON_CLIENT_PREALLOCATE") == wanted
