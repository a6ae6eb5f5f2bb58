"""Long runs, interrupts, threads and callbacks."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from faulting import (
    batch,
    batches,
    bound_module,
    fitted,
    flat,
    isolated,
    resident_megabytes,
    same,
    start_params,
    weights,
)
from small_networks import X, Y

import mxlite as mx


@isolated
def test_graph_5000_nodes_deep():
    for depth in (5, 5000):
        chain = mx.sym.var("x")
        for _ in range(depth):
            chain = chain + 1
        executor = mx.sym.load_json(chain.tojson()).simple_bind(mx.cpu(), x=(2,))
        executor.forward(is_train=True, x=mx.nd.zeros(2))
        executor.backward(mx.nd.ones(2))
        assert same(executor.outputs[0], [depth, depth]) and same(executor.grad_dict["x"], [1, 1])


@isolated
def test_memory_stays_flat_over_5000_steps():
    data, labels = np.tile(X, (40, 1)), np.tile(Y, 40)  # keeping every batch would take 90 MB
    module = bound_module(len(data))
    module.init_optimizer(optimizer="adam")
    metric = mx.metric.Accuracy()

    def train(steps):
        for _ in range(steps):
            item = mx.io.DataBatch([mx.nd.array(data)], [mx.nd.array(labels)])
            module.forward_backward(item)
            module.update()
            module.update_metric(metric, item.label)
        mx.nd.waitall()
        return resident_megabytes()

    before = train(3000)  # long enough for the step to be compiled
    assert before > 0 and not same(weights(module), flat(start_params()))
    grown = train(5000) - before
    assert grown < 40, f"grew by {grown:.0f} MB"


@isolated
def test_ctrl_c_stops_fit_and_leaves_the_module_usable():
    def press_until(stopped, delay):
        while not stopped.wait(delay):  # Python drops an interrupt that lands in a finalizer
            os.kill(os.getpid(), signal.SIGINT)
            delay = 1.0

    signal.signal(signal.SIGINT, signal.default_int_handler)
    module = fitted(optimizer="adam")
    for attempt in range(8):
        stopped = threading.Event()
        with pytest.raises(KeyboardInterrupt):
            threading.Thread(target=press_until, args=(stopped, 0.05 + 0.007 * attempt), daemon=True).start()
            module.fit(batches(), num_epoch=10**7, optimizer="adam")
        stopped.set()
        module.save_checkpoint("run", attempt, save_optimizer_states=True)
        saved = flat(mx.model.load_checkpoint("run", attempt)[1])
        assert np.isfinite(saved).all() and same(saved, weights(module))


@isolated
def test_threads_with_a_module_each_get_their_own_results():
    def outputs(module, index, repeats):
        for _ in range(repeats):
            module.forward(batch(4 * index, 4 * index + 8), is_train=False)
            yield module.get_outputs()[0].asnumpy()

    alone = [next(outputs(bound_module(), index, 1)) for index in range(4)]
    assert not same(alone[0], alone[1])
    modules = [bound_module() for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda index: list(outputs(modules[index], index, 200)), range(4)))
    assert all(same(got, want) for many, want in zip(together, alone) for got in many)


@isolated
def test_custom_operator_can_compute_with_large_arrays():
    class Gram(mx.operator.CustomOp):
        def forward(self, is_train, req, in_data, out_data, aux):
            self.assign(out_data[0], req[0], mx.nd.dot(in_data[0], in_data[0]))

    @mx.operator.register("gram")
    class GramProp(mx.operator.CustomOpProp):
        def create_operator(self, ctx, shapes, dtypes):
            return Gram()

    x = mx.sym.var("x")
    graph = mx.sym.Custom(mx.sym.dot(x, x), op_type="gram") + mx.sym.Custom(2 * x, op_type="gram")
    for size in (2, 300):
        executor = graph.simple_bind(mx.cpu(), x=(size, size), grad_req="null")
        eye = mx.nd.array(np.eye(size))
        for _ in range(60):  # nothing in the loop waits for a result
            doubled = executor.forward(x=eye)[0] * 2
        assert same(doubled, 10 * np.eye(size))


def test_writing_to_a_numpy_array_after_copying_it_changes_nothing():
    busy = mx.nd.ones((400, 400))
    room = np.zeros(2**18 + 32, "float32")
    aligned = -room.ctypes.data % 64 // 4
    for offset, overwrite in [(0, False)] + [(0, True), (4, True)] * 3:
        source = room[aligned + offset :][: 2**18]
        source[:] = 1
        delay = mx.nd.dot(busy, busy).sum() * 0
        result = mx.nd.broadcast_add(mx.nd.array(source), delay)
        if overwrite:
            source[:] = 9
        assert same(result, np.ones(2**18))
