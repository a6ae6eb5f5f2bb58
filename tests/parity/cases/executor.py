"""Executors: which arrays they read and write, and when."""

import numpy as np


def raises(action):
    try:
        action()
    except Exception:
        return True
    return False


def uniform(mx, seed, *shape):
    return mx.nd.array(np.random.RandomState(seed).uniform(-1, 1, shape))


def snapshot(arrays):
    if isinstance(arrays, dict):
        return dict(zip(arrays, snapshot(list(arrays.values()))))
    return [None if array is None else array.asnumpy() for array in arrays]


def moving_stats(mx, exe):
    """MXNet writes these during backward without telling its scheduler, so a reader has to wait first."""
    mx.nd.waitall()
    return snapshot(exe.aux_dict)


def mlp(mx):
    net = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=4, name="fc1")
    net = mx.sym.Activation(net, act_type="tanh", name="act")
    net = mx.sym.FullyConnected(net, num_hidden=3, name="fc2")
    return mx.sym.SoftmaxOutput(net, name="softmax")


def conv_bn(mx, **options):
    net = mx.sym.Convolution(mx.sym.var("data"), kernel=(2, 2), num_filter=3, no_bias=True, name="conv")
    return mx.sym.BatchNorm(net, fix_gamma=False, name="bn", **options)


def bound(mx, net, grad_req="write", **shapes):
    """simple_bind, then fill every array with fixed values."""
    exe = net.simple_bind(mx.cpu(), grad_req=grad_req, **shapes)
    rng = np.random.RandomState(0)
    for name, array in zip(net.list_arguments(), exe.arg_arrays):
        array[:] = rng.randint(0, 3, array.shape) if name.endswith("label") else rng.uniform(-1, 1, array.shape)
    for array in exe.aux_arrays:
        array[:] = rng.uniform(0.5, 1, array.shape)
    return exe


# Binding


def case_simple_bind_allocates_zeros(mx):
    exe = conv_bn(mx).simple_bind(mx.cpu(), data=(1, 2, 3, 3))
    return [exe.arg_dict, exe.grad_dict, exe.aux_dict, {name: out.shape for name, out in exe.output_dict.items()}]


def case_simple_bind_follows_type_dict(mx):
    exe = bound(mx, mlp(mx), data=(2, 3), type_dict={"data": "float64"})
    exe.forward(is_train=True)
    exe.backward()
    return [exe.outputs, exe.grad_dict]


def case_bind_uses_the_callers_arrays(mx):
    a, b, grad_a = uniform(mx, 1, 2, 3), uniform(mx, 2, 2, 3), mx.nd.ones((2, 3))
    exe = (mx.sym.var("a") * mx.sym.var("b")).bind(mx.cpu(), {"a": a, "b": b}, args_grad={"a": grad_a})
    b += 1
    exe.forward(is_train=True)
    exe.backward(uniform(mx, 3, 2, 3))
    first = snapshot([exe.outputs[0], grad_a])
    exe.forward(a=uniform(mx, 4, 2, 3))
    return [first, exe.outputs[0], a, exe.arg_dict["a"] is a, exe.grad_dict["a"] is grad_a, exe.grad_dict["b"]]


def case_grad_req_as_string_list_and_dict(mx):
    net = mx.sym.var("a") * mx.sym.var("b") * mx.sym.var("c")
    results = []
    for grad_req in ("write", "add", "null", ["add", "null", "write"], {"b": "add", "c": "write"}):
        grads = [mx.nd.full((2,), 10) for _ in range(3)]
        exe = net.bind(mx.cpu(), [uniform(mx, seed, 2) for seed in range(3)], args_grad=grads, grad_req=grad_req)
        for _ in range(2):
            exe.forward(is_train=True)
            if grad_req != "null":
                exe.backward([mx.nd.ones((2,))])
        results.append(snapshot(grads))
    return results


def case_simple_bind_gives_no_gradient_array_for_null(mx):
    exe = bound(mx, mlp(mx), {"fc1_weight": "add", "fc2_weight": "write", "data": "null"}, data=(2, 3))
    for _ in range(2):
        exe.forward(is_train=True)
        exe.backward()
    return exe.grad_dict


def case_one_array_bound_to_two_executors(mx):
    """Both see every change to the weight, and both add to one gradient."""
    weight, grad = uniform(mx, 0, 2, 3), mx.nd.zeros((2, 3))
    net = mx.sym.MakeLoss(
        mx.sym.square(mx.sym.FullyConnected(mx.sym.var("x"), mx.sym.var("w"), num_hidden=2, no_bias=True))
    )
    pair = [net.bind(mx.cpu(), {"x": uniform(mx, n, n, 3), "w": weight}, {"w": grad}, "add") for n in (1, 4)]
    for _ in range(3):
        grad[:] = 0
        for exe in pair:
            exe.forward(is_train=True)
        for exe in pair:
            exe.backward()
        weight -= 0.1 * grad
    return [weight, grad, [exe.outputs for exe in pair]]


def case_views_can_be_bound(mx):
    """Parameters and gradients laid out in flat vectors, as a line-search optimizer wants them."""
    flat, flat_grad = uniform(mx, 0, 8), mx.nd.zeros((8,))
    views = [{"fc_weight": v[:6].reshape((2, 3)), "fc_bias": v[6:]} for v in (flat, flat_grad)]
    net = mx.sym.MakeLoss(mx.sym.square(mx.sym.FullyConnected(mx.sym.var("x"), num_hidden=2, name="fc")))
    exe = net.bind(mx.cpu(), dict(views[0], x=uniform(mx, 1, 4, 3)), views[1])
    for _ in range(3):
        exe.forward(is_train=True)
        exe.backward()
        flat -= 0.05 * flat_grad
    return [flat, flat_grad, exe.outputs]


def case_bad_bindings_raise(mx):
    net, one = mx.sym.var("a") + mx.sym.var("b"), mx.nd.ones((2,))
    exe = net.bind(mx.cpu(), [one, one])
    return {
        "missing argument": raises(lambda: net.bind(mx.cpu(), {"a": one})),
        "shapes differ": raises(lambda: net.bind(mx.cpu(), [one, mx.nd.ones((3,))])),
        "no shapes": raises(lambda: mlp(mx).simple_bind(mx.cpu())),
        "unknown input": raises(lambda: exe.forward(c=one)),
        "input of another shape": raises(lambda: exe.forward(a=mx.nd.ones((3,)))),
    }


# Forward


def case_next_forward_overwrites_outputs_in_place(mx):
    exe = bound(mx, mlp(mx), data=(2, 3))
    taken_before_any_forward = exe.outputs[0]
    out = exe.forward()[0]
    row, copied, computed = out[1], out.copy(), out * 1
    exe.forward(data=np.full((2, 3), 0.5, "float32"))
    return [taken_before_any_forward, out, row, copied, computed, exe.output_dict]


def case_outputs_belong_to_the_values_at_forward_time(mx):
    exe = bound(mx, mlp(mx), data=(2, 3))
    exe.forward(is_train=True)
    exe.arg_dict["data"][:] = 0
    exe.arg_dict["fc2_weight"] *= 5
    return [snapshot(exe.outputs), snapshot(exe.forward())]


def case_output_of_one_executor_bound_as_input_of_another(mx):
    first = bound(mx, conv_bn(mx), data=(2, 1, 3, 3))
    link = mx.nd.zeros(first.outputs[0].shape)
    second = mx.sym.MakeLoss(mx.sym.var("h") ** 3).bind(mx.cpu(), [first.outputs[0]], [link])
    results = []
    for seed in range(2):
        first.forward(is_train=True, data=uniform(mx, seed, 2, 1, 3, 3))
        second.forward(is_train=True)
        second.backward()
        first.backward(link)
        results.append(snapshot([second.outputs[0], first.grad_dict["conv_weight"]]))
    return results


def case_eval(mx):
    a, b = mx.sym.var("a"), mx.sym.var("b")
    return mx.sym.Group([mx.sym.dot(a, b), a + 1]).eval(ctx=mx.cpu(), a=uniform(mx, 0, 2, 3), b=uniform(mx, 1, 3, 2))


# Backward


def case_backward_takes_one_head_gradient_per_output(mx):
    x = mx.sym.var("x")
    exe = bound(mx, mx.sym.Group([mx.sym.sin(x, name="s"), mx.sym.sum(x * x, axis=1, name="q")]), x=(2, 3))
    heads = [uniform(mx, 1, 2, 3), uniform(mx, 2, 2)]
    exe.forward(is_train=True)
    exe.backward(heads)
    heads[0][:] = 0
    from_list = exe.grad_dict["x"].asnumpy()
    exe.forward(is_train=True)
    exe.backward({"q_output": heads[1], "s_output": heads[0]})
    return [from_list, exe.grad_dict["x"], raises(exe.backward)]


def case_loss_layers_need_no_head_gradient_and_ignore_one(mx):
    x = mx.sym.var("x")
    net = mx.sym.Group(
        [mx.sym.SoftmaxOutput(x, name="softmax"), mx.sym.MakeLoss(x * x, grad_scale=0.5), mx.sym.BlockGrad(x * 7)]
    )
    exe = bound(mx, net, x=(2, 3))
    results = []
    for heads in (None, [mx.nd.full((2, 3), 9)] * 3):
        exe.forward(is_train=True)
        exe.backward(heads)
        results.append(snapshot(exe.grad_dict))
    return results


def case_backward_twice_after_one_forward(mx):
    results = {}
    for grad_req in ("write", "add"):
        exe = bound(
            mx, mx.sym.tanh(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=2, name="fc")), grad_req, data=(2, 3)
        )
        exe.forward(is_train=True)
        exe.backward(uniform(mx, 1, 2, 2))
        exe.backward(uniform(mx, 2, 2, 2))
        results[grad_req] = [snapshot(exe.grad_dict), snapshot(exe.outputs)]
    return results


def case_backward_after_an_inference_forward(mx):
    exe = bound(mx, mlp(mx), data=(2, 3))
    exe.forward()
    exe.backward()
    return exe.grad_dict


def case_label_written_between_forward_and_backward_is_used(mx):
    """Self-training and reinforcement learning choose the label after seeing the output."""
    exe = bound(mx, mlp(mx), data=(4, 3))
    out = exe.forward(is_train=True)[0]
    exe.arg_dict["softmax_label"][:] = out.argmin(axis=1)
    exe.backward()
    return exe.grad_dict


# Auxiliary states


def case_moving_statistics_change_only_in_training(mx):
    results = {}
    for name, options in {"default": {}, "momentum": {"momentum": 0.5}, "frozen": {"use_global_stats": True}}.items():
        exe = bound(mx, conv_bn(mx, **options), data=(2, 2, 3, 3))
        steps = [snapshot(exe.forward(is_train=False)), moving_stats(mx, exe)]
        for _ in range(2):
            exe.forward(is_train=True)
            exe.backward(uniform(mx, 1, 2, 3, 2, 2))
        results[name] = steps + [moving_stats(mx, exe), snapshot(exe.grad_dict), snapshot(exe.forward(is_train=False))]
    return results


def case_moving_statistics_change_in_backward_not_forward(mx):
    """True of MXNet on the CPU. Its cuDNN kernel makes the change in forward."""
    exe = bound(mx, conv_bn(mx), data=(2, 2, 3, 3))
    exe.forward(is_train=True, data=uniform(mx, 1, 2, 2, 3, 3))
    exe.forward(is_train=True, data=uniform(mx, 2, 2, 2, 3, 3))
    after_forwards = moving_stats(mx, exe)
    exe.backward(uniform(mx, 3, 2, 3, 2, 2))
    return [after_forwards, moving_stats(mx, exe)]


def case_callers_aux_arrays_are_written(mx):
    mean, var = mx.nd.zeros((3,)), mx.nd.ones((3,))
    args = [uniform(mx, 0, 4, 3), mx.nd.ones((3,)), mx.nd.zeros((3,))]
    exe = mx.sym.BatchNorm(mx.sym.var("x")).bind(
        mx.cpu(), args, [mx.nd.zeros_like(a) for a in args], aux_states=[mean, var]
    )
    exe.forward(is_train=True)
    exe.backward(uniform(mx, 1, 4, 3))
    mx.nd.waitall()
    return [mean, var, exe.outputs, exe.grad_arrays]


# Reshaping, copying, monitoring


def case_reshape_shares_parameters_and_their_gradients(mx):
    exe = bound(mx, mlp(mx), data=(4, 3))
    small = exe.reshape(data=(2, 3), softmax_label=(2,))
    exe.arg_dict["fc1_bias"][:] = 1
    small.forward(is_train=True, data=uniform(mx, 1, 2, 3), softmax_label=mx.nd.array([2, 0]))
    small.backward()
    results = [snapshot(small.outputs), exe.grad_dict["fc2_weight"].asnumpy()]
    big = exe.reshape(allow_up_sizing=True, data=(5, 3), softmax_label=(5,))
    results.append(snapshot(big.forward(data=uniform(mx, 2, 5, 3))))
    return results + [
        raises(lambda: exe.reshape(data=(5, 3), softmax_label=(5,))),
        raises(lambda: exe.reshape(data=(4, 2))),
    ]


def case_copy_params_from_copies_and_casts(mx):
    exe = bound(mx, conv_bn(mx), data=(1, 1, 2, 2))
    held, gamma = exe.arg_dict["bn_gamma"], mx.nd.array([1, 2, 3], dtype="float64")
    exe.copy_params_from(
        {"bn_gamma": gamma, "other": gamma}, {"bn_moving_var": mx.nd.full((3,), 4)}, allow_extra_params=True
    )
    gamma[:] = 0
    return [held, exe.aux_dict, exe.forward(), raises(lambda: exe.copy_params_from({"other": gamma}))]


def case_monitor_callback_sees_every_operator_output(mx):
    exe, seen = bound(mx, mlp(mx), data=(2, 3)), []
    exe.set_monitor_callback(lambda name, _: seen.append(name.decode()))
    exe.forward(is_train=True)
    return [snapshot(exe.outputs), seen]
