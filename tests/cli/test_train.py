import gzip
import os
import re
import struct

import numpy as np
import pytest

import mxlite as mx
from mxlite.cli import main

FASHION = "/usr/share/datasets/fashion-mnist"
LABELS = np.arange(40) % 2
PIXELS = (np.random.RandomState(0).randint(0, 60, (40, 4, 4)) + 190 * np.eye(4)[LABELS][:, None]).astype(np.uint8)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "idx").mkdir()
    for name, array in (("images-idx3", PIXELS), ("labels-idx1", LABELS.astype(np.uint8))):
        content = struct.pack(f">{1 + array.ndim}I", 0x800 + array.ndim, *array.shape) + array.tobytes()
        (tmp_path / "idx" / f"train-{name}-ubyte.gz").write_bytes(gzip.compress(content))
        (tmp_path / "idx" / f"t10k-{name}-ubyte").write_bytes(content)
    rows = [f"{1000 + 5 * label + row % 3};{['cat', 'dog'][label]};7,5" for row, label in enumerate(LABELS)]
    (tmp_path / "pets.csv").write_text("\n".join(["weight;kind;age", *rows]), encoding="utf-8-sig")


@pytest.fixture
def train(capsys):
    def accuracy(arguments=""):
        assert main(["train", *arguments.split()]) == 0
        return float(re.search(r"Held-out accuracy: ([\d.]+)%", capsys.readouterr().out)[1])

    return accuracy


def test_with_no_arguments_it_learns_the_digits(train):
    assert train() > 95


@pytest.mark.skipif(not os.path.isdir(FASHION), reason="needs Debian's dataset-fashion-mnist")
def test_it_learns_fashion_mnist_in_five_epochs(train):
    assert train(f"--data {FASHION} --epochs 5") >= 85.5


@pytest.mark.parametrize("options", ["", "--network lenet --epochs 3", "--optimizer sgd --lr 0.05"])
def test_it_learns_mnist_format_files(train, options):
    assert train(f"--data idx {options}") == 100


def test_it_learns_a_record_file(train):
    with mx.recordio.MXRecordIO("images.rec", "w") as writer:
        for row in np.argsort(LABELS):
            writer.write(mx.recordio.pack_img((0, LABELS[row], row, 0), PIXELS[row], 3, ".png"))
    assert train("--data images.rec") == 100


def test_a_tables_model_predicts_from_the_raw_numbers_and_trains_again(train):
    assert train("--data pets.csv --label kind --save pets") == 100
    chances = mx.model.FeedForward.load("pets", 10).predict(np.array([[1001, 7.5], [1006, 7.5]]))
    assert chances.argmax(axis=1).tolist() == [0, 1]
    assert train("--data pets.csv --label 1 --network pets-symbol.json") == 100


@pytest.mark.parametrize("ending", [lambda net: net, lambda net: mx.sym.SoftmaxOutput(net, name="prob")])
def test_a_symbol_file_is_connected_whatever_its_names(train, ending):
    ending(mx.sym.FullyConnected(mx.sym.var("image"), num_hidden=2)).save("own-symbol.json")
    assert train("--data idx --network own-symbol.json --lr 0.05") == 100


def test_resuming_equals_one_run(train, tmp_path):
    train("--data idx --epochs 3 --save whole")
    train("--data idx --epochs 1 --save parts")
    train("--data idx --epochs 3 --save parts --resume --seed 9")
    assert (tmp_path / "whole-0003.params").read_bytes() == (tmp_path / "parts-0003.params").read_bytes()
    assert main(["train", "--data", "idx", "--save", "whole"]) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--data pet.csv", "Did you mean 'pets.csv'"),
        ("--data .", "train-images-idx3-ubyte"),
        ("--data pets.csv", "--label COLUMN: one of weight, kind, age"),
        ("--data pets.csv --label knid", "Did you mean 'kind'"),
        ("--data pets.csv --label kind --network lenet", "needs images"),
        ("--data idx --label kind", "needs a CSV"),
        ("--data idx --network lenett", "Did you mean 'lenet'"),
        ("--data idx --optimizer addam", "adam"),
        ("--resume", "--save PREFIX"),
    ],
)
def test_bad_input_gives_a_message_and_no_traceback(arguments, message, capsys):
    assert main(["train", *arguments.split()]) == 1
    assert message in capsys.readouterr().err


def test_an_unknown_command_suggests_the_nearest(capsys):
    with pytest.raises(SystemExit):
        main(["trian"])
    assert "Did you mean 'train'" in capsys.readouterr().err


def test_it_stops_early_keeps_the_best_and_logs(train, capsys):
    assert train("--data idx --epochs 50 --patience 2 --save run --keep 1 --accumulate 2 --clip 5 --log-dir log") == 100
    best, last = sorted(int(name[4:8]) for name in os.listdir() if name.endswith(".params"))
    assert last == best + 2 and os.listdir("log")


def test_a_run_that_diverges_fails_and_saves_nothing(capsys):
    assert main(["train", "--data", "idx", "--optimizer", "sgd", "--lr", "1e30", "--save", "run"]) != 0
    assert "diverged" in capsys.readouterr().err and not [name for name in os.listdir() if name.startswith("run-")]
