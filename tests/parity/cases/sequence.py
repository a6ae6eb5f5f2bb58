"""mx.rnn cells, BucketingModule and SequentialModule."""

import numpy as np


def start_values(mx, net, **inputs):
    rng = np.random.RandomState(0)
    shapes = sorted(zip(net.list_arguments(), net.infer_shape(**inputs)[0]))
    return {n: mx.nd.array(rng.uniform(-0.7, 0.7, s)) for n, s in shapes if n not in inputs and not n.endswith("label")}


def params(mod):
    return {name: array.asnumpy() for name, array in mod.get_params()[0].items()}


def forward_and_backward(mx, net, shape, args=None):
    rng = np.random.RandomState(1)
    args = dict(args or start_values(mx, net, data=shape), data=mx.nd.array(rng.uniform(-1, 1, shape)))
    grads = {name: mx.nd.zeros_like(array) for name, array in args.items()}
    exe = net.bind(mx.cpu(), args, grads)
    exe.forward(is_train=True)
    outputs = [out.asnumpy() for out in exe.outputs]
    exe.backward([mx.nd.array(rng.uniform(-1, 1, out.shape)) for out in outputs])
    return {"arguments": net.list_arguments(), "outputs": outputs, "gradients": grads}


def unrolling(make_cell, layout="NTC"):
    def case(mx):
        outputs, states = make_cell(mx).unroll(3, mx.sym.var("data"), layout=layout, merge_outputs=True)
        shape = (2, 3, 2) if layout == "NTC" else (3, 2, 2)
        return forward_and_backward(mx, mx.sym.Group([outputs] + list(states)), shape)

    return case


def stack(mx):
    cell = mx.rnn.SequentialRNNCell()
    cell.add(mx.rnn.BidirectionalCell(mx.rnn.GRUCell(1, prefix="left_"), mx.rnn.GRUCell(1, prefix="right_")))
    cell.add(mx.rnn.DropoutCell(0))
    cell.add(mx.rnn.ResidualCell(mx.rnn.LSTMCell(2, prefix="top_")))
    return cell


case_rnn_cell = unrolling(lambda mx: mx.rnn.RNNCell(3))
case_lstm_cell = unrolling(lambda mx: mx.rnn.LSTMCell(3))
case_gru_cell_time_major = unrolling(lambda mx: mx.rnn.GRUCell(3), "TNC")
case_fused_lstm = unrolling(lambda mx: mx.rnn.FusedRNNCell(3, num_layers=2, get_next_state=True), "TNC")
case_fused_bidirectional_gru = unrolling(lambda mx: mx.rnn.FusedRNNCell(2, mode="gru", bidirectional=True))


def case_stacked_bidirectional_and_residual_cells(mx):
    outputs, _ = stack(mx).unroll(3, mx.sym.var("data"), merge_outputs=True)
    return forward_and_backward(mx, outputs, (2, 3, 2))


def case_fused_weights_unpack_into_the_unfused_stack(mx):
    fused = mx.rnn.FusedRNNCell(2, num_layers=2, mode="lstm", prefix="enc_")
    unfused = fused.unfuse()
    nets = [cell.unroll(3, mx.sym.var("data"), merge_outputs=True)[0] for cell in (fused, unfused)]
    packed = start_values(mx, nets[0], data=(2, 3, 3))
    per_gate = fused.unpack_weights(dict(packed))
    runs = [
        forward_and_backward(mx, nets[0], (2, 3, 3), packed),
        forward_and_backward(mx, nets[1], (2, 3, 3), unfused.pack_weights(per_gate)),
    ]
    return [per_gate, fused.pack_weights(per_gate), [run["outputs"] for run in runs]]


def case_forget_gate_bias_starts_at_forget_bias(mx):
    results = []
    for cell in (mx.rnn.LSTMCell(2, forget_bias=3), mx.rnn.FusedRNNCell(2, forget_bias=3)):
        mod = mx.mod.Module(cell.unroll(2, mx.sym.var("data"), merge_outputs=True)[0], label_names=None)
        mod.bind([("data", (1, 2, 1))])
        mod.init_params(mx.init.Constant(0.5))
        results.append(params(mod))
    return results


def language_model(mx, **bind):
    cell = mx.rnn.LSTMCell(3)

    def sym_gen(length):
        embedded = mx.sym.Embedding(mx.sym.var("data"), input_dim=5, output_dim=2, name="embed")
        outputs, _ = cell.unroll(length, embedded, merge_outputs=True)
        scores = mx.sym.FullyConnected(mx.sym.reshape(outputs, (-1, 3)), num_hidden=5, name="out")
        label = mx.sym.reshape(mx.sym.var("softmax_label"), (-1,))
        return (
            mx.sym.SoftmaxOutput(scores, label, use_ignore=True, ignore_label=0, name="softmax"),
            ["data"],
            ["softmax_label"],
        )

    mod = mx.mod.BucketingModule(sym_gen, default_bucket_key=4)
    mod.bind([("data", (2, 4))], [("softmax_label", (2, 4))], **bind)
    mod.set_params(start_values(mx, mod.symbol, data=(2, 4), softmax_label=(2, 4)), {})
    mod.init_optimizer(optimizer_params={"learning_rate": 0.3, "momentum": 0.9})
    return mod


def sentences(mx, seed, length):
    words = np.random.RandomState(seed).randint(0, 5, (2, length + 1))
    shapes = {"provide_data": [("data", (2, length))], "provide_label": [("softmax_label", (2, length))]}
    return mx.io.DataBatch([mx.nd.array(words[:, :-1])], [mx.nd.array(words[:, 1:])], bucket_key=length, **shapes)


def case_buckets_share_weights_and_momentum(mx):
    mod, perplexity, seen = language_model(mx), mx.metric.Perplexity(ignore_label=0), []
    for seed, length in enumerate((2, 4, 3, 2)):
        batch = sentences(mx, seed, length)
        mod.forward_backward(batch)
        mod.update()
        mod.update_metric(perplexity, batch.label)
        seen.append([mod.get_outputs()[0].asnumpy(), perplexity.get()])
    return [seen, sorted(mod._buckets), params(mod)]


def case_gradients_accumulate_across_buckets(mx):
    mod = language_model(mx, grad_req="add")
    for seed, length in enumerate((4, 2, 3, 2)):
        mod.forward_backward(sentences(mx, seed, length))
        if seed == 2:
            mod.update()
            for (grad,) in mod._curr_module._exec_group.grad_arrays:
                grad[:] = 0
    return [mod._buckets[4]._exec_group.grad_arrays, params(mod)]


def case_bucket_sentence_iter_pads_and_shifts(mx):
    coded, vocab = mx.rnn.encode_sentences(
        [list(s) for s in ("ab", "c", "abca", "bbc")], invalid_label=0, start_label=1
    )
    data = mx.rnn.BucketSentenceIter(coded, batch_size=2, buckets=[2, 4], invalid_label=0)
    rows = [[b.bucket_key, sorted(zip(b.data[0].asnumpy().tolist(), b.label[0].asnumpy().tolist()))] for b in data]
    return [coded, vocab, data.default_bucket_key, data.provide_data, sorted(rows)]


def case_sequential_module_trains_end_to_end(mx):
    body = mx.sym.tanh(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=4, name="fc1"))
    head = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(mx.sym.var("hidden"), num_hidden=3, name="fc2"), name="softmax")
    chain = mx.mod.SequentialModule()
    chain.add(mx.mod.Module(body, label_names=[]))
    chain.add(mx.mod.Module(head, data_names=["hidden"]), take_labels=True, auto_wiring=True)
    rng = np.random.RandomState(1)
    data = mx.io.NDArrayIter(rng.uniform(-1, 1, (8, 3)).astype("float32"), rng.randint(0, 3, 8).astype("float32"), 4)
    values = dict(start_values(mx, body, data=(4, 3)), **start_values(mx, head, hidden=(4, 4)))
    chain.fit(data, arg_params=values, optimizer_params={"learning_rate": 0.3, "momentum": 0.9}, num_epoch=2)
    return [params(chain), chain.output_shapes, chain.score(data, "ce"), chain.predict(data)]
