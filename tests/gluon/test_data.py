"""Gluon's data sets, samplers, loader and transforms. tests/image compares a chain of transforms with MXNet's."""

import gzip
import io
import struct
import tarfile
import threading
import time
from multiprocessing.pool import ThreadPool
from pathlib import Path

import cv2
import numpy as np
import pytest

import mxlite as mx
from mxlite.gluon import data
from mxlite.gluon.data import dataloader, vision
from mxlite.gluon.data.vision import transforms

FIXTURES = Path(__file__).parent.parent / "fixtures"
PICTURE = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
NUMBERS = data.SimpleDataset(range(7))


def epoch(loader):
    return [batch.asnumpy().tolist() for batch in loader]


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize(
    ("last_batch", "first", "second"),
    [
        ("keep", [[0, 1, 2, 3], [4, 5, 6]], [[0, 1, 2, 3], [4, 5, 6]]),
        ("discard", [[0, 1, 2, 3]], [[0, 1, 2, 3]]),
        ("rollover", [[0, 1, 2, 3]], [[4, 5, 6, 0], [1, 2, 3, 4]]),
    ],
)
def test_short_last_batch(workers, last_batch, first, second):
    loader = data.DataLoader(NUMBERS, 4, last_batch=last_batch, num_workers=workers)
    assert [len(loader), epoch(loader), len(loader), epoch(loader)] == [len(first), first, len(second), second]


def test_shuffle_follows_numpys_seed_and_keeps_dtypes():
    np.random.seed(3)
    order = np.random.permutation(5).tolist()
    np.random.seed(3)
    ((x, y),) = data.DataLoader(data.ArrayDataset(np.arange(5.0), mx.nd.array(range(5), dtype="int32")), 5, True)
    assert (x.asnumpy().tolist(), y.asnumpy().tolist(), x.dtype, y.dtype) == (order, order, np.float64, np.int32)


def test_worker_processes_give_the_same_batches():
    assert epoch(data.DataLoader(NUMBERS, 4, num_workers=1, spawn=True)) == [[0, 1, 2, 3], [4, 5, 6]]


def test_workers_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        epoch(data.DataLoader(NUMBERS.transform(lambda number: 1 / (number - 5)), 2, num_workers=2))


def test_timeout_skips_no_batch():
    ready = threading.Event()
    loader = data.DataLoader(NUMBERS.transform(lambda number: ready.wait() * number), 7, num_workers=1, timeout=0.01)
    batches = iter(loader)
    with pytest.raises(mx.MXNetError, match="timeout"):
        next(batches)
    ready.set()
    batches._timeout = None
    assert epoch(batches) == [list(range(7))]


class Seeking(data.Dataset):
    """Reads a shared stream in two steps, and gives other threads time between them."""

    def __init__(self):
        self.stream = io.BytesIO(bytes(range(16)))

    def __len__(self):
        return 16

    def __getitem__(self, position):
        self.stream.seek(position)
        time.sleep(0.001)
        return self.stream.read(1)[0]


@pytest.mark.parametrize(
    "view",
    [
        lambda own: own,
        lambda own: data.ArrayDataset(own).take(16).transform(int),
        lambda own: data.SimpleDataset(range(16)).transform(own.__getitem__),
        lambda own: data.SimpleDataset(range(16)).transform_first(transforms.Compose([own.__getitem__])),
    ],
)
def test_workers_take_turns_in_a_programs_code(view):
    dataset = view(Seeking())
    for batches in zip(*(data.DataLoader(dataset, 2, num_workers=3) for _ in range(2)), np.arange(16).reshape(8, 2)):
        assert epoch(batches[:2]) == [batches[2].tolist()] * 2


def test_workers_run_together_in_mxlites_code_or_when_told(monkeypatch):
    both = threading.Barrier(2, timeout=20)
    waiting = data.SimpleDataset(range(2)).transform(lambda number: both.wait() * 0 + number)
    assert epoch(data.DataLoader(waiting, 1, num_workers=2, thread_pool=True)) == [[0], [1]]
    monkeypatch.setattr(transforms.ToTensor, "_change", lambda self, picture: picture + both.wait() * 0)
    pictures = data.SimpleDataset([mx.nd.ones((1, 1, 1))] * 2).transform_first(
        transforms.Compose([transforms.ToTensor()])
    )
    assert epoch(data.DataLoader(pictures, 1, num_workers=2)) == [[[[[1]]]]] * 2


def test_subclass_may_bring_its_own_pool_and_jobs():
    class Doubling(dataloader._MultiWorkerIter):
        def _push_next(self):
            if samples := next(self._iter, None):
                job = self._worker_pool.apply_async(self._worker_fn, (samples * 2, self._batchify_fn))
                self._data_buffer[self._sent_idx] = job
                self._sent_idx += 1

    loader = data.DataLoader(NUMBERS, 4, num_workers=1)
    with ThreadPool(1, dataloader._worker_initializer, ([9] * 7, False, False)) as loader._worker_pool:
        assert epoch(loader) == [[9] * 4, [9] * 3]
        assert list(Doubling(loader._worker_pool, sum, [[0], [1, 2]], prefetch=1)) == [18, 36]


def test_examples_of_different_shapes_are_named():
    with pytest.raises(mx.MXNetError, match=r"\(2,\), \(3,\).*batchify_fn"):
        epoch(data.DataLoader([np.ones(2), np.ones(3)], 2))


def test_views_of_a_data_set():
    assert [list(NUMBERS.shard(3, index)) for index in range(3)] == [[0, 1, 2], [3, 4], [5, 6]]
    assert list(NUMBERS.filter(lambda number: number % 2).take(2)) == [1, 3]
    assert list(NUMBERS.sample(data.IntervalSampler(7, 3))) == [0, 3, 6, 1, 4, 2, 5]
    assert list(data.ArrayDataset([1, 2], "ab").transform_first(str)) == [("1", "a"), ("2", "b")]


def test_record_data_set_needs_no_index(tmp_path):
    (tmp_path / "a.rec").write_bytes((FIXTURES / "images-mxlite-0.1.rec").read_bytes())
    for path in (tmp_path / "a.rec", FIXTURES / "images-mxlite-0.1.rec"):
        found = [(picture.shape, label) for picture, label in vision.ImageRecordDataset(path)]
        assert found == [((12 + label, 16 - label, 3), label) for label in range(5)]


def test_folder_data_set_reports_what_it_leaves_out(tmp_path):
    for name in ("dog", "cat", ".ipynb_checkpoints", "__MACOSX"):
        (tmp_path / name).mkdir()
        cv2.imwrite(str(tmp_path / name / "a.PNG"), PICTURE[..., ::-1])
    (tmp_path / "cat" / "notes.txt").touch()
    with pytest.warns(UserWarning, match="notes.txt"):
        found = vision.ImageFolderDataset(tmp_path)
    assert (found.synsets, [label for _, label in found]) == (["cat", "dog"], [0, 1])
    np.testing.assert_array_equal(found[0][0].asnumpy(), PICTURE)


def test_mnist_reads_local_files_and_says_where_to_put_them(tmp_path):
    with pytest.raises(FileNotFoundError, match="t10k-images-idx3-ubyte.gz"):
        vision.MNIST(tmp_path, train=False)
    (tmp_path / "t10k-images-idx3-ubyte.gz").write_bytes(gzip.compress(struct.pack(">4I", 0x803, 1, 1, 2) + b"\5\6"))
    (tmp_path / "t10k-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 0x801, 1) + b"\7")
    ((picture, label),) = vision.MNIST(tmp_path, train=False)
    assert (picture.asnumpy().tolist(), label) == ([[[5], [6]]], 7)
    with mx.util.np_shape(True), mx.util.np_array(True):
        assert isinstance(vision.MNIST(tmp_path, train=False)[:][1], mx.np.ndarray)


def test_cifar_reads_its_archive(tmp_path):
    (tmp_path / "rows").write_bytes(b"\4\x63" + b"\1" * 1024 + b"\2" * 1024 + b"\3" * 1024)
    with tarfile.open(tmp_path / "cifar-100-binary.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "rows", "cifar-100-binary/test.bin")
    ((picture, label),) = vision.CIFAR100(tmp_path, fine_label=True, train=False)
    assert (picture.asnumpy()[5, 9].tolist(), label) == ([1, 2, 3], 99)
    assert vision.CIFAR100(tmp_path, train=False)[0][1] == 4


def test_hybridized_transforms_give_the_same_image():
    chain = mx.gluon.nn.HybridSequential()
    chain.add(transforms.CropResize(1, 1, 6, 4, (5, 3)), transforms.Resize(4), transforms.ToTensor())
    chain.add(transforms.Normalize((0.1, 0.2, 0.3), 0.5), transforms.Cast("float64"))
    picture = mx.nd.array(PICTURE, dtype="uint8")
    expected = chain(picture).asnumpy()
    chain.hybridize()
    np.testing.assert_allclose(chain(picture).asnumpy(), expected, atol=1e-6, strict=True)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("RandomFlipLeftRight", ()), ("RandomFlipTopBottom", ()), ("RandomColorJitter", (0.3, 0.3, 0.3, 0.1))]
    + [(f"Random{quality}", (0.3,)) for quality in ("Brightness", "Contrast", "Saturation", "Hue", "Lighting")],
)
def test_random_transform_varies_and_follows_the_seed(name, arguments):
    transform, picture, runs = getattr(transforms, name)(*arguments), mx.nd.array(PICTURE, dtype="uint8"), []
    for _ in range(2):
        mx.random.seed(0)
        runs.append([transform(picture).asnumpy().tobytes() for _ in range(10)])
    assert runs[0] == runs[1] and len(set(runs[0])) > 1 and len(runs[0][0]) == PICTURE.size


def test_resize_keeps_the_proportions_if_asked():
    assert transforms.Resize(3, keep_ratio=True)(mx.nd.array(PICTURE)).shape == (3, 4, 3)


def test_normalize_before_to_tensor_is_explained():
    with pytest.raises(mx.MXNetError, match="ToTensor"):
        transforms.Normalize((0, 0, 0), 1)(mx.nd.array(PICTURE))


def test_helpers_that_toolkits_import(monkeypatch, tmp_path):
    monkeypatch.setenv("MXNET_GLUON_REPO", "file:///shelf")
    assert mx.gluon.utils._get_repo_file_url("words", "a.zip") == "file:///shelf/words/a.zip"
    (tmp_path / "new").write_text("1")
    mx.gluon.utils.replace_file(tmp_path / "new", tmp_path / "old")
    assert (tmp_path / "old").read_text() == "1"
    ((moved,), number) = dataloader._as_in_context(([mx.nd.ones(1)], 3), mx.cpu(1))
    assert (moved.context, number) == (mx.cpu(1), 3)
