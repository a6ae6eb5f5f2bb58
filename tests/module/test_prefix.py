"""A run replaces and deletes only its own files."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from small_networks import NET, X, Y, assert_close, batches, fitted, scores, start, weights

import mxlite as mx

OTHER = mx.sym.SoftmaxOutput(mx.sym.relu(scores()), name="softmax")


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contents(pattern="run-*"):
    return {path.name: path.read_bytes() for path in Path().glob(pattern)}


def saved_epochs(extension="params"):
    return sorted(int(name[4:8]) for name in contents(f"run-*.{extension}"))


def pretrained(epoch):
    mx.model.save_checkpoint("run", epoch, NET, start(), {})


def without(*extensions):
    fitted(num_epoch=2, checkpoint="run")
    for name in [name for extension in extensions for name in contents(f"run-*.{extension}")]:
        os.unlink(name)


def replaced_since():
    fitted(num_epoch=2, checkpoint="run")
    pretrained(2)


def next_epoch_is_anothers():
    fitted(num_epoch=1, checkpoint="run")
    pretrained(2)


@pytest.mark.filterwarnings("ignore:Passing over")
@pytest.mark.parametrize(
    ("prepare", "net", "message"),
    [
        (lambda: pretrained(0), OTHER, "run-symbol.json belongs to another network"),
        (lambda: pretrained(1), NET, "run-0001.params was not written by this run"),
        (lambda: fitted(checkpoint="run"), OTHER, "another network"),
        (lambda: without("states"), NET, "run-0002.params holds trained weights"),
        (lambda: without("states", "resume"), NET, "run-0002.params holds trained weights"),
        (replaced_since, NET, "run-0002.params was not written by this run"),
        (next_epoch_is_anothers, NET, "run-0002.params was not written by this run"),
        (lambda: fitted(num_epoch=5, checkpoint="run", keep=1), NET, "has come to epoch 5"),
    ],
)
def test_what_is_not_the_runs_own_is_refused_before_training(prepare, net, message):
    prepare()
    before = contents()
    with pytest.raises(mx.MXNetError, match=message):
        fitted(net=net, num_epoch=3, checkpoint="run", batch_end_callback=lambda _: pytest.fail("it trained"))
    assert contents() == before


def test_a_pretrained_model_of_the_same_network_stays_as_it_is():
    pretrained(0)
    Path("run-symbol.json").write_text(Path("run-symbol.json").read_text() + "\n\n")
    before = contents()
    fitted(num_epoch=3, checkpoint="run", keep=1)
    assert before.items() <= contents().items() and saved_epochs() == [0, 3]


def test_a_file_that_appears_during_the_run_stays_unless_it_is_the_same():
    fitted(num_epoch=2, checkpoint="run", epoch_end_callback=mx.callback.do_checkpoint("run"))
    with pytest.raises(mx.MXNetError, match="run-0003.params was not written"):
        fitted(num_epoch=3, checkpoint="run", epoch_end_callback=lambda *_: pretrained(3))
    assert_close(mx.model.load_params("run", 3)[0], start())


@pytest.mark.parametrize("extension", ["params", "states", "resume"])
def test_a_first_save_that_was_cut_short_is_the_runs_own(extension, monkeypatch):
    def replace(source, target, original=os.replace):
        if str(target).endswith(f"0001.{extension}"):
            raise KeyboardInterrupt
        original(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, "replace", replace)
        fitted(checkpoint="run", optimizer_params={"learning_rate": 1})
    assert_close(weights(fitted(checkpoint="run")), weights(fitted()))


def unnamed():
    return mx.sym.SoftmaxOutput(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3), name="softmax")


def chain():
    body = mx.mod.Module(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=4), label_names=None)
    return mx.mod.SequentialModule().add(body).add(mx.mod.Module(unnamed()), take_labels=True, auto_wiring=True)


@pytest.mark.parametrize("make", [lambda: mx.mod.Module(unnamed()), chain])
def test_other_automatic_names_do_not_make_another_network(make):
    def train(prefix, epochs):
        module = make()
        options = {"initializer": mx.init.Constant(0.1), "optimizer": "adam", "checkpoint": prefix}
        module.fit(batches(), num_epoch=epochs, **options)
        return [array.tobytes() for array in weights(module).values()]

    train("run", 1)
    assert train("run", 2) == train("straight", 2)
    assert mx.model.load_params("run", 1)[0].keys() == mx.model.load_params("run", 2)[0].keys()


def test_a_chain_of_other_links_is_another_network():
    chain().fit(batches(), num_epoch=1, checkpoint="run")
    other = chain()
    other._modules[0] = mx.mod.Module(mx.sym.relu(other._modules[0].symbol), label_names=None)
    with pytest.raises(mx.MXNetError, match="run-0001.params belongs to another network"):
        other.fit(batches(), num_epoch=2, checkpoint="run")


def test_two_live_runs_do_not_share_a_prefix():
    code = "import mxlite as mx; from small_networks import *; fitted(num_epoch=4, checkpoint='run')"
    search = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
    rivals = []

    def rival(*_):
        env = {**os.environ, "PYTHONPATH": search}
        rivals.append(subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=env))

    fitted(checkpoint="run", epoch_end_callback=rival)
    assert "Another run is training under run" in rivals[0].stderr and saved_epochs() == [1]
    fitted(num_epoch=2, checkpoint="run")


def test_nothing_of_a_diverged_epoch_is_saved():
    fitted(checkpoint="run")
    before, holed = contents(), X.copy()
    holed[23, 1] = np.nan
    with pytest.raises(mx.MXNetError, match="diverged"):
        data = mx.io.NDArrayIter(holed, Y, 8)
        fitted(data, num_epoch=2, checkpoint="run", epoch_end_callback=mx.callback.do_checkpoint("run-other"))
    assert contents() == before
    assert_close(weights(fitted(num_epoch=2, checkpoint="run")), weights(fitted(num_epoch=2)))


class Scripted(mx.metric.EvalMetric):
    """Gives, at each reset, the next of some scores."""

    def __init__(self, values, higher_is_better=True):
        self.values, self.higher_is_better = iter([None, *values]), higher_is_better
        super().__init__("score")

    def reset(self):
        self.value = next(self.values)

    def update(self, labels, preds):
        pass

    def get(self):
        return self.name, self.value or 0


@pytest.mark.parametrize(("direction", "kept"), [(True, [2, 5, 6]), (False, [3, 5, 6]), (None, [2, 3, 5, 6])])
def test_keep_leaves_the_last_epochs_and_the_best_across_a_resume(direction, kept):
    for epochs, values in ((3, [5, 9, 1]), (6, [4, 6, 3])):
        metric = Scripted(values, direction)
        fitted(num_epoch=epochs, checkpoint="run", keep=2, eval_data=batches(), validation_metric=metric)
    assert saved_epochs() == saved_epochs("states") == saved_epochs("resume") == kept


def test_keep_leaves_what_early_stopping_would_restore():
    stopping = mx.callback.EarlyStopping("score", patience=9, min_delta=2)
    options = {"eval_data": batches(), "validation_metric": Scripted([5, 6, 1, 1]), "eval_end_callback": stopping}
    fitted(num_epoch=4, checkpoint="run", keep=1, **options)
    assert saved_epochs() == [1, 2, 4]


def test_keep_deletes_neither_an_earlier_runs_files_nor_replaced_ones():
    fitted(num_epoch=2, checkpoint="run")
    fitted(begin_epoch=2, num_epoch=5, checkpoint="run")
    pretrained(3)
    fitted(num_epoch=6, checkpoint="run", keep=1)
    assert saved_epochs() == [1, 2, 3, 6] and saved_epochs("resume") == [1, 2, 6]
