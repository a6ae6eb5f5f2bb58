"""Checking the arguments of layers, losses and samplers."""

from collections.abc import Sequence
from typing import Any

from ..base import suggest


def one_of(argument: str, value: Any, choices: Sequence[str]) -> Any:
    """Return `value` if it is among `choices`, and raise ValueError otherwise."""
    if value not in choices:
        raise ValueError(f"{argument} must be one of {list(choices)}, not {value!r}.{suggest(value, choices)}")
    return value
