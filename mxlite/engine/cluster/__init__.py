"""This process as one worker of a distributed run. See docs/distributed.md."""

from .environment import is_described, place
from .joining import join, join_early
from .leaving import farewells, follow_out
from .watchdog import abandon, deadline
