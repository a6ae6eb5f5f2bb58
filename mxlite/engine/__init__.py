"""The deferred engine: pure functions are pushed on immutable values, and run later, many as one program."""

from . import random
from .compile.log import compiles
from .devices import Device, accelerators, device_for, tracing
from .hoisting import push_hoisted
from .kernel import Kernel, Step, step_for
from .queue import (
    bulk,
    cut_after_backward,
    end_update,
    flush,
    mark_backward,
    naive,
    push,
    push_step,
    queue_for,
    set_bulk_size,
    specialize,
    wait_all,
)
from .reading import place, read, resolve, wait
from .value import Spec, Value, from_device, from_host, spec
