"""Cost follows the work: in compiles, copies and what is kept. No thread waits for another's new shape."""

import threading
import tracemalloc

import jax
import numpy as np
import pytest

import mxlite as mx
from mxlite import engine, nd, sym
from mxlite.engine import kernel, policy
from mxlite.engine.compile import options, program
from mxlite.engine.interpreter import Code


@pytest.mark.parametrize("is_computed", [False, True])
@pytest.mark.parametrize("is_read", [False, True])
def test_writing_a_row_does_not_copy_a_large_table(is_computed, is_read):
    def write(rows):
        for at in rows:
            table[at] = np.full(128, at)
            taken.append(nd.take(table, nd.array([at])) + table[at])
            if is_read:
                taken[-1].wait_to_read()
        nd.waitall()

    with engine.compiling("never"):
        table, taken = nd.zeros((50_000, 128)), []
        table = table + 0 if is_computed else table
        write(range(3))
        tracemalloc.start()
        try:
            write(range(3, 9))
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert [row.asnumpy().mean() for row in taken] == list(range(0, 18, 2))
    assert peak < table.size


def test_a_compiled_write_keeps_the_tables_buffer(compiled):
    table, addresses = nd.zeros((5000, 128)), []
    for at in range(8):
        table[at] = np.full(128, at)
        assert nd.take(table, nd.array([at])).asnumpy().mean() == at
        addresses.append(np.asarray(engine.resolve(table.value)).ctypes.data)
    assert len(set(addresses[3:])) == 1


def test_joining_a_thousand_arrays_compiles_nothing():
    before = engine.compiles.count
    with engine.compiling("auto"):
        parts = [nd.full((2, 8), at) for at in range(1000)]
        assert [nd.concat(*parts, dim=0).asnumpy()[-1, 0] for _ in range(20)] == [999] * 20
    assert engine.compiles.count == before


def test_the_rounds_of_an_unrolled_loop_share_a_few_small_programs(compiled):
    cell = mx.gluon.rnn.GRUCell(5, input_size=3)
    cell.initialize()

    def compiles_for(length):
        before, state = engine.compiles.count, cell.begin_state(2)
        for _ in range(length):
            _, state = cell(nd.ones((2, 3)), state)
        state[0].wait_to_read()
        return [len(record.kernels) for record in engine.compiles.since(before)]

    assert 0 < max(compiles_for(12)) < 2 * policy.LOOP_OPERATIONS
    assert compiles_for(18) == []


def test_the_programs_of_one_loop_are_not_all_compiled_in_one_step(monkeypatch):
    monkeypatch.setattr(policy, "MAX_INTERPRETED_RUNS", 4)
    x, counts = nd.ones(29), []
    with engine.compiling("auto"):
        for _ in range(200):
            before = engine.compiles.count
            for function in (nd.sin, nd.cos, nd.tan):
                function(x).wait_to_read()
            counts.append(engine.compiles.count - before)
    assert (sum(counts), max(counts)) == (3, 1)


def test_an_update_of_many_shapes_on_two_contexts_is_not_compiled_before_it_pays():
    params, before = mx.gluon.ParameterDict(), engine.compiles.count
    for at in range(100):
        params.get(f"weight{at}", shape=(at + 1,))
    params.initialize(mx.init.One(), [mx.cpu(0), mx.cpu(1)])
    trainer = mx.gluon.Trainer(params, "sgd", {"learning_rate": 0.25})
    with engine.compiling("auto"):
        for _ in range(3):
            with mx.autograd.record():
                losses = [array * 1 for param in params.values() for array in param.list_data()]
            mx.autograd.backward(losses)
            trainer.step(1)
    assert {value for param in params.values() for value in param.data(mx.cpu(1)).asnumpy()} == {-0.5}
    assert engine.compiles.count == before


def dense_pair(width):
    hidden = sym.FullyConnected(sym.var("data"), num_hidden=width)
    return sym.FullyConnected(hidden, num_hidden=2), hidden


def test_networks_that_differ_only_in_their_names_share_everything(compiled):
    def traces_and_compiles():
        net = sym.SoftmaxOutput(dense_pair(19)[0], name="softmax")
        mx.mod.Module(net).fit(mx.io.NDArrayIter(np.ones((8, 4)), np.zeros(8), 4), num_epoch=1)
        return kernel.known_steps.heavy.cache_info().misses, engine.compiles.count

    assert traces_and_compiles() == traces_and_compiles()


def test_a_shared_kernel_reports_a_mistake_under_the_callers_names():
    for net, hidden in (dense_pair(21), dense_pair(21)):
        arrays = [nd.ones(shape) for shape in net.infer_shape(data=(2, 3))[0]]
        with pytest.raises(mx.MXNetError, match=f"^{hidden.name} "):
            mx.executor.cached_op.CachedOp(net)(nd.ones((2, 5)), *arrays[1:])


def test_only_so_many_executables_are_kept_and_a_dropped_one_must_be_earned_again(impatient, monkeypatch):
    monkeypatch.setattr(policy, "EXECUTABLES_KEPT", 2)
    monkeypatch.setattr(program, "_compiled", set())

    def tiers(size):
        return [isinstance(engine.resolve(nd.ones(size).sinh().value), jax.Array) for _ in range(6)]

    assert [tiers(size) for size in (31, 32, 33, 31)] == [[False] * 4 + [True] * 2] * 4
    assert (len(program._compiled), tiers(33)) == (2, [True] * 6)


def test_jaxs_own_traces_are_dropped_only_while_new_shapes_keep_coming(monkeypatch):
    clearings = []
    monkeypatch.setattr(jax, "clear_caches", lambda: clearings.append(1))
    monkeypatch.setattr(policy, "LIGHT_STEPS_KEPT", 4)
    monkeypatch.setattr(policy, "OPERATIONS_BETWEEN_CLEARINGS", 5)
    steps, same = kernel._Steps(), engine.Kernel(lambda numbers, x: [x], "same")
    for sizes, count in ((list(range(4)) * 9, 0), (range(4, 17), 2)):
        for size in sizes:
            steps.light(same, "cpu", 0, engine.spec((size,), np.dtype("float32")))
        assert len(clearings) == count


def test_training_goes_on_after_jaxs_traces_have_been_dropped(impatient):
    exe = sym.MakeLoss(sym.square(dense_pair(23)[0])).simple_bind(mx.cpu(), data=(2, 3))
    for array in exe.arg_arrays:
        array[:] = 1
    for _ in range(7):
        exe.forward(is_train=True)[0].wait_to_read()
        jax.clear_caches()
        exe.backward()
        assert exe.grad_dict["data"].asnumpy().tolist() == [[2 * 93 * 2 * 23] * 3] * 2


@pytest.mark.parametrize(
    ("mode", "owner", "slow"), [("always", options, "compile_with"), ("never", Code, "__init__")], ids=["xla", "numpy"]
)
def test_familiar_work_goes_on_during_another_threads_first_step(mode, owner, slow, monkeypatch):
    x, original, served = nd.ones(4), getattr(owner, slow), []

    def meanwhile(*arguments):
        thread = threading.Thread(target=lambda: served.append((x + 1).asnumpy().tolist()), daemon=True)
        thread.start()
        thread.join(60)
        assert not thread.is_alive()
        return original(*arguments)

    monkeypatch.setenv("MXLITE_CACHE", "0")
    with engine.compiling(mode):
        (x + 1).asnumpy()
        monkeypatch.setattr(owner, slow, meanwhile)
        assert nd.ones(37).arccosh().asnumpy().tolist() == [0] * 37
    assert served == [[2] * 4]


def test_a_failure_spoils_only_what_depends_on_it(tier, monkeypatch):
    def refuse(*arguments):
        raise MemoryError("no room")

    nd.waitall()
    with monkeypatch.context() as patch:
        patch.setattr(*((Code, "__call__") if tier == "never" else (options, "compile_with")), refuse)
        lost = nd.ones(41).arcsinh()
        spoiled = lost + 1
        nd.waitall()
    assert (nd.ones(41) + 1).asnumpy().tolist() == [2] * 41
    for use in (spoiled.asnumpy, lambda: lost + 1):
        with pytest.raises(mx.MXNetError, match="arcsinh.* failed: no room"):
            use()


def test_a_loop_whose_compile_fails_goes_on_in_the_interpreter(impatient, monkeypatch):
    attempts, x = [], nd.zeros(43)
    monkeypatch.setattr(options, "compile_with", lambda *arguments: attempts.append(1) or 1 / 0)
    for _ in range(7):
        x += 1
        x.wait_to_read()
    assert (x.asnumpy().tolist(), len(attempts)) == ([7] * 43, 1)


def test_looking_up_every_internal_names_each_output_once(monkeypatch):
    net, named, name_of = sym.var("data"), [], mx.graph.Output.name.fget
    for _ in range(50):
        net = sym.relu(net)
    names = net.get_internals().list_outputs()
    monkeypatch.setattr(mx.graph.Output, "name", property(lambda output: named.append(1) or name_of(output)))
    found = [net.get_internals()[name] for name in names]
    assert len(named) <= len(names)
    assert [item.list_outputs()[0] for item in found] == names
    net._set_attr(name="last")
    assert net.get_internals()["last_output"].name == "last"
