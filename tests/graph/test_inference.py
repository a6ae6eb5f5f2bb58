"""Shapes that are partly known, left open, or follow NumPy."""

import json

import pytest

import mxlite as mx
from mxlite import nd, sym


def test_a_convolutions_input_follows_from_its_output_where_there_is_no_stride():
    def data_shape(**options):
        layer = sym.Convolution(sym.var("a", shape=(0, 10, 0, 0)), num_filter=5, kernel=(3, 3), **options)
        return (layer + sym.var("b", shape=(4, 0, 32, 32))).infer_shape_partial()[0][0]

    assert data_shape() == (4, 10, 34, 34)
    assert data_shape(stride=(2, 1), pad=(1, 1), dilate=(1, 2)) == (4, 10, 0, 34)


def test_a_slice_of_an_unknown_size_is_unknown():
    data = sym.var("a", shape=(0, 20))
    assert sym.slice(data, begin=(None, 3), end=(5, 10)).infer_shape_partial()[1] == [(0, 7)]
    assert sym.slice_axis(data, axis=0, begin=0, end=5).transpose().infer_shape_partial()[1] == [(20, 0)]


@pytest.mark.parametrize(
    ("made", "values"),
    [(sym.ones((-1,)), [2] * 4), (sym.arange(2, step=2, repeat=2, infer_range=True), [3, 3, 5, 5])],
    ids=["ones", "arange"],
)
def test_a_graph_fills_in_the_size_of_what_it_creates(made, values):
    assert (sym.var("a") + made).eval(a=nd.ones(4))[0].asnumpy().tolist() == values


def test_arrays_without_elements_can_be_bound():
    assert sym.concat(sym.var("a"), sym.var("b"), dim=0).eval(a=nd.ones((0, 2)), b=nd.ones((1, 2)))[0].shape == (1, 2)
    assert (sym.var("a") + 1).eval(a=nd.ones((0, 2)))[0].shape == (0, 2)


@mx.util.use_np_shape
def test_under_numpy_shapes_no_axes_and_no_elements_are_real():
    made = nd.ones(4)[0], nd.array(3), nd.random.uniform(shape=()), *sym.zeros(()).eval(), nd.ones(2).sum()
    assert [array.shape for array in made] == [(), (), (), (), (1,)]
    assert sym.ones((0, 3)).eval()[0].shape == (0, 3)
    assert (sym.var("a") + 1).infer_shape(a=(0, 3))[1] == [(0, 3)]
    assert (sym.var("a", shape=()) + 1).infer_shape()[1] == [()]
    assert (sym.var("a") + 1).simple_bind(mx.cpu(), a=(0, 3)).forward()[0].shape == (0, 3)
    assert sym.transpose(sym.var("a")).infer_shape_partial(a=(-1, 3))[1] == [(3, -1)]


def test_a_graph_says_whether_its_zeros_are_sizes():
    old = sym.var("a", shape=(0, 3)).tojson()
    with mx.np_shape():
        new = sym.var("a", shape=(0, 3)).tojson()
        assert [sym.load_json(text).infer_shape_partial()[0] for text in (old, new)] == [[(-1, 3)], [(0, 3)]]
    assert ["is_np_shape" in json.loads(text)["attrs"] for text in (old, new)] == [False, True]


def test_a_mismatch_after_an_old_graphs_pooling_names_the_convention():
    def node(op, name, inputs=(), **param):
        return {"op": op, "param": param, "name": name, "inputs": [[at, 0] for at in inputs]}

    pool = node("Pooling", "pool", [0], kernel="(3,3)", stride="(2,2)")
    nodes = [node("null", "data"), node("null", "other"), pool, node("Concat", "both", [1, 2], num_args="2")]
    net = sym.load_json(json.dumps({"nodes": nodes, "heads": [[3, 0]]}))
    with pytest.raises(mx.MXNetError, match=r"both \(Concat\).*give pool .*pooling_convention"):
        net.infer_shape(data=(1, 1, 8, 8), other=(1, 1, 4, 4))
