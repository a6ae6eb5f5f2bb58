"""The deferred engine: pure functions are pushed on immutable values, and run later, interpreted or compiled."""

from . import random, sparse
from .compile.log import compiles
from .devices import Device, accelerators, device_for
from .kernel import Kernel, Step
from .policy import Event
from .queue import push, push_step, queue_for, report, specialize, wait_all
from .reading import on_device, place, read, resolve, wait
from .switches import bulk, compiling, naive, repeatable, set_bulk_size
from .target import tracing
from .value import ZEROS, Spec, Value, from_device, from_host, spec, zeros
