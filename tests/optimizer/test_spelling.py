"""A misspelt name among the multipliers is refused, and the names that programs pass on purpose are not."""

import pytest
from small_networks import assert_close, bound, fitted, start, weights

import mxlite as mx
from mxlite.optimizer.spelling import check_names

NAMES = ["conv1_weight", "bn1_gamma", "fc1_bias", "embedding_weight", "g_res2a_weight", "genAB_weight", "layerfw_bias"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *((typed, "conv1_weight") for typed in ("conv1_wieght", "conv1_weights", "cnov1_weight", "Conv1.weight")),
        *((typed, "fc1_bias") for typed in ("fc1_bais", "fc1bias", "fc_1_bias")),
        ("bn1_gama", "bn1_gamma"),
        ("embeding_weight", "embedding_weight"),
    ],
)
def test_a_slip_is_refused_unless_the_right_name_is_given_too(typed, meant):
    with pytest.raises(mx.MXNetError, match=f"'{typed}'.*Did you mean '{meant}'"):
        check_names("lr_mult", {typed: 0}, NAMES)
    check_names("lr_mult", {typed: 0, meant: 1}, NAMES)


def test_other_names_are_no_slips():
    others = """
        data softmax_label conv1_bias conv2_weight conv11_weight conv1_1_weight deconv1_weight dconv1_weight
        convt1_weight bn1_beta bn1_moving_mean fc1_weight fc_bias d_res2a_weight g_res2b_weight genBA_weight
        layerbw_bias target_embedding_weight _
    """
    check_names("lr_mult", dict.fromkeys([*others.split(), 0, ""], 0), NAMES)


@pytest.mark.parametrize("setting", ["lr_mult", "wd_mult"])
def test_a_module_refuses_a_slip(setting):
    optimizer = mx.optimizer.SGD(rescale_grad=1 / 8)
    getattr(optimizer, f"set_{setting}")({"fc1_wieght": 0})
    with pytest.raises(mx.MXNetError, match=f"^{setting} has.*Did you mean 'fc1_weight'"):
        fitted(optimizer=optimizer, optimizer_params={})


def test_a_module_trains_beside_names_that_are_not_its_own():
    optimizer = mx.optimizer.SGD(rescale_grad=1 / 8)
    optimizer.set_lr_mult({"fc1_weight": 0, "fc3_weight": 0, "data": 0})
    trained = weights(fitted(optimizer=optimizer, optimizer_params={}))
    assert_close(trained["fc1_weight"], start()["fc1_weight"])
    assert (trained["fc2_weight"] != start()["fc2_weight"].asnumpy()).any()


def test_a_programs_own_names_for_the_positions_are_no_slips():
    optimizer = mx.optimizer.SGD(rescale_grad=1 / 8, param_idx2name={0: "FC1.weight"})
    optimizer.set_lr_mult({"FC1.weight": 0})
    bound().init_optimizer(optimizer=optimizer, force_init=True)
    assert optimizer.lr_mult == {"fc1_weight": 0}


def trainer(optimizer):
    net = mx.gluon.nn.Dense(2, in_units=2, prefix="fc1_")
    net.initialize()
    return mx.gluon.Trainer(net.collect_params(), optimizer)


def test_a_trainer_refuses_a_slip():
    optimizer = mx.optimizer.SGD()
    optimizer.set_lr_mult({"fc1_wieght": 0})
    with pytest.raises(mx.MXNetError, match="Did you mean 'fc1_weight'"):
        trainer(optimizer)


@pytest.mark.parametrize("setting", ["lr_mult", "wd_mult"])
@pytest.mark.parametrize("attached", [lambda: fitted()._optimizer, lambda: trainer("sgd").optimizer])
def test_an_optimizer_that_knows_the_names_refuses_a_slip_at_once_and_keeps_its_factors(attached, setting):
    optimizer = attached()
    change = getattr(optimizer, f"set_{setting}")
    change({"fc1_bias": 2, "fc3_bias": 0})
    with pytest.raises(mx.MXNetError, match="Did you mean 'fc1_bias'"):
        change({"fc1_bais": 0})
    assert getattr(optimizer, setting)["fc1_bias"] == 2
