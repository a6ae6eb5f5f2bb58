"""The deferred engine: pure functions are pushed on immutable values, and run later, many as one program."""

from . import random
from .compile_log import compiles
from .devices import Device, device_for, tracing
from .hoisting import push_hoisted
from .kernel import Kernel, Step
from .queue import (
    bulk,
    cut_after_backward,
    flush,
    mark_backward,
    naive,
    place,
    push,
    push_step,
    read,
    resolve,
    set_bulk_size,
    specialize,
    wait,
    wait_all,
)
from .value import Spec, Value, from_device, from_host, spec
