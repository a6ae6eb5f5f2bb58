"""Which functions make up `np`, `np.linalg` and `np.random`, for arrays and for symbols alike."""

from . import algebra, composed, samplers, tables
from .front import Front, Function, written_in


def main_functions(F: Front) -> dict[str, Function]:
    """Return the functions of `np`."""
    found = tables.borrowed_functions(F) | tables.elementwise_functions(F) | tables.direct(F, tables.DIRECT)
    found |= F.bind(written_in(composed))
    return found | {other: found[name] for name, others in tables.SYNONYMS.items() for other in others.split()}


def linalg_functions(F: Front) -> dict[str, Function]:
    """Return the functions of `np.linalg`."""
    return tables.borrowed_functions(F, "linalg") | tables.direct(F, tables.LINALG) | F.bind(written_in(algebra))


def random_functions(F: Front) -> dict[str, Function]:
    """Return the functions of `np.random`."""
    return F.bind(function for function in written_in(samplers) if function is not samplers.draw)
