"""Iterators over arrays in memory, and over CSV, LibSVM and MNIST files."""

import gzip
import struct
import tracemalloc

import numpy as np
import pytest

import mxlite as mx
from mxlite.formats import text

COLUMN = np.arange(7.0)[:, None]


def epoch(iterator):
    found = [(batch.data[0].asnumpy()[:, 0].tolist(), batch.pad) for batch in iterator]
    iterator.reset()
    return found


def rows(iterator):
    return [value for values, pad in epoch(iterator) for value in values[: len(values) - pad]]


@pytest.fixture
def csv(tmp_path):
    np.savetxt(tmp_path / "x.csv", COLUMN)
    return lambda **more: mx.io.CSVIter(**{"data_csv": tmp_path / "x.csv", "data_shape": (1,), "batch_size": 3, **more})


def test_next_epoch_begins_after_the_rows_that_filled_the_last_batch(csv):
    iterator = csv()
    assert epoch(iterator) == [([0, 1, 2], 0), ([3, 4, 5], 0), ([6, 0, 1], 2)]
    assert epoch(iterator) == [([2, 3, 4], 0), ([5, 6, 0], 1)]
    assert epoch(csv(round_batch=False))[-1] == ([6, 4, 5], 2)


def test_parts_share_out_every_row_once(csv):
    assert [rows(csv(num_parts=3, part_index=part)) for part in range(3)] == [[0, 1], [2, 3], [4, 5, 6]]


def test_shuffle_keeps_labels_with_their_rows_and_differs_by_epoch(csv, tmp_path):
    np.savetxt(tmp_path / "y.csv", -COLUMN)
    iterator = csv(label_csv=tmp_path / "y.csv", shuffle=True, batch_size=7)
    first, second = rows(iterator), rows(iterator)
    assert first != second and sorted(first) == sorted(second) == list(range(7))
    batch = next(iterator)
    np.testing.assert_array_equal(batch.label[0].asnumpy(), -batch.data[0].asnumpy()[:, 0])


@pytest.mark.parametrize(("count", "word"), [(5, "fewer"), (8, "more")])
def test_labels_must_be_as_many_as_rows(count, word, csv, tmp_path):
    np.savetxt(tmp_path / "y.csv", np.arange(count), "%d")
    with pytest.raises(mx.MXNetError, match=f"y.csv has {count} rows, {word} than the 7 of .*x.csv"):
        csv(label_csv=tmp_path / "y.csv")
    with pytest.raises(mx.MXNetError, match=f"y.csv has {count} rows, {word}"):
        (tmp_path / "x.svm").write_text("1 0:1\n" * 7)
        mx.io.LibSVMIter(data_libsvm=tmp_path / "x.svm", label_libsvm=tmp_path / "y.csv", data_shape=(1,), batch_size=1)
    with pytest.raises(mx.MXNetError, match=f"7 rows, but softmax_label has {count}"):
        mx.io.NDArrayIter(COLUMN, np.arange(count))


def test_labels_may_have_a_header_of_their_own(csv, tmp_path):
    (tmp_path / "y.csv").write_text("0\n" + "5\n" * 7)
    assert next(csv(label_csv=tmp_path / "y.csv", label_header=True)).label[0].asnumpy().tolist() == [5, 5, 5]


@pytest.mark.parametrize("content", ["0,1,2\n7,7,7\n", "0,1\n3,0.5\n4,2.0\n", "0\n0.5\n2.0\n"])
def test_header_of_numbers_must_be_settled(content, csv, tmp_path):
    (tmp_path / "x.csv").write_text(content)
    shape = (content.split()[0].count(",") + 1,)
    with pytest.raises(mx.MXNetError, match="x.csv, line 1 could be data, or the header"):
        csv(data_shape=shape)
    assert rows(csv(data_shape=shape, header=False))[1:] == rows(csv(data_shape=shape, header=True))


@pytest.mark.parametrize("content", ["0,1,2\n3,4,5\n", "0,1\n1,0\n", "0\n0.5\n1\n"])
def test_data_may_count_from_zero(content, csv, tmp_path):
    (tmp_path / "x.csv").write_text(content)
    assert rows(csv(data_shape=(content.split()[0].count(",") + 1,)))[0] == 0


def test_files_of_one_table_are_matched_by_their_headers(csv, tmp_path):
    for name, content in {"a": "age,pay\n1,2\n", "b": "Pay,age\n4,3\n", "c": "age,tax\n5,6\n", "d": "7,8\n"}.items():
        (tmp_path / name).write_text(content)

    def joined(names):
        return rows(csv(data_csv=";".join(str(tmp_path / name) for name in names), data_shape=(2,)))

    assert (joined("ab"), joined("ad")) == ([1, 3], [1, 7])
    with pytest.raises(mx.MXNetError, match="Column 2 is 'tax' in .*c, but 'pay'"):
        joined("ac")
    with pytest.raises(mx.MXNetError, match="needs a header"):
        joined("abd")


def test_slip_in_an_argument_is_refused_and_an_unknown_one_reported(csv, tmp_path):
    for name, value in {"shufle": True, "labels_csv": "y", "csv_label": "y", "targets": tmp_path / "x.csv"}.items():
        with pytest.raises(mx.MXNetError, match=f"no argument '{name}'"):
            csv(**{name: value})
    for name in ("num_examples", "prefetch_buffers"):
        with pytest.warns(UserWarning, match=name):
            assert rows(csv(**{name: 7})) == list(range(7))


def test_large_whole_numbers_in_text_are_kept_or_refused(csv, tmp_path):
    (tmp_path / "x.csv").write_text("id\n20000001\n3\n")
    (tmp_path / "x.svm").write_text("1 0:20000001\n")
    with pytest.raises(mx.MXNetError, match=r"x.csv, column 1 \(id\) holds the whole number 20000001.*dtype="):
        csv()
    with pytest.raises(mx.MXNetError, match="x.svm holds the whole number 20000001"):
        mx.io.LibSVMIter(data_libsvm=tmp_path / "x.svm", data_shape=(1,), batch_size=1)
    assert (rows(csv(dtype="int64")), rows(csv(dtype="float32"))) == ([20000001, 3], [20000000, 3])
    (tmp_path / "x.csv").write_text("20000001\n0.5\n")
    assert rows(csv()) == [20000000, 0.5]


class Wrapper(mx.io.DataIter):
    def __init__(self, inner):
        self.next, self.reset = inner.next, inner.reset


@pytest.mark.parametrize("wrap", [lambda inner: inner, mx.io.PrefetchingIter, Wrapper])
@pytest.mark.parametrize("kind", ["csv", "mnist", "roll_over"])
def test_rewound_pass_has_every_row_once_whatever_came_before(kind, wrap, csv, tmp_path):
    paths = {"image": tmp_path / "images", "label": tmp_path / "labels"}
    paths["image"].write_bytes(struct.pack(">4I", 0x803, 7, 1, 1) + bytes(range(7)))
    paths["label"].write_bytes(struct.pack(">2I", 0x801, 7) + bytes(7))
    iterator = wrap(
        {
            "csv": csv(),
            "mnist": mx.io.MNISTIter(**paths, batch_size=3, shuffle=False, flat=True),
            "roll_over": mx.io.NDArrayIter(COLUMN, batch_size=3, last_batch_handle="roll_over"),
        }[kind]
    )
    for before in (list, epoch, next, epoch):
        before(iterator)
        mx.io.rewind(iterator)
        assert [value * (256 if kind == "mnist" else 1) for value in rows(iterator)] == list(range(7))


@pytest.mark.parametrize("wrap", [lambda inner: inner, mx.io.PrefetchingIter, lambda inner: mx.io.ResizeIter(inner, 5)])
def test_saved_state_gives_the_same_remaining_batches(wrap, csv):
    first, second = wrap(csv(shuffle=True)), wrap(csv(shuffle=True))
    epoch(first), next(first)
    second.set_state(first.get_state())
    assert [epoch(first), epoch(first)] == [epoch(second), epoch(second)]


def test_memory_is_flat_for_a_file_ten_times_as_large(csv, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_CHARACTERS", 2**14)
    peaks = []
    for count in (1000, 10000):
        (tmp_path / "x.csv").write_text(("1.5," * 49 + "2\n") * count)
        iterator = csv(data_shape=(50,), batch_size=100)
        tracemalloc.start()
        assert sum(1 for _ in iterator) == count // 100
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def test_libsvm_gives_csr_batches(tmp_path):
    (tmp_path / "x.svm").write_text("\ufeff1 2:3 0:.5\r\n\r\n-1 qid:4 1:2 # a note\r\n")
    batch = next(mx.io.LibSVMIter(data_libsvm=tmp_path / "x.svm", data_shape=(3,), batch_size=2))
    assert (batch.data[0].stype, batch.data[0].asnumpy().tolist()) == ("csr", [[0.5, 0, 3], [0, 2, 0]])
    assert batch.label[0].asnumpy().tolist() == [1, -1]


@pytest.mark.parametrize(("pair", "cause"), [("3:1", "count from 0"), ("1:0,5", "decimal mark"), ("0:2", "repeats")])
def test_bad_libsvm_pair_is_named(pair, cause, tmp_path):
    (tmp_path / "x.svm").write_text(f"1 0:1\n1 0:1 {pair}\n")
    with pytest.raises(mx.MXNetError, match=f"x.svm, line 2, column 3.*{cause}"):
        mx.io.LibSVMIter(data_libsvm=tmp_path / "x.svm", data_shape=(3,), batch_size=2)


def test_mnist_divides_by_256_and_names_a_cut_file(tmp_path):
    paths = {"image": tmp_path / "images.gz", "label": tmp_path / "labels"}
    paths["image"].write_bytes(gzip.compress(struct.pack(">4I", 0x803, 3, 1, 1) + bytes([64, 128, 192])))
    paths["label"].write_bytes(struct.pack(">2I", 0x801, 3) + bytes(3))
    assert epoch(mx.io.MNISTIter(**paths, batch_size=2, shuffle=False, flat=True)) == [([0.25, 0.5], 0)]
    paths["label"].write_bytes(struct.pack(">2I", 0x801, 2**31) + bytes(3))
    with pytest.raises(mx.MXNetError, match="labels is truncated"):
        mx.io.MNISTIter(**paths, batch_size=2)


@pytest.mark.parametrize(
    ("handle", "last", "following"),
    [
        ("pad", ([6, 0, 1], 2), ([0, 1, 2], 0)),
        ("discard", ([3, 4, 5], 0), ([0, 1, 2], 0)),
        ("roll_over", ([3, 4, 5], 0), ([6, 0, 1], 1)),
    ],
)
def test_short_last_batch_of_arrays(handle, last, following):
    iterator = mx.io.NDArrayIter(COLUMN, batch_size=3, last_batch_handle=handle)
    assert (epoch(iterator)[-1], epoch(iterator)[0]) == (last, following)


def test_frames_memory_maps_and_sparse_arrays_give_the_same_batches(tmp_path):
    np.save(tmp_path / "x.npy", COLUMN)
    frame, mapped = (
        pytest.importorskip("pandas").DataFrame(COLUMN, index=range(7, 0, -1)),
        np.load(tmp_path / "x.npy", mmap_mode="r"),
    )
    found = []
    for source in (COLUMN, frame, mapped, mx.nd.sparse.csr_matrix(COLUMN)):
        np.random.seed(0)
        found.append(epoch(mx.io.NDArrayIter(source, batch_size=3, shuffle=True)))
    assert found[1:] == found[:1] * 3


def test_column_of_words_in_a_frame_is_named():
    with pytest.raises(TypeError, match="column 'city'"):
        mx.io.NDArrayIter(pytest.importorskip("pandas").DataFrame({"age": [1], "city": ["Oslo"]}))


def test_prefetching_joins_and_renames(csv):
    names = [{"data": "left"}, {"data": "right"}]
    iterator = mx.io.PrefetchingIter([csv(), mx.io.NDArrayIter(-COLUMN, batch_size=3)], names)
    assert [desc.name for desc in iterator.provide_data] == ["left", "right"]
    assert [array.asnumpy()[2, 0] for array in next(iterator).data] == [2, -2]


@pytest.mark.parametrize(("layout", "axis"), [("NT", 0), ("TN", 1)])
def test_large_batches_hold_their_rows_where_xla_needs_no_copy(layout, axis):
    table = np.moveaxis(np.arange(7 * 3001, dtype="float32").reshape(7, -1), 0, axis)
    batches = [batch.data[0] for batch in mx.io.NDArrayIter(table, batch_size=3, layout=layout)]
    assert [batch.value.data.ctypes.data % 64 for batch in batches] == [0, 0, 0]
    joined = np.concatenate([batch.asnumpy() for batch in batches], axis)
    np.testing.assert_array_equal(joined, table.take([0, 1, 2, 3, 4, 5, 6, 0, 1], axis))
