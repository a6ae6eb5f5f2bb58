"""What a program asks for is not passed over because the module is ready already."""

import copy
import pickle

import numpy as np
import pytest
from small_networks import MOMENTUM, NET, START, X, assert_close, batch, batches, bound, fitted, scores, start, weights

import mxlite as mx

pytestmark = pytest.mark.filterwarnings("error")


def by_hand(optimizer, rates, **settings):
    module = bound()
    module.init_optimizer(optimizer=optimizer, optimizer_params=settings)
    for rate in rates:
        module._optimizer.set_learning_rate(rate)
        for item in batches():
            module.forward_backward(item)
            module.update()
    return weights(module)


@pytest.mark.parametrize(("name", "settings"), [("sgd", {"momentum": 0.9}), ("adam", {})])
@pytest.mark.parametrize("form", ["name", "name once", "object", "resumed"])
def test_a_new_rate_is_applied_and_the_moments_stay(name, settings, form, tmp_path):
    module = mx.mod.Module(NET)
    for epoch, rate in enumerate([0.1, 0.02]):
        options = {"optimizer": name, "optimizer_params": {"learning_rate": rate, **settings}}
        if form == "object":
            options = {"optimizer": mx.optimizer.create(name, rescale_grad=1 / 8, **options["optimizer_params"])}
        elif form == "name once" and epoch:
            del options["optimizer"]
        elif form == "resumed":
            module, options["checkpoint"] = mx.mod.Module(NET), tmp_path / "run"
        module.fit(
            batches(), arg_params=start(), begin_epoch=epoch * (form != "resumed"), num_epoch=epoch + 1, **options
        )
    assert_close(weights(module), by_hand(name, [0.1, 0.02], **settings))


@pytest.mark.parametrize("repeats", [False, True])
def test_arguments_that_are_left_out_or_repeated_change_nothing(repeats):
    def options():
        schedule = mx.lr_scheduler.FactorScheduler(2, 0.5)
        return {"optimizer": "adam", "optimizer_params": {"learning_rate": 0.1, "lr_scheduler": schedule}}

    module = fitted(**options())
    optimizer = module._optimizer
    module.fit(batches(), num_epoch=1, **(options() | {"arg_params": start()} if repeats else {}))
    assert module._optimizer is optimizer
    assert_close(weights(module), weights(fitted(num_epoch=2, **options())))


@pytest.mark.parametrize("new", [{"optimizer": "adam"}, {"optimizer_params": {"learning_rate": 0.1}}])
def test_another_optimizer_starts_from_the_present_weights(new):
    module, fresh = fitted(), mx.mod.Module(NET)
    fresh.fit(batches(), num_epoch=1, arg_params=module.get_params()[0], **new)
    module.fit(batches(), num_epoch=1, **new)
    assert_close(weights(module), weights(fresh))


ADAM = {"optimizer": "adam", "optimizer_params": {"learning_rate": 0.1}}


@pytest.mark.parametrize(
    "again", [{}, {"optimizer": "adam"}, {"optimizer_params": {"learning_rate": 0.3}}, {"optimizer": "adadelta"}]
)
def test_resuming_treats_the_optimizers_arguments_as_a_second_call_does(again, tmp_path):
    resumed, second = mx.mod.Module(NET), fitted(checkpoint=tmp_path / "run", **ADAM)
    resumed.fit(batches(), num_epoch=2, checkpoint=tmp_path / "run", **again)
    second.fit(batches(), num_epoch=1, **again)
    assert_close(weights(resumed), weights(second))


def test_an_optimizer_that_cannot_be_made_again_is_asked_for(tmp_path):
    fitted(checkpoint=tmp_path / "run", optimizer=mx.optimizer.SGD(rescale_grad=0.1))
    with pytest.raises(mx.MXNetError, match="must give again"):
        mx.mod.Module(NET).fit(batches(), num_epoch=2, checkpoint=tmp_path / "run")


def test_another_optimizers_states_are_refused_although_they_have_the_right_shapes(tmp_path):
    fitted(**ADAM).save_checkpoint(tmp_path / "net", 1, save_optimizer_states=True)
    with pytest.raises(mx.MXNetError, match="states of Adam, not AdaDelta"):
        mx.mod.Module.load(tmp_path / "net", 1, True).fit(batches(), num_epoch=1, optimizer="adadelta")


def test_an_earlier_batchs_labels_do_not_stand_in_for_missing_ones():
    module, labelled = bound(), batch()
    module.forward_backward(labelled)
    module.forward(mx.io.DataBatch(batch(8, 16).data))
    with pytest.raises(mx.MXNetError, match="needs the labels"):
        module.backward()
    module.forward_backward(labelled)


def test_new_parameters_are_applied_and_the_others_stay():
    module = fitted()
    trained = weights(module)
    module.fit(batches(), num_epoch=0, arg_params={"fc2_bias": mx.nd.ones(3)}, allow_missing=True)
    assert_close(weights(module), trained | {"fc2_bias": np.ones(3)})


def test_a_resumed_run_takes_parameters_that_differ_from_its_own_only_once(tmp_path):
    def resumed(epochs):
        module, halved = mx.mod.Module(NET), {name: array / 2 for name, array in start().items()}
        module.fit(batches(), num_epoch=epochs, arg_params=halved, checkpoint=tmp_path / "run")
        return weights(module)

    fitted(checkpoint=tmp_path / "run", optimizer_params={"learning_rate": 0.01})
    with pytest.warns(UserWarning, match="arg_params differ"):
        resumed(2)
    straight = mx.mod.Module(NET)
    straight.fit(batches(), num_epoch=2, arg_params={name: array / 2 for name, array in start().items()})
    assert_close(resumed(3), weights(straight))


def test_after_a_divergence_the_same_arguments_start_anew():
    module = mx.mod.Module(NET)
    with pytest.raises(mx.MXNetError, match="diverged"):
        module.fit(mx.io.NDArrayIter(X * np.nan, X[:, 0] * 0, 8), num_epoch=1, arg_params=start(), **ADAM)
    module.fit(batches(), num_epoch=1, arg_params=start(), **ADAM)
    assert_close(weights(module), weights(fitted(**ADAM)))


def test_fit_binds_a_predicting_module_for_training():
    module = bound(for_training=False)
    module.fit(batches(), num_epoch=1, optimizer_params=MOMENTUM)
    assert_close(weights(module), weights(fitted()))


@pytest.mark.parametrize("allow_missing", [False, True])
def test_the_names_of_a_params_file_load(allow_missing):
    net = mx.sym.BatchNorm(scores(), name="norm")
    module = mx.mod.Module(net, label_names=None)
    module.bind([("data", (8, 4))])
    given = START | {
        f"norm_{name}": np.full(3, 2, "float32") for name in ("gamma", "beta", "moving_mean", "moving_var")
    }
    stored = {f"{'aux' if 'moving' in name else 'arg'}:{name}": mx.nd.array(value) for name, value in given.items()}
    module.set_params(stored, None, allow_missing)
    assert_close(weights(module), given)


def lacking(tmp_path):
    mx.model.save_checkpoint(tmp_path / "net", 1, NET, {k: v for k, v in start().items() if k != "fc2_weight"}, {})
    return mx.mod.Module.load(tmp_path / "net", 1)


def test_a_weight_that_was_never_given_is_refused_until_it_is_set(tmp_path):
    module = lacking(tmp_path)
    module.bind([("data", (8, 4))], [("softmax_label", (8,))])
    for use in (
        lambda: module.predict(X),
        lambda: module.fit(batches(), num_epoch=1),
        lambda: module.save_checkpoint("x", 1),
    ):
        with pytest.raises(mx.MXNetError, match=r"No values .* \['fc2_weight'\]"):
            use()
    module._exec_group.execs[0].arg_dict["fc2_weight"][:] = START["fc2_weight"]
    assert_close(module.predict(X), bound().predict(X))


@pytest.mark.parametrize("is_loaded", [False, True])
def test_fit_draws_the_weights_that_were_allowed_to_be_missing(is_loaded, tmp_path):
    module = lacking(tmp_path)
    if not is_loaded:
        given, module = module.get_params(), mx.mod.Module(NET)
        module.bind([("data", (8, 4))], [("softmax_label", (8,))])
        module.set_params(*given, allow_missing=True)
    module.fit(batches(), num_epoch=0, initializer=mx.init.One(), allow_missing=is_loaded)
    assert_close(weights(module), START | {"fc2_weight": np.ones((3, 5))})


@pytest.mark.parametrize("frozen", [{"grad_req": "null"}, {"for_training": False}])
@pytest.mark.parametrize("position", [0, 1])
def test_a_chain_keeps_a_link_that_was_bound_frozen(position, frozen):
    links = [
        mx.mod.Module(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=4, name=name), label_names=None)
        for name in "ab"
    ]
    links[position].bind([("data", (8, 4))], **frozen)
    links[position].init_params(mx.init.Xavier())
    chain = mx.mod.SequentialModule().add(links[0]).add(links[1], auto_wiring=True)
    chain.add(mx.mod.Module(NET), take_labels=True, auto_wiring=True).fit(batches(), num_epoch=0)
    before = weights(chain)
    chain.fit(batches(), num_epoch=1, force_rebind=True, optimizer_params={"learning_rate": 1})
    same = [name for name, value in weights(chain).items() if np.array_equal(value, before[name])]
    assert sorted(same) == [f"{'ab'[position]}_bias", f"{'ab'[position]}_weight"]


def one_bucket(key):
    return NET, ["data"], ["softmax_label"]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda module: pickle.loads(pickle.dumps(module))])
@pytest.mark.parametrize(
    "make",
    [
        lambda: mx.mod.Module(NET),
        lambda: mx.mod.Module(NET, context=[mx.cpu(0), mx.cpu(1)]),
        lambda: mx.mod.BucketingModule(one_bucket, 1),
        lambda: mx.mod.SequentialModule().add(mx.mod.Module(NET), take_labels=True),
    ],
)
def test_a_copy_of_a_module_trains_on_by_itself(make, duplicate):
    module = duplicate(make())
    module.fit(batches(), num_epoch=1, arg_params=start(), optimizer_params=MOMENTUM)
    module.forward_backward(batch())
    twin = duplicate(module)
    twin.fit(batches(), num_epoch=1, optimizer_params=MOMENTUM)
    assert_close(weights(twin), weights(fitted(num_epoch=2)))
    assert_close(weights(module), weights(fitted()))
