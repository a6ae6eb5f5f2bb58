"""Whatever is cut from or changed in a file, it loads or raises MXNetError, with bounded work and memory."""

import json
import random
import struct
import sys
import tracemalloc
import zlib
from pathlib import Path

import pytest

import mxlite as mx
from mxlite.optimizer import saving

FIXTURES = Path(__file__).parent.parent / "fixtures"
TRIALS = 150
# The files have a few kilobytes. Python calls stand for time, since they do not depend on the machine's load.
MAX_BYTES, MAX_CALLS = 2**25, 300_000
WORDS = [struct.pack("<i", word) for word in (0, 1, -1, 2**16, 2**25, 2**31 - 1, -(2**31))]
ODD_VALUES = [None, True, -1, 10**30, 1.5, "", "x", "(1e9,", "-1", "999999999999", [], [[]], {}, {"a": 1}, [0, 7, 0]]


def damaged_bytes(content, draw):
    at, size = draw.randrange(len(content)), draw.randint(1, 16)
    before, after = content[:at], content[at:]
    return draw.choice(
        [
            before,
            before + after[size:],
            before + after[:size] + after,
            before + bytes([after[0] ^ 1 << draw.randrange(8)]) + after[1:],
            before + draw.randbytes(size) + after[size:],
            content[: at - at % 4] + draw.choice(WORDS) + content[at - at % 4 + 4 :],
        ]
    )


def places(tree):
    for key in tree if isinstance(tree, dict) else range(len(tree)) if isinstance(tree, list) else ():
        yield tree, key
        yield from places(tree[key])


def damaged_json(content, draw):
    """Change or remove one value, so that the text still parses."""
    tree = json.loads(content)
    parent, key = draw.choice(list(places(tree)))
    if draw.random() < 0.2:
        del parent[key]
    else:
        parent[key] = draw.choice(ODD_VALUES)
    return json.dumps(tree).encode()


def damaged_states_with_a_right_checksum(content, draw):
    end = 24 + struct.unpack_from("<Q", content, 16)[0]
    text = damaged_json(content[24:end], draw)
    return content[:12] + struct.pack("<IQ", zlib.crc32(text + content[end:]), len(text)) + text + content[end:]


def read_states(path):
    saved, optimizer = saving.read_file(path), mx.optimizer.Adam()
    saved.states_for(0, 1)
    saved.restore(optimizer, saving.describe(optimizer, with_arrays=False), settings=True)


def read_records(path):
    with mx.recordio.MXRecordIO(path, "r") as file:
        list(iter(file.read, None))


def read_by_index(path):
    with mx.recordio.MXIndexedRecordIO(path, FIXTURES / "records-mxnet-1.9.1.rec", "r") as file:
        list(map(file.read_idx, file.keys))


def read_images(path):
    list(mx.io.ImageRecordIter(path_imgrec=path, data_shape=(3, 8, 8), batch_size=5, preprocess_threads=1))


def fixture(name):
    return lambda: (FIXTURES / name).read_bytes()


def graph():
    net = mx.sym.Convolution(mx.sym.var("data", shape=(1, 4, 8, 8)), kernel=(3, 3), num_filter=2, name="conv")
    left, right = mx.sym.split(mx.sym.BatchNorm(net, name="norm"), num_outputs=2, name="halves")
    return mx.sym.SoftmaxOutput(mx.sym.concat(left, right * 2, name="both"), name="softmax").tojson().encode()


def jpeg_records():
    pixels = mx.recordio.unpack_img(mx.recordio.MXRecordIO(FIXTURES / "images-mxlite-0.1.rec", "r").read())[1]
    return mx.formats.records.frame(mx.recordio.pack_img((0, 1, 0, 0), pixels))


def outcome(read, path):
    """Return the error's text or None, and the number of calls made."""
    calls = 0

    def count(*event):
        nonlocal calls
        calls += 1

    sys.setprofile(count)
    try:
        read(path)
        return None, calls
    except mx.MXNetError as error:
        return str(error), calls
    finally:
        sys.setprofile(None)


CASES = {
    "params": (fixture("arrays-mxnet-1.9.1.params"), damaged_bytes, mx.nd.load),
    "graph bytes": (graph, damaged_bytes, mx.sym.load),
    "graph values": (graph, damaged_json, mx.sym.load),
    "states bytes": (fixture("trainer-v1.states"), damaged_bytes, read_states),
    "states values": (fixture("trainer-v1.states"), damaged_states_with_a_right_checksum, read_states),
    "pickled states": (fixture("trainer-mxnet-1.9.1.states"), damaged_bytes, read_states),
    "records": (fixture("records-mxnet-1.9.1.rec"), damaged_bytes, read_records),
    "index": (fixture("records-mxnet-1.9.1.idx"), damaged_bytes, read_by_index),
    "png records": (fixture("images-mxlite-0.1.rec"), damaged_bytes, read_images),
    "jpeg records": (jpeg_records, damaged_bytes, read_images),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("case", CASES)
def test_damaged_file_loads_or_is_named(case, tmp_path):
    make, damage, read = CASES[case]
    content, path, refused = make(), tmp_path / "victim", 0
    path.write_bytes(content)
    read(path)
    tracemalloc.start()
    try:
        for seed in range(TRIALS):
            path.write_bytes(damage(content, random.Random(seed)))
            tracemalloc.reset_peak()
            error, calls = outcome(read, path)
            assert error is None or "victim" in error, f"seed {seed}"
            assert calls < MAX_CALLS and tracemalloc.get_traced_memory()[1] < MAX_BYTES, f"seed {seed}"
            refused += error is not None
    finally:
        tracemalloc.stop()
    assert refused > TRIALS // 10


@pytest.mark.parametrize(
    ("name", "read"), [("arrays-mxlite-0.1.params", mx.nd.load), ("module-v1.states", read_states)]
)
def test_no_cut_file_passes_for_whole(name, read, tmp_path):
    content = (FIXTURES / name).read_bytes()
    for size in range(len(content)):
        (tmp_path / name).write_bytes(content[:size])
        with pytest.raises(mx.MXNetError, match=name):
            read(tmp_path / name)
