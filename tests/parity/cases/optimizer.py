"""Optimizer formulas, hyper-parameters that change during a run, schedules, and user-written optimizers."""

import pickle

import numpy as np


def raises(action):
    try:
        action()
    except Exception:
        return True
    return False


def uniform(mx, seed, shape, dtype="float32"):
    return mx.nd.array(np.random.RandomState(seed).uniform(-1, 1, shape), dtype=dtype)


def run_updater(mx, optimizer, steps=4, dtype="float32"):
    """Update a matrix and a vector from fixed gradients; return how far each moved, and the updater."""
    updater = mx.optimizer.get_updater(optimizer)
    weights = [uniform(mx, 0, (2, 3), dtype), uniform(mx, 1, (3,), dtype)]
    start = [weight.asnumpy().astype("float32") for weight in weights]
    for step in range(steps):
        for index, weight in enumerate(weights):
            updater(index, uniform(mx, 10 + 2 * step + index, weight.shape, dtype), weight)
    return [weight.asnumpy().astype("float32") - before for weight, before in zip(weights, start)], updater


def ready(mx, optimizer, options=(), weight=None):
    net = mx.sym.FullyConnected(mx.sym.var("data"), weight=weight, num_hidden=4, name="fc1")
    net = mx.sym.FullyConnected(mx.sym.tanh(net), num_hidden=2, name="fc2")
    net = mx.sym.LinearRegressionOutput(net, name="out")
    mod = mx.mod.Module(net, label_names=["out_label"])
    mod.bind([("data", (4, 3))], [("out_label", (4, 2))])
    shapes = list(zip(net.list_arguments(), net.infer_shape(data=(4, 3))[0]))[1:-1]
    mod.set_params({name: uniform(mx, seed, shape) for seed, (name, shape) in enumerate(shapes)}, {})
    mod.init_optimizer(optimizer=optimizer, optimizer_params=options)
    return mod


def train(mx, mod, seeds):
    for seed in seeds:
        mod.forward_backward(mx.io.DataBatch([uniform(mx, 100 + seed, (4, 3))], [uniform(mx, 200 + seed, (4, 2))]))
        mod.update()


def params(mod):
    return {name: array.asnumpy() for name, array in mod.get_params()[0].items()}


# Formulas. Each optimizer runs with its defaults, then with these options, and then through Module.
# The gradient is clipped hard enough to show whether weight decay is added before or after clipping.

COMMON = {"learning_rate": 0.1, "wd": 0.2, "rescale_grad": 0.5, "clip_gradient": 0.3}
FORMULAS = {
    "sgd": ("sgd", {}),
    "sgd_momentum": ("sgd", {"momentum": 0.8}),
    "nag": ("nag", {"momentum": 0.8, "wd": 0}),
    "rmsprop": ("rmsprop", {"gamma1": 0.7, "epsilon": 0.01, "clip_weights": 0.6}),
    "rmsprop_centered": (
        "rmsprop",
        {"centered": True, "gamma1": 0.8, "gamma2": 0.5, "epsilon": 0.01, "clip_weights": 0.8},
    ),
    "adam": ("adam", {"beta1": 0.6, "beta2": 0.9, "epsilon": 0.05}),
    "adagrad": ("adagrad", {"eps": 0.05}),
    "adadelta": ("adadelta", {"rho": 0.7, "epsilon": 0.01}),
    "adamax": ("adamax", {"beta1": 0.6, "beta2": 0.8}),
    "nadam": ("nadam", {"beta1": 0.7, "beta2": 0.9, "epsilon": 0.05, "schedule_decay": 0.5}),
    "ftrl": ("ftrl", {"lamda1": 0.2, "beta": 0.5}),
    "ftml": ("ftml", {"beta1": 0.5, "beta2": 0.9, "epsilon": 0.05}),
    "signum": ("signum", {"momentum": 0.6, "wd_lh": 0.1}),
    "signum_without_momentum": ("signum", {"momentum": 0}),
    "lamb": ("lamb", {"beta1": 0.7, "beta2": 0.9, "epsilon": 0.05, "lower_bound": 0.2, "upper_bound": 1.0}),
    "lars": ("lars", {"momentum": 0.8, "eta": 0.5, "eps": 0.01}),
    "dcasgd": ("dcasgd", {"lamda": 5.0}),
}


def formula(name, options):
    def case(mx):
        defaults, _ = run_updater(mx, mx.optimizer.create(name))
        tuned, updater = run_updater(mx, mx.optimizer.create(name, **{**COMMON, **options}))
        mod = ready(mx, name, {**COMMON, **options})
        train(mx, mod, range(4))
        return {"defaults": defaults, "tuned": tuned, "states": updater.states, "module": params(mod)}

    return case


for title, row in FORMULAS.items():
    globals()[f"case_{title}"] = formula(*row)


def case_nag_weight_decay(mx):
    """One step only: MXNet's kernel then feeds the weight it has just overwritten into the momentum."""
    return run_updater(mx, mx.optimizer.NAG(momentum=0.8, **COMMON), steps=1)[0]


def case_multi_precision_keeps_a_float32_master_copy(mx):
    """Steps too small for float16 to register still add up."""
    results = {}
    for name, options in (("sgd", {"momentum": 0.9}), ("adam", {})):
        optimizer = mx.optimizer.create(name, learning_rate=1e-4, multi_precision=True, **options)
        moved, updater = run_updater(mx, optimizer, steps=8, dtype="float16")
        results[name] = [moved, updater.states]
    return results


def case_begin_num_update_shifts_bias_correction_and_schedule(mx):
    schedule = mx.lr_scheduler.MultiFactorScheduler([5, 11], 0.5, base_lr=0.1)
    mod = ready(mx, "adam", {"learning_rate": 0.1, "begin_num_update": 10, "lr_scheduler": schedule})
    train(mx, mod, range(3))
    return [mod._optimizer.num_update, mod._optimizer.learning_rate, params(mod)]


# Multipliers and changes during a run


def case_multipliers_from_variable_attributes(mx):
    weight = mx.sym.var("fc1_weight", lr_mult=0.1, wd_mult=3)
    mod = ready(mx, "sgd", {"learning_rate": 0.2, "wd": 0.1}, weight)
    train(mx, mod, range(2))
    return [mod._optimizer.lr_mult, mod._optimizer.wd_mult, params(mod)]


def case_multipliers_set_between_steps(mx):
    mod = ready(mx, "sgd", {"learning_rate": 0.2, "wd": 0.1, "momentum": 0.9})
    train(mx, mod, range(2))
    mod._optimizer.set_lr_mult({"fc1_weight": 0, "fc2_bias": 2})
    mod._optimizer.set_wd_mult({"fc1_bias": 1})
    train(mx, mod, range(2))
    mod._optimizer.lr_mult["fc1_weight"] = 0.5
    train(mx, mod, range(2))
    return params(mod)


def case_learning_rate_counts_at_the_moment_of_update(mx):
    optimizer = mx.optimizer.SGD(learning_rate=0.1, momentum=0.9, rescale_grad=0.25)
    mod = ready(mx, optimizer)
    for seed in range(3):
        mod.forward_backward(mx.io.DataBatch([uniform(mx, seed, (4, 3))], [uniform(mx, 9, (4, 2))]))
        optimizer.set_learning_rate(0.1 / (seed + 1))
        mod.update()
        optimizer.lr = 100.0
    return params(mod)


def case_any_hyper_parameter_can_be_assigned_between_steps(mx):
    changes = {
        "sgd": [
            ("momentum", 0.3),
            ("wd", 0.5),
            ("rescale_grad", 1.0),
            ("clip_gradient", 0.05),
            ("clip_gradient", None),
        ],
        "adam": [("beta1", 0.5), ("beta2", 0.8), ("epsilon", 0.1), ("clip_gradient", 0.05), ("lr", 0.01)],
    }
    results = {}
    for name, steps in changes.items():
        mod = ready(mx, name, {"learning_rate": 0.1, **({"momentum": 0.9} if name == "sgd" else {})})
        for seed, (attribute, value) in enumerate(steps):
            train(mx, mod, [seed])
            setattr(mod._optimizer, attribute, value)
        train(mx, mod, [9])
        results[name] = params(mod)
    return results


def case_init_optimizer_again_needs_force_init_and_drops_state(mx):
    mod = ready(mx, "sgd", {"learning_rate": 0.1, "momentum": 0.9})
    train(mx, mod, range(2))
    mod.init_optimizer(optimizer="adam")
    train(mx, mod, [2])
    mod.init_optimizer(optimizer="rmsprop", optimizer_params={"learning_rate": 0.05}, force_init=True)
    train(mx, mod, [3, 4])
    return [mod._optimizer.num_update, params(mod)]


def case_optimizer_state_is_live_and_writable(mx):
    mod = ready(mx, "sgd", {"learning_rate": 0.1, "momentum": 0.9})
    train(mx, mod, [0])
    momentum = dict(mod._updater.states)
    train(mx, mod, [1, 2])
    momentum[0][:] = 0
    train(mx, mod, [3])
    return [momentum, params(mod)]


# Schedules


def case_schedules(mx):
    s, warm = mx.lr_scheduler, {"base_lr": 0.5, "warmup_steps": 3, "warmup_begin_lr": 0.1}
    schedules = {
        "factor": s.FactorScheduler(3, 0.5, stop_factor_lr=0.1, base_lr=0.5),
        "factor with warm-up": s.FactorScheduler(2, 0.8, **warm),
        "multi-factor with constant warm-up": s.MultiFactorScheduler([4, 8], 0.1, warmup_mode="constant", **warm),
        "poly": s.PolyScheduler(10, pwr=2, final_lr=0.01, **warm),
        "cosine": s.CosineScheduler(10, final_lr=0.01, **warm),
    }
    return {name: [float(schedule(step)) for step in range(13)] for name, schedule in schedules.items()}


def case_first_update_asks_the_schedule_for_step_one(mx):
    class Inverse(mx.lr_scheduler.LRScheduler):
        def __call__(self, num_update):
            asked.add(num_update)
            return self.base_lr / (1 + num_update)

    asked = set()
    mod = ready(mx, "sgd", {"learning_rate": 0.6, "lr_scheduler": Inverse(base_lr=0.01)})
    train(mx, mod, range(3))
    return [sorted(asked - {0}), params(mod), raises(lambda: mod._optimizer.set_learning_rate(0.1))]


# User code


def case_registered_optimizer_written_with_ndarray_operations(mx):
    calls = []

    @mx.optimizer.Optimizer.register
    class AveragedSign(mx.optimizer.Optimizer):
        def __init__(self, decay=0.5, **kwargs):
            super().__init__(**kwargs)
            self.decay = decay

        def create_state(self, index, weight):
            return mx.nd.zeros(weight.shape, weight.context, dtype=weight.dtype)

        def update(self, index, weight, grad, state):
            self._update_count(index)
            lr, wd = self._get_lr(index), self._get_wd(index)
            calls.append([index, self.idx2name[index], self._index_update_count[index], lr, wd])
            state[:] = self.decay * state + grad * self.rescale_grad
            step = state / (mx.nd.abs(state) + 0.1) if state.norm().asscalar() > 0.3 else state
            weight -= lr * (step + wd * weight)

    mod = ready(mx, "averagedsign", {"learning_rate": 0.1, "wd": 0.1, "decay": 0.7})
    train(mx, mod, range(3))
    return [calls, params(mod)]


def case_subclass_overriding_update(mx):
    """MXNet goes around the update of SGD's subclasses, which is a fault, so SGD is not recorded."""
    results = {}
    for base in (mx.optimizer.RMSProp, mx.optimizer.Adam):

        class NonNegative(base):
            calls = 0

            def update(self, index, weight, grad, state):
                self.calls += 1
                super().update(index, weight, grad, state)
                weight[:] = mx.nd.relu(weight)

        optimizer = NonNegative(learning_rate=0.1, rescale_grad=0.25)
        mod = ready(mx, optimizer)
        train(mx, mod, range(2))
        results[base.__name__] = [optimizer.calls, params(mod)]
    return results


def case_sgd_subclass_overriding_update_multi_precision(mx):
    class Shrinking(mx.optimizer.SGD):
        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            self.aggregate_num = 0

        def update_multi_precision(self, index, weight, grad, state):
            self.update(index, weight, grad - grad.mean(), state)
            weight *= 0.9

    mod = ready(mx, Shrinking(learning_rate=0.1, momentum=0.9, rescale_grad=0.25))
    train(mx, mod, range(3))
    return params(mod)


def case_updater_states_and_optimizer_survive_pickling(mx):
    _, updater = run_updater(mx, mx.optimizer.Adam(learning_rate=0.1))
    counts_lost, counts_kept = (mx.optimizer.get_updater(mx.optimizer.Adam(learning_rate=0.1)) for _ in range(2))
    counts_lost.set_states(updater.get_states())
    counts_kept.set_states(updater.get_states(dump_optimizer=True))
    results = [
        pickle.loads(pickle.dumps(updater.optimizer)).num_update,
        raises(lambda: mx.optimizer.create("unheard_of")),
    ]
    for each in (updater, counts_lost, counts_kept):
        weight = mx.nd.zeros((2, 3))
        each(0, uniform(mx, 50, (2, 3)), weight)
        results.append(weight)
    return results
