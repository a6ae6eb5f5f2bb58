"""The tape: a DAG of recorded engine calls, owned by the arrays, and the reverse pass over it."""

from .backward import backward, gradients
from .entry import Entry, Output, Sink, Traced, call, leaf, opaque
from .state import Scope, state
