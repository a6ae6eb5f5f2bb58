"""A run that is saved, and loaded into new objects, goes on bit for bit."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import mxlite as mx
from mxlite import lr_scheduler

START, *ROWS = np.random.RandomState(0).randn(7, 2, 3).astype("float32")
NET = mx.sym.MakeLoss(mx.sym.square(mx.sym.var("data") - mx.sym.var("a_weight", shape=START.shape)))


class ByModule:
    def __init__(self, name, options, weight=START):
        self.module = mx.mod.Module(NET, label_names=None)
        self.module.bind([("data", START.shape)])
        self.module.set_params({"a_weight": mx.nd.array(weight)}, {})
        self.module.init_optimizer(optimizer=name, optimizer_params=options)
        self.save, self.load = self.module.save_optimizer_states, self.module.load_optimizer_states

    def train(self, rows):
        for row in rows:
            self.module.forward_backward(mx.io.DataBatch([mx.nd.array(row)]))
            self.module.update()
        return self.module.get_params()[0]["a_weight"].asnumpy()


class ByTrainer:
    def __init__(self, name, options, weight=START):
        self.parameter = mx.gluon.Parameter("a_weight", shape=START.shape, init=mx.init.Constant(weight))
        self.parameter.initialize()
        self.trainer = mx.gluon.Trainer([self.parameter], name, options)
        self.save, self.load = self.trainer.save_states, self.trainer.load_states

    def train(self, rows):
        for row in rows:
            with mx.autograd.record():
                loss = (mx.nd.array(row) - self.parameter.data()).square()
            loss.backward()
            self.trainer.step(2)
        return self.parameter.data().asnumpy()


class Halving(lr_scheduler.LRScheduler):
    """A user's schedule, whose state cannot be worked out from the count."""

    def __call__(self, num_update):
        self.base_lr /= 2
        return self.base_lr


WARM = {"base_lr": 0.1, "warmup_steps": 4, "warmup_begin_lr": 0.01}
SCHEDULES = {
    "factor": lambda: lr_scheduler.FactorScheduler(1, 0.7, base_lr=0.1),
    "multi-factor": lambda: lr_scheduler.MultiFactorScheduler([2, 4], 0.5, base_lr=0.1),
    "poly": lambda: lr_scheduler.PolyScheduler(8, **WARM),
    "cosine": lambda: lr_scheduler.CosineScheduler(5, 0.1, 0.01),
    "user's": lambda: Halving(0.1),
    "function": lambda: lambda count: 0.1 / count,
}
OPTIONS = dict.fromkeys(("sgd", "ccsgd", "nag", "dcasgd", "lars"), {"momentum": 0.8})
OPTIONS |= {"rmsprop": {"centered": True}, "lbsgd": {"momentum": 0.8, "batch_scale": 2}}
BUILT_IN = [name for name, klass in mx.optimizer.Optimizer.opt_registry.items() if "mxlite." in klass.__module__]
FRONT_ENDS = pytest.mark.parametrize("front_end", [ByModule, ByTrainer])


@FRONT_ENDS
@pytest.mark.parametrize(
    "name, schedule", [(name, "factor") for name in BUILT_IN] + [("adam", each) for each in list(SCHEDULES)[1:]]
)
def test_a_resumed_run_equals_the_uninterrupted_one(front_end, name, schedule, tmp_path):
    def begin(*weight):
        options = {"learning_rate": 0.1, "lr_scheduler": SCHEDULES[schedule](), **OPTIONS.get(name, {})}
        return front_end(name, options, *weight)

    def finish(run):
        mx.random.seed(1)  # for SGLD
        return run.train(ROWS[3:])

    whole = begin()
    halfway = whole.train(ROWS[:3])
    whole.save(tmp_path / "run.states")
    resumed, want = begin(halfway), finish(whole)
    resumed.load(tmp_path / "run.states")
    np.testing.assert_array_equal(finish(resumed), want)
    assert name == "test" or not np.array_equal(finish(begin(halfway)), want)


@FRONT_ENDS
def test_a_rate_changed_during_the_run_is_resumed(front_end, tmp_path):
    whole = front_end("adam", {"learning_rate": 0.1})
    (whole.trainer if front_end is ByTrainer else whole.module._optimizer).set_learning_rate(0.02)
    resumed = front_end("adam", {"learning_rate": 0.1}, whole.train(ROWS[:3]))
    whole.save(tmp_path / "run.states")
    resumed.load(tmp_path / "run.states")
    np.testing.assert_array_equal(resumed.train(ROWS[3:]), whole.train(ROWS[3:]))


@pytest.mark.parametrize("front_end, moves", [(ByModule, False), (ByTrainer, True)])
def test_a_module_keeps_a_newly_chosen_rate_and_a_trainer_takes_the_files(front_end, moves, tmp_path):
    first = front_end("adam", {"learning_rate": 0.1})
    first.train(ROWS[:3])
    first.save(tmp_path / "run.states")
    second = front_end("adam", {"learning_rate": 0})
    second.load(tmp_path / "run.states")
    assert (second.train(ROWS[3:]) != START).any() == moves


def test_another_optimizers_states_are_refused_and_the_run_goes_on(tmp_path):
    first = ByModule("adam", {})
    first.train(ROWS[:1])
    first.save(tmp_path / "adam.states")
    second, untouched = ByModule("sgd", {"momentum": 0.8}), ByModule("sgd", {"momentum": 0.8})
    with pytest.raises(mx.MXNetError, match="adam.states, the state of a_weight"):
        second.load(tmp_path / "adam.states")
    np.testing.assert_array_equal(second.train(ROWS), untouched.train(ROWS))


LONG = np.random.RandomState(1).randn(160, 2, 3).astype("float32")


def second_half(front_end, folder=Path()):
    run = front_end("adam", {"learning_rate": 0.1}, np.load(folder / "halfway.npy"))
    run.load(folder / "run.states")
    np.save(folder / "end.npy", run.train(LONG[80:]))


@FRONT_ENDS
def test_a_new_process_goes_on_with_the_same_bits_when_all_is_compiled(front_end, compiled, tmp_path):
    whole = front_end("adam", {"learning_rate": 0.1})
    np.save(tmp_path / "halfway.npy", whole.train(LONG[:80]))
    whole.save(tmp_path / "run.states")
    code = f"import runpy; own = runpy.run_path({__file__!r}); own['second_half'](own[{front_end.__name__!r}])"
    subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, env={**os.environ, "MXLITE_COMPILE": "always"}, check=True
    )
    np.testing.assert_array_equal(np.load(tmp_path / "end.npy"), whole.train(LONG[80:]))
