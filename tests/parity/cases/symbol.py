"""Building, naming, inspecting and serializing Symbol graphs."""

import copy
import json
import pickle

import numpy as np


def raises(action):
    try:
        action()
    except Exception:
        return True
    return False


def mlp(mx):
    net = mx.sym.FullyConnected(mx.sym.Variable("data"), num_hidden=5, name="fc1")
    net = mx.sym.Activation(net, act_type="tanh", name="act")
    net = mx.sym.FullyConnected(net, num_hidden=3, name="fc2")
    return mx.sym.SoftmaxOutput(net, name="softmax")


def convnet(mx):
    net = mx.sym.Convolution(
        mx.sym.Variable("data"), kernel=(3, 3), pad=(1, 1), num_filter=4, no_bias=True, name="conv"
    )
    net = mx.sym.BatchNorm(net, fix_gamma=False, name="bn")
    net = mx.sym.Pooling(net, kernel=(2, 2), stride=(2, 2), pool_type="max", name="pool")
    net = mx.sym.FullyConnected(net, num_hidden=3, name="fc")
    return mx.sym.SoftmaxOutput(net, name="softmax")


def names(sym):
    return {"args": sym.list_arguments(), "outputs": sym.list_outputs(), "aux": sym.list_auxiliary_states()}


def type_names(groups):
    return [None if group is None else [t and np.dtype(t).name for t in group] for group in groups]


def evaluate(mx, sym, **shapes):
    """Run sym for inference on fixed positive values."""
    rng = np.random.RandomState(0)
    arg_shapes, _, aux_shapes = sym.infer_shape(**shapes)
    args = [mx.nd.array(rng.uniform(0.1, 1, shape)) for shape in arg_shapes]
    aux = [mx.nd.array(rng.uniform(0.5, 1, shape)) for shape in aux_shapes]
    return [out.asnumpy() for out in sym.bind(mx.cpu(), args, aux_states=aux).forward()]


# Names


def case_unnamed_operators_are_numbered_per_type(mx):
    net = mx.sym.Convolution(mx.sym.Variable("data"), kernel=(1, 1), num_filter=2)
    net = mx.sym.Activation(mx.sym.BatchNorm(net), act_type="relu")
    net = mx.sym.FullyConnected(mx.sym.Flatten(net), num_hidden=4)
    net = mx.sym.FullyConnected(mx.sym.relu(net), num_hidden=4, name="named")
    net = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(net, num_hidden=2, no_bias=True))
    return [names(net), net.name, net.get_internals().list_outputs()]


def case_arguments_are_listed_in_depth_first_order(mx):
    a, b, shared = mx.sym.var("a"), mx.sym.var("b"), mx.sym.var("shared_weight")
    left = mx.sym.FullyConnected(b, weight=shared, num_hidden=2, name="left")
    right = mx.sym.FullyConnected(num_hidden=2, weight=shared, data=a, name="right")
    net = mx.sym.BatchNorm(mx.sym.concat(right, left, dim=1), name="bn")
    return [names(net), net.list_inputs()]


def case_missing_inputs_become_variables(mx):
    x = mx.sym.var("x")
    return [
        names(sym)
        for sym in (
            mx.sym.FullyConnected(num_hidden=2, name="fc"),
            mx.sym.Embedding(x, input_dim=4, output_dim=2, name="embed"),
            mx.sym.Deconvolution(x, kernel=(2, 2), num_filter=2, name="up"),
            mx.sym.LeakyReLU(x, act_type="prelu", name="prelu"),
            mx.sym.LayerNorm(x, name="ln"),
            mx.sym.Dropout(x, name="drop"),
            mx.sym.LinearRegressionOutput(x, name="reg"),
            mx.sym.RNN(x, state_size=2, num_layers=1, mode="lstm", state_outputs=True, name="rnn"),
        )
    ]


def case_prefix_and_name_manager_scopes(mx):
    x = mx.sym.var("x")
    before = mx.sym.FullyConnected(x, num_hidden=2)
    with mx.name.Prefix("enc_"):
        inside = mx.sym.FullyConnected(mx.sym.FullyConnected(mx.sym.var("y"), num_hidden=2), num_hidden=2, name="out")
    with mx.name.NameManager():
        fresh = mx.sym.FullyConnected(x, num_hidden=2)
    after = mx.sym.FullyConnected(x, num_hidden=2)
    return [names(sym) for sym in (before, inside, fresh, after)]


# Inference


def case_infer_shape_fills_weights_labels_and_aux(mx):
    return [
        mlp(mx).infer_shape(data=(7, 4)),
        mlp(mx).infer_shape(data=(7, 2, 3)),
        convnet(mx).infer_shape(data=(2, 3, 6, 4)),
    ]


def case_infer_label_shapes_of_loss_layers(mx):
    x = mx.sym.var("x")
    table = [
        (mx.sym.SoftmaxOutput(x), (4, 3)),
        (mx.sym.SoftmaxOutput(x, multi_output=True), (4, 3, 2, 5)),
        (mx.sym.SoftmaxOutput(x, preserve_shape=True), (4, 2, 3)),
        (mx.sym.LinearRegressionOutput(x), (4, 3)),
        (mx.sym.LinearRegressionOutput(x), (4, 1)),
        (mx.sym.LogisticRegressionOutput(x), (4, 2)),
    ]
    return [sym.infer_shape(x=shape) for sym, shape in table]


def case_infer_shape_flows_backwards_through_elementwise_operators(mx):
    """The state's shape is known only from what its projection is added to."""
    x, state = mx.sym.var("x"), mx.sym.var("state", shape=(0, 6))
    mixed = mx.sym.FullyConnected(x, num_hidden=4, name="i2h") + mx.sym.FullyConnected(state, num_hidden=4, name="h2h")
    net = mixed * mx.sym.tanh(mx.sym.var("gate"))
    return [net.list_arguments(), net.infer_shape(x=(3, 2))]


def case_zero_means_an_unknown_dimension(mx):
    a, b = mx.sym.var("a", shape=(0, 3)), mx.sym.var("b", shape=(2, 0))
    padded = mx.sym.var("x") + mx.sym.ones(shape=(0, 3))
    return [(a + b).infer_shape(), padded.infer_shape(x=(5, 3)), evaluate(mx, padded, x=(2, 3))]


def case_infer_shape_partial_reports_what_it_can(mx):
    known = mx.sym.FullyConnected(mx.sym.var("a"), num_hidden=4, name="fa")
    unknown = mx.sym.FullyConnected(mx.sym.var("b"), num_hidden=2, name="fb")
    net = mx.sym.Group([known, unknown])
    return [net.infer_shape_partial(a=(3, 5)), known.infer_shape_partial(a=(0, 5)), net.infer_shape(a=(3, 5))]


def case_inconsistent_shapes_raise(mx):
    a, b = mx.sym.var("a"), mx.sym.var("b")
    return {
        "wrong weight": raises(lambda: mlp(mx).infer_shape(data=(2, 4), fc1_weight=(5, 3))),
        "plus does not broadcast": raises(lambda: (a + b).infer_shape(a=(2, 3), b=(1, 3))),
        "broadcast_add does": raises(lambda: mx.sym.broadcast_add(a, b).infer_shape(a=(2, 3), b=(1, 3))),
    }


def case_infer_type(mx):
    half = mx.sym.FullyConnected(mx.sym.Cast(mx.sym.var("data"), dtype="float16"), num_hidden=2, name="fc")
    declared = mx.sym.var("a", dtype="int32") + mx.sym.var("b")
    return [
        type_names(mlp(mx).infer_type(data="float64")),
        type_names(convnet(mx).infer_type(data=np.float16)),
        type_names(half.infer_type(data=np.float32)),
        type_names(declared.infer_type()),
    ]


# Composition


def case_calling_a_symbol_composes_a_copy(mx):
    body = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=4, name="body")
    head = mx.sym.FullyConnected(mx.sym.relu(mx.sym.var("features")), num_hidden=2, name="head")
    joined = head(features=body, name="joined")
    a, b = mx.sym.var("a"), mx.sym.var("b")
    swapped = (a - b)(a=mx.sym.var("p") * 2, b=a)
    return [
        names(joined),
        names(head),
        evaluate(mx, joined, data=(2, 3)),
        names(swapped),
        evaluate(mx, swapped, p=(2,)),
    ]


def case_group_and_output_selection(mx):
    x = mx.sym.var("x")
    parts = mx.sym.split(x, num_outputs=3, axis=1, name="parts")
    group = mx.sym.Group([mx.sym.exp(x, name="e"), parts, x])
    return {
        "outputs": group.list_outputs(),
        "len": [len(group), len(parts), len(x)],
        "group has no name": group.name,
        "picked": [group[2].list_outputs(), group["e_output"].name, group[1:3].list_outputs()],
        "iterated": [part.list_outputs() for part in parts],
        "values": evaluate(mx, group, x=(2, 3)),
        "bad index": [raises(lambda: group[5]), raises(lambda: group["missing_output"])],
        "several outputs as one input": raises(lambda: mx.sym.relu(parts)),
    }


def case_get_internals_cuts_a_network(mx):
    internals = convnet(mx).get_internals()
    features = internals["pool_output"]
    shapes = dict(zip(internals.list_outputs(), internals.infer_shape(data=(2, 3, 4, 4))[1]))
    return [internals.list_outputs(), shapes, names(features), evaluate(mx, features, data=(1, 2, 4, 4))]


def case_get_children(mx):
    net = mlp(mx)
    children = net.get_children()
    return [children.list_outputs(), children[0].get_children().list_outputs(), mx.sym.var("x").get_children()]


def case_operator_overloads(mx):
    a, b = mx.sym.var("a"), mx.sym.var("b")
    arithmetic = [a + b, a - b, a * b, a / b, a**b, a % b, a + 1, 1 - a, 2 * a, a / 4, 3 / a, a**2, a % 0.25, -a]
    comparisons = [a > b, a >= 0.5, a < b, a <= 0.5, a == b, a != b]
    group = mx.sym.Group(arithmetic + comparisons)
    return [group.list_outputs(), evaluate(mx, group, a=(4,), b=(4,)), raises(lambda: bool(a))]


def case_fluent_methods(mx):
    x = mx.sym.var("x")
    group = mx.sym.Group(
        [x.reshape((0, -1)).sum(axis=1), x.transpose().flatten(), x.clip(0.3, 0.6).mean(), x.astype("int32")]
    )
    return [group.list_outputs(), evaluate(mx, group, x=(2, 3, 2))]


# Attributes


def case_variable_attributes(mx):
    w = mx.sym.var(
        "w", shape=(2, 3), lr_mult=0.5, wd_mult=0, dtype="float16", init=mx.init.Constant(2), attr={"__note__": "x"}
    )
    attrs = w.list_attr()
    attrs["__init__"] = json.loads(attrs["__init__"])
    return [attrs, w.attr("__lr_mult__"), w.attr("absent"), raises(lambda: mx.sym.var("v", attr={"__n__": 1}))]


def case_attr_scopes_nest_and_reach_created_weights(mx):
    with mx.AttrScope(__stage__="outer", __owner__="me"):
        data = mx.sym.var("data", attr={"__owner__": "you"})
        with mx.AttrScope(__stage__="inner", lr_mult="0.1"):
            fc = mx.sym.FullyConnected(data, num_hidden=2, name="fc")
    out = mx.sym.relu(fc, name="out")
    attrs = out.attr_dict()
    keys = ("__stage__", "__owner__", "__lr_mult__")
    found = {
        name: [attrs.get(name, {}).get(key) for key in keys] for name in ("data", "fc", "fc_weight", "fc_bias", "out")
    }
    return [found, fc.attr("num_hidden"), fc.attr("lr_mult")]


# Serialization


def case_json_structure(mx):
    graph = json.loads(convnet(mx).tojson())
    nodes = [[node["op"], node["name"], [edge[:2] for edge in node["inputs"]]] for node in graph["nodes"]]
    attrs = {node["name"]: node.get("attrs", {}) for node in graph["nodes"] if node["op"] != "null"}
    return [sorted(graph), nodes, attrs, graph["arg_nodes"], graph["heads"], graph["node_row_ptr"]]


def case_json_and_file_round_trip(mx):
    net = mx.sym.Group([convnet(mx), mx.sym.split(2 - mx.sym.var("extra", lr_mult=3), num_outputs=2)[1]])
    net.save("net.json")
    loaded = [mx.sym.load_json(net.tojson()), mx.sym.load("net.json")]
    return [
        [
            names(sym),
            sym.tojson() == net.tojson(),
            sym.attr_dict()["extra"],
            evaluate(mx, sym, data=(2, 1, 4, 4), extra=(1, 4)),
        ]
        for sym in loaded
    ]


def case_json_from_early_releases_loads(mx):
    """Old files say "param", have two-element edges and leave out BatchNorm's moving statistics."""

    def node(op, name, inputs=(), **param):
        return {"op": op, "name": name, "param": param, "inputs": [[i, 0] for i in inputs], "backward_source_id": -1}

    nodes = [
        node("null", "data"),
        node("null", "fc_weight"),
        node("FullyConnected", "fc", [0, 1], num_hidden="2", no_bias="True"),
        node("null", "bn_gamma"),
        node("null", "bn_beta"),
        node("BatchNorm", "bn", [2, 3, 4], eps="0.001", fix_gamma="False", momentum="0.9"),
    ]
    net = mx.sym.load_json(json.dumps({"nodes": nodes, "arg_nodes": [0, 1, 3, 4], "heads": [[5, 0]]}))
    return [names(net), evaluate(mx, net, data=(2, 3))]


def case_pickle_and_copy(mx):
    net = convnet(mx)
    twins = [pickle.loads(pickle.dumps(net)), copy.copy(net), copy.deepcopy(net)]
    return [[names(twin), twin.tojson() == net.tojson(), evaluate(mx, twin, data=(1, 1, 2, 2))] for twin in twins]
