"""Train a factorization machine on a LibSVM file of a million columns, with `fit`. Nothing of that width is dense.

    python click_model.py [TRAIN.libsvm TEST.libsvm]

A line is `0` or `1` and then `column:value` pairs. Without files, it makes up clicks that depend on pairs of columns.
"""

import logging
import sys
import tempfile
from pathlib import Path

import numpy as np

import mxlite as mx

COLUMNS, FACTORS, BATCH = 10**6, 4, 200


def made_up(folder: Path) -> list[Path]:
    """Write impressions of an ad to a user. They are clicked mostly where the two have the same taste."""
    random = np.random.RandomState(0)
    users, ads = np.sort(random.choice(COLUMNS, 100, replace=False)).reshape(2, 50)
    paths = [folder / "train.libsvm", folder / "test.libsvm"]
    for path, count in zip(paths, (4000, 1000)):
        pairs = zip(random.choice(users, count), random.choice(ads, count), random.rand(count) < 0.05)
        path.write_text("".join(f"{(user + ad + is_odd) % 2} {user}:1 {ad}:1\n" for user, ad, is_odd in pairs))
    return paths


def machine() -> mx.sym.Symbol:
    """Return the probability of a click, from a weight for each column and a product of factors for each pair."""
    data = mx.sym.var("data", stype="csr")
    weight = mx.sym.var("linear_weight", shape=(COLUMNS, 1), stype="row_sparse", init=mx.init.Zero())
    factors = mx.sym.var("pairs_weight", shape=(COLUMNS, FACTORS), stype="row_sparse", init=mx.init.Normal(0.01))
    pairs = mx.sym.dot(data, factors).square() - mx.sym.dot(data.square(), factors.square())
    score = mx.sym.dot(data, weight) + 0.5 * pairs.sum(axis=1, keepdims=True)
    score = mx.sym.broadcast_add(score, mx.sym.var("linear_bias", shape=(1,)))
    return mx.sym.LogisticRegressionOutput(score.reshape((-1,)), name="softmax")


def hits(labels: np.ndarray, probabilities: np.ndarray) -> float:
    """Return the share of impressions that are predicted rightly."""
    return float(np.mean((probabilities.ravel() > 0.5) == labels.ravel()))


def train(paths: list[Path]) -> float:
    """Return the accuracy on the second file, after training on the first."""
    training, test = (mx.io.LibSVMIter(data_libsvm=path, data_shape=(COLUMNS,), batch_size=BATCH) for path in paths)
    module, metric = mx.mod.Module(machine()), mx.metric.np(hits)
    module.fit(training, test, metric, optimizer="adam", optimizer_params={"learning_rate": 0.05}, num_epoch=3)
    return module.score(test, metric)[0][1]


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO)
    mx.random.seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        accuracy = train(list(map(Path, sys.argv[1:])) or made_up(Path(scratch)))
    print(f"Accuracy: {accuracy:.3f}")
