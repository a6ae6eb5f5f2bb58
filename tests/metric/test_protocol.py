"""Creating, combining, extending and copying metrics, and when they do their work."""

import copy
import pickle

import numpy as np
import pytest

import mxlite as mx
from mxlite import engine
from mxlite.metric import deferred


def batch():
    return [mx.nd.array([0, 1])], [mx.nd.array([[0.9, 0.1], [0.8, 0.2]])]


def test_update_neither_runs_pending_work_nor_sees_later_writes():
    metric, (labels, preds) = mx.metric.Accuracy(), batch()
    pending = preds[0] * 2
    before = engine.compiles.count
    metric.update(labels, [pending])
    assert pending.value.data is None and engine.compiles.count == before
    pending[:] = np.eye(2)
    labels[0][:] = 0
    assert metric.get() == ("accuracy", 0.5)


@pytest.mark.parametrize(("limit", "most"), [(deferred.MAX_BYTES, deferred.MAX_BATCHES), (1, 1)])
def test_the_backlog_is_bounded_and_loses_nothing(limit, most, monkeypatch):
    monkeypatch.setattr(deferred, "MAX_BYTES", limit)
    metric = mx.metric.Accuracy()
    for _ in range(30):
        metric.update(*batch())
    assert len(metric._backlog) == most
    assert (metric.sum_metric, metric.num_inst) == (30, 60)


def test_a_subclass_may_touch_the_totals_of_a_built_in_metric():
    class Generous(mx.metric.Accuracy):
        def update(self, labels, preds):
            self.sum_metric += 0.5
            super().update(labels, preds)

        def reset(self):
            self.sum_metric = self.num_inst = self.global_sum_metric = self.global_num_inst = 0

    metric = Generous()
    metric.update(*batch())
    metric.reset()
    metric.update(*batch())
    assert metric.get()[1] == 0.75


def test_a_subclass_with_lists_of_totals_joins_a_composite():
    class Two(mx.metric.EvalMetric):
        def reset(self):
            self.sum_metric = [0, 0]

        def update(self, labels, preds):
            self.sum_metric = [1, 2]

        def get(self):
            return ["one", "two"], self.sum_metric

    metric = mx.metric.create([Two("two"), "acc"])
    metric.update(*batch())
    assert metric.get_name_value() == metric.get_global_name_value() == [("one", 1), ("two", 2), ("accuracy", 0.5)]


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda item: pickle.loads(pickle.dumps(item))])
def test_a_copy_has_the_unscored_batches_and_goes_its_own_way(duplicate):
    metric = mx.metric.Accuracy()
    metric.update(*batch())
    other = duplicate(metric)
    other.update(*batch())
    assert (metric.num_inst, other.num_inst) == (2, 4)


def test_a_configuration_makes_the_same_metric_again():
    children = [mx.metric.TopKAccuracy(3), mx.metric.F1(average="macro"), mx.metric.Perplexity(0, axis=1)]
    again = mx.metric.create(mx.metric.CompositeEvalMetric(children).get_config())
    assert again.get()[0] == ["top_k_accuracy_3", "f1", "perplexity"]
    assert (again.get_metric(1).average, again.get_metric(2).axis) == ("macro", 1)


def test_outputs_are_chosen_by_name():
    (label,), (pred,) = batch()
    metric = mx.metric.Accuracy(output_names=["kind_output"])
    metric.update_dict({"label": label}, {"size_output": label, "kind_output": pred})
    assert metric.get()[1] == 0.5
    with pytest.raises(mx.MXNetError, match="Did you mean 'kinds_output'"):
        metric.update_dict({"label": label}, {"kinds_output": pred})
    with pytest.raises(ValueError, match="output_names"):
        metric.update([label], [pred, pred])


def test_an_unknown_name_suggests_the_nearest():
    with pytest.raises(mx.MXNetError, match="Did you mean 'accuracy'"):
        mx.metric.create("acuracy")


def test_a_slip_for_one_of_the_base_arguments_is_refused():
    class Own(mx.metric.EvalMetric):
        def __init__(self, label_name="own", **kwargs):
            super().__init__("own", label_name=label_name, **kwargs)

    assert Own(threshold=1).get_config()["threshold"] == 1
    with pytest.raises(TypeError, match="Did you mean 'output_names'"):
        Own(output_name=["out"])
