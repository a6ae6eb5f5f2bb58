import errno
import inspect
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from small_networks import MOMENTUM, NET, Pieces, X, Y, assert_close, batches, fitted, scores, start, weights

import mxlite as mx
from mxlite.module import resume_record

NOISY = mx.sym.SoftmaxOutput(scores(dropout=0.3), name="softmax")
LAYER = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3, no_bias=True, name="fc")
LINEAR = mx.sym.SoftmaxOutput(LAYER, name="softmax")
FIXTURE = Path(__file__).parents[1] / "fixtures" / "resume-v1"


class Jittered(Pieces):
    """A user's iterator, with no state to save, that draws from NumPy at reset and from Python for each batch."""

    def reset(self):
        super().reset()
        self.shift = np.random.rand()

    def next(self):
        item = super().next()
        item.data[0] += self.shift * random.random()
        return item


def run(epochs, seed=1, data=lambda: batches(shuffle=True), **options):
    """Return the weights after a run, and the epochs that it trained."""
    for generator in (mx.random, np.random, random):
        generator.seed(seed)
    settings = {"learning_rate": 0.1, "lr_scheduler": mx.lr_scheduler.FactorScheduler(2, 0.8, base_lr=0.1)}
    trained = []
    options |= {"optimizer": "adam", "optimizer_params": settings, "num_epoch": epochs}
    module = fitted(data(), NOISY, epoch_end_callback=lambda epoch, *_: trained.append(epoch), **options)
    return {name: array.tobytes() for name, array in weights(module).items()}, trained


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"accumulate": 2},
        {"eval_data": batches(7)},
        {"data": lambda: Jittered(8, 8)},
        {"data": lambda: mx.io.NDArrayIter(X[:21], Y[:21], 8, shuffle=True, last_batch_handle="roll_over")},
        {"data": lambda: mx.io.PrefetchingIter(batches(shuffle=True))},
    ],
    ids=["shuffled", "accumulated", "validated", "user's iterator", "rolled over", "prefetched"],
)
def test_a_resumed_run_equals_an_uninterrupted_one(options, tmp_path):
    prefix = tmp_path / "new folder" / "run[1]"
    run(2, checkpoint=prefix, **options)
    straight = run(4, checkpoint=tmp_path / "straight", **options)[0]
    assert run(4, seed=2, checkpoint=prefix, **options) == (straight, [2, 3])
    with pytest.warns(UserWarning, match="complete after 4 epochs, so fit trains nothing"):
        assert run(4, seed=3, checkpoint=prefix, **options) == (straight, [])


def test_a_new_process_resumes_with_the_same_bits(tmp_path):
    run(20, checkpoint=tmp_path / "run")
    code = f"import runpy; runpy.run_path({__file__!r})['run'](40, seed=2, checkpoint='run')"
    subprocess.run(
        [sys.executable, "-c", code],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        check=True,
    )
    run(40, checkpoint=tmp_path / "straight")
    assert (tmp_path / "run-0040.params").read_bytes() == (tmp_path / "straight-0040.params").read_bytes()


SCHEDULES = [
    lambda: mx.lr_scheduler.FactorScheduler(2, 0.8, warmup_steps=2),
    lambda: mx.lr_scheduler.MultiFactorScheduler([2, 4], 0.5),
    lambda: mx.lr_scheduler.PolyScheduler(8),
    lambda: mx.lr_scheduler.CosineScheduler(8, warmup_steps=4),
]


@pytest.mark.parametrize(("number", "optimizer"), list(enumerate(sorted(mx.optimizer.Optimizer.opt_registry))))
def test_every_optimizer_and_schedule_resumes_exactly(number, optimizer, tmp_path):
    def train(epochs, seed, **options):
        mx.random.seed(seed)
        settings = {"lr_scheduler": SCHEDULES[number % len(SCHEDULES)](), "wd": 0.01 * (optimizer != "groupadagrad")}
        if "momentum" in inspect.signature(mx.optimizer.Optimizer.opt_registry[optimizer]).parameters:
            settings["momentum"] = 0.8
        module = mx.mod.Module(LINEAR)
        module.fit(batches(), optimizer=optimizer, optimizer_params=settings, num_epoch=epochs, **options)
        return weights(module)["fc_weight"].tobytes()

    first = train(1, seed=1, checkpoint=tmp_path / "run")
    assert first != train(2, seed=2, checkpoint=tmp_path / "run") == train(2, seed=1, checkpoint=tmp_path / "straight")


def test_fit_run_again_on_an_interrupted_module_goes_back_to_the_checkpoint(tmp_path):
    def interrupt(info):
        if (info.epoch, info.nbatch) == (1, 1):
            raise KeyboardInterrupt

    np.random.seed(1)
    straight = fitted(batches(shuffle=True), num_epoch=2)
    np.random.seed(1)
    module, data = mx.mod.Module(NET), batches(shuffle=True)
    options = {"num_epoch": 2, "arg_params": start(), "optimizer_params": MOMENTUM, "checkpoint": tmp_path / "run"}
    with pytest.raises(KeyboardInterrupt):
        module.fit(data, batch_end_callback=interrupt, **options)
    module.fit(data, **options)
    assert_close(weights(module), weights(straight))


def test_ctrl_c_loses_only_the_epoch_in_progress(tmp_path):
    def interrupt(info):
        if (info.epoch, info.nbatch) == (1, 1):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(3, checkpoint=tmp_path / "run", batch_end_callback=interrupt)
    assert run(3, seed=2, checkpoint=tmp_path / "run") == (run(3, checkpoint=tmp_path / "straight")[0], [1, 2])


@pytest.mark.parametrize("extension", ["params", "states", "resume"])
@pytest.mark.parametrize(
    "damage", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-9])], ids=["lost", "cut"]
)
def test_an_incomplete_epoch_is_trained_again(extension, damage, tmp_path, recwarn):
    straight = run(2, checkpoint=tmp_path / "run")[0]
    damage(tmp_path / f"run-0002.{extension}")
    assert run(2, seed=2, checkpoint=tmp_path / "run") == (straight, [1])
    unfinished = (extension, damage) == ("resume", Path.unlink)
    assert [f"run-0002.{extension}" in str(warning.message) for warning in recwarn] == [True] * (not unfinished)


def test_another_networks_checkpoint_is_refused_and_kept(tmp_path):
    run(1, checkpoint=tmp_path / "run")
    saved = {path: path.read_bytes() for path in tmp_path.iterdir()}
    other = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3, name="fc1"), name="softmax")
    with pytest.raises(mx.MXNetError, match="run-symbol.json belongs to another network.*another prefix"):
        mx.mod.Module(other).fit(batches(), num_epoch=2, checkpoint=tmp_path / "run")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == saved


def test_ordinary_checkpoints_are_not_overwritten_but_can_be_trained_on(tmp_path):
    fitted(num_epoch=2, epoch_end_callback=mx.callback.do_checkpoint(tmp_path / "run"))
    saved = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(mx.MXNetError, match="run-0002.params.*overwrite"):
        fitted(num_epoch=3, checkpoint=tmp_path / "run")
    fitted(begin_epoch=2, num_epoch=3, checkpoint=tmp_path / "run")
    assert {path: path.read_bytes() for path in saved} == saved and (tmp_path / "run-0003.resume").exists()


@pytest.mark.parametrize("extension", ["params", "last", "states", "resume"])
def test_a_full_disk_at_any_file_raises_and_costs_only_that_epoch(extension, tmp_path, monkeypatch):
    def replace(source, target, original=os.replace):
        if str(target).endswith(extension):
            raise OSError(errno.ENOSPC, "No space left on device")
        original(source, target)

    run(1, checkpoint=tmp_path / "run")
    with monkeypatch.context() as patch, pytest.raises(mx.MXNetError, match=f"{extension}: No space"):
        patch.setattr(os, "replace", replace)
        run(3, checkpoint=tmp_path / "run")
    assert run(3, seed=2, checkpoint=tmp_path / "run") == (run(3, checkpoint=tmp_path / "straight")[0], [1, 2])


def test_a_newer_format_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(resume_record, "VERSION", resume_record.VERSION + 1)
        run(1, checkpoint=tmp_path / "run")
    with pytest.raises(mx.MXNetError, match="newer mxlite"):
        run(2, checkpoint=tmp_path / "run")


def test_a_checkpoint_of_format_1_resumes(tmp_path):
    """The fixture is one epoch of `fitted` on shuffled batches, after `np.random.seed(5)`."""
    np.random.seed(5)
    straight = fitted(batches(shuffle=True), num_epoch=2)
    shutil.copytree(FIXTURE, tmp_path, dirs_exist_ok=True)
    assert_close(weights(fitted(batches(shuffle=True), num_epoch=2, checkpoint=tmp_path / "run")), weights(straight))


def test_an_optimizer_that_a_subclass_set_up_alone_is_refused_before_training(tmp_path):
    class Own(mx.mod.Module):
        def init_optimizer(self, *args, **kwargs):
            self._optimizer = mx.optimizer.SGD()
            self._updater, self.optimizer_initialized = mx.optimizer.get_updater(self._optimizer), True

    with pytest.raises(mx.MXNetError, match="Own.init_optimizer set up by itself"):
        Own(NET).fit(mx.io.NDArrayIter(X, Y, 4), num_epoch=1, checkpoint=tmp_path / "run")


def test_a_long_run_whose_metric_reads_every_batch_keeps_one_program(tmp_path):
    """A second one would round differently, from a step that depends on where the run was resumed."""
    module, metric = mx.mod.Module(LINEAR), mx.metric.np(lambda label, output: float(output.sum()))
    data = mx.io.NDArrayIter(np.ones((160, 11)), np.zeros(160), 2)
    before = mx.engine.compiles.count
    module.fit(data, eval_metric=metric, num_epoch=1, checkpoint=tmp_path / "run")
    assert sum(record.heavy for record in mx.engine.compiles.since(before)) == 1
