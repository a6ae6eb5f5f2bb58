"""Where the time goes: JAX's trace and the list of compiles, behind MXNet's profiler interface."""

from .control import (
    dump,
    dump_profile,
    dumps,
    pause,
    profiler_set_config,
    profiler_set_state,
    resume,
    set_config,
    set_state,
)
from .marks import Counter, Domain, Event, Frame, Marker, Task
