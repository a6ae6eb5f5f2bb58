"""Dividing a batch among devices."""

import itertools
from collections.abc import Sequence


def _split_input_slice(batch_size: int, work_load_list: Sequence[float]) -> list[slice]:
    """Return each device's rows, in proportion to its work load. The last device takes what rounding leaves."""
    if not work_load_list or min(work_load_list) <= 0:
        raise ValueError(f"work_load_list must hold a positive number for each context, not {work_load_list!r}.")
    total = sum(work_load_list)
    shares = [round(load * batch_size / total) for load in work_load_list[:-1]]
    bounds = [0, *itertools.accumulate(shares), batch_size]
    if any(start >= stop for start, stop in itertools.pairwise(bounds)):
        raise ValueError(
            f"A batch of {batch_size} rows leaves one of {len(work_load_list)} devices empty under the work loads "
            f"{list(work_load_list)}. Use a larger batch or fewer contexts."
        )
    return [slice(start, stop) for start, stop in itertools.pairwise(bounds)]
