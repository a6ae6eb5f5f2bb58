"""Operators written in Python: under autograd, in graphs and in hybridized blocks."""

import numpy as np
import pytest

import mxlite as mx
from mxlite.operator import CustomOp, CustomOpProp, NDArrayOp, NumpyOp, register


class Product(CustomOp):
    """Gives `scale * left * right` and the sum of `left`, and counts its training passes."""

    def __init__(self, scale):
        self.scale = scale

    def forward(self, is_train, req, in_data, out_data, aux):
        self.assign(out_data[0], req[0], self.scale * in_data[0].asnumpy() * in_data[1].asnumpy())
        self.assign(out_data[1], req[1], in_data[0].sum())
        aux[0][:] += is_train

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        Product.requests = req
        self.assign(in_grad[0], req[0], self.scale * out_grad[0] * in_data[1])
        self.assign(in_grad[0], "add", out_grad[1].asnumpy())
        self.assign(in_grad[1], req[1], self.scale * out_grad[0] * in_data[0])


@register("product")
class ProductProp(CustomOpProp):
    def __init__(self, scale="1"):
        super().__init__()
        self.scale = int(scale.strip())

    def list_arguments(self):
        return ["left", "right"]

    def list_outputs(self):
        return ["product", "total"]

    def list_auxiliary_states(self):
        return ["passes"]

    def infer_shape(self, in_shape):
        return [in_shape[0], [in_shape[0][0]]], [in_shape[0], (1,)], [(1,)]

    def create_operator(self, ctx, in_shapes, in_dtypes):
        return Product(self.scale)


def define(need_top_grad=True, **methods):
    """Register an identity with some methods replaced, and return the keywords that select it."""

    class Both(CustomOpProp, CustomOp):
        def __init__(self):
            super().__init__(need_top_grad)

        def create_operator(self, ctx, in_shapes, in_dtypes):
            return self

        def forward(self, is_train, req, in_data, out_data, aux):
            self.assign(out_data[0], req[0], in_data[0])

    register("variant")(type("Variant", (Both,), methods))
    return {"op_type": "variant"}


def listed(*arrays):
    return [array.asnumpy().tolist() for array in arrays]


def through_nd(options):
    data = mx.nd.array([1, 2])
    data.attach_grad()
    with mx.autograd.record():
        output = mx.nd.Custom(data, **options)
    output.backward()
    return output, data.grad


def through_sym(options):
    executor = mx.sym.Custom(mx.sym.var("x"), **options).simple_bind(mx.cpu(), x=(2,))
    executor.forward(is_train=True, x=mx.nd.array([1, 2]))
    executor.backward(mx.nd.ones(2))
    return executor.outputs[0], executor.grad_dict["x"]


def test_autograd_sees_the_users_gradient_and_aux_states_change_in_place():
    left, right, passes = mx.nd.array([1, 2]), mx.nd.array([3, 4]), mx.nd.zeros(1)
    left.attach_grad()
    with mx.autograd.record():
        product, total = mx.nd.Custom(2 * left, right, passes, op_type="product", scale=5)
        loss = product.sum() + total
    loss.backward()
    assert listed(product, total, left.grad, passes) == [[30, 80], [6], [32, 42], [1]]
    assert Product.requests == ["write", "null"]
    mx.nd.Custom(left=left, right=right, passes=passes, op_type="product")
    assert passes.asscalar() == 1


def test_graph_creates_the_missing_inputs_and_accumulates_gradients():
    net = mx.sym.Custom(left=2 * mx.sym.var("x"), op_type="product", scale=5, name="p", lr_mult=2)
    assert "num_args" not in net.tojson()
    net = mx.sym.load_json(net.tojson())
    assert (net.list_arguments(), net.list_auxiliary_states()) == (["x", "p_right"], ["p_passes"])
    assert net.list_outputs() == ["p_product", "p_total"]
    executor = net.simple_bind(mx.cpu(), x=(2,), grad_req={"x": "add", "p_right": "null"})
    for _ in range(2):
        executor.forward(is_train=True, x=mx.nd.array([1, 2]), p_right=mx.nd.array([3, 4]))
        executor.backward([mx.nd.ones(2), mx.nd.ones(1)])
    assert listed(*executor.outputs, executor.grad_dict["x"], *executor.aux_arrays) == [[30, 80], [6], [64, 84], [2]]
    assert Product.requests == ["write", "null"]


def test_hybridized_block_calls_the_operator_on_every_pass():
    class Square(mx.gluon.HybridBlock):
        def hybrid_forward(self, F, x):
            return 3 * F.Custom(x + 1, **options)

    def forward(self, is_train, req, in_data, out_data, aux):
        out_data[0][:] = in_data[0] ** 2

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        in_grad[0][:] = 2 * in_data[0] * out_grad[0]

    options, block = define(forward=forward, backward=backward), Square()
    block.hybridize()
    for value in (1, 2):
        data = mx.nd.array([value])
        data.attach_grad()
        with mx.autograd.record():
            output = block(data)
        output.backward()
        assert listed(output, data.grad) == [[3 * (value + 1) ** 2], [6 * (value + 1)]]


@pytest.mark.parametrize("need_top_grad", [False, True])
def test_only_a_loss_needs_no_head_gradient(need_top_grad):
    options = define(need_top_grad, backward=lambda self, req, in_grad, **_: self.assign(in_grad[0], req[0], 7))
    executor = mx.sym.Custom(2 * mx.sym.var("x"), **options).simple_bind(mx.cpu(), x=(2,))
    executor.forward(is_train=True)
    if need_top_grad:
        with pytest.raises(mx.MXNetError, match="head gradient|out_grads"):
            executor.backward()
    else:
        executor.backward()
        assert listed(executor.grad_dict["x"]) == [[14, 14]]


def test_each_binding_keeps_one_operator_made_from_its_own_shapes():
    made = []

    def infer_shape(self, in_shape):
        self.size = in_shape[0][0]
        return in_shape, [(self.size / 2,)]

    def create_operator(self, ctx, in_shapes, in_dtypes):
        made.append((self.size, in_shapes, in_dtypes))
        return CustomOp()

    options = define(infer_shape=infer_shape, create_operator=create_operator, infer_type=lambda _, t: (t, ["int32"]))
    net = mx.sym.Custom(mx.sym.var("x"), **options)
    executors = [net.simple_bind(mx.cpu(), x=(size,)) for size in (2, 4)]
    outputs = [executor.forward()[0] for executor in executors * 2]
    assert made == [(2, [[2]], [0]), (4, [[4]], [0])]
    assert listed(*outputs[:2]) == [[0], [0, 0]] and outputs[0].dtype == np.int32
    assert net.infer_shape_partial()[1] in ([()], [None])


@pytest.mark.parametrize("through", [through_nd, through_sym])
@pytest.mark.parametrize(
    "method", ["list_outputs", "infer_shape", "infer_type", "create_operator", "forward", "backward"]
)
def test_users_exception_reaches_the_caller_intact(method, through):
    mine = ValueError("mine")

    def fail(self, *args, **kwargs):
        raise mine

    with pytest.raises(ValueError) as caught:
        through(define(**{method: fail}))
    assert caught.value is mine and caught.traceback[-1].name == "fail"
    assert not mx.autograd.is_recording() and not mx.autograd.is_training()
    assert listed(*through(define())) == [[1, 2], [0, 0]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (lambda: {"op_type": "prodcut"}, "Did you mean 'product'"),
        (lambda: {}, "'op_type' is required"),
        (lambda: {"op_type": "product", "scales": 2}, "unexpected keyword argument 'scales'"),
        (lambda: {"op_type": "product"}, "'right' is required"),
        (lambda: define(infer_shape=lambda _, shapes: None), "must return lists"),
        (lambda: define(infer_shape=lambda _, shapes: (shapes, [])), r"one item for each of \['output'\]"),
        (lambda: define(infer_shape=lambda _, shapes: ([(3,)], shapes)), r"data has shape \(2,\).* gives \(3,\)"),
        (lambda: define(infer_shape=lambda _, shapes: (shapes, shapes[0])), "which is no shape"),
        (lambda: define(create_operator=lambda *_: None), "must return a CustomOp"),
    ],
)
def test_mistakes_in_a_definition_are_explained(options, message):
    with pytest.raises(mx.MXNetError, match=message):
        through_nd(options())


@pytest.mark.parametrize(("base", "kind"), [(NumpyOp, np.ndarray), (NDArrayOp, mx.nd.NDArray)])
def test_early_interfaces_still_run(base, kind):
    class Residual(base):
        def list_arguments(self):
            return ["data", "label"]

        def infer_shape(self, in_shape):
            return [in_shape[0]] * 2, [in_shape[0]]

        def backward(self, out_grad, in_data, out_data, in_grad):
            assert isinstance(in_data[0], kind)
            in_grad[0][:] = out_data[0] - in_data[1]

    executor = Residual(need_top_grad=False)(data=mx.sym.var("x"), name="loss").simple_bind(mx.cpu(), x=(2,))
    executor.forward(is_train=True, x=mx.nd.array([5, 7]), loss_label=mx.nd.array([1, 2]))
    executor.backward()
    assert listed(executor.outputs[0], executor.grad_dict["x"]) == [[5, 7], [4, 5]]


def test_registry_can_be_listed():
    assert {"Custom", "Softmax"} <= set(mx.operator.get_all_registered_operators())
    assert mx.operator.get_operator_arguments("Activation")[:2] == (2, ["data", "act_type"])
