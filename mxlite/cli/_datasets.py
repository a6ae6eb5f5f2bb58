"""The data that `mxlite train` reads: the packaged digits, MNIST-format folders, CSV files and record files."""

import gzip
import importlib.resources
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..base import MXNetError, Shape, printable
from ..formats import idx, images, records, table
from ..formats.files import RECORD_MAGIC, open_input
from ..io import ImageRecordIter, NDArrayIter
from ._tables import read_labelled

_HELD_OUT_SHARE = 0.2
_MAX_CLASSES = 100_000


class Dataset(NamedTuple):
    """Iterators over the training and held-out rows. `statistics` has each column's mean and deviation, for tables."""

    description: str
    train: Any
    test: Any
    shape: Shape
    classes: int
    statistics: tuple[np.ndarray, np.ndarray] | None = None


def load(path: Path | None, label: str | None, shape: Shape | None, batch_size: int | None, scratch: Path) -> Dataset:
    """Read a data set of whichever kind `path` is. `scratch` is a folder that lasts as long as the iterators."""
    kind = "digits" if path is None else "folder" if path.is_dir() else "records" if _is_records(path) else "table"
    if label is not None and kind != "table":
        raise MXNetError("--label names a column, so it needs a CSV file as --data.")
    if shape is not None and kind != "records":
        raise MXNetError("--shape sets the size of decoded images, so it needs a .rec file as --data.")
    if path is None:
        return _digits(batch_size)
    if kind == "records":
        return _records(path, shape, batch_size, scratch)
    return _folder(path, batch_size) if kind == "folder" else _table(path, label, batch_size)


def _is_records(path: Path) -> bool:
    with open_input(path) as stream:
        return stream.read(4) == RECORD_MAGIC or path.suffix.lower() == ".rec"


def _split(count: int, source: object) -> tuple[np.ndarray, np.ndarray]:
    """Return the training rows and the held-out ones, which are the same in every run."""
    held = int(count * _HELD_OUT_SHARE)
    if not held:
        raise MXNetError(f"{source} has {count} examples, too few to hold a fifth out.")
    order = np.random.default_rng(0).permutation(count)
    return order[held:], order[:held]


def _batch_size(chosen: int | None, rows: int) -> int:
    """Return the chosen size, or by default one that gives small data about 50 updates an epoch."""
    return min(rows, chosen or int(np.clip(rows // 50, 4, 100)))


def _count_classes(labels: np.ndarray, source: object) -> int:
    wrong = labels[~((labels >= 0) & (labels < _MAX_CLASSES) & (labels == np.round(labels)))]
    if wrong.size:
        raise MXNetError(f"{source} has the label {wrong[0]:g}, but classes are whole numbers from 0.")
    return int(labels.max()) + 1


def _in_memory(name: str, train: tuple[Any, Any], test: tuple[Any, Any], batch_size: int | None) -> Dataset:
    size = _batch_size(batch_size, len(train[1]))
    classes = _count_classes(np.concatenate([train[1], test[1]]), name)
    description = _describe(name, len(train[1]), len(test[1]), classes)
    iterators = NDArrayIter(*train, size, shuffle=True), NDArrayIter(*test, size)
    return Dataset(description, *iterators, train[0].shape[1:], classes)


def _describe(name: str, train: int, test: int, classes: int) -> str:
    return f"{printable(name)}: {train} examples to train on, {test} held out, {classes} classes"


def _digits(batch_size: int | None) -> Dataset:
    packed = importlib.resources.files(__package__).joinpath("digits.csv.gz").read_bytes()
    rows = np.loadtxt(gzip.decompress(packed).decode().splitlines(), np.float32, delimiter=",")
    train, test = ((rows[part, :64].reshape(-1, 1, 8, 8) / 16, rows[part, 64]) for part in _split(len(rows), "digits"))
    return _in_memory("UCI handwritten digits (Alpaydin and Kaynak)", train, test, batch_size)


def _folder(folder: Path, batch_size: int | None) -> Dataset:
    train, test = _idx_pair(folder, "train"), _idx_pair(folder, "t10k", "test")
    if train is None:
        raise MXNetError(f"{folder} has no train-images-idx3-ubyte and train-labels-idx1-ubyte, gzipped or not.")
    if test is None:
        pixels, labels = train
        train, test = ((pixels[part], labels[part]) for part in _split(len(labels), folder))
    if train[0].shape[1:] != test[0].shape[1:]:
        raise MXNetError(f"{folder} has training images of {train[0].shape[1:]} and test ones of {test[0].shape[1:]}.")
    return _in_memory(str(folder), train, test, batch_size)


def _idx_pair(folder: Path, *stems: str) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the images, scaled to [0, 1] if they are bytes, and the labels; or None if neither file is there."""
    names = [
        sorted(file for stem in stems for file in folder.glob(f"*{stem}-{kind}[-.]idx*") if file.is_file())
        for kind in ("images", "labels")
    ]
    if not any(names):
        return None
    if not all(names):
        raise MXNetError(f"{(names[0] or names[1])[0]} has no file of {'labels' if names[0] else 'images'} beside it.")
    pixels, labels = idx.read(names[0][0]), idx.read(names[1][0])
    if pixels.ndim != 3 or labels.shape != pixels.shape[:1] or not len(labels):
        raise MXNetError(
            f"{names[0][0]} has shape {pixels.shape} and {names[1][0]} has {labels.shape}, "
            "but they should be (count, height, width) and (count,)."
        )
    return np.divide(pixels[:, None], 255 if pixels.dtype == np.uint8 else 1, dtype=np.float32), labels


def _table(path: Path, label: str | None, batch_size: int | None) -> Dataset:
    if label is None:
        names = table.CsvFile(path).names
        columns = printable(f"one of {', '.join(names[:20])}") if names else "its number, from 0"
        raise MXNetError(f"Say which column of {path} holds the classes, with --label COLUMN: {columns}.")
    features, labels, words = read_labelled(path, label)
    train, test = ((features[part], labels[part]) for part in _split(len(labels), path))
    dataset = _in_memory(str(path), train, test, batch_size)
    classes = printable(", ".join(words))
    deviation = train[0].std(axis=0, dtype=np.float64)
    statistics = train[0].mean(axis=0, dtype=np.float64), np.where(deviation > 0, deviation, 1)
    return dataset._replace(description=f"{dataset.description} ({classes})", statistics=statistics)


def _records(path: Path, shape: Shape | None, batch_size: int | None, scratch: Path) -> Dataset:
    file = records.RecordFile(path)
    offsets = np.fromiter(file.offsets(), np.int64)
    parts = _split(len(offsets), path)

    def read(offset: int) -> tuple[records.IRHeader, bytes]:
        return records.unpack(file.read(int(offset))[0], f"The record at byte {offset} of {path}")

    labels = [np.ravel(read(offset)[0].label) for offset in offsets]
    if any(len(label) != 1 for label in labels):
        raise MXNetError(f"{path} has records with several labels, but classification takes one for each image.")
    classes = _count_classes(np.concatenate(labels), path)
    if shape is None:
        height, width, channels = images.decode(read(0)[1], images.ANY_COLOUR, f"The first record of {path}").shape
        shape = (min(channels, 3), height, width)
    iterators = []
    for name, part in zip(("train", "test"), parts):
        # The files are streamed, so an index of its own picks out each part.
        index = scratch / f"{name}.idx"
        index.write_text("".join(f"{row}\t{offsets[row]}\n" for row in part))
        iterators.append(
            ImageRecordIter(
                path_imgrec=str(path),
                path_imgidx=str(index),
                data_shape=shape,
                resize=min(shape[1:]),
                scale=1 / 255,
                batch_size=_batch_size(batch_size, len(parts[0])),
                shuffle=name == "train",
                round_batch=False,
            )
        )
    return Dataset(
        _describe(str(path), len(parts[0]), len(parts[1]), classes), iterators[0], iterators[1], shape, classes
    )
