import numpy as np
import pytest
from small_networks import TWO_DEVICES, X, Y, batches, fitted, scores, weights

import mxlite as mx
from mxlite.gradients import detect_anomaly


def named(F, name):
    return {"name": name} if F is mx.sym else {}


def forward_fault(F, x):
    """The infinity is gone again by the end."""
    return F.tanh(F.log(F.relu(x, **named(F, "cut")), **named(F, "culprit")))


def backward_fault(F, x):
    return 2 * F.sqrt(F.relu(x, **named(F, "cut")), **named(F, "culprit"))


def on_executor(function, x):
    executor = function(mx.sym, mx.sym.var("x")).bind(mx.cpu(), [x], [mx.nd.zeros_like(x)])
    executor.forward(is_train=True)
    executor.backward(mx.nd.ones_like(x))


def as_a_loss(function, x):
    executor = mx.sym.MakeLoss(function(mx.sym, mx.sym.var("x"))).bind(mx.cpu(), [abs(x) + 1], [mx.nd.zeros_like(x)])
    for values in (abs(x) + 1, x):
        executor.forward(is_train=True, x=values)
        executor.backward()


def on_the_tape(function, x, hybridize=False):
    block = mx.gluon.nn.HybridLambda(function, prefix="outer_")
    block.hybridize(hybridize)
    x.attach_grad()
    with mx.autograd.record():
        y = block(x).sum()
    y.backward()


@pytest.mark.parametrize(
    ("run", "layer"),
    [
        (on_executor, "culprit"),
        (as_a_loss, "culprit"),
        (on_the_tape, "outer"),
        (lambda function, x: on_the_tape(function, x, hybridize=True), "culprit"),
    ],
)
@pytest.mark.parametrize(
    ("function", "message"),
    [
        (forward_fault, r"\(log\) gave NaN or infinity in the forward pass. Of its inputs, \w+ is finite"),
        (backward_fault, r"\(sqrt\) gave NaN or infinity in the backward pass.* reached it is finite"),
    ],
)
def test_the_first_operator_is_named(run, layer, function, message, tier):
    with detect_anomaly():
        run(function, mx.nd.array([[1, 2]]))
        with pytest.raises(mx.MXNetError, match=f"{layer} {message}"):
            run(function, mx.nd.array([[1, 0]]))
    run(function, mx.nd.array([[1, 0]]))


def test_an_operator_says_which_of_its_inputs_were_finite():
    left, right = mx.nd.ones((2, 2)), mx.nd.array([[1, 1], [np.inf, 1]])
    message = r"dot .* lhs is finite; rhs is not finite \(inf in row 1, at \(1, 0\)\)"
    with detect_anomaly(), pytest.raises(mx.MXNetError, match=message):
        mx.nd.dot(left, right)


def test_a_gradient_that_is_not_wanted_is_no_anomaly():
    x, constant = mx.sym.var("x"), mx.sym.var("constant")
    executor = (x * mx.sym.sqrt(constant)).bind(mx.cpu(), [mx.nd.ones(2), mx.nd.zeros(2)], {"x": mx.nd.ones(2)})
    with detect_anomaly():
        executor.forward(is_train=True)
        executor.backward(mx.nd.ones(2))
        assert not executor.grad_dict["x"].asnumpy().any()
        executor.forward(is_train=True)
        with pytest.raises(mx.MXNetError, match="the gradient that reached .*mul.* holds NaN"):
            executor.backward(mx.nd.array([1, np.nan]))


def test_a_programs_own_gradient_is_examined():
    class Broken(mx.autograd.Function):
        def forward(self, x):
            return x + 1

        def backward(self, head):
            return mx.nd.array([np.nan])

    x = mx.nd.ones(1)
    x.attach_grad()
    with detect_anomaly(), pytest.raises(mx.MXNetError, match="a Function gave NaN or infinity in the backward pass"):
        with mx.autograd.record():
            y = Broken()(x)
        y.backward()


@pytest.mark.parametrize("options", [{}, {"context": TWO_DEVICES}, {"accumulate": 2}])
def test_fit_names_the_epoch_the_batch_and_the_row(options):
    holed = X.copy()
    holed[13, 1] = np.nan
    message = (
        r"Epoch 0, batch 1: fc1 \(FullyConnected\).* data is not finite.*fc1_weight is finite.* row 13 of the data"
    )
    with detect_anomaly(), pytest.raises(mx.MXNetError, match=message):
        fitted(mx.io.NDArrayIter(holed, Y, 8), **options)
    with detect_anomaly(), pytest.raises(mx.MXNetError, match="row 13 of the data"):
        fitted(mx.io.NDArrayIter(holed, Y, 8, shuffle=True), **options)
    with detect_anomaly(), pytest.raises(mx.MXNetError, match="Validation after epoch 0.* row 13 of the data"):
        fitted(eval_data=mx.io.NDArrayIter(holed, Y, 8), **options)


def test_the_numbers_stay_the_same():
    def run():
        mx.random.seed(1)
        net = mx.sym.SoftmaxOutput(scores(dropout=0.5), name="softmax")
        return [value.tolist() for value in weights(fitted(batches(), net, num_epoch=2)).values()]

    with mx.engine.compiling("never"):
        with detect_anomaly():
            watched = run()
        assert watched == run()
