import numpy as np
import pytest
from small_networks import (
    MOMENTUM,
    NET,
    START,
    TWO_DEVICES,
    X,
    Y,
    assert_close,
    batch,
    batches,
    bound,
    by_hand,
    start,
    weights,
)

import mxlite as mx

DEVICES = pytest.mark.parametrize("context", [None, TWO_DEVICES], ids=["one device", "two devices"])


def test_one_weight_accumulates_and_stands_still_after_a_reset():
    net = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=1, no_bias=True, name="fc")
    module = mx.mod.Module(mx.sym.SoftmaxOutput(net, mx.sym.var("label")), label_names=["label"])
    module.bind([("data", (1, 1))], [("label", (1, 1))], grad_req="add", inputs_need_grad=True)
    module.init_params(mx.init.Constant(0.5))
    module.init_optimizer(optimizer="rmsprop", optimizer_params={"centered": True, "gamma2": 0})
    for total in (1, 2):
        module.forward_backward(mx.io.DataBatch([mx.nd.ones((1, 1))], [mx.nd.zeros((1, 1))]))
        assert module.get_grads()["fc_weight"].asscalar() == total
    module.update()
    moved = weights(module)["fc_weight"]
    assert moved < 0.5 and module.get_grads()["fc_weight"].asscalar() == 2
    module.zero_grad()
    module.update()
    assert weights(module)["fc_weight"] == moved and module.get_input_grads()[0].asscalar() == 0


@DEVICES
def test_a_step_matches_the_formulas(context):
    module = bound(context=context, inputs_need_grad=True, retain_grads=["fc1_output"])
    module.init_optimizer(optimizer_params=MOMENTUM)
    module.forward_backward(batch())
    module.update()
    chances, grads = by_hand()
    assert_close(module.get_outputs()[0], chances)
    assert_close(module.get_grads() | module.get_internal_grads() | {"data": module.get_input_grads()[0]}, grads)
    assert_close(weights(module), {name: value - 0.1 / 8 * grads[name] for name, value in START.items()})
    assert module.output_shapes == [("softmax_output", (8, 3))]


def multiply_list(module):
    module._exec_group.grad_arrays *= 0


def assign_each(module):
    for copies in module._exec_group.grad_arrays:
        for grad in copies:
            grad[:] = 0


@DEVICES
@pytest.mark.parametrize("reset", [mx.mod.Module.zero_grad, mx.gradients.zero_grad, multiply_list, assign_each])
def test_gradients_add_up_until_they_are_reset(context, reset):
    module = bound(context=context, grad_req="add")
    held = module._exec_group.grad_arrays[0][-1]
    module.forward_backward(batch(0, 8))
    module.forward_backward(batch(8, 16))
    before = module.get_grads()
    reset(module)
    assert_close(before, by_hand(0, 16)[1])
    assert not held.asnumpy().any()
    module.forward_backward(batch(16, 24))
    assert_close(module.get_grads(), by_hand(16, 24)[1])


def test_accumulation_and_reset_span_batch_shapes():
    module = bound(grad_req="add", inputs_need_grad=True)
    module.forward_backward(batch(0, 8))
    first = module.get_input_grads()[0]
    module.forward_backward(batch(8, 12))
    assert_close(module.get_grads(), by_hand(0, 12)[1])
    assert module.data_shapes[0].shape == (4, 4)
    module.zero_grad()
    assert not first.asnumpy().any()


def test_only_recent_batch_shapes_keep_executors(monkeypatch):
    monkeypatch.setattr(mx.mod.executor_group, "SHAPES_KEPT", 2)
    module = bound()
    for rows in (2, 3, 4):
        module.reshape([("data", (rows, 4))], [("softmax_label", (rows,))])
    assert len(module._exec_group._bindings) == 2
    assert_close(module.predict(X[:8]), by_hand()[0])


def test_fixed_parameters_have_no_gradient_and_stay():
    module = bound(fixed=["fc1_weight"])
    module.init_optimizer(optimizer_params={"learning_rate": 0.1, "wd": 0.5})
    module.forward_backward(batch())
    module.update()
    assert list(module.get_grads()) == ["fc1_bias", "fc2_weight", "fc2_bias"]
    assert [name for name, value in weights(module).items() if (value == START[name]).all()] == ["fc1_weight"]


def test_modules_bound_together_see_each_others_updates():
    first, second = bound(), mx.mod.Module(NET)
    first.init_optimizer(optimizer_params=MOMENTUM)
    second.bind([("data", (4, 4))], [("softmax_label", (4,))], shared_module=first)
    second.forward_backward(batch(0, 4))
    second.update()
    grads = by_hand(0, 4)[1]
    assert_close(weights(first), {name: value - 0.1 / 8 * grads[name] for name, value in START.items()})


def test_rebinding_keeps_the_latest_update():
    module = bound()
    module.init_optimizer(optimizer_params=MOMENTUM)
    module.forward_backward(batch())
    module.update()
    live = module._exec_group.param_arrays[0][0].asnumpy()
    module.bind([("data", (4, 4))], for_training=False, force_rebind=True)
    assert_close(module._exec_group.param_arrays[0][0], live)


@pytest.mark.parametrize("label_names", [["softmax_label"], None])
def test_prediction_needs_no_labels_at_any_batch_size(label_names):
    module = mx.mod.Module(NET, label_names=label_names)
    module.bind([("data", (8, 4))], for_training=False)
    module.set_params(start(), {}, allow_missing=True)
    assert_close(module.predict(mx.io.NDArrayIter(X[:10], batch_size=4)), by_hand(0, 10)[0])


def test_labels_come_back_after_a_batch_without_them():
    module = bound()
    module.predict(X[:4])
    module.forward_backward(batch(0, 4))
    assert_close(module.get_grads(), by_hand(0, 4)[1])


def test_a_list_of_batches_feeds_one_to_each_device():
    module, metric, parts = bound(context=TWO_DEVICES), mx.metric.Accuracy(), [batch(0, 4), batch(4, 8)]
    module.forward_backward(parts)
    module.update_metric(metric, [part.label for part in parts], pre_sliced=True)
    assert_close(module.get_grads(), by_hand()[1])
    assert metric.get()[1] == np.mean(by_hand()[0].argmax(axis=1) == Y[:8])


def test_time_major_data_and_head_gradients_are_divided_along_their_batch_axis():
    with mx.AttrScope(__layout__="TN"):
        net = mx.sym.square(mx.sym.var("data"))
    module, values = mx.mod.Module(net, label_names=None, context=TWO_DEVICES), mx.nd.array(X[:3])
    module.bind([mx.io.DataDesc("data", (3, 4), layout="TN")], inputs_need_grad=True)
    module.init_params()
    module.forward(mx.io.DataBatch([values]))
    module.backward([values])
    assert [part.shape for part in module.get_outputs(False)[0]] == [(3, 2), (3, 2)]
    assert_close(module.get_input_grads()[0], 2 * X[:3] ** 2)


def test_states_are_set_whole_or_to_a_number():
    net = mx.sym.var("data") + mx.sym.var("state")
    module = mx.mod.Module(net, label_names=None, state_names=["state"], context=TWO_DEVICES)
    module.bind([("data", (8, 4))], for_training=False)
    module.init_params()
    module.set_states(value=2)
    module.set_states([module.predict(X[:8])])
    assert_close(module.get_states()[0], X[:8] + 2)


def test_bfloat16_computation_keeps_float32_weights():
    module = mx.mod.Module(NET, compute_dtype="bfloat16")
    module.bind([("data", (8, 4))], [("softmax_label", (8,))])
    module.set_params(start(), {})
    module.forward_backward(batch())
    grad = module.get_grads()["fc1_weight"]
    assert grad.dtype == module.get_params()[0]["fc1_weight"].dtype == np.float32
    assert 1e-5 < np.abs(grad.asnumpy() - by_hand()[1]["fc1_weight"]).max() < 0.1


def test_a_checkpoint_loads_from_a_path_and_predicts_the_same(tmp_path):
    bound().save_checkpoint(tmp_path / "net", 3)
    module = mx.mod.Module.load(tmp_path / "net", 3)
    module.bind(batches().provide_data, for_training=False)
    assert_close(module.predict(batches()), by_hand(0, 24)[0])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["net-0003.params", "net-symbol.json"]


def test_a_monitor_reports_every_second_batch_and_follows_a_reshape():
    module, monitor = bound(), mx.mon.Monitor(2, mx.nd.sum, pattern="softmax_output|fc2_bias", sort=True)
    module.install_monitor(monitor)
    reports = []
    for rows in (8, 8, 4):
        monitor.tic()
        module.forward(batch(0, rows))
        reports.append([(step, name, round(float(text), 3)) for step, name, text in monitor.toc()])
    bias = round(float(START["fc2_bias"].sum()), 3)
    assert reports[0] == [(1, "fc2_bias", bias), (1, "softmax_output", 8)]
    assert reports[1:] == [[], [(3, "fc2_bias", bias), (3, "softmax_output", 4)]]


def test_the_group_reports_the_size_of_its_arrays():
    values = sum(array.size for array in START.values())
    assert bound()._exec_group._total_exec_bytes == 4 * (2 * values + 8 * 4 + 8)


def test_a_batch_size_may_be_a_whole_float():
    assert bound(16 / 2).output_shapes == [("softmax_output", (8, 3))]


@pytest.mark.parametrize("context", [[mx.cpu()], TWO_DEVICES])
def test_a_programs_own_copy_of_module_trains_through_the_private_helpers(context):
    names, params = list(START), start()
    shapes = mx.mod.base_module._parse_data_desc(
        ["data"], ["softmax_label"], [("data", (8, 4))], [("softmax_label", (8,))]
    )
    group = mx.mod.executor_group.DataParallelExecutorGroup(NET, context, None, *shapes, names, True, False)
    group.set_params(params, {})
    optimizer = mx.optimizer.SGD(learning_rate=1)
    store, on_store = mx.model._create_kvstore("local", len(context), params)
    group.forward(batch(), True)
    group.backward()
    if on_store:
        mx.model._initialize_kvstore(store, group.param_arrays, params, names, on_store)
        store.set_optimizer(optimizer)
        mx.model._update_params_on_kvstore(group.param_arrays, group.grad_arrays, store, names)
    else:
        mx.model._update_params(group.param_arrays, group.grad_arrays, mx.optimizer.get_updater(optimizer), 1)
    group.get_params(params, {})
    assert on_store == (len(context) > 1)
    assert_close(params, {name: value - by_hand()[1][name] for name, value in START.items()})


def stepped(rate):
    return {name: value - rate * by_hand()[1][name] for name, value in START.items()}


def after_backward():
    module = bound()
    module.init_optimizer(optimizer_params={"learning_rate": 1, "rescale_grad": 1})
    module.forward_backward(batch())
    return module, module._exec_group


def test_update_and_reset_use_the_arrays_that_a_program_puts_in_grad_arrays():
    module, group = after_backward()
    module.update()
    group.grad_arrays = [[3 * array for array in copies] for copies in group.grad_arrays]
    module.update()
    module.zero_grad()
    module.update()
    assert_close(weights(module), stepped(4))


def test_multiplying_the_lists_never_stops_training_in_silence():
    module, group = after_backward()
    for copies in group.grad_arrays:
        copies *= 2
    module.update()
    assert_close(weights(module), stepped(2))
    group.grad_arrays = group.grad_arrays * 0
    with pytest.raises(mx.MXNetError, match="zero_grad"):
        module.update()


def test_an_updater_that_a_program_sets_is_used_and_saved(tmp_path):
    module, _ = after_backward()
    module._updater = mx.optimizer.get_updater(mx.optimizer.SGD(learning_rate=0.5, momentum=0.5))
    module.update()
    module.save_optimizer_states(tmp_path / "own.states")
    module._updater = mx.optimizer.get_updater(mx.optimizer.SGD(learning_rate=0.5, momentum=0.5))
    module.load_optimizer_states(tmp_path / "own.states")
    module.update()
    assert_close(weights(module), stepped(0.5 + 0.75))
