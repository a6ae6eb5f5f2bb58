"""Steps that only move elements give NumPy's result, both before they are compiled and after."""

import numpy as np
import pytest

from mxlite import engine, nd
from mxlite.engine.compile.log import compiles

X = np.arange(3 * 1 * 14, dtype="float64").reshape(3, 1, 14) / 7

MOVES = {
    "slice_axis": (lambda x: nd.slice_axis(x, axis=2, begin=-5, end=-1), X[..., -5:-1]),
    "concat": (lambda x: nd.concat(x, x, dim=1), np.concatenate([X, X], 1)),
    "stack": (lambda x: nd.stack(x, x, axis=-1), np.stack([X, X], -1)),
    "split": (lambda x: nd.split(x, 3, axis=0, squeeze_axis=True)[1], X[1]),
    "transpose": (lambda x: nd.transpose(x, axes=(2, 0, 1)), X.transpose(2, 0, 1)),
    "broadcast": (lambda x: nd.broadcast_axis(x, axis=1, size=2), X.repeat(2, 1)),
}


@pytest.mark.parametrize(("move", "expected"), MOVES.values(), ids=MOVES)
def test_a_move_is_compiled_only_once_it_repeats(move, expected):
    x, before, counts = nd.array(X, dtype="float64"), compiles.count, []
    with engine.naive():
        for _ in range(5):
            np.testing.assert_array_equal(move(x).asnumpy(), expected, strict=True)
            counts.append(compiles.count - before)
    assert (counts[0], counts[-1]) == (0, 1)
