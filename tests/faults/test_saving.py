"""Saving and resuming."""

import signal

import numpy as np
import pytest
from faulting import (
    bound_module,
    check_resume,
    file_size_limit,
    fitted,
    flat,
    isolated,
    network,
    run_child,
    same,
    start_params,
)

import mxlite as mx


@isolated
def test_failed_save_raises_and_keeps_the_old_checkpoint():
    bound_module().save_checkpoint("run", 1)
    assert same(flat(mx.model.load_checkpoint("run", 1)[1]), flat(start_params()))
    newer = fitted()
    newer.save_checkpoint("elsewhere", 1)
    with pytest.raises(Exception), file_size_limit(200):
        newer.save_checkpoint("run", 1)
    assert same(flat(mx.model.load_checkpoint("run", 1)[1]), flat(start_params()))


def die_while_saving():
    """SIGXFSZ ends the process as abruptly as kill -9 does, and always in mid-write."""
    old, new = ({"w": mx.nd.full((500, 500), value)} for value in (1, 2))
    mx.model.save_checkpoint("run", 1, network(), old, {})
    mx.model.save_checkpoint("elsewhere", 1, network(), new, {})
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    with file_size_limit(400_000):
        mx.model.save_checkpoint("run", 1, network(), new, {})


def test_death_during_save_keeps_the_old_checkpoint():
    status, output = run_child(die_while_saving)
    assert status == -signal.SIGXFSZ, output
    assert same(mx.model.load_checkpoint("elsewhere", 1)[1]["w"], np.full((500, 500), 2))
    assert same(mx.model.load_checkpoint("run", 1)[1]["w"], np.ones((500, 500)))


def test_resume_with_momentum_or_a_step_count_given_by_hand():  # #4638
    check_resume("sgd", lambda: {"learning_rate": 0.1, "momentum": 0.9})
    check_resume("adam", lambda: {"learning_rate": 0.05}, begin_num_update=6)


def test_resume_keeps_adams_step_count():
    check_resume("adam", lambda: {"learning_rate": 0.05})


def test_resume_keeps_its_place_in_the_learning_rate_schedule():
    check_resume(
        "sgd", lambda: {"learning_rate": 0.5, "lr_scheduler": mx.lr_scheduler.FactorScheduler(2, 0.5, base_lr=0.5)}
    )
