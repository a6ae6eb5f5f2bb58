"""GluonNLP, as published, under `mxlite run`: `make test-gluonnlp`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.integration

PROGRAM = Path(__file__).with_name("gluonnlp_program.py")
# Recorded from MXNet 1.9.1, without dropout, whose masks differ between libraries.
FIRST_LOSSES = {
    "bert": [0.85688, 1.146369, 0.640062, 0.856761, 0.577273],
    "awd_lstm": [4.158967, 4.173496, 4.137314, 4.162221, 4.121074],
}


def run(name, dropout):
    command = [sys.executable, "-m", "mxlite", "run", str(PROGRAM), name, str(dropout)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr[-4000:]
    report = json.loads(done.stdout.splitlines()[-1])
    assert report["library"] == "mxlite"
    assert (report["losses"][:5] == pytest.approx(FIRST_LOSSES[name], rel=1e-4)) == (dropout == 0)
    return report


@pytest.mark.parametrize("dropout", [0, 0.1])
def test_bert_is_fine_tuned(dropout):
    assert run("bert", dropout)["accuracy"] == 1


@pytest.mark.parametrize("dropout", [0, 0.1])
def test_an_awd_lstm_learns_the_order_of_words_and_beam_search_follows_it(dropout):
    wanted = [[f"word{number}" for number in range(first, first + 13)] + ["<eos>"] for first in (7, 37)]
    assert run("awd_lstm", dropout)["sentences"] == wanted
