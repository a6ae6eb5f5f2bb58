"""Graph JSON from every release, and JSON that is damaged."""

import json

import pytest

import mxlite as mx


def text(*nodes, heads=None, **more):
    return json.dumps({"nodes": nodes, "heads": heads or [[len(nodes) - 1, 0]], **more})


def node(op, name, *inputs, **fields):
    return {"op": op, "name": name, "inputs": [[at, 0] for at in inputs], **fields}


DATA = node("null", "data")


@pytest.mark.parametrize("field", ["param", "attr", "attrs"])
def test_attributes_load_under_each_of_their_names(field):
    dense = node("FullyConnected", "fc", 0, 1, **{field: {"num_hidden": "3", "no_bias": "True"}})
    net = mx.sym.load_json(text(DATA, node("null", "w"), dense))
    assert net.infer_shape(data=(2, 5)) == ([(2, 5), (3, 5)], [(2, 3)], [])


def test_early_multipliers_move_to_their_variables():
    notes = {"weight_lr_mult": "0.1", "ctx_group": "a", "mood": "calm"}
    dense = node("FullyConnected", "fc", 0, 1, param={"num_hidden": "3", "no_bias": "1"}, attr=notes)
    net = mx.sym.load_json(text(DATA, node("null", "w"), dense))
    assert (net.attr_dict()["w"]["__lr_mult__"], net.attr("ctx_group"), net.attr("mood")) == ("0.1", "a", "calm")
    assert mx.sym.load_json(net.tojson()).attr_dict() == net.attr_dict()


def test_states_that_an_early_graph_leaves_out_take_their_layers_notes():
    layer = node("BatchNorm", "bn", 0, 1, 2, param={}, attr={"ctx_group": "a"})
    net = mx.sym.load_json(text(DATA, node("null", "gamma"), node("null", "beta"), layer))
    assert [net.attr_dict()[name]["__ctx_group__"] for name in net.list_auxiliary_states()] == ["a", "a"]


def test_a_graph_for_a_backend_is_a_copy():
    net = mx.sym.relu(mx.sym.var("x"))
    tuned = net.get_backend_symbol("MKLDNN")
    assert tuned is not net and tuned.tojson() == net.tojson()


def test_all_missing_operators_are_listed_at_once():
    with pytest.raises(mx.MXNetError, match="lacks: Alpha, Beta"):
        mx.sym.load_json(text(DATA, node("Beta", "b", 0), node("Alpha", "a", 1)))


def test_a_deep_graph_needs_no_recursion():
    net = mx.sym.var("x")
    for _ in range(5000):
        net = net + 1
    loaded = mx.sym.load_json(net.tojson())
    assert (len(loaded.get_internals()), loaded.infer_shape(x=(2,))[1]) == (5001, [(2,)])


def test_mixed_precision_casts_are_left_out_unless_asked_for():
    net = mx.sym.relu(mx.sym.amp_cast(mx.sym.var("x"), dtype="float16"))
    assert ["amp_cast" in net.tojson(remove) for remove in (True, False)] == [False, True]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "not valid JSON"),
        ("[]", "'nodes' should be a list"),
        ("[" * 100_000, "nested too deeply"),
        (text(DATA, node("relu", "r", 1)), "does not come before"),
        (text(DATA, heads=[[0, 1]]), "data does not have"),
        (text(DATA, node("elemwise_add", "sum", 0)), "has 1 inputs, but it takes 2"),
        (text(DATA, node("Activation", "act", 0, attrs={"act_typ": "relu"})), "act .*Did you mean 'act_type'"),
        (text(DATA, node("split", "s", 0, attrs={"num_outputs": str(10**10)})), "at most"),
    ],
    ids=range(8),
)
def test_a_damaged_file_is_named_with_its_cause(content, cause, tmp_path):
    (tmp_path / "net.json").write_text(content)
    with pytest.raises(mx.MXNetError, match=f"net.json.*{cause}"):
        mx.sym.load(tmp_path / "net.json")
