import pickle

import numpy as np
import pytest
from small_networks import (
    MOMENTUM,
    NET,
    START,
    Pieces,
    X,
    Y,
    assert_close,
    batch,
    batches,
    by_hand,
    fitted,
    start,
    weights,
)

import mxlite as mx


def keyed(first, last):
    item = batch(first, last)
    item.bucket_key = last - first
    return item


class Keyed(Pieces):
    def next(self):
        return keyed(*next(self.left))


def same_net(key):
    return NET, ["data"], ["softmax_label"]


def bucketed(sym_gen=same_net, **options):
    module = mx.mod.BucketingModule(sym_gen, 8)
    module.bind([("data", (8, 4))], [("softmax_label", (8,))], **options)
    module.set_params(start(), {})
    return module


def test_buckets_add_to_the_same_gradients_until_a_reset():
    module = bucketed(grad_req="add", inputs_need_grad=True)
    module.forward_backward(keyed(0, 8))
    module.forward_backward(keyed(8, 12))
    assert_close(module.get_grads(), by_hand(0, 12)[1])
    module.zero_grad()
    module.forward_backward(keyed(0, 8))
    assert_close(module.get_grads() | {"data": module.get_input_grads()[0]}, by_hand()[1])


def test_a_bucket_with_fewer_parameters_updates_its_own():
    def sym_gen(key):
        weight, padded = mx.sym.var("fc2_weight"), mx.sym.concat(mx.sym.var("data"), mx.sym.zeros((4, 1)))
        short = mx.sym.FullyConnected(padded, weight, num_hidden=3, name="fc2")
        return NET if key == 8 else mx.sym.SoftmaxOutput(short, name="softmax"), ["data"], ["softmax_label"]

    module = bucketed(sym_gen)
    module.init_optimizer(optimizer_params=MOMENTUM)
    module.forward_backward(keyed(0, 4))
    module.update()
    assert [name for name, value in weights(module).items() if (value != START[name]).any()] == [
        "fc2_weight",
        "fc2_bias",
    ]
    assert sorted(module._curr_module._updater.states) == [2, 3]


def test_a_bucket_with_a_parameter_of_its_own_is_named():
    def sym_gen(key):
        net = (
            NET
            if key == 8
            else mx.sym.SoftmaxOutput(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3), name="softmax")
        )
        return net, ["data"], ["softmax_label"]

    with pytest.raises(mx.MXNetError, match="fullyconnected0_weight"):
        bucketed(sym_gen).forward(keyed(0, 4))


def test_saved_buckets_load_and_predict_the_same(tmp_path):
    module = bucketed()
    module.forward(keyed(0, 4))
    module.save_checkpoint(tmp_path / "net", 1)
    loaded = mx.mod.BucketingModule.load(tmp_path / "net", 1, same_net, 8)
    loaded.bind([("data", (8, 4))], for_training=False)
    assert_close(loaded.predict(Keyed(8, 4)), by_hand(0, 12)[0])


def chain(python_loss=False):
    body = NET.get_internals()["act_output"]
    head = mx.sym.FullyConnected(mx.sym.var("hidden"), num_hidden=3, name="fc2")
    module = mx.mod.SequentialModule().add(mx.mod.Module(body, label_names=None))
    if not python_loss:
        return module.add(
            mx.mod.Module(mx.sym.SoftmaxOutput(head, name="softmax"), ["hidden"]), take_labels=True, auto_wiring=True
        )

    def gradient(scores, labels):
        return mx.nd.softmax(scores).asnumpy() - np.eye(3)[labels.asnumpy().astype(int)]

    module.add(mx.mod.Module(head, ["hidden"], None), auto_wiring=True)
    return module.add(mx.mod.PythonLossModule(grad_func=gradient), take_labels=True, auto_wiring=True)


@pytest.mark.parametrize(
    "make",
    [chain, lambda: chain(True), lambda: mx.mod.BucketingModule(same_net, 4)],
    ids=["chain", "python loss", "buckets"],
)
def test_composite_modules_accumulate_and_resume_as_a_plain_one_does(make, tmp_path):
    for epochs in (1, 2):
        module = make()
        module.fit(
            Keyed(4, 4, 8, 4),
            arg_params=start(),
            optimizer_params=MOMENTUM,
            num_epoch=epochs,
            accumulate=2,
            checkpoint=tmp_path / "run",
        )
    assert_close(weights(module), weights(fitted(Pieces(4, 4, 8, 4), num_epoch=2, accumulate=2)))


def test_a_chain_accumulates_each_batch_once():
    module = chain()
    module.bind([("data", (8, 4))], [("softmax_label", (8,))], grad_req="add", inputs_need_grad=True)
    module.set_params(start(), {})
    module.forward_backward(batch(16, 24))
    assert_close(module.get_input_grads()[0], by_hand(16, 24)[1]["data"])
    module.zero_grad()
    module.forward_backward(batch(0, 8))
    module.forward_backward(batch(8, 16))
    assert_close(module.get_grads(), by_hand(0, 16)[1])


def test_a_chain_refuses_two_parameters_of_one_name():
    module = mx.mod.SequentialModule()
    for _ in range(2):
        layer = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=4, no_bias=True, name="fc")
        module.add(mx.mod.Module(layer, label_names=None), auto_wiring=True)
    module.bind([("data", (8, 4))])
    with pytest.raises(mx.MXNetError, match="fc_weight"):
        module.init_params()


def test_feedforward_trains_as_a_module_does_and_survives_saving(tmp_path):
    counted = []
    model = mx.model.FeedForward.create(
        NET,
        batches(),
        num_epoch=2,
        arg_params=start(),
        batch_end_callback=lambda info: counted.append(info.nbatch),
        **MOMENTUM,
    )
    expected = weights(fitted(num_epoch=2))
    assert counted == [1, 2, 3] * 2
    assert_close(model.arg_params, expected)
    chances = by_hand(0, 24, expected)[0]
    assert model.score(batches()) == np.mean(chances.argmax(axis=1) == Y)
    model.save(tmp_path / "net")
    for copy in (mx.model.FeedForward.load(tmp_path / "net", 2, numpy_batch_size=8), pickle.loads(pickle.dumps(model))):
        outputs, data, _ = copy.predict(X[:12], return_data=True)
        assert_close(outputs, chances[:12])
        assert_close(data, X[:12])


def test_feedforward_takes_arrays_and_a_fixed_epoch_size():
    seen = []
    model = mx.model.FeedForward(NET, num_epoch=2, epoch_size=4, numpy_batch_size=8)
    model.fit(X, Y, eval_data=(X, Y), batch_end_callback=lambda info: seen.append(info.epoch))
    assert seen == [0] * 4 + [1] * 4 and set(model.arg_params) == set(START)


def test_feedforward_starts_from_the_first_batch_of_a_used_iterator():
    data = batches()
    next(data)
    model = mx.model.FeedForward(NET, num_epoch=1, arg_params=start(), **MOMENTUM)
    model.fit(data)
    assert_close(model.arg_params, weights(fitted()))
