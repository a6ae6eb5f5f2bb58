"""Two real processes on loopback."""

import ipaddress
import os
import pickle
import runpy
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from small_networks import assert_close

import mxlite as mx

WORKER = Path(__file__).with_name("worker.py")
ENVIRONMENT = {**os.environ, "PYTHONPATH": os.pathsep.join([str(WORKER.parents[1]), str(Path(mx.__file__).parents[1])])}
PROGRAM = runpy.run_path(str(WORKER))
HAS_SS = shutil.which("ss") is not None


def launch(scenario, folder, *flags):
    command = [sys.executable, "-m", "mxlite", "launch", "-n", "2", "--timeout", "120"]
    command += [sys.executable, WORKER, scenario, folder, *flags]
    with subprocess.Popen(command, env=ENVIRONMENT, stderr=subprocess.PIPE, text=True) as launcher:
        try:
            errors = launcher.communicate(timeout=180)[1]
        finally:
            launcher.terminate()  # unlike a kill, this lets it stop its workers
    return subprocess.CompletedProcess(command, launcher.returncode, stderr=errors)


def without_launcher(scenario, folder):
    """Start the workers as a cluster would, by MXNet's variables, and return each one's status and errors."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    shared = {"DMLC_PS_ROOT_URI": "127.0.0.1", "DMLC_PS_ROOT_PORT": str(port), "DMLC_NUM_WORKER": "2"}
    command, pipes = [sys.executable, WORKER, scenario, folder], {"stderr": subprocess.PIPE, "text": True}
    workers = [subprocess.Popen(command, env=ENVIRONMENT | shared | {"DMLC_WORKER_ID": rank}, **pipes) for rank in "01"]
    try:
        errors = [worker.communicate(timeout=180)[1] for worker in workers]
        return [worker.returncode for worker in workers], errors
    finally:
        for worker in workers:
            worker.kill()


def results(done, folder):
    assert done.returncode == 0, done.stderr
    return [pickle.loads((folder / f"{rank}.pickle").read_bytes()) for rank in range(2)]


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("healthy")
    return results(launch("healthy", folder, *["--sockets"] * HAS_SS), folder)


def alone(program, **options):
    return PROGRAM[program](mx.kv.create("local"), **options)


def test_each_worker_knows_its_place(healthy):
    assert [worker["place"] for worker in healthy] == [(0, 2), (1, 2)]


@pytest.mark.parametrize(
    "name, program, options",
    [
        ("module", "fit", {}),
        ("plain descent", "fit", {"optimizer": "sgd"}),
        ("accumulated", "fit", {"accumulate": 3, "optimizer": "sgd"}),
        ("steered", "steered", {}),
        ("trainer", "gluon", {}),
        ("table", "looked_up", {}),
        ("trainer by halves", "gluon", {}),
        ("trainer that disagrees", "gluon", {}),
    ],
)
def test_two_workers_on_half_batches_equal_one_on_whole_batches(healthy, name, program, options):
    for worker in healthy:
        assert_close(worker[name], alone(program, **options))


@pytest.mark.parametrize("name", ["module", "trainer", "normalized", "noisy", "trainer that disagrees"])
def test_workers_end_with_the_same_bits(healthy, name):
    np.testing.assert_equal(healthy[0][name], healthy[1][name])


def test_a_stop_after_an_epoch_reaches_every_worker(healthy):
    assert [worker["stopped by one"] for worker in healthy] == [[0, 1], [0, 1]]


def test_accumulated_gradients_are_exchanged_once_an_update(healthy):
    one_batch, three_accumulated, three_updates = healthy[0]["collectives"]
    assert one_batch == three_accumulated < three_updates == healthy[0]["collectives with clipping"]


def test_the_roll_call_travels_in_a_sum_that_repeats(healthy):
    for worker in healthy:
        counts, totals = zip(*worker["changing sums"])
        assert counts == (2, 2, 1, 1, 2, 2, 1, 1, 2, 2, 2, 1)
        assert totals == ([3, 2],) * 7 + ([],) + ([3, 2],) * 4


def test_the_store_sums_over_devices_and_workers_and_obeys_rank_0(healthy):
    for worker in healthy:
        np.testing.assert_equal(worker["store"], {"first": [1] * 3, "summed": [6] * 3, "updated": [4.5] * 3})


@pytest.mark.skipif(not HAS_SS, reason="needs ss, from iproute2")
def test_a_local_run_has_loopback_sockets_only(healthy):
    for worker in healthy:
        assert {"LISTEN", "ESTAB"} <= {row[0] for row in worker["sockets"]}
        for _, _, _, local, _ in worker["sockets"]:
            address = ipaddress.ip_address(local.rpartition(":")[0].strip("[]"))
            assert (getattr(address, "ipv4_mapped", None) or address).is_loopback, worker["sockets"]


def test_a_death_is_reported_and_a_relaunch_ends_with_the_same_weights(healthy, tmp_path):
    statuses, errors = without_launcher("killed_once", tmp_path)
    assert statuses == [1, -signal.SIGKILL]
    assert "Worker 0 has lost contact with another worker" in errors[0]
    for got, epochs in results(launch("killed_once", tmp_path), tmp_path):
        assert epochs == {1}
        np.testing.assert_equal(got, healthy[0]["checkpointed"])


@pytest.mark.parametrize(
    "scenario, status, words",
    [
        ("unequal", 1, "unequal numbers of batches"),
        ("early_exit", 1, "worker 1 has finished its program"),
        ("failing_exit", 3, "worker 0 exited with status 3"),
        ("stuck", 1, "waited 1 s for the other workers"),
    ],
)
def test_a_run_that_cannot_go_on_ends_in_an_error(scenario, status, words, tmp_path):
    done = launch(scenario, tmp_path)
    assert done.returncode == status
    assert words in done.stderr
