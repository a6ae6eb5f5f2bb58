"""A states file holds attributes under their names, so each of these names is part of the format."""

import pytest

import mxlite as mx
from mxlite import lr_scheduler
from mxlite.optimizer.records import describe

COMMON = """rescale_grad wd clip_gradient lr_scheduler lr begin_num_update num_update multi_precision aggregate_num
allow_np_array idx2name lr_mult wd_mult"""
MOMENTS = "beta1 beta2 epsilon"
OPTIMIZERS = {
    "sgd": "momentum lazy_update",
    "ccsgd": "momentum lazy_update",
    "nag": "momentum",
    "signum": "momentum wd_lh",
    "sgld": "",
    "dcasgd": "momentum lamda",
    "lars": "momentum lazy_update eta eps momentum_correction last_lr cur_lr _rate_at",
    "lbsgd": "momentum warmup_strategy warmup_epochs batch_scale updates_per_epoch num_epochs init_updates",
    "test": "",
    "adagrad": "float_stable_eps",
    "groupadagrad": "float_stable_eps",
    "adadelta": "rho epsilon",
    "rmsprop": "gamma1 gamma2 epsilon centered clip_weights",
    "adam": f"{MOMENTS} lazy_update",
    "adamax": "beta1 beta2",
    "nadam": f"{MOMENTS} schedule_decay m_schedule",
    "lamb": f"{MOMENTS} lower_bound upper_bound bias_correction",
    "ftrl": "lamda1 beta",
    "ftml": MOMENTS,
}
BUILT_IN = [name for name, klass in mx.optimizer.Optimizer.opt_registry.items() if "mxlite." in klass.__module__]

WARM_UP = "base_lr warmup_final_lr warmup_steps warmup_begin_lr warmup_mode"
ANNEALING = "base_lr_orig final_lr max_update max_steps"
SCHEDULES = [
    (lr_scheduler.FactorScheduler(1), "step factor stop_factor_lr count"),
    (lr_scheduler.MultiFactorScheduler([1]), "step factor count cur_step_ind"),
    (lr_scheduler.PolyScheduler(1), f"{ANNEALING} power"),
    (lr_scheduler.CosineScheduler(1), ANNEALING),
]


@pytest.mark.parametrize("name", BUILT_IN)
def test_an_optimizer_stores_the_names_that_it_always_has(name):
    optimizer = mx.optimizer.create(name)
    mx.optimizer.get_updater(optimizer)(0, mx.nd.ones((1, 1)), mx.nd.ones((1, 1)))
    record = describe(optimizer)
    assert (record.name.lower(), record.omitted) == (name, [])
    assert set(record.attributes) == {*COMMON.split(), *OPTIMIZERS[name].split()}


@pytest.mark.parametrize("schedule, names", SCHEDULES)
def test_a_schedule_stores_the_names_that_it_always_has(schedule, names):
    mx.optimizer.SGD(learning_rate=1, lr_scheduler=schedule)
    schedule(1)
    assert set(describe(schedule).attributes) == {*WARM_UP.split(), *names.split()}
