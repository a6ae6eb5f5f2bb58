"""Module on one device: gradients, parameters, the order of calls, and the training loop."""

import os
from collections import namedtuple

import numpy as np

FLAT, IMAGE = (4, 3), (4, 2, 4, 4)
MOMENTUM = {"learning_rate": 0.3, "momentum": 0.9}


def raises(action):
    try:
        action()
    except Exception:
        return True
    return False


def mlp(mx):
    net = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=4, name="fc1")
    net = mx.sym.Activation(net, act_type="tanh", name="act")
    net = mx.sym.FullyConnected(net, num_hidden=3, name="fc2")
    return mx.sym.SoftmaxOutput(net, name="softmax")


def convnet(mx):
    net = mx.sym.Convolution(mx.sym.var("data"), kernel=(3, 3), pad=(1, 1), num_filter=3, no_bias=True, name="conv")
    net = mx.sym.Activation(mx.sym.BatchNorm(net, fix_gamma=False, name="bn"), act_type="relu", name="act")
    net = mx.sym.Pooling(net, kernel=(2, 2), stride=(2, 2), pool_type="avg", name="pool")
    net = mx.sym.FullyConnected(net, num_hidden=3, name="fc")
    return mx.sym.SoftmaxOutput(net, name="softmax")


def start_values(mx, net, seed=0, **inputs):
    """Fixed (arg_params, aux_params) for everything but the inputs and labels."""
    rng = np.random.RandomState(seed)
    arg_shapes, _, aux_shapes = net.infer_shape(**inputs)
    shapes = [(n, s) for n, s in zip(net.list_arguments(), arg_shapes) if n not in inputs and not n.endswith("label")]
    args = {name: mx.nd.array(rng.uniform(-1, 1, shape) + 2 * name.endswith("gamma")) for name, shape in shapes}
    aux = {
        name: mx.nd.array(rng.uniform(0.5, 1, shape)) for name, shape in zip(net.list_auxiliary_states(), aux_shapes)
    }
    return args, aux


def ready(mx, shape=FLAT, optimizer="sgd", options=MOMENTUM, fixed=None, **bind):
    """A module ready to train: the MLP for flat data, the convnet for images."""
    net = mlp(mx) if len(shape) == 2 else convnet(mx)
    mod = mx.mod.Module(net, fixed_param_names=fixed)
    mod.bind([("data", shape)], [("softmax_label", shape[:1])], **bind)
    mod.set_params(*start_values(mx, net, data=shape))
    mod.init_optimizer(optimizer=optimizer, optimizer_params=options)
    return mod


def samples(seed, shape):
    rng = np.random.RandomState(100 + seed)
    return rng.uniform(-1, 1, shape).astype("float32"), rng.randint(0, 3, shape[0]).astype("float32")


def batch(mx, seed, shape=FLAT):
    data, label = samples(seed, shape)
    return mx.io.DataBatch([mx.nd.array(data)], [mx.nd.array(label)])


def iterator(mx, seed, count):
    return mx.io.NDArrayIter(*samples(seed, (count, 3)), batch_size=4)


def train(mx, mod, seeds, shape=FLAT):
    for seed in seeds:
        mod.forward_backward(batch(mx, seed, shape))
        mod.update()


def params(mx, mod):
    mx.nd.waitall()  # MXNet's scheduler does not know that backward writes BatchNorm's moving statistics.
    return {name: array.asnumpy() for group in mod.get_params() for name, array in group.items()}


def grads(mod):
    group = mod._exec_group
    return {name: None if g is None else g.asnumpy() for name, (g,) in zip(group.param_names, group.grad_arrays)}


def output(mod):
    return mod.get_outputs()[0].asnumpy()


# Accumulating and resetting gradients


def case_one_weight_with_grad_req_add_and_centered_rmsprop(mx):
    """Accumulate, update, update again with the same gradient, reset by hand, repeat."""
    net = mx.sym.FullyConnected(data=mx.sym.Variable("data"), num_hidden=1, no_bias=True)
    net = mx.sym.SoftmaxOutput(data=net, label=mx.sym.Variable("label"))
    mod = mx.mod.Module(net, label_names=["label"], data_names=["data"])
    mod.bind([("data", (1, 1))], [("label", (1, 1))], force_rebind=True, grad_req="add", inputs_need_grad=True)
    mod.init_params(mx.init.Constant(0.008))
    mod.init_optimizer(
        optimizer="rmsprop", optimizer_params=(("learning_rate", 0.001), ("gamma2", 0), ("centered", True))
    )
    example = mx.io.DataBatch(data=[mx.nd.ones((1, 1))], label=[mx.nd.zeros((1, 1))])
    group, log = mod._exec_group, []

    def note():
        log.append([grads(mod), group.input_grad_arrays[0][0].asnumpy(), params(mx, mod)])

    for _ in range(2):
        for _ in range(2):
            mod.forward(data_batch=example)
            mod.backward()
            note()
        for _ in range(2):
            mod.update()
            note()
        for grad in group.grad_arrays[0] + group.input_grad_arrays[0]:
            mx.nd.zeros_like(grad, out=grad)
        mod.update()
        note()
    return [log, str(group.grad_arrays)]


def case_update_leaves_gradients_in_place(mx):
    results = {}
    for grad_req in ("write", "add"):
        mod = ready(mx, grad_req=grad_req)
        train(mx, mod, range(3))
        results[grad_req] = [grads(mod), params(mx, mod)]
    return results


def resetting(reset):
    def case(mx):
        mod = ready(mx, grad_req="add")
        for step in range(6):
            mod.forward_backward(batch(mx, step))
            if step % 2:
                mod.update()
                for (grad,) in mod._exec_group.grad_arrays:
                    reset(mx, grad)
        cleared = grads(mod)
        mod.forward_backward(batch(mx, 6))
        return [cleared, grads(mod), params(mx, mod)]

    return case


def assign_zero(mx, grad):
    grad[:] = 0


def multiply_by_zero(mx, grad):
    grad *= 0


case_reset_by_assignment = resetting(assign_zero)
case_reset_by_multiplication = resetting(multiply_by_zero)
case_reset_by_zeros_like_out = resetting(lambda mx, grad: mx.nd.zeros_like(grad, out=grad))
case_reset_by_copyto = resetting(lambda mx, grad: mx.nd.zeros(grad.shape).copyto(grad))


def case_grad_req_per_parameter(mx):
    mod = ready(mx, grad_req={"fc1_weight": "add", "fc2_bias": "null"})
    train(mx, mod, range(3))
    return [grads(mod), params(mx, mod)]


def case_accumulation_survives_a_change_of_batch_size(mx):
    mod = ready(mx, grad_req="add")
    held = mod._exec_group.grad_arrays[0][0]
    for seed, size in enumerate((4, 2, 6, 4)):
        mod.forward_backward(batch(mx, seed, (size, 3)))
    mod.update()
    return [held, grads(mod), params(mx, mod)]


def case_clipping_by_global_norm_before_update(mx):
    mod, norms = ready(mx, IMAGE), []
    for seed in range(3):
        mod.forward_backward(batch(mx, seed, IMAGE))
        arrays = [grad for (grad,) in mod._exec_group.grad_arrays]
        norms.append(float(np.sqrt(sum(grad.norm().asscalar() ** 2 for grad in arrays))))
        for grad in arrays:
            grad *= min(1.0, 0.5 / norms[-1])
        mod.update()
    return [norms, params(mx, mod)]


def case_gradients_edited_without_being_read(mx):
    mod = ready(mx, IMAGE)
    named = mod._exec_group.execs[0].grad_dict
    for seed in range(3):
        mod.forward_backward(batch(mx, seed, IMAGE))
        named["conv_weight"][1] = 0
        named["fc_weight"][:, 2:7] = 0.25
        named["fc_bias"][:] = 1
        mod.update()
    return [grads(mod), params(mx, mod)]


# References and copies


def case_references_taken_once_stay_live(mx):
    mod = ready(mx, IMAGE, inputs_need_grad=True)
    train(mx, mod, [0], IMAGE)
    group = mod._exec_group
    held = [group.param_arrays, group.grad_arrays, group.aux_arrays, mod.get_outputs(), mod.get_input_grads()]
    views = [group.param_arrays[0][0][1], group.grad_arrays[0][0].reshape((-1,)), mod.get_outputs()[0][2:]]
    train(mx, mod, range(1, 6), IMAGE)
    mx.nd.waitall()
    return [held, views]


def case_copies_taken_each_step_keep_their_values(mx):
    """Nothing is read until the end, long after the sources were overwritten."""
    mod, history = ready(mx), []
    weight, grad = mod._exec_group.param_arrays[0][0], mod._exec_group.grad_arrays[0][0]
    for seed in range(3):
        mod.forward_backward(batch(mx, seed))
        history.append([weight.copy(), grad + 0, mod.get_outputs()[0].copyto(mx.cpu())])
        mod.update()
        history.append(weight.astype("float32"))
    return history


def case_get_params_returns_copies_refreshed_by_the_next_call(mx):
    mod = ready(mx)
    train(mx, mod, [0])
    bias = mod.get_params()[0]["fc2_bias"]
    train(mx, mod, [1])
    stale = bias.asnumpy()
    same_object = mod.get_params()[0]["fc2_bias"] is bias
    refreshed = bias.asnumpy()
    bias[:] = 50
    mod.forward(batch(mx, 2), is_train=False)
    return [stale, refreshed, same_object, output(mod)]


def case_set_params_copies_its_arguments(mx):
    mod = ready(mx)
    args, aux = start_values(mx, mod.symbol, seed=5, data=FLAT)
    train(mx, mod, [0])
    mod.set_params(args, aux)
    args["fc1_bias"][:] = 9
    train(mx, mod, [1, 2])
    return [args, params(mx, mod)]


def case_weights_edited_in_place_between_steps(mx):
    mod = ready(mx, IMAGE)
    for seed in range(3):
        train(mx, mod, [seed], IMAGE)
        for (weight,) in mod._exec_group.param_arrays:
            mx.nd.clip(weight, -0.5, 0.5, out=weight)
    return [output(mod), params(mx, mod)]


def case_forward_copies_the_batch(mx):
    mod, reused = ready(mx), batch(mx, 0)
    for seed in (1, 2):
        mod.forward(reused)
        reused.data[0][:], reused.label[0][:] = samples(seed, FLAT)
        mod.backward()
        mod.update()
    return [output(mod), grads(mod), params(mx, mod), reused.data]


# The order of calls


def case_outputs_are_the_same_whenever_they_are_read(mx):
    results = []
    for read_after in range(3):
        mod = ready(mx, IMAGE)
        for seed in range(2):
            for index, call in enumerate((lambda: mod.forward(batch(mx, seed, IMAGE)), mod.backward, mod.update)):
                call()
                if index == read_after:
                    seen = output(mod)
        results.append([seen, params(mx, mod)])
    return results


def case_backward_follows_the_latest_forward(mx):
    mod = ready(mx, grad_req="add")
    mod.forward(batch(mx, 0))
    mod.forward(batch(mx, 1))
    mod.backward()
    mod.update()
    return [output(mod), grads(mod), params(mx, mod)]


def case_update_twice_and_update_before_any_backward(mx):
    mod = ready(mx, options=dict(MOMENTUM, wd=0.1))
    mod.update()
    decayed = params(mx, mod)
    train(mx, mod, [0])
    mod.update()
    return [decayed, output(mod), params(mx, mod)]


def case_forward_between_backward_and_update(mx):
    """The later forward sees the old weights, and update still applies the earlier gradient."""
    results = []
    for is_train in (False, True):
        mod = ready(mx)
        mod.forward_backward(batch(mx, 0))
        mod.forward(batch(mx, 1), is_train=is_train)
        mod.update()
        results.append([output(mod), grads(mod), params(mx, mod)])
    return results


def case_set_params_between_backward_and_update(mx):
    mod = ready(mx)
    mod.forward_backward(batch(mx, 0))
    mod.set_params(*start_values(mx, mod.symbol, seed=5, data=FLAT))
    mod.update()
    return [output(mod), params(mx, mod)]


def case_inference_between_training_steps(mx):
    mod, seen = ready(mx, IMAGE), []
    for seed in range(3):
        train(mx, mod, [seed], IMAGE)
        mod.forward(batch(mx, 9, IMAGE), is_train=False)
        seen.append(output(mod))
    return [seen, grads(mod), params(mx, mod)]


def case_dropout_draws_one_mask_per_forward(mx):
    """With all inputs at one, the gradient equals the output, whichever is read first."""
    net = mx.sym.MakeLoss(mx.sym.Dropout(mx.sym.var("data") * mx.sym.var("gain_weight"), p=0.5))
    mod, ones = mx.mod.Module(net, label_names=None), mx.io.DataBatch([mx.nd.ones((2, 100))])
    mod.bind([("data", (2, 100))])
    mod.init_params(mx.init.One())
    mod.init_optimizer(optimizer_params={"learning_rate": 0.0})
    agree, masks = [], set()
    for read_early in (True, False, False, True):
        mod.forward(ones)
        early = output(mod) if read_early else None
        mod.backward()
        mod.update()
        mask = grads(mod)["gain_weight"]
        agree.append(np.array_equal(mask, output(mod)) and (early is None or np.array_equal(mask, early)))
        masks.add(mask.tobytes())
    mod.forward(ones, is_train=False)
    return [agree, len(masks), np.unique(mask), np.unique(output(mod))]


def case_calls_out_of_order_raise(mx):
    mod, shapes = mx.mod.Module(mlp(mx)), ([("data", FLAT)], [("softmax_label", (4,))])
    errors = {"init_params before bind": raises(mod.init_params)}
    mod.bind(*shapes, for_training=False)
    errors["forward before init_params"] = raises(lambda: mod.forward(batch(mx, 0)))
    mod.init_params(mx.init.One())
    mod.forward(batch(mx, 0))
    errors["backward when bound for inference"] = raises(mod.backward)
    errors["update before init_optimizer"] = raises(mod.update)
    errors["input gradients not requested"] = raises(mod.get_input_grads)
    errors["unknown data name"] = raises(lambda: mx.mod.Module(mlp(mx), data_names=["image"]))
    return [errors, mod.binded, mod.params_initialized, mod.optimizer_initialized, mod._exec_group.grad_arrays]


# Input gradients and chained modules


def case_input_gradients_accumulate_with_grad_req_add(mx):
    results = {}
    for grad_req in ("write", "add"):
        mod = ready(mx, IMAGE, inputs_need_grad=True, grad_req=grad_req)
        train(mx, mod, range(2), IMAGE)
        results[grad_req] = mod.get_input_grads()[0].asnumpy()
    return results


def case_generator_trained_through_a_discriminator(mx):
    fake = mx.sym.tanh(mx.sym.Deconvolution(mx.sym.var("noise"), kernel=(2, 2), stride=(2, 2), num_filter=2, name="up"))
    gen = mx.mod.Module(fake, data_names=["noise"], label_names=None)
    gen.bind([("noise", (4, 3, 2, 2))])
    gen.set_params(*start_values(mx, fake, noise=(4, 3, 2, 2)))
    gen.init_optimizer(optimizer="adam", optimizer_params={"learning_rate": 0.02, "beta1": 0.5})
    disc, label = ready(mx, IMAGE, inputs_need_grad=True), mx.nd.zeros((4,))
    for seed in range(2):
        gen.forward(mx.io.DataBatch(batch(mx, seed, (4, 3, 2, 2)).data), is_train=True)
        label[:] = 0
        disc.forward_backward(mx.io.DataBatch(gen.get_outputs(), [label]))
        on_fake = [grad.copyto(grad.context) for (grad,) in disc._exec_group.grad_arrays]
        label[:] = 1
        disc.forward_backward(mx.io.DataBatch(batch(mx, seed, IMAGE).data, [label]))
        for (grad,), earlier in zip(disc._exec_group.grad_arrays, on_fake):
            grad += earlier
        disc.update()
        disc.forward_backward(mx.io.DataBatch(gen.get_outputs(), [label]))
        gen.backward(disc.get_input_grads())
        gen.update()
    return [params(mx, gen), params(mx, disc), output(gen)]


def case_head_gradient_computed_from_the_output(mx):
    net = convnet(mx).get_internals()["pool_output"]
    mod = mx.mod.Module(net, label_names=None)
    mod.bind([("data", IMAGE)])
    mod.set_params(*start_values(mx, net, data=IMAGE))
    mod.init_optimizer(optimizer_params={"learning_rate": 0.05})
    for seed in range(3):
        mod.forward(mx.io.DataBatch(batch(mx, seed, IMAGE).data))
        head = mod.get_outputs()[0] - batch(mx, 7, (4, 3, 2, 2)).data[0]
        mod.backward([head])
        head[:] = 0
        mod.update()
    return [output(mod), params(mx, mod)]


# Binding


def case_names_and_shapes(mx):
    mod = ready(mx, IMAGE)
    group = mod._exec_group
    shapes = [[tuple(desc) for desc in descs] for descs in (mod.data_shapes, mod.label_shapes, mod.output_shapes)]
    return [
        mod.data_names,
        mod.label_names,
        mod.output_names,
        shapes,
        group.param_names,
        group.aux_names,
        group.batch_size,
    ]


def case_fixed_parameters_get_no_gradient_and_no_decay(mx):
    mod = ready(mx, IMAGE, options=dict(MOMENTUM, wd=0.1), fixed=["conv_weight", "bn_beta"])
    train(mx, mod, range(2), IMAGE)
    return [grads(mod), params(mx, mod)]


def case_shared_module_shares_weights_gradients_and_optimizer(mx):
    first, second = ready(mx, grad_req="add"), mx.mod.Module(mlp(mx))
    second.bind([("data", (2, 3))], [("softmax_label", (2,))], shared_module=first, grad_req="add")
    train(mx, first, [0])
    train(mx, second, [1], (2, 3))
    train(mx, first, [2])
    second.forward(batch(mx, 3, (2, 3)), is_train=False)
    return [output(second), grads(first), grads(second), params(mx, first)]


def case_force_rebind_keeps_parameters_and_optimizer(mx):
    mod, shapes = ready(mx), ([("data", (2, 3))], [("softmax_label", (2,))])
    train(mx, mod, range(2))
    before = params(mx, mod)
    mod.bind(*shapes)
    ignored = mod.data_shapes[0].shape
    mod.bind(*shapes, force_rebind=True, grad_req="add")
    train(mx, mod, range(2), (2, 3))
    return [before, ignored, grads(mod), params(mx, mod)]


def case_batch_size_changes_but_rescale_grad_does_not(mx):
    mod, seen = ready(mx, IMAGE), []
    mod.reshape([("data", (2, 2, 4, 4))], [("softmax_label", (2,))])
    for seed, size in enumerate((2, 6, 4)):
        train(mx, mod, [seed], (size, 2, 4, 4))
        seen.append([output(mod), mod.output_shapes])
    return [seen, params(mx, mod)]


def case_inference_without_labels_from_a_namedtuple(mx):
    Batch, net = namedtuple("Batch", ["data"]), convnet(mx)
    mod = mx.mod.Module(net, label_names=None)
    mod.bind([("data", (1, 2, 4, 4))], for_training=False)
    mod.set_params(*start_values(mx, net, data=IMAGE), allow_missing=True)
    mod.forward(Batch(batch(mx, 0, (1, 2, 4, 4)).data))
    return output(mod)


def case_several_inputs_and_losses(mx):
    hidden = mx.sym.FullyConnected(mx.sym.concat(mx.sym.var("a"), mx.sym.var("b")), num_hidden=3, name="fc")
    value = mx.sym.LinearRegressionOutput(mx.sym.sum(hidden, axis=1), grad_scale=0.5, name="value")
    net = mx.sym.Group([mx.sym.SoftmaxOutput(hidden, name="kind"), value])
    mod = mx.mod.Module(net, data_names=["b", "a"], label_names=["value_label", "kind_label"])
    mod.bind([("b", (4, 2)), ("a", FLAT)], [("value_label", (4,)), ("kind_label", (4,))], inputs_need_grad=True)
    mod.set_params(*start_values(mx, net, a=FLAT, b=(4, 2)))
    a, b = batch(mx, 0), batch(mx, 1, (4, 2))
    mod.forward_backward(mx.io.DataBatch(b.data + a.data, b.label + a.label))
    return [mod.get_outputs(), mod.get_input_grads(), grads(mod)]


def case_states_are_carried_by_the_caller(mx):
    state = mx.sym.tanh(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3, name="fc") + mx.sym.var("state"))
    net = mx.sym.Group([mx.sym.SoftmaxOutput(state, name="softmax"), mx.sym.BlockGrad(state)])
    mod = mx.mod.Module(net, state_names=["state"])
    mod.bind([("data", FLAT)], [("softmax_label", (4,))])
    mod.set_params(*start_values(mx, net, data=FLAT, state=FLAT))
    mod.init_optimizer(optimizer_params=MOMENTUM)
    mod.set_states(value=0.5)
    for seed in range(3):
        train(mx, mod, [seed])
        mod.set_states(states=mod.get_outputs(merge_multi_context=False)[1:])
    return [mod.get_states(merge_multi_context=False), params(mx, mod)]


# Parameters and optimizer defaults


def case_missing_and_extra_parameters(mx):
    mod = ready(mx)
    args, _ = start_values(mx, mod.symbol, seed=5, data=FLAT)
    some = {"fc1_bias": mx.nd.ones((4,)), "unused": mx.nd.ones((1,))}
    mod.set_params(some, {}, allow_missing=True, allow_extra=True)
    patched = params(mx, mod)
    mod.init_params(mx.init.Zero())
    ignored = params(mx, mod)
    mod.init_params(mx.init.Constant(0.5), {"fc2_weight": args["fc2_weight"]}, allow_missing=True, force_init=True)
    filled = params(mx, mod)
    errors = [raises(lambda: mod.set_params(some, {})), raises(lambda: mod.set_params(some, {}, allow_missing=True))]
    return [patched, ignored, filled, errors]


def case_gradients_are_divided_by_batch_size_only_for_named_optimizers(mx):
    choices = {
        "name": ("sgd", {"learning_rate": 0.1}),
        "name and rescale_grad": ("sgd", {"learning_rate": 0.1, "rescale_grad": 1.0}),
        "object": (mx.optimizer.SGD(learning_rate=0.1), {}),
    }
    results = {}
    for key, (optimizer, options) in choices.items():
        mod = ready(mx, FLAT, optimizer, options)
        train(mx, mod, [0])
        results[key] = [mod._optimizer.rescale_grad, params(mx, mod)]
    return results


def case_weight_decay_skips_bias_and_beta_only_for_named_optimizers(mx):
    results = []
    for optimizer in ("sgd", mx.optimizer.SGD(learning_rate=0.5, wd=0.4, rescale_grad=0.25)):
        mod = ready(mx, IMAGE, optimizer, {"learning_rate": 0.5, "wd": 0.4})
        train(mx, mod, [0], IMAGE)
        results.append(params(mx, mod))
    return results


# fit, score, predict, checkpoints


def case_fit_calls_back_in_order(mx):
    mod, log = mx.mod.Module(mlp(mx)), []

    def on(event):
        return lambda info: log.append([event, info.epoch, info.nbatch, info.eval_metric.get_name_value()])

    mod.fit(
        iterator(mx, 0, 12),
        eval_data=iterator(mx, 1, 8),
        eval_metric=["acc", "ce"],
        validation_metric="nll_loss",
        batch_end_callback=[on("batch"), mx.callback.Speedometer(4, frequent=1)],
        epoch_end_callback=lambda epoch, sym, args, aux: log.append(["epoch", epoch, args["fc2_bias"].asnumpy()]),
        eval_batch_end_callback=on("eval batch"),
        eval_end_callback=on("eval"),
        arg_params=start_values(mx, mod.symbol, data=FLAT)[0],
        optimizer_params=MOMENTUM,
        num_epoch=2,
    )
    return [log, params(mx, mod)]


def case_fit_from_begin_epoch_with_a_schedule(mx):
    mod, rates = mx.mod.Module(mlp(mx)), []
    mod.fit(
        iterator(mx, 0, 12),
        arg_params=start_values(mx, mod.symbol, data=FLAT)[0],
        optimizer_params=dict(MOMENTUM, lr_scheduler=mx.lr_scheduler.FactorScheduler(2, 0.5, base_lr=0.3)),
        batch_end_callback=lambda info: rates.append([info.epoch, mod._optimizer.learning_rate]),
        epoch_end_callback=mx.callback.do_checkpoint("net", period=2),
        begin_epoch=3,
        num_epoch=6,
    )
    return [rates, sorted(os.listdir(".")), mx.model.load_checkpoint("net", 4)[1], params(mx, mod)]


def case_score_of_whole_batches(mx):
    mod, data = ready(mx), iterator(mx, 0, 12)
    return [mod.score(data, "acc"), mod.score(data, ["ce", "acc"], num_batch=2), mod.score(data, "ce", reset=True)]


def case_predict_drops_padding(mx):
    mod, data = ready(mx), iterator(mx, 0, 6)
    stepwise = [[outputs[0].asnumpy(), index, current.pad] for outputs, index, current in mod.iter_predict(data)]
    merged = [
        mod.predict(data),
        mod.predict(data, merge_batches=False),
        mod.predict(data, num_batch=1, always_output_list=True),
    ]
    return [stepwise, merged, mod.predict(mx.nd.array(samples(1, FLAT)[0]))]


def case_training_continues_from_a_checkpoint(mx):
    mod = ready(mx, IMAGE)
    train(mx, mod, range(2), IMAGE)
    mx.nd.waitall()
    mod.save_checkpoint("net", 2, save_optimizer_states=True)
    results = {"files": sorted(os.listdir(".")), "keys": sorted(mx.nd.load("net-0002.params"))}
    for with_states in (True, False):
        resumed = mx.mod.Module.load("net", 2, load_optimizer_states=with_states)
        resumed.bind([("data", IMAGE)], [("softmax_label", (4,))])
        resumed.init_optimizer(optimizer_params=MOMENTUM)
        train(mx, resumed, [2, 3], IMAGE)
        results[f"with states: {with_states}"] = params(mx, resumed)
    return results


def case_monitor_reports_outputs_and_weights(mx):
    mod, monitor = ready(mx), mx.mon.Monitor(2, stat_func=mx.nd.sum, pattern="(act|fc1)_(output|weight)$", sort=True)
    mod.install_monitor(monitor)
    reports = []
    for seed in range(3):
        monitor.tic()
        train(mx, mod, [seed])
        reports.append([[step, name, float(text)] for step, name, text in monitor.toc()])
    return reports


def case_inference_module_sees_new_weights_and_statistics(mx):
    """Whatever is precomputed for inference must follow set_params and writes in place."""
    net = convnet(mx)
    mod = mx.mod.Module(net)
    mod.bind([("data", IMAGE)], [("softmax_label", (4,))], for_training=False)
    images = mx.nd.array(np.random.RandomState(5).uniform(-1, 1, IMAGE))
    seen = []
    for seed in (0, 1):
        mod.set_params(*start_values(mx, net, seed, data=IMAGE))
        seen.append(mod.predict(images).asnumpy())
        mod._exec_group.aux_arrays[0][0][:] = 0.1
        seen.append(mod.predict(images).asnumpy())
    return seen
