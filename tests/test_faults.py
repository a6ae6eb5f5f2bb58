"""What mxlite must do with damaged files, interrupted runs, mistakes and known MXNet bugs.

    python -m pytest test_faults.py                  check mxlite
    MX_LIB=mxnet python -m pytest test_faults.py     check Apache MXNet, which fails many

The tests use MXNet's public API and assert the right behaviour, not MXNet's. Each shows
first that the clean case works. None depends on a message's wording, only on the file or
argument it names. A warning does not excuse a wrong result.
"#N" is github.com/apache/mxnet/issues/N. Needs Linux.
"""

import contextlib
import functools
import importlib
import logging
import os
import pickle
import re
import resource
import signal
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

mx = importlib.import_module(os.environ.get("MX_LIB", "mxlite"))

CHILD_SECONDS = 30
CHILD_MEGABYTES = 2000
SEARCH_PATH = [os.path.abspath(entry) for entry in sys.path]
THIS_FILE = os.path.abspath(__file__)

_rng = np.random.RandomState(0)
X = _rng.randn(24, 4).astype("float32")
Y = _rng.randint(0, 3, 24).astype("float32")
SHAPES = {"fc1_weight": (5, 4), "fc1_bias": (5,), "fc2_weight": (3, 5), "fc2_bias": (3,)}
START = {name: 0.5 * _rng.randn(*shape).astype("float32") for name, shape in SHAPES.items()}


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(SEARCH_PATH))
    monkeypatch.chdir(tmp_path)


def resident_megabytes(pid="self"):
    try:
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * resource.getpagesize() / 2**20
    except (OSError, IndexError):
        return 0.0


def run_child(function):
    """Call a function of this file in a new interpreter; return its exit status and output."""
    child = subprocess.Popen(
        [sys.executable, THIS_FILE, function.__name__],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    deadline = time.monotonic() + CHILD_SECONDS
    try:
        while True:
            with contextlib.suppress(subprocess.TimeoutExpired):
                output = child.communicate(timeout=0.05)[0]
                return child.returncode, output.decode(errors="replace")[-3000:]
            assert time.monotonic() < deadline, f"still running after {CHILD_SECONDS} s"
            assert resident_megabytes(child.pid) < CHILD_MEGABYTES, "ran away with memory"
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)  # the child's own group: it and its workers
        child.wait()


def isolated(test):
    """Run a test that could crash or hang the interpreter in a child process."""

    @functools.wraps(test)
    def parent():
        status, output = run_child(test)
        assert status == 0, f"child exited with {status}\n{output}"

    return parent


@contextlib.contextmanager
def notices(errors=False):
    """Collect what the user is told: warnings, logged warnings and, if allowed, an exception."""
    told = []
    handler = logging.Handler(logging.WARNING)
    handler.emit = lambda record: told.append(record.getMessage())
    logging.getLogger().addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always")
            warnings.simplefilter("ignore", DeprecationWarning)
            warnings.showwarning = lambda message, *rest, **more: told.append(str(message))
            yield told
    except Exception as error:
        if not errors:
            raise
        told.append(str(error))
    finally:
        logging.getLogger().removeHandler(handler)


def mentions(told, pattern):
    return any(re.search(pattern, text, re.IGNORECASE) for text in told)


@contextlib.contextmanager
def refused(name):
    """The block must raise an ordinary exception whose message contains `name`."""
    with pytest.raises(Exception) as caught:
        yield
    assert name in str(caught.value), f"{name!r} is not in {caught.value!r}"


@contextlib.contextmanager
def unless_refused(name):
    """The block must either hold or be stopped by an exception whose message contains `name`."""
    try:
        yield
    except Exception as error:
        if name not in str(error):
            raise


@contextlib.contextmanager
def file_size_limit(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def same(got, want):
    got, want = (np.asarray(a.asnumpy() if hasattr(a, "asnumpy") else a) for a in (got, want))
    return got.shape == want.shape and np.allclose(got, want, rtol=1e-4, atol=1e-5)


def network():
    hidden = mx.sym.tanh(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=5, name="fc1"))
    return mx.sym.SoftmaxOutput(mx.sym.FullyConnected(hidden, num_hidden=3, name="fc2"), name="softmax")


def start_params():
    return {name: mx.nd.array(value) for name, value in START.items()}


def bound_module(size=8, **options):
    module = mx.mod.Module(network())
    module.bind([("data", (size, 4))], [("softmax_label", (size,))], **options)
    module.set_params(start_params(), {})
    return module


def batch(start=0, stop=8):
    return mx.io.DataBatch([mx.nd.array(X[start:stop])], [mx.nd.array(Y[start:stop])])


def batches(size=8, **options):
    return mx.io.NDArrayIter(X, Y, size, **options)


def fitted(data=None, epochs=1, **options):
    module = mx.mod.Module(network())
    module.fit(batches() if data is None else data, num_epoch=epochs, arg_params=start_params(), **options)
    return module


def flat(params):
    return np.concatenate([params[name].asnumpy().ravel() for name in sorted(params)])


def weights(module):
    return flat(module.get_params()[0])


def check_resume(optimizer, settings, **when_resuming):
    """Two epochs, a checkpoint and two more epochs must equal four epochs in one go."""
    straight = fitted(epochs=4, optimizer=optimizer, optimizer_params=settings())
    first = fitted(epochs=2, optimizer=optimizer, optimizer_params=settings())
    first.save_checkpoint("run", 2, save_optimizer_states=True)
    assert same(flat(mx.model.load_checkpoint("run", 2)[1]), weights(first))
    assert not same(weights(first), weights(straight))
    second = mx.mod.Module.load("run", 2, load_optimizer_states=True)
    second.fit(
        batches(), begin_epoch=2, num_epoch=4, optimizer=optimizer, optimizer_params=dict(settings(), **when_resuming)
    )
    assert same(weights(second), weights(straight))


def gradient(function, values, head=None):
    x = mx.nd.array(values)
    x.attach_grad()
    with mx.autograd.record():
        y = function(x)
    y.backward(None if head is None else mx.nd.array(head))
    return x.grad.asnumpy()


# Damaged files


def test_damaged_params_file_is_named():  # #16224
    bound_module().save_checkpoint("good", 1)
    assert same(flat(mx.model.load_checkpoint("good", 1)[1]), flat(start_params()))
    whole = Path("good-0001.params").read_bytes()
    page = b"<html><body>404: nothing here</body></html>"
    for content in (whole[: len(whole) // 2], whole[:-3], b"", page, Path("good-symbol.json").read_bytes()):
        Path("good-0002.params").write_bytes(content)
        with refused("good-0002.params"):
            mx.model.load_checkpoint("good", 2)


def test_damaged_symbol_file_is_named():
    bound_module().save_checkpoint("good", 1)
    assert mx.sym.load("good-symbol.json").list_arguments() == network().list_arguments()
    whole = Path("good-symbol.json").read_bytes()
    for content in (whole[: len(whole) // 2], b"", b'{"epochs": 3}', Path("good-0001.params").read_bytes()):
        Path("bad-symbol.json").write_bytes(content)
        with refused("bad-symbol.json"):
            mx.sym.load("bad-symbol.json")


def test_damaged_record_file_is_named():
    def read_all(name):
        return list(iter(mx.recordio.MXRecordIO(name, "r").read, None))

    records = [bytes([i]) * 100 for i in range(5)]
    writer = mx.recordio.MXRecordIO("good.rec", "w")
    for record in records:
        writer.write(record)
    writer.close()
    assert read_all("good.rec") == records
    whole = Path("good.rec").read_bytes()
    for content in (whole[:-30], whole[:-104], b"0\t1.0\tcat.jpg\n" * 8):
        Path("bad.rec").write_bytes(content)
        with refused("bad.rec"):
            read_all("bad.rec")


@isolated
def test_header_claiming_a_huge_size_costs_no_memory():
    mx.nd.save("good.params", {"w": mx.nd.ones((7,))})
    assert same(mx.nd.load("good.params")["w"], np.ones(7))
    whole = Path("good.params").read_bytes()
    seven = (7).to_bytes(8, "little")
    assert whole.count(seven) == 1
    damaged = [whole.replace(seven, length.to_bytes(8, "little")) for length in (2**28, 2**40)]
    damaged.append(whole[:16] + (4_000_000).to_bytes(8, "little") + whole[24:])  # the number of arrays
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    for content in damaged:
        Path("bad.params").write_bytes(content)
        with pytest.raises(Exception) as caught:
            mx.nd.load("bad.params")
        assert not isinstance(caught.value, MemoryError)
    grown = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak) / 1024
    assert grown < 200, f"a {len(whole)}-byte file took {grown:.0f} MB"


def test_loading_optimizer_states_runs_no_code_from_the_file():
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, ("marker",)

    module = fitted(optimizer="adam")
    module.save_optimizer_states("good.states")
    module.load_optimizer_states("good.states")
    Path("odd.states").write_bytes(pickle.dumps(MakesAFolder()))
    with pytest.raises(Exception):
        module.load_optimizer_states("odd.states")
    assert not Path("marker").exists()


# Saving and resuming


@isolated
def test_failed_save_raises_and_keeps_the_old_checkpoint():
    bound_module().save_checkpoint("run", 1)
    assert same(flat(mx.model.load_checkpoint("run", 1)[1]), flat(start_params()))
    newer = fitted()
    newer.save_checkpoint("elsewhere", 1)
    with pytest.raises(Exception), file_size_limit(200):
        newer.save_checkpoint("run", 1)
    assert same(flat(mx.model.load_checkpoint("run", 1)[1]), flat(start_params()))


def die_while_saving():
    """SIGXFSZ ends the process as abruptly as kill -9 does, and always in mid-write."""
    old, new = ({"w": mx.nd.full((500, 500), value)} for value in (1, 2))
    mx.model.save_checkpoint("run", 1, network(), old, {})
    mx.model.save_checkpoint("elsewhere", 1, network(), new, {})
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    with file_size_limit(400_000):
        mx.model.save_checkpoint("run", 1, network(), new, {})


def test_death_during_save_keeps_the_old_checkpoint():
    status, output = run_child(die_while_saving)
    assert status == -signal.SIGXFSZ, output
    assert same(mx.model.load_checkpoint("elsewhere", 1)[1]["w"], np.full((500, 500), 2))
    assert same(mx.model.load_checkpoint("run", 1)[1]["w"], np.ones((500, 500)))


def test_resume_with_momentum_or_a_step_count_given_by_hand():  # #4638
    check_resume("sgd", lambda: {"learning_rate": 0.1, "momentum": 0.9})
    check_resume("adam", lambda: {"learning_rate": 0.05}, begin_num_update=6)


def test_resume_keeps_adams_step_count():
    check_resume("adam", lambda: {"learning_rate": 0.05})


def test_resume_keeps_its_place_in_the_learning_rate_schedule():
    check_resume(
        "sgd", lambda: {"learning_rate": 0.5, "lr_scheduler": mx.lr_scheduler.FactorScheduler(2, 0.5, base_lr=0.5)}
    )


# Mistakes


def test_calls_in_the_wrong_order_say_what_is_missing():
    fitted().forward(batch())
    module = mx.mod.Module(network())
    with refused("bind"):
        module.forward(batch())
    module.bind([("data", (8, 4))], [("softmax_label", (8,))])
    with refused("param"):
        module.forward(batch())
    module.init_params()
    module.forward_backward(batch())
    with refused("optimizer"):
        module.update()


def test_parameter_of_the_wrong_shape_is_named():
    module = bound_module()
    assert same(weights(module), flat(start_params()))
    with refused("fc2_weight"):
        module.set_params(dict(start_params(), fc2_weight=mx.nd.ones((4, 5))), {})


def test_module_survives_a_batch_of_the_wrong_width():
    module = bound_module()
    before = module.predict(batches()).asnumpy()
    with pytest.raises(Exception, match="data|fc1"):
        module.forward(mx.io.DataBatch([mx.nd.ones((8, 6))], [mx.nd.ones(8)]))
        module.get_outputs()[0].asnumpy()
    assert same(module.predict(batches()), before)


def test_wrong_label_name_shows_both_names():
    fitted()
    with notices() as told, pytest.raises(Exception, match="verdict") as caught:
        fitted(batches(label_name="verdict"))
    assert mentions(told + [str(caught.value)], "softmax_label")


def test_misspelt_optimizer_or_operator_argument_is_named():
    bound_module().init_optimizer(optimizer="adam", optimizer_params={"learning_rate": 0.1})
    mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3, no_bias=True)
    assert same(mx.nd.sum(mx.nd.ones((2, 3)), axis=1), [3, 3])
    with refused("addam"):
        bound_module().init_optimizer(optimizer="addam")
    with refused("lerning_rate"):
        bound_module().init_optimizer(optimizer="adam", optimizer_params={"lerning_rate": 0.1})
    with refused("no_bais"):
        mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3, no_bais=True)
    with refused("axsi"):
        mx.nd.sum(mx.nd.ones((2, 3)), axsi=1).asnumpy()


def test_fit_reports_labels_beyond_the_last_class():
    with notices() as told:
        fitted()
    assert not mentions(told, "label")
    with pytest.raises(Exception, match="label"):
        fitted(mx.io.NDArrayIter(X, Y + 1, 8))  # classes counted from 1


def test_fit_reports_that_training_turned_to_nan():
    pattern = r"\bnans?\b|finite"
    with notices() as told:
        fitted(epochs=2)
    assert not mentions(told, pattern)
    holed = X.copy()
    holed[3, 1] = np.nan
    with pytest.raises(Exception, match=f"(?i){pattern}"):
        fitted(mx.io.NDArrayIter(holed, Y, 8), epochs=2)


# Iterators

TABLE = [[1, 2, 3], [4, 5, 6], [7, 8, 9], [10, 11, 12]]
PLAIN = b"1,2,3\n4,5,6\n7,8,9\n10,11,12\n"


def read_csv(content, **options):
    Path("table.csv").write_bytes(content)
    rows = mx.io.CSVIter(data_csv="table.csv", data_shape=(3,), batch_size=2, **options)
    return np.concatenate([item.data[0].asnumpy() for item in rows])


def test_csv_with_bom_crlf_spaces_or_blank_lines_reads_the_same():
    assert same(read_csv(PLAIN), TABLE)
    for content in (
        b"\xef\xbb\xbf" + PLAIN,
        PLAIN.replace(b"\n", b"\r\n"),
        PLAIN.replace(b",", b", "),
        PLAIN.rstrip(),
        b"\n" + PLAIN.replace(b"\n", b"\n\n"),
    ):
        assert same(read_csv(content), TABLE), content


def test_csv_with_header_semicolons_or_a_short_row_is_named():
    assert same(read_csv(PLAIN), TABLE)
    for content in (b"width,height,depth\n" + PLAIN, PLAIN.replace(b",", b";")):
        with unless_refused("table.csv"):
            assert same(read_csv(content), TABLE), content
    with refused("table.csv"):
        read_csv(PLAIN.replace(b"7,8,9", b"7,8"))


def test_csv_shuffle_is_done():  # #1523
    content = "".join(f"{i},0,0\n" for i in range(40)).encode()
    with notices() as told:
        assert same(read_csv(content)[:, 0], np.arange(40))
    assert not mentions(told, "shuffle")
    order = read_csv(content, shuffle=True)[:, 0]
    assert same(np.sort(order), np.arange(40))
    assert not same(order, np.arange(40))


def test_data_much_smaller_than_the_batch_is_padded():  # #15535
    assert [item.pad for item in mx.io.NDArrayIter(X[:4], batch_size=4)] == [0]
    (only,) = mx.io.NDArrayIter(X[:4], batch_size=9)
    assert only.pad == 5 and same(only.data[0], X[np.arange(9) % 4])


@isolated
def test_failure_inside_a_prefetched_iterator_reaches_the_caller():
    class Failing(mx.io.NDArrayIter):
        served = 0

        def next(self):
            self.served += 1
            if self.served == 2:
                raise ValueError("row 9 is unreadable")
            return super().next()

    assert len(list(mx.io.PrefetchingIter(batches()))) == 3
    signal.alarm(4)
    with refused("row 9 is unreadable"):
        list(mx.io.PrefetchingIter(Failing(X, Y, 8)))
    signal.alarm(0)


# Module


def test_score_leaves_out_padding():  # #6769
    module = bound_module()
    right = np.mean(module.predict(batches()).asnumpy().argmax(axis=1) == Y)
    with notices() as told:
        assert same(module.score(batches(8), "acc")[0][1], right)
    assert not mentions(told, "pad")
    assert same(module.score(batches(17), "acc")[0][1], right)


def test_predict_without_labels_at_another_batch_size():  # #8802
    module = fitted()
    want = module.predict(mx.io.NDArrayIter(X, batch_size=8)).asnumpy()
    assert want.shape == (24, 3)
    assert same(module.predict(mx.io.NDArrayIter(X, batch_size=3)), want)


def test_named_inputs_are_not_silently_swapped():  # #8215
    def difference(order):
        module = mx.mod.Module(mx.sym.var("user") - mx.sym.var("item"), data_names=order, label_names=None)
        module.bind([(name, (2, 1)) for name in order], for_training=False)
        module.init_params()
        inputs = {"user": np.full((4, 1), 5.0), "item": np.ones((4, 1))}
        return module.predict(mx.io.NDArrayIter(inputs, batch_size=2)).asnumpy()

    with notices() as told:
        assert same(difference(["item", "user"]), np.full((4, 1), 4))
    assert not mentions(told, "user")
    assert same(difference(["user", "item"]), np.full((4, 1), 4))


def test_lr_mult_on_a_variable_holds_for_an_optimizer_object():  # #15718
    def stays_frozen(optimizer):
        weight = mx.sym.var("fc1_weight", lr_mult=0)
        layer = mx.sym.FullyConnected(mx.sym.var("data"), weight, num_hidden=5, name="fc1")
        module = mx.mod.Module(mx.sym.SoftmaxOutput(layer, name="softmax"))
        params = {name: value for name, value in start_params().items() if name.startswith("fc1")}
        module.fit(batches(), num_epoch=1, optimizer=optimizer, arg_params=params)
        assert not same(module.get_params()[0]["fc1_bias"], START["fc1_bias"])
        return same(module.get_params()[0]["fc1_weight"], START["fc1_weight"])

    with notices() as told:
        assert stays_frozen("sgd")
    assert not mentions(told, "lr_mult")
    assert stays_frozen(mx.optimizer.SGD(learning_rate=0.1, rescale_grad=1 / 8))


# Gradients


def test_two_accumulated_half_batches_equal_one_whole_batch():  # #18659
    def step(parts, **options):
        module = bound_module(**options)
        module.init_optimizer(optimizer_params={"learning_rate": 0.1, "rescale_grad": 1.0})
        for part in parts:
            module.forward_backward(part)
        module.update()
        return weights(module)

    whole = step([batch(0, 16)], size=16)
    assert not same(whole, flat(start_params()))
    assert same(step([batch(0, 8), batch(8, 16)], grad_req="add"), whole)


def test_accumulated_gradients_can_be_reset_through_grad_dict():  # #10328
    executor = mx.sym.square(mx.sym.var("x")).simple_bind(mx.cpu(), x=(2,), grad_req="add")
    total = executor.grad_dict["x"]
    for _ in range(2):
        total[:] = 0
        for count in (1, 2):
            executor.forward(is_train=True, x=mx.nd.array([1, 3]))
            executor.backward(mx.nd.ones(2))
            assert same(total, [2 * count, 6 * count])


def test_loss_layers_accumulate_with_grad_req_add():  # #9497
    labels, targets = mx.nd.array([0, 1, 2]), mx.nd.ones((3, 4))
    layers = {
        "square": mx.nd.square,
        "SoftmaxOutput": lambda x: mx.nd.SoftmaxOutput(x, labels),
        "LinearRegressionOutput": lambda x: mx.nd.LinearRegressionOutput(x, targets),
    }
    for name, layer in layers.items():
        once = gradient(layer, X[:3])
        assert once.any()
        x = mx.nd.array(X[:3])
        x.attach_grad(grad_req="add")
        for _ in range(2):
            with mx.autograd.record():
                y = layer(x)
            y.backward()
        assert same(x.grad, 2 * once), name


def test_gradient_of_prod_with_a_zero_factor():  # #18078
    assert same(gradient(mx.nd.prod, [4, 2, 3]), [6, 12, 8])
    assert same(gradient(mx.nd.prod, [4, 0, 3]), [0, 12, 0])


@isolated
def test_head_gradient_of_the_wrong_shape_is_broadcast_or_refused():  # #19021
    assert same(gradient(lambda x: x * x, X, head=np.full(X.shape, 1.5)), 3 * X)
    try:
        got = gradient(lambda x: x * x, X, head=[1.5])
    except Exception as error:
        assert "shape" in str(error).lower()
    else:
        assert same(got, 3 * X)


# Long runs, interrupts, threads and callbacks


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


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    chosen = globals()[sys.argv[1]]
    getattr(chosen, "__wrapped__", chosen)()
