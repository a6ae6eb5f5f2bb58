"""Files of optimizer states: ours, MXNet's, and damaged ones.

The fixtures were saved after three of the steps below. The expected weights are MXNet 1.9.1's, three steps later.
"""

import json
import pickle
import random
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from small_networks import assert_close

import mxlite as mx
from mxlite.formats import pickles, states

FIXTURES = Path(__file__).parents[1] / "fixtures"
WRITERS = pytest.mark.parametrize("writer", ["v1", "mxnet-1.9.1"])
HEADER = struct.Struct("<8sIIQ")


def adam():
    return mx.optimizer.get_updater(mx.optimizer.Adam())


@WRITERS
def test_a_trainers_file_brings_its_optimizer_counts_and_schedule(writer):
    weight = mx.gluon.Parameter("a_weight", shape=3, init=mx.init.Constant([0.7509977, 1.7503933, 2.7502406]))
    weight.initialize()
    trainer = mx.gluon.Trainer([weight], "sgd")
    trainer.load_states(FIXTURES / f"trainer-{writer}.states")
    for _ in range(3):
        with mx.autograd.record():
            loss = weight.data().square()
        loss.backward()
        trainer.step(1)
    assert_close(weight.data(), [0.6534253, 1.6513206, 2.6508052])


@WRITERS
def test_a_modules_file_brings_its_momentum(writer):
    net = mx.sym.MakeLoss(mx.sym.square(mx.sym.var("data") - mx.sym.var("a_weight", shape=(3,))))
    module = mx.mod.Module(net, label_names=None)
    module.bind([("data", (3,))])
    module.set_params({"a_weight": mx.nd.array([0.6470370, 1.2940741, 1.9411111])}, {})
    module.init_optimizer(optimizer_params={"learning_rate": 0.1, "momentum": 0.9})
    module.load_optimizer_states(FIXTURES / f"module-{writer}.states")
    for _ in range(3):
        module.forward_backward(mx.io.DataBatch([mx.nd.zeros(3)]))
        module.update()
    assert_close(module.get_params()[0]["a_weight"], [0.0552329, 0.1104658, 0.1656985])


def test_a_tree_survives_the_format():
    tree = {0: (None, [1.5, "text"]), "record": states.Record("Name", {"flag": True}, ["function"])}
    assert states.loads(states.dumps(tree), "tree") == tree


@pytest.mark.parametrize("protocol", range(6))
def test_plain_data_is_read_from_every_protocol_of_pickle(protocol):
    tree = {0: (None, True, [1, 2**40, -0.5]), "name": {"rate": np.float32(0.25)}}
    assert pickles.loads(pickle.dumps(tree, protocol), "tree") == tree


class Call:
    """Pickles as a call of `function`, whose result is then given `state`."""

    def __init__(self, *reduced):
        self.reduced = reduced

    def __reduce__(self):
        return self.reduced


def test_a_pickle_runs_no_code(tmp_path):
    with pytest.raises(mx.MXNetError, match="never runs code"):
        adam().set_states(pickle.dumps({0: Call(open, (str(tmp_path / "made"), "w"))}))
    assert not list(tmp_path.iterdir())


def test_a_small_pickle_cannot_describe_much():
    doubled, text = [], "x" * 10000
    for _ in range(25):
        doubled = [doubled, doubled]
    for tree, words in ((doubled, "contains itself"), ([Call(bytearray, (text,)) for _ in range(99)], "same bytes")):
        with pytest.raises(mx.MXNetError, match=words):
            adam().set_states(pickle.dumps({0: tree}))


def damaged(data, generator):
    at = generator.randrange(len(data))
    return data[:at] if generator.random() < 0.2 else data[:at] + generator.randbytes(1) + data[at + 1 :]


def test_our_format_notices_all_damage():
    data, generator = (FIXTURES / "trainer-v1.states").read_bytes(), random.Random(0)
    for broken in {damaged(data, generator) for _ in range(300)} - {data}:
        with pytest.raises(mx.MXNetError, match="the data given to set_states"):
            adam().set_states(broken)


def rewritten(data, generator):
    """Replace one node of the JSON, and put the checksum right."""
    *_, length = HEADER.unpack_from(data)
    node = tree = json.loads(data[HEADER.size :][:length])
    while True:
        key = generator.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if not (isinstance(node[key], (list, dict)) and node[key]) or generator.random() < 0.15:
            break
        node = node[key]
    node[key] = generator.choice([None, -1, 1e999, "text", [], [[]], {}, {"array": 0}, {"dict": []}, {"tuple": []}])
    text = json.dumps(tree).encode()
    body = text + data[HEADER.size + length :]
    return HEADER.pack(states.MAGIC, states.VERSION, zlib.crc32(body), len(text)) + body


@pytest.mark.parametrize("writer, change", [("mxnet-1.9.1", damaged), ("v1", rewritten)])
def test_damage_that_no_checksum_shows_loads_or_is_named_and_changes_nothing(writer, change):
    data, generator, refused = (FIXTURES / f"trainer-{writer}.states").read_bytes(), random.Random(0), 0
    for _ in range(1000):
        updater = adam()
        try:
            updater.set_states(change(data, generator))
        except mx.MXNetError as error:
            assert "the data given to set_states" in str(error)
            assert (updater.states, updater.optimizer.num_update, updater.optimizer.lr) == ({}, 0, 0.001)
            refused += 1
    assert refused > 100


def test_a_newer_version_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(states, "VERSION", 2)
        data = adam().get_states()
    with pytest.raises(mx.MXNetError, match="version 2"):
        adam().set_states(data)
