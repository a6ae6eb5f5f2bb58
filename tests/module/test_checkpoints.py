"""Checkpoints that pass between mxlite and MXNet 1.9.1.

Each library trained the fixtures' network (convolution, BatchNorm, pooling, dense) for three epochs of `data()` with
`MOMENTUM`. predicted-by-mxnet.json has MXNet's outputs for both checkpoints, and for its own after two more epochs.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from small_networks import MOMENTUM, assert_close

import mxlite as mx

FOLDER = Path(__file__).parents[1] / "fixtures" / "checkpoints"
PREDICTED = json.loads((FOLDER / "predicted-by-mxnet.json").read_text())


def data():
    return mx.io.NDArrayIter(np.sin(np.arange(100, dtype="float32")).reshape(4, 1, 5, 5), np.array([0, 1, 2, 1]), 4)


def load(saver, **options):
    module = mx.mod.Module.load(FOLDER / saver, 3, **options)
    module.bind(data().provide_data, data().provide_label)
    return module


@pytest.mark.parametrize("saver", ["mxnet-1.9.1", "mxlite-0.1"])
def test_either_librarys_checkpoint_predicts_what_it_does_in_mxnet(saver):
    assert_close(load(saver).predict(data()), PREDICTED[saver])


def test_a_save_gives_the_files_that_mxnet_was_shown_to_read(tmp_path):
    load("mxlite-0.1").save_checkpoint(tmp_path / "new", 3)
    assert (tmp_path / "new-0003.params").read_bytes() == (FOLDER / "mxlite-0.1-0003.params").read_bytes()
    new, old = (path.read_text() for path in (tmp_path / "new-symbol.json", FOLDER / "mxlite-0.1-symbol.json"))
    assert json.loads(new) == json.loads(old)


@pytest.mark.filterwarnings("ignore:The parameters are already")
def test_training_goes_on_from_mxnets_momentum_as_it_does_in_mxnet():
    module = load("mxnet-1.9.1", load_optimizer_states=True)
    module.fit(data(), begin_epoch=3, num_epoch=5, optimizer_params=MOMENTUM)
    assert_close(module.predict(data()), PREDICTED["trained on"])
