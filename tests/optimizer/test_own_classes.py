"""Users' schedules, states and wrapping optimizers resume from our files, and from MXNet's pickles."""

import collections
import itertools
import pickle

import numpy as np
import pytest

import mxlite as mx
from mxlite.optimizer import saving
from mxlite.optimizer.updater import restore, snapshot


class Plateau:
    """A plain callable, which halves the rate at each call."""

    def __init__(self):
        self.base_lr, self.seen = 0.1, Tally()

    def __call__(self, count):
        self.seen.counts.add(count)
        return self.base_lr / 2 ** len(self.seen.counts)


class Tally:
    def __init__(self):
        self.counts = set()


class Milestones(mx.lr_scheduler.LRScheduler):
    def __init__(self):
        super().__init__(0.1)
        self.ahead, self.rates = collections.deque([1, 2, 4, 50], 9), np.array([[0.1, 0.2], [0.3, 0.4]]).T
        self.asked = collections.defaultdict(int)

    def __call__(self, count):
        self.asked[count] += 1
        while count > self.ahead[0]:
            self.ahead.popleft()
            self.rates = self.rates / 2
        return self.rates[0, 1]


class Delegating(mx.optimizer.Optimizer):
    """Hands everything to another optimizer, as distributed wrappers do."""

    def __init__(self, inner):
        self._inner = inner

    def __getattr__(self, name):
        if name == "_inner":
            raise AttributeError(name)
        return getattr(self._inner, name)

    def create_state_multi_precision(self, index, weight):
        return self._inner.create_state_multi_precision(index, weight)

    def update_multi_precision(self, index, weight, grad, state):
        self._inner.update_multi_precision(index, weight, grad, state)


class Outer(mx.optimizer.Optimizer):
    """A whole optimizer that holds another."""

    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def create_state(self, index, weight):
        return self.inner.create_state(index, weight)

    def update(self, index, weight, grad, state):
        self.inner.update(index, weight, grad * self.rescale_grad, state)


class Velocity:
    def __init__(self, value):
        self.value = value


Named = collections.namedtuple("Named", "value")


class Heavy(mx.optimizer.Optimizer):
    def __init__(self, kind):
        super().__init__()
        self.kind = kind

    def create_state(self, index, weight):
        return self.kind(mx.nd.zeros_like(weight))

    def update(self, index, weight, grad, state):
        state.value[:] = 0.9 * state.value + grad
        weight -= 0.1 * state.value


def adam(rate=0.1):
    return mx.optimizer.Adam(rate, lr_scheduler=mx.lr_scheduler.FactorScheduler(1, 0.5))


OWN = {
    "callable": lambda: mx.optimizer.SGD(lr_scheduler=Plateau()),
    "containers": lambda: mx.optimizer.SGD(lr_scheduler=Milestones()),
    "function": lambda: mx.optimizer.SGD(lr_scheduler=inverse),
    "delegating": lambda: Delegating(adam()),
    "holding": lambda: Outer(adam()),
    "object": lambda: Heavy(Velocity),
    "namedtuple": lambda: Heavy(Named),
}


def inverse(count):
    return 1 / count


def run(updater, steps=3):
    weight = mx.nd.array([1, 2])
    for _ in range(steps):
        updater(0, weight * weight, weight)
    return weight.asnumpy().tolist()


@pytest.mark.parametrize("settings", [False, True], ids=["module", "trainer"])
@pytest.mark.parametrize("name", OWN)
def test_a_resumed_run_equals_the_uninterrupted_one(name, settings):
    whole, idle, resumed, fresh = (mx.optimizer.get_updater(OWN[name]()) for _ in range(4))
    run(whole)
    for source, target in ((whole, idle), (idle, resumed)):
        restore([target], saving.read(snapshot([source]), "run"), settings)
    assert run(resumed) == run(whole) != run(fresh)


@pytest.mark.parametrize("protocol", [2, 4, 5])
@pytest.mark.parametrize("name", ["callable", "containers", "function", "holding"])
def test_a_pickled_optimizer_is_read_as_data(name, protocol):
    whole, resumed = (mx.optimizer.get_updater(OWN[name]()) for _ in range(2))
    run(whole)
    whole.states.clear()
    resumed.set_states(pickle.dumps(({}, whole.optimizer), protocol))
    assert run(resumed) == run(whole)


def test_a_new_rate_inside_a_wrapper_keeps_the_progress():
    first, second = (mx.optimizer.get_updater(Outer(mx.optimizer.Adam(rate))) for rate in (0.1, 0.5))
    run(first)
    restore([second], saving.read(snapshot([first]), "run"))
    inner = second.optimizer.inner
    assert (inner.lr, inner.num_update, inner._index_update_count) == (0.5, 3, {0: 3})


@pytest.mark.filterwarnings("error")
def test_a_stored_schedule_that_never_took_the_optimizers_rate_goes_on_as_it_was():
    stored, present = (
        mx.optimizer.SGD(learning_rate=0.5, lr_scheduler=mx.lr_scheduler.CosineScheduler(9)) for _ in "ab"
    )
    stored.lr_scheduler.warmup_final_lr = stored.lr_scheduler.base_lr_orig = 0.01
    whole, resumed = map(mx.optimizer.get_updater, (stored, present))
    run(whole)
    restore([resumed], saving.read(snapshot([whole]), "run"))
    assert run(resumed) == run(whole)


class Cycling:
    def __init__(self):
        self.rates = itertools.cycle([0.1, 0.2])

    def __call__(self, count):
        return next(self.rates)


@pytest.mark.parametrize(
    "saved, present, words",
    [(inverse, None, "Pass that again"), (Plateau(), None, "Plateau"), (Cycling(), Cycling(), "position")],
)
def test_a_schedule_that_cannot_be_brought_back_is_refused(saved, present, words):
    first, second = (mx.optimizer.get_updater(mx.optimizer.SGD(lr_scheduler=each)) for each in (saved, present))
    with pytest.raises(mx.MXNetError, match=words):
        second.set_states(first.get_states(dump_optimizer=True))


def test_a_state_that_cannot_be_stored_whole_is_refused_at_the_save():
    updater = mx.optimizer.get_updater(Heavy(Velocity))
    updater.states[0] = Velocity(iter(()))
    with pytest.raises(mx.MXNetError, match="the value of a Velocity"):
        updater.get_states()


def test_a_wrapped_optimizer_gets_the_batch_size_the_multipliers_and_one_count_for_all_devices():
    param = mx.gluon.Parameter("w", shape=1, init="ones", lr_mult=0.5)
    param.initialize(ctx=[mx.cpu(0), mx.cpu(1)])
    inner = mx.optimizer.SGD(learning_rate=1)
    trainer = mx.gluon.Trainer([param], Delegating(inner), update_on_kvstore=False)
    with mx.autograd.record():
        losses = [array * 1 for array in param.list_data()]
    mx.autograd.backward(losses)
    trainer.step(4)
    assert [array.asscalar() for array in param.list_data()] == [0.75, 0.75] and inner.num_update == 1
