"""RecordIO files, against one that MXNet 1.9.1 wrote."""

import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import mxlite as mx
from mxlite import MXNetError, recordio
from mxlite.formats import records

FIXTURES = Path(__file__).parent.parent / "fixtures"
PAIR = FIXTURES / "records-mxnet-1.9.1.idx", FIXTURES / "records-mxnet-1.9.1.rec"
MAGIC = b"\x0a\x23\xd7\xce"
RECORDS = {
    7: b"first",
    3: b"",
    12: b"abcd" + MAGIC + b"ef" + MAGIC + b"gh" + MAGIC,
    5: recordio.pack((0, [1.5, 2], 9, 4), b"xyz"),
}


def test_mxnets_file_reads_in_order_and_by_key():
    with recordio.MXIndexedRecordIO(*PAIR, "r") as file:
        assert list(iter(file.read, None)) == list(RECORDS.values())
        assert (file.keys, file.read_idx(12)) == (list(RECORDS), RECORDS[12])
        header, rest = recordio.unpack(pickle.loads(pickle.dumps(file)).read())
    assert (header.label.tolist(), header.id, header.id2, rest) == ([1.5, 2], 9, 4, b"xyz")


def test_written_files_have_mxnets_bytes(tmp_path):
    paths = tmp_path / "a.idx", tmp_path / "a.rec"
    with recordio.MXIndexedRecordIO(*paths, "w") as file:
        for key, record in RECORDS.items():
            file.write_idx(key, record)
    assert list(map(Path.read_bytes, paths)) == list(map(Path.read_bytes, PAIR))


def test_failed_writer_keeps_the_old_file(tmp_path):
    (tmp_path / "a.rec").write_bytes(b"old")
    with pytest.raises(TypeError, match="bytes"), recordio.MXRecordIO(tmp_path / "a.rec", "w") as file:
        file.write(b"one")
        file.write("two")
    assert ((tmp_path / "a.rec").read_bytes(), os.listdir(tmp_path)) == (b"old", ["a.rec"])


def test_reading_closes_a_writer_that_the_program_left_open(tmp_path):
    writer = recordio.MXRecordIO(tmp_path / "a.rec", "w")
    writer.write(b"one")
    assert recordio.MXRecordIO(tmp_path / "a.rec", "r").read() == b"one"
    with pytest.raises(MXNetError, match="closed"):
        writer.write(b"two")


@pytest.mark.parametrize(("index", "cause"), [("", "is empty"), ("0\t4\n", "another file"), ("0\t999\n", "truncated")])
def test_wrong_index_is_named(index, cause, tmp_path):
    (tmp_path / "a.idx").write_text(index)
    with pytest.raises(MXNetError, match=cause) as raised:
        recordio.MXIndexedRecordIO(tmp_path / "a.idx", PAIR[1], "r").read_idx(0)
    assert "a.idx" in str(raised.value)


@pytest.mark.parametrize("shape", [(4, 5), (4, 5, 3), (4, 5, 4)])
def test_packed_png_unpacks_to_the_same_pixels(shape):
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    header, unpacked = recordio.unpack_img(recordio.pack_img((0, 2, 1, 0), pixels, 3, ".png"))
    assert header == (0, 2, 1, 0)
    np.testing.assert_array_equal(unpacked, pixels, strict=True)


def test_more_shards_than_descriptors_are_read(tmp_path):
    resource = pytest.importorskip("resource")
    for number in range(300):
        (tmp_path / f"{number}.rec").write_bytes(records.frame(b"%d" % number))
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/dev/fd")) + 150, limits[1]))
    try:
        readers = [mx.recordio.MXRecordIO(tmp_path / f"{number}.rec", "r") for number in range(300)]
        (tmp_path / "0.rec").write_bytes(records.frame(b"something else"))
        assert [int(reader.read()) for reader in readers[1:]] == list(range(1, 300))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    with pytest.raises(mx.MXNetError, match="0.rec changed while it was being read"):
        readers[0].read()


def test_thread_that_seeks_reads_from_its_own_place(tmp_path):
    paths = tmp_path / "a.idx", tmp_path / "a.rec"
    with mx.recordio.MXIndexedRecordIO(*paths, "w") as writer:
        for key in range(4):
            writer.write_idx(key, bytes([key]))
    reader = mx.recordio.MXIndexedRecordIO(*paths, "r")
    reader.seek(0)
    with ThreadPoolExecutor(1) as other:
        assert [other.submit(reader.read).result(), other.submit(reader.read_idx, 3).result()] == [b"\0", b"\3"]
    assert [reader.read(), reader.read()] == [b"\0", b"\1"]


def test_label_that_float32_would_round_is_not_packed():
    for label in (20_000_001, [1, 20_000_001]):
        with pytest.raises(mx.MXNetError, match="20000001"):
            mx.recordio.pack((0, label, 0, 0), b"")
