"""Iterators."""

import signal
from pathlib import Path

import numpy as np
from faulting import (
    batches,
    isolated,
    mentions,
    notices,
    refused,
    same,
    unless_refused,
)
from small_networks import X, Y

import mxlite as mx

TABLE = [[1, 2, 3], [4, 5, 6], [7, 8, 9], [10, 11, 12]]
PLAIN = b"1,2,3\n4,5,6\n7,8,9\n10,11,12\n"


def read_csv(content, **options):
    Path("table.csv").write_bytes(content)
    rows = mx.io.CSVIter(data_csv="table.csv", data_shape=(3,), batch_size=2, **options)
    return np.concatenate([item.data[0].asnumpy() for item in rows])


def test_csv_with_bom_crlf_spaces_or_blank_lines_reads_the_same():
    assert same(read_csv(PLAIN), TABLE)
    for content in (
        b"\xef\xbb\xbf" + PLAIN,
        PLAIN.replace(b"\n", b"\r\n"),
        PLAIN.replace(b",", b", "),
        PLAIN.rstrip(),
        b"\n" + PLAIN.replace(b"\n", b"\n\n"),
    ):
        assert same(read_csv(content), TABLE), content


def test_csv_with_header_semicolons_or_a_short_row_is_named():
    assert same(read_csv(PLAIN), TABLE)
    for content in (b"width,height,depth\n" + PLAIN, PLAIN.replace(b",", b";")):
        with unless_refused("table.csv"):
            assert same(read_csv(content), TABLE), content
    with refused("table.csv"):
        read_csv(PLAIN.replace(b"7,8,9", b"7,8"))


def test_csv_shuffle_is_done():  # #1523
    content = "".join(f"{i},0,0\n" for i in range(40)).encode()
    with notices() as told:
        assert same(read_csv(content)[:, 0], np.arange(40))
    assert not mentions(told, "shuffle")
    order = read_csv(content, shuffle=True)[:, 0]
    assert same(np.sort(order), np.arange(40))
    assert not same(order, np.arange(40))


def test_data_much_smaller_than_the_batch_is_padded():  # #15535
    assert [item.pad for item in mx.io.NDArrayIter(X[:4], batch_size=4)] == [0]
    (only,) = mx.io.NDArrayIter(X[:4], batch_size=9)
    assert only.pad == 5 and same(only.data[0], X[np.arange(9) % 4])


@isolated
def test_failure_inside_a_prefetched_iterator_reaches_the_caller():
    class Failing(mx.io.NDArrayIter):
        served = 0

        def next(self):
            self.served += 1
            if self.served == 2:
                raise ValueError("row 9 is unreadable")
            return super().next()

    assert len(list(mx.io.PrefetchingIter(batches()))) == 3
    signal.alarm(4)
    with refused("row 9 is unreadable"):
        list(mx.io.PrefetchingIter(Failing(X, Y, 8)))
    signal.alarm(0)
