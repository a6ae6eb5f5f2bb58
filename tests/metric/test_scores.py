"""Each metric against an independent formula."""

import numpy as np
import pytest
from scipy import stats

import mxlite as mx
from mxlite.metric import deferred

rng = np.random.default_rng(0)
SIZES = (31, 17, 24)
CLASSES = [(rng.integers(0, 4, n), rng.dirichlet(np.ones(4), n)) for n in SIZES]
BINARY = [(rng.integers(0, 2, n), rng.dirichlet(np.ones(2), n)) for n in SIZES]
VALUES = [(rng.normal(size=(n, 2)), rng.normal(size=(n, 2))) for n in SIZES]


def picked(label, pred):
    return np.array([row[at] for at, row in zip(label, pred)])


def f1(label, pred):
    guess = pred.argmax(1)
    return 2 * (label & guess).sum() / (label.sum() + guess.sum())


def matthews(label, pred):
    truth, guess = (np.eye(pred.shape[1])[classes] for classes in (label, pred.argmax(1)))
    truth, guess = truth - truth.mean(0), guess - guess.mean(0)
    return (truth * guess).sum() / np.sqrt((truth**2).sum() * (guess**2).sum())


def pearson(label, pred):
    return stats.pearsonr(label.ravel(), pred.ravel())[0]


def over_samples(formula, batches):
    return formula(*map(np.concatenate, zip(*batches)))


def over_batches(formula, batches):
    return np.mean([formula(*batch) for batch in batches])


TABLE = [
    ("acc", {}, CLASSES, over_samples, lambda y, p: np.mean(p.argmax(1) == y)),
    ("top_k_acc", {"top_k": 2}, CLASSES, over_samples, lambda y, p: np.mean((p > picked(y, p)[:, None]).sum(1) < 2)),
    ("ce", {}, CLASSES, over_samples, lambda y, p: -np.log(picked(y, p)).mean()),
    ("nll_loss", {"eps": 0.1}, CLASSES, over_samples, lambda y, p: -np.log(picked(y, p) + 0.1).mean()),
    ("perplexity", {"ignore_label": None}, CLASSES, over_samples, lambda y, p: 1 / stats.gmean(picked(y, p))),
    ("perplexity", {"ignore_label": 1}, CLASSES, over_samples, lambda y, p: 1 / stats.gmean(picked(y, p)[y != 1])),
    ("f1", {"average": "macro"}, BINARY, over_batches, f1),
    ("f1", {}, BINARY, over_samples, f1),
    ("mcc", {"average": "macro"}, BINARY, over_batches, matthews),
    ("mcc", {}, BINARY, over_samples, matthews),
    ("pcc", {}, CLASSES, over_samples, matthews),
    ("mae", {}, VALUES, over_samples, lambda y, p: np.abs(y - p).mean()),
    ("mse", {}, VALUES, over_samples, lambda y, p: np.mean((y - p) ** 2)),
    ("rmse", {}, VALUES, over_samples, lambda y, p: np.mean((y - p) ** 2) ** 0.5),
    ("pearsonr", {"average": "macro"}, VALUES, over_batches, pearson),
    ("pearsonr", {}, VALUES, over_samples, pearson),
    ("loss", {}, VALUES, over_samples, lambda y, p: p.mean()),
    (lambda y, p: (y * p).sum(), {}, VALUES, over_batches, lambda y, p: (y * p).sum()),
    (lambda y, p: ((y * p).sum(), y.size), {}, VALUES, over_samples, lambda y, p: (y * p).mean()),
]


def feed(metric, batches):
    for label, pred in batches:
        metric.update([mx.nd.array(label)], [mx.nd.array(pred)])
    return metric


@pytest.mark.parametrize(("name", "options", "batches", "averaged", "formula"), TABLE)
def test_local_and_global_scores_follow_the_formula(name, options, batches, averaged, formula):
    metric = feed(mx.metric.create(name, **options), batches[:1])
    metric.reset_local()
    feed(metric, batches[1:])
    assert metric.get()[1] == pytest.approx(averaged(formula, batches[1:]), rel=1e-4)
    assert metric.get_global()[1] == pytest.approx(averaged(formula, batches), rel=1e-4)
    feed(metric, batches).reset()
    assert np.isnan([metric.get()[1], metric.get_global()[1]]).all()


@pytest.mark.parametrize(("name", "options", "batches", "averaged", "formula"), [TABLE[0], TABLE[2], TABLE[5]])
def test_large_outputs_are_reduced_on_the_device_to_the_same_score(
    name, options, batches, averaged, formula, monkeypatch
):
    monkeypatch.setattr(deferred, "LARGE", 4)
    metric = feed(mx.metric.create(name, **options), batches[:1])
    assert metric.get()[1] == pytest.approx(formula(*batches[0]), rel=1e-4)


def test_scores_along_any_axis_of_a_sequence():
    label, pred = rng.integers(0, 3, (2, 5)), rng.dirichlet(np.ones(3), (2, 5))
    for axis, scores in ((2, pred), (1, pred.transpose(0, 2, 1))):
        assert feed(mx.metric.Accuracy(axis), [(label, scores)]).get()[1] == np.mean(pred.argmax(2) == label)
        expected = 1 / stats.gmean(picked(label.ravel(), pred.reshape(-1, 3)))
        assert feed(mx.metric.Perplexity(None, axis), [(label, scores)]).get()[1] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("pred", [[[1], [5]], [[[1]], [[5]]], [[[1, 1], [1, 1]], [[5, 5], [5, 5]]]])
def test_a_vector_of_labels_runs_along_the_batch(pred):
    assert feed(mx.metric.MAE(), [([1, 2], pred)]).get()[1] == 1.5


@pytest.mark.parametrize("name", ["acc", "f1", "mcc", "pcc", "ce"])
def test_a_single_probability_scores_as_two_columns_do(name):
    single = feed(mx.metric.create(name), [(label, pred[:, 1:]) for label, pred in BINARY])
    assert single.get()[1] == pytest.approx(feed(mx.metric.create(name), BINARY).get()[1], rel=1e-4)


def test_an_output_in_the_labels_shape_is_the_nearest_class():
    assert feed(mx.metric.Accuracy(), [([1, 0, 3, 1], [0.9, 0.2, 3, 0.4])]).get()[1] == 0.75


def test_the_label_minus_one_is_not_the_last_class():
    batch = [0, -1], [[0.5, 0.5], [0.9, 0.1]]
    assert feed(mx.metric.CrossEntropy(), [batch]).get()[1] == pytest.approx(np.log(2))
    assert feed(mx.metric.Perplexity(None), [batch]).get()[1] == pytest.approx(2)


def test_a_third_class_is_refused_in_whichever_batch_it_comes():
    with pytest.raises(ValueError, match="two classes"):
        feed(mx.metric.F1(), [([0, 1], np.eye(2)), ([0, 2], np.eye(2))])


@pytest.mark.parametrize("name", ["acc", "f1", "mcc", "pcc", "ce", "perplexity", "mae", "mse", "rmse", "pearsonr"])
def test_higher_is_better_points_toward_the_right_answer(name):
    label = np.array([0, 1, 1, 0])
    made = [mx.metric.create(name, **{"ignore_label": None} if name == "perplexity" else {}) for _ in range(2)]
    right, wrong = (
        feed(metric, [(label[:, None], pred[:, None])]).get()[1]
        for metric, pred in zip(made, (0.1 + 0.8 * label, 0.9 - 0.8 * label))
    )
    assert made[0].higher_is_better is (right > wrong)


def test_f1_exposes_precision_and_recall():
    counts = feed(mx.metric.F1(average="micro"), [([0, 1, 1], [[1, 0], [0, 1], [1, 0]])]).metrics
    assert (counts.precision, counts.recall, counts.false_negatives) == (1, 0.5, 1)


@pytest.mark.parametrize(
    ("metric", "label", "pred", "error", "words"),
    [
        (mx.metric.Accuracy(), [0, 1, 0], np.ones((4, 2)), ValueError, r"\(3,\).*\(4, 2\)"),
        (mx.metric.TopKAccuracy(2), [0, 1], [0.5, 0.5], ValueError, "samples, classes"),
        (mx.metric.CrossEntropy(), [0, 2], np.ones((2, 2)), IndexError, "from 0 to 2.*2 classes"),
        (mx.metric.Perplexity(0), [0, 1, 1], np.ones((2, 2)), ValueError, "one label for each row"),
        (mx.metric.Perplexity(0), [0, 2], np.ones((2, 2)), IndexError, "from 2 to 2.*2 classes"),
        (mx.metric.F1(), [0, 1, 2], np.ones((3, 2)), ValueError, "two classes"),
        (mx.metric.MSE(), [0, 1, 2], np.ones((2, 2)), ValueError, "broadcast"),
        (mx.metric.PearsonCorrelation(), [0, 1], [[0], [1]], ValueError, "equal shapes"),
    ],
)
def test_a_bad_batch_raises_at_update_and_counts_for_nothing(metric, label, pred, error, words):
    with pytest.raises(error, match=words):
        feed(metric, [(label, pred)])
    assert metric.num_inst == 0
