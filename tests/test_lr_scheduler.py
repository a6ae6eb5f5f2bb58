import pytest

import mxlite as mx
from mxlite.lr_scheduler import CosineScheduler, FactorScheduler, LRScheduler, MultiFactorScheduler, PolyScheduler

WARM = {"base_lr": 8, "warmup_steps": 2, "warmup_begin_lr": 2}
ROOT = 2**0.5
TABLE = [
    (lambda: FactorScheduler(2, 0.5, base_lr=8), [8, 8, 8, 4, 4, 2, 2, 1]),
    (lambda: FactorScheduler(1, 0.5, stop_factor_lr=3, base_lr=8), [8, 8, 4, 3, 3]),
    (lambda: FactorScheduler(2, 0.5, **WARM), [2, 5, 8, 4, 4, 2]),
    (lambda: MultiFactorScheduler([1, 4], 0.25, base_lr=16), [16, 16, 4, 4, 4, 1, 1, 1]),
    (lambda: MultiFactorScheduler([3], 0.5, warmup_mode="constant", **WARM), [2, 2, 8, 8, 4]),
    (lambda: PolyScheduler(4, base_lr=17, final_lr=1), [17, 10, 5, 2, 1, 1]),
    (lambda: PolyScheduler(6, pwr=1, **WARM), [2, 5, 8, 6, 4, 2, 0, 0]),
    (lambda: CosineScheduler(3, base_lr=5, final_lr=1), [5, 4, 2, 1, 1]),
    (lambda: CosineScheduler(6, **WARM), [2, 5, 8, 4 + 2 * ROOT, 4, 4 - 2 * ROOT, 0, 0]),
]


@pytest.mark.parametrize("make, rates", TABLE)
def test_a_schedule_gives_its_rates_whether_stepped_through_or_entered_late(make, rates):
    assert list(map(make(), range(len(rates)))) == pytest.approx(rates)
    assert [make()(count) for count in range(len(rates))] == pytest.approx(rates)


@pytest.mark.parametrize("optimizer", ["sgd", "adam", "ftrl"])
@pytest.mark.parametrize("kind", [FactorScheduler, PolyScheduler, CosineScheduler])
def test_whichever_of_the_two_rates_is_given_counts(kind, optimizer):
    wanted = list(map(kind(9, base_lr=3, warmup_steps=2, warmup_begin_lr=1), range(6)))
    for rate, schedule in (({"learning_rate": 3}, {}), ({}, {"base_lr": 3})):
        made = mx.optimizer.create(
            optimizer, lr_scheduler=kind(9, warmup_steps=2, warmup_begin_lr=1, **schedule), **rate
        )
        assert list(map(made.lr_scheduler, range(6))) == wanted


def test_a_subclass_that_repeats_the_default_rate_takes_the_optimizers():
    class Own(CosineScheduler):
        def __init__(self, base_lr=0.01):
            super().__init__(9, base_lr)

    assert mx.optimizer.Adam(lr_scheduler=Own()).learning_rate == 0.001


@pytest.mark.parametrize("kind, rate, words", [(FactorScheduler, 3, "learning_rate"), (CosineScheduler, 2, "base_lr")])
def test_two_rates_that_contradict_each_other_have_mxnets_precedence(kind, rate, words):
    with pytest.warns(UserWarning, match=f"It follows {words}"):
        assert mx.optimizer.SGD(learning_rate=3, lr_scheduler=kind(5, base_lr=2)).learning_rate == rate


@pytest.mark.parametrize(
    "action, error, words",
    [
        (lambda: FactorScheduler(0), ValueError, "from 1 on"),
        (lambda: FactorScheduler(1, 2), ValueError, "factor must be at most 1"),
        (lambda: MultiFactorScheduler([3, 2]), ValueError, "increasing"),
        (lambda: MultiFactorScheduler(3), TypeError, "must be a list"),
        (lambda: PolyScheduler(0), ValueError, "max_update"),
        (lambda: CosineScheduler(5, warmup_steps=-1), ValueError, "warmup_steps"),
        (lambda: CosineScheduler(5, 0.1, warmup_begin_lr=1), ValueError, "above base_lr"),
        (lambda: CosineScheduler(5, warmup_mode="steep"), ValueError, "warmup_mode"),
        (lambda: LRScheduler()(1), NotImplementedError, "must define __call__"),
    ],
)
def test_mistakes_are_named(action, error, words):
    with pytest.raises(error, match=words):
        action()
