import os
import socket

import pytest

import mxlite as mx
from mxlite.engine import cluster

OURS = {"MXLITE_COORDINATOR": "127.0.0.1:9091", "MXLITE_NUM_WORKERS": "2", "MXLITE_RANK": "1"}
DMLC = {"DMLC_PS_ROOT_URI": "localhost", "DMLC_PS_ROOT_PORT": "9091", "DMLC_NUM_WORKER": "2", "DMLC_TASK_ID": "1"}


@pytest.fixture
def describe(monkeypatch):
    def set_variables(variables):
        monkeypatch.setattr(os, "environ", variables)

    return set_variables


@pytest.fixture
def held():
    """A loopback port of this test's own, on which nothing listens yet."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder, {"MXLITE_COORDINATOR": f"127.0.0.1:{holder.getsockname()[1]}"}


@pytest.mark.parametrize("variables", [OURS, DMLC])
def test_the_place_comes_from_the_environment(describe, variables):
    describe(variables)
    assert cluster.place() == ("127.0.0.1", 9091, 1, 2)


def test_an_ipv6_address_keeps_its_brackets(describe):
    describe(OURS | {"MXLITE_COORDINATOR": "[::1]:9091"})
    assert (cluster.place().address, cluster.place().is_loopback) == ("[::1]:9091", True)


def test_a_schedulers_variables_alone_start_nothing(describe, monkeypatch):
    calls = []
    monkeypatch.setattr(cluster.joining, "_connect", lambda *arguments: calls.append(arguments))
    slurm = {"SLURM_JOB_ID": "1", "SLURM_NTASKS": "2", "SLURM_PROCID": "0"}
    describe(slurm)
    assert not cluster.join() and not calls
    describe(slurm | {"MXLITE_CLUSTER": "slurm"})
    assert cluster.join() and calls == [(None, "slurm")]


def test_mxnets_servers_exit_at_once(describe):
    describe(DMLC | {"DMLC_ROLE": "server"})
    with pytest.raises(SystemExit, match="0"):
        cluster.join()


def test_a_coordinator_that_never_comes_is_reported(describe, held):
    describe(OURS | held[1] | {"MXLITE_DIST_TIMEOUT": "0.2"})
    with pytest.raises(mx.MXNetError, match=r"Worker 1 found no coordinator at 127.0.0.1:\d+ in 0.2 s"):
        cluster.join()


def test_a_port_in_use_is_refused(describe, held):
    held[0].listen()
    describe(OURS | held[1] | {"MXLITE_RANK": "0"})
    with pytest.raises(mx.MXNetError, match="something listens there already"):
        cluster.join()


@pytest.mark.parametrize(
    "change, words",
    [
        ({"MXLITE_RANK": "2"}, "MXLITE_RANK must give a whole number from 0 to 1"),
        ({"MXLITE_NUM_WORKERS": ""}, "does not set MXLITE_NUM_WORKERS"),
        ({"MXLITE_COORDINATOR": "127.0.0.1"}, "HOST:PORT"),
        ({"MXLITE_DIST_TIMEOUT": "soon"}, "number of seconds"),
        ({"MXLITE_CLUSTER": "slrum"}, "slurm"),
    ],
)
def test_bad_variables_are_named(describe, held, change, words):
    describe(OURS | held[1] | change)
    with pytest.raises(mx.MXNetError, match=words):
        cluster.join()
