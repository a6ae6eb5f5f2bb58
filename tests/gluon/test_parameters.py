import copy
import pickle

import numpy as np
import pytest

import mxlite as mx
from mxlite import gluon
from mxlite.gluon import nn


def mlp(prefix=None, hidden=3):
    net = nn.HybridSequential(prefix=prefix)
    with net.name_scope():
        net.add(nn.Dense(hidden, in_units=2), nn.Dense(1, in_units=hidden))
    net.initialize()
    return net


def values(net):
    return [param.data().asnumpy().tolist() for param in net.collect_params().values()]


def test_the_first_input_settles_a_deferred_shape():
    layer = nn.Dense(2)
    layer.initialize(mx.init.Constant(3))
    with pytest.raises(gluon.DeferredInitializationError, match="in_units"):
        layer.weight.data()
    assert layer(mx.nd.ones((1, 4))).asnumpy().tolist() == [[12, 12]]
    assert layer.weight.shape == (2, 4)


def test_an_initializer_of_a_whole_block_leaves_biases_and_ignores_names():
    block = nn.Dense(1, in_units=1)
    odd = block.params.get("anything", shape=(1,))
    block.initialize("ones")
    assert [p.data().asscalar() for p in (block.weight, block.bias, odd)] == [1, 0, 1]


def test_set_data_writes_into_the_live_array_of_every_context():
    param = gluon.Parameter("w", shape=(2,))
    param.initialize(ctx=[mx.cpu(0), mx.cpu(1)])
    live = param.list_data()
    param.set_data(np.array([1.0, 2.0]))
    assert [array.asnumpy().tolist() for array in live] == [[1, 2], [1, 2]]
    assert [array.context for array in param.list_grad()] == [mx.cpu(0), mx.cpu(1)]


def test_freezing_frees_the_gradient_and_thawing_restores_it():
    param = mlp()[0].weight
    param.grad_req = "null"
    assert param.data().grad is None
    param.grad_req = "add"
    assert param.data().grad_req == "add"


def test_constants_and_running_statistics_cannot_be_thawed():
    block = nn.BatchNorm(in_channels=1)
    table = block.params.get_constant("table", [1, 2])
    block.collect_params().setattr("grad_req", "add")
    assert [p.grad_req for p in (table, block.running_mean, block.gamma)] == ["null", "null", "add"]


@pytest.mark.parametrize(
    ("action", "error", "words"),
    [
        (lambda p: gluon.Parameter("w", shape=(1,)).data(), mx.MXNetError, "initialize"),
        (lambda p: gluon.Parameter("w", shape=(0,)).initialize(), ValueError, "allow_deferred_init"),
        (lambda p: gluon.Parameter("w", grad_req="wrte"), ValueError, "Did you mean 'write'"),
        (lambda p: p.set_data(mx.nd.ones((9, 9))), mx.MXNetError, r"\(3, 2\), not \(9, 9\)"),
        (lambda p: p.data(mx.cpu(3)), mx.MXNetError, r"cpu\(0\).*cpu\(3\)"),
        (lambda p: mlp("a_").collect_params()["a_dense0_wieght"], KeyError, "a_dense0_weight"),
        (lambda p: mlp("a_").collect_params().update(mlp("a_").collect_params()), mx.MXNetError, "prefixes"),
        (lambda p: nn.Dense(1).initialize(mx.init.Xavier), TypeError, r"Xavier\(\)"),
    ],
)
def test_mistakes_are_named(action, error, words):
    with pytest.raises(error, match=words):
        action(mlp()[0].weight)


@pytest.mark.parametrize(
    "save",
    [
        lambda net, path: net.save_parameters(path),
        lambda net, path: net.save_params(path),
        lambda net, path: net.collect_params().save(path),
    ],
)
def test_files_load_however_their_keys_are_named(save, tmp_path):
    source, target = mlp("net_"), mlp("net_")
    save(source, tmp_path / "net.params")
    target.load_parameters(tmp_path / "net.params")
    assert values(target) == values(source)


def test_a_load_that_fails_changes_nothing(tmp_path):
    net = mlp()
    before = values(net)
    arrays = {"0.weight": (3, 2), "0.bias": (3,), "1.weight": (1, 9), "1.bias": (1,)}
    mx.nd.save(tmp_path / "bad.params", {key: mx.nd.ones(shape) for key, shape in arrays.items()})
    with pytest.raises(mx.MXNetError, match=r"bad.params.*\(1, 3\), not \(1, 9\)"):
        net.load_parameters(tmp_path / "bad.params")
    assert values(net) == before


def test_a_load_that_matches_nothing_is_refused():
    with pytest.raises(mx.MXNetError, match="Nothing can be loaded"):
        mlp().collect_params().load_dict({"arg:other": mx.nd.ones(1)}, allow_missing=True, ignore_extra=True)


@pytest.mark.parametrize(("source", "dtype"), [("current", np.float32), ("saved", np.float16)])
def test_dtypes_that_differ_need_cast_dtype(source, dtype, tmp_path):
    half, net = mlp(), mlp()
    half.cast("float16")
    half.save_parameters(tmp_path / "half.params")
    with pytest.raises(mx.MXNetError, match="cast_dtype"):
        net.load_parameters(tmp_path / "half.params")
    net.load_parameters(tmp_path / "half.params", cast_dtype=True, dtype_source=source)
    assert (net[0].weight.data().dtype, net[0].weight.grad().dtype, values(net)) == (dtype, dtype, values(half))


def test_a_shared_parameter_can_be_stored_once(tmp_path):
    def tied():
        net, first = nn.Sequential(), nn.Dense(2, in_units=2, use_bias=False)
        net.add(first, nn.Dense(2, use_bias=False, params=first.params))
        return net

    source, target = tied(), tied()
    source.initialize()
    source.save_parameters(tmp_path / "tied.params", deduplicate=True)
    target.load_parameters(tmp_path / "tied.params")
    assert len(mx.nd.load(tmp_path / "tied.params")) == 1
    assert values(target) == values(source)


def test_saving_averages_copies_that_differ(tmp_path):
    layer = nn.Dense(1, in_units=1)
    layer.initialize(ctx=[mx.cpu(0), mx.cpu(1)])
    layer.bias.data(mx.cpu(1))[:] = 4
    layer.save_parameters(tmp_path / "mean.params")
    assert mx.nd.load(tmp_path / "mean.params")["bias"].asscalar() == 2


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
def test_a_copy_of_a_hybridized_block_has_its_own_values_and_gradients(clone):
    net, x = mlp(), mx.nd.ones((1, 2))
    net.hybridize()
    expected = net(x).asscalar()
    twin = clone(net)
    net[1].bias.set_data([5])
    with mx.autograd.record():
        y = twin(x)
    y.backward()
    assert y.asscalar() == pytest.approx(expected)
    assert (twin[1].bias.grad().asscalar(), net[1].bias.grad().asscalar()) == (1, 0)


class Named(gluon.HybridBlock):
    """Registers its children under their own names, which differ from one instance to the next."""

    def __init__(self, *layers):
        super().__init__()
        for layer in layers:
            self.register_child(layer, layer.name)

    def hybrid_forward(self, F, x):
        return F.add_n(*(layer(x) for layer in self._children.values()))


def test_a_saved_block_loads_into_one_with_the_same_tree(tmp_path):
    saved, loaded = (Named(nn.Dense(2), nn.Dense(2, "tanh")) for _ in range(2))
    saved.initialize()
    saved.hybridize()
    wanted = saved(mx.nd.ones((1, 3))).asnumpy()
    saved.save(tmp_path / "net")
    loaded.load(tmp_path / "net")
    assert loaded._active and np.array_equal(loaded(mx.nd.ones((1, 3))).asnumpy(), wanted)
    with pytest.raises(mx.MXNetError, match="another network.*batchnorm2"):
        Named(nn.Dense(2), nn.BatchNorm()).load(tmp_path / "net")
    (tmp_path / "net-model.json").write_text("[")
    with pytest.raises(mx.MXNetError, match="net-model.json is damaged"):
        loaded.load(tmp_path / "net")
