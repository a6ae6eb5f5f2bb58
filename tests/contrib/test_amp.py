import numpy as np
import pytest

import mxlite as mx
from mxlite import gluon
from mxlite.contrib import amp
from mxlite.ndarray import precision

# 16 bits cannot tell these from 1.
ROWS = np.full((2, 3), 1 + 2.0**-12, "float32")
EXACT, ROUNDED = 3 + 3 * 2.0**-12, 3


@pytest.fixture(autouse=True)
def switched_off_afterwards(monkeypatch):
    for owner, name in ((precision, "compute_dtype"), (precision, "has_loss_layers"), (amp.amp, "_amp_initialized")):
        monkeypatch.setattr(owner, name, getattr(owner, name))


def dense(hybrid=False):
    layer = gluon.nn.Dense(1, in_units=3, use_bias=False, prefix="fc_")
    layer.initialize(mx.init.One())
    layer.hybridize(hybrid)
    return layer


def trainer_for(layer):
    amp.init()
    trainer = gluon.Trainer(layer.collect_params(), "sgd", {"learning_rate": 1})
    amp.init_trainer(trainer)
    return trainer


def backward(layer, trainer, loss):
    with mx.autograd.record(), amp.scale_loss(loss(layer(mx.nd.ones((1, 3)))), trainer) as scaled:
        mx.autograd.backward(scaled)


def graph():
    return mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=1, no_bias=True, name="fc")


def predicted(symbol, params):
    module = mx.mod.Module(symbol, label_names=None)
    module.bind([("data", ROWS.shape)], for_training=False)
    module.set_params(params, {})
    return module.predict(mx.nd.array(ROWS))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_products_are_narrowed_everywhere_and_give_float32(dtype, tier):
    rows = mx.nd.array(ROWS)
    assert dense()(rows)[0].asscalar() == EXACT
    amp.init(dtype)
    for result in (dense()(rows), dense(True)(rows), predicted(graph(), {"fc_weight": mx.nd.ones((1, 3))})):
        assert (result.dtype, result[0].asscalar()) == (np.float32, ROUNDED)
    assert rows.sum(axis=1)[0].asscalar() == EXACT


@pytest.mark.parametrize("hybrid", [False, True])
def test_scaling_saves_a_gradient_that_float16_would_lose(hybrid):
    layer = dense(hybrid)
    trainer = trainer_for(layer)
    backward(layer, trainer, lambda output: output * 2.0**-28)
    trainer.step(2.0**-27)
    assert layer.weight.data().asnumpy().tolist() == [[0.5] * 3]


def test_an_overflow_skips_the_step_and_halves_the_scale_which_is_saved(tmp_path):
    layer, weights = dense(), []
    trainer = trainer_for(layer)
    for _ in range(2):
        backward(layer, trainer, lambda output: output * 1)
        trainer.step(4)
        weights.append(layer.weight.data()[0, 0].asscalar())
    assert (weights, trainer.optimizer.num_update) == ([1, 0.75], 1)
    trainer.save_states(tmp_path / "run.states")
    resumed = trainer_for(layer)
    resumed.load_states(tmp_path / "run.states")
    assert resumed._amp_loss_scaler.loss_scale == 2**15


def test_the_scale_doubles_after_enough_good_steps(monkeypatch):
    monkeypatch.setattr(amp.loss_scaler, "_STEPS_TO_DOUBLE", 2)
    scaler = amp.loss_scaler.LossScaler()
    assert [scaler.has_overflow([]) or scaler.loss_scale for _ in range(4)] == [2**16, 2**17, 2**17, 2**18]


def test_gradients_that_stay_nan_are_an_error():
    layer = dense()
    trainer = trainer_for(layer)
    with pytest.raises(mx.MXNetError, match="not been finite"):
        for _ in range(50):
            backward(layer, trainer, lambda output: output * np.nan)
            trainer.step(1)
    assert layer.weight.data().asnumpy().tolist() == [[1] * 3]


def test_unscaled_gradients_are_the_true_ones_and_are_not_divided_again():
    layer = dense()
    trainer = trainer_for(layer)
    backward(layer, trainer, lambda output: output / 4)
    amp.unscale(trainer)
    assert layer.weight.grad()[0, 0].asscalar() == 0.25
    trainer.step(1)
    assert layer.weight.data()[0, 0].asscalar() == 0.75


def test_a_loss_layer_trains_at_its_full_rate():
    layer = dense()
    trainer = trainer_for(layer)
    backward(layer, trainer, lambda output: mx.nd.LinearRegressionOutput(output, mx.nd.array([[2.5]])))
    trainer.step(1)
    assert layer.weight.data()[0, 0].asscalar() == 0.5


@pytest.mark.parametrize(
    "options, result, stored",
    [
        ({}, ROUNDED, np.float32),
        ({"cast_optional_params": True}, ROUNDED, np.float16),
        ({"fp32_ops": ["FullyConnected"], "cast_optional_params": True}, EXACT, np.float32),
        ({"target_dtype_ops": ["Convolution"]}, EXACT, np.float32),
        ({"conditional_fp32_ops": [("FullyConnected", "no_bias", ["True"])]}, EXACT, np.float32),
        ({"excluded_sym_names": ["fc"]}, EXACT, np.float32),
    ],
)
def test_a_converted_model_narrows_the_chosen_layers(options, result, stored):
    symbol, params, _ = amp.convert_model(graph(), {"fc_weight": mx.nd.ones((1, 3))}, {}, **options)
    assert (symbol.list_arguments(), symbol.list_outputs()) == (["data", "fc_weight"], ["fc_output"])
    assert (predicted(symbol, params)[0].asscalar(), params["fc_weight"].dtype) == (result, stored)


def test_a_converted_block_leaves_the_original_as_it_is():
    layer, rows = dense(True), mx.nd.array(ROWS)
    layer(rows)
    converted = amp.convert_hybrid_block(layer, cast_optional_params=True)
    assert (converted(rows)[0].asscalar(), layer(rows)[0].asscalar()) == (ROUNDED, EXACT)


def test_a_converted_bucketing_module_narrows_every_bucket():
    module = mx.mod.BucketingModule(lambda key: (graph() * key, ["data"], None), 2)
    module.bind([("data", ROWS.shape)], for_training=False)
    module.init_params(mx.init.One())
    converted = amp.convert_bucketing_module(module)
    converted.bind([("data", ROWS.shape)], for_training=False)
    converted.forward(mx.io.DataBatch([mx.nd.array(ROWS)], bucket_key=1, provide_data=[("data", ROWS.shape)]))
    assert converted.get_outputs()[0][0].asscalar() == ROUNDED


def test_the_lists_divide_the_operators():
    assert "Convolution" in amp.list_lp16_ops("float16") and "softmax" in amp.list_fp32_ops("float16")
    assert "SoftmaxOutput" in amp.list_loss_output_functions("float16")


@pytest.mark.parametrize(
    "action, error, words",
    [
        (lambda: amp.init("float32"), mx.MXNetError, "bfloat16"),
        (lambda: amp.init(fp32_ops=["dot"]), mx.MXNetError, "convert_symbol"),
        (lambda: (amp.init(), amp.init("bfloat16")), mx.MXNetError, "already"),
        (lambda: amp.init_trainer(mx.optimizer.SGD()), TypeError, "gluon.Trainer"),
        (lambda: amp.init_trainer(gluon.Trainer(dense().params, "sgd")), mx.MXNetError, "amp.init"),
        (lambda: amp.unscale(gluon.Trainer(dense().params, "sgd")), mx.MXNetError, "init_trainer"),
        (lambda: amp.convert_symbol(graph(), excluded_sym_names=["fc1"]), mx.MXNetError, "Did you mean 'fc'"),
        (lambda: amp.convert_hybrid_block(dense()), mx.MXNetError, "hybridize"),
    ],
)
def test_mistakes_are_named(action, error, words):
    with pytest.raises(error, match=words):
        action()
