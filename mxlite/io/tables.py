"""Iterators over tables of numbers: CSV, LibSVM and MNIST files."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from ..base import MXNetError, Shape, as_dtype, is_float
from ..formats import idx, libsvm
from ..formats.narrowing import as_float32, sparse_as_float32
from ..formats.numerals import tidy
from ..formats.table import CsvFile
from .options import Options, input_files, is_given
from .streaming import Block, MXDataIter, Rows, count_rows, join, select

_SHUFFLE_BYTES = 2**26


@dataclasses.dataclass(frozen=True, kw_only=True)
class _CsvOptions(Options):
    data_csv: str
    data_shape: Shape
    label_csv: str = "NULL"
    label_shape: Shape = (1,)
    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    label_header: bool | None = None
    skip_rows: int = 0
    missing: float | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class _LibSvmOptions(Options):
    data_libsvm: str
    data_shape: Shape
    label_libsvm: str = "NULL"
    label_shape: Shape = (1,)


@dataclasses.dataclass(frozen=True, kw_only=True)
class _MnistOptions(Options):
    image: str = "./train-images-idx3-ubyte"
    label: str = "./train-labels-idx1-ubyte"
    batch_size: int = 128
    shuffle: bool = True
    flat: bool = False
    silent: bool = False


class _TextIter(MXDataIter):
    """An iterator over text, which can be read only from start to end."""

    _source: str
    _count: int | None = None

    def _examples(self) -> Iterator[Block]:
        """Yield (data, label) blocks for the whole file."""
        raise NotImplementedError

    def _blocks(self, lap: int) -> Iterable[Block]:
        blocks = self._numbered()
        if self._options.num_parts > 1:
            if self._count is None:
                self._count = sum(map(count_rows, self._examples()))
            part, rows = self._options.part_of(self._count), Rows(blocks)
            rows.skip(part.start)
            blocks = rows.take(part.stop - part.start)
        return _shuffled(blocks, self._random(lap)) if self._options.shuffle else blocks

    def _numbered(self) -> Iterator[Block]:
        start = 0
        for block in self._examples():
            yield np.arange(start, start + count_rows(block)), *block
            start += count_rows(block)

    def _check_first_rows(self) -> None:
        """Report a wrong file on the line that names it, rather than in the training loop."""
        if next(self._examples(), None) is None:
            raise MXNetError(f"{type(self).__name__}: {self._source} has no examples.")


def _shuffled(blocks: Iterable[Block], random: np.random.Generator) -> Iterator[Block]:
    """Shuffle within windows of a fixed size, so that memory stays flat."""
    window: list[Block] = []
    size = 0
    for block in itertools.chain(blocks, [None]):
        if block is not None:
            window.append(block)
            size += sum(8 * part.size for part in block)
        if window and (block is None or size >= _SHUFFLE_BYTES):
            whole, window, size = join(window), [], 0
            yield select(whole, random.permutation(count_rows(whole)))


def _check_counts(data_name: str, rows: int, label_name: str, labels: int, hint: str = "") -> None:
    if labels != rows:
        raise MXNetError(
            f"{label_name} has {labels} rows, {'fewer' if labels < rows else 'more'} than the {rows} of {data_name}: "
            f"each row needs one label.{hint}"
        )


def _paired(data: Iterable[Any], labels: Iterable[Any], data_name: str, label_name: str) -> Iterator[Block]:
    """Give each block of data its rows of labels. Their numbers were checked, but a file may be written again."""
    rows, count = Rows((block,) for block in labels), 0
    for block in data:
        count += block.shape[0]
        pieces = list(rows.take(block.shape[0]))
        if rows.taken < count:
            break
        yield block, *join(pieces)
    if rows.taken < count or rows.has_more():
        raise MXNetError(f"{label_name} and {data_name} no longer have as many rows as each other.")


class _Table:
    """CSV files that make one table. Their headers, where they have them, say which column is which."""

    def __init__(self, paths: str, shape: Shape, **layout: Any) -> None:
        self.files = [CsvFile(path, math.prod(shape), **layout) for path in input_files(paths)]
        named = [file for file in self.files if file.names]
        self._orders = {file: _column_order(file, named[0]) for file in named}
        if len(named) < len(self.files) and (moved := [file for file in named if self._orders[file]]):
            raise MXNetError(
                f"{moved[0].name} and {named[0].name} order their columns differently, so every file of {paths} "
                "needs a header."
            )

    def blocks(self, dtype: np.dtype | None) -> Iterator[np.ndarray]:
        for file in self.files:
            order = self._orders.get(file)
            yield from (block[:, order] if order else block for block in file.blocks(dtype))

    def count_rows(self) -> int:
        return sum(file.count_rows() for file in self.files)


def _column_order(file: CsvFile, first: CsvFile) -> list[int] | None:
    """Return where each column of `first` is in `file`, or None if they stand alike."""
    names, wanted = ([tidy(name) for name in one.names or ()] for one in (file, first))
    if names == wanted:
        return None
    if set(names) != set(wanted) or len(set(names)) < len(names):
        at = next(at for at, (name, other) in enumerate(zip(names, wanted)) if name != other)
        raise MXNetError(
            f"Column {at + 1} is {names[at]!r} in {file.name}, but {wanted[at]!r} in {first.name}: "
            "the files of one table must have the same columns."
        )
    places = {name: at for at, name in enumerate(names)}
    return [places[name] for name in wanted]


class CSVIter(_TextIter):
    """Stream rows of `data_shape` from `data_csv`, with rows of `label_shape` from `label_csv` or else zeros.

    The encoding, delimiter, decimal mark and header are worked out from each file. See docs/data.md.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(_CsvOptions, kwargs)
        options = self._options
        self._source, self._dtype = options.data_csv, as_dtype(options.dtype)
        layout = {key: getattr(options, key) for key in ("delimiter", "decimal", "header", "skip_rows", "missing")}
        self._data, self._labels = _Table(options.data_csv, options.data_shape, **layout), None
        for file in self._data.files:
            file.check_first_row("Pass header=True to skip it, or header=False to keep it.")
        if is_given(options.label_csv):
            layout["header"] = options.header if options.label_header is None else options.label_header
            self._labels = _Table(options.label_csv, options.label_shape, **layout)
            hint = " A header of numbers, as pandas writes, is skipped only with header=True or label_header=True."
            _check_counts(self._source, self._data.count_rows(), options.label_csv, self._labels.count_rows(), hint)
        self._provide(options.data_shape, self._dtype, options.label_shape if self._labels else (1,), self._dtype)
        self._check_first_rows()

    def _examples(self) -> Iterator[Block]:
        dtype = None if self._options.dtype is None else self._dtype
        data = self._data.blocks(dtype)
        if not self._labels:
            return ((block, np.zeros(len(block), self._dtype)) for block in data)
        return _paired(data, self._labels.blocks(dtype), self._source, self._options.label_csv)


class LibSVMIter(_TextIter):
    """Stream CSR batches of `data_shape` columns from `data_libsvm`.

    The label is each line's first number, or else the sparse row of `label_shape` columns in `label_libsvm`.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(_LibSvmOptions, kwargs)
        options = self._options
        if len(options.data_shape) != 1 or len(options.label_shape) != 1:
            raise MXNetError("LibSVMIter: data_shape and label_shape must each be (number of columns,).")
        if not is_given(options.label_libsvm) and options.label_shape != (1,):
            raise MXNetError(f"LibSVMIter: label_shape={options.label_shape} needs label_libsvm, a file of labels.")
        self._source, self._dtype = options.data_libsvm, as_dtype(options.dtype)
        if self._dtype.name not in ("float32", "float64"):
            raise MXNetError(f"LibSVMIter: dtype must be float32 or float64, not {self._dtype}.")
        if is_given(options.label_libsvm):
            rows, labels = (
                sum(1 for _ in libsvm.lines(input_files(paths))) for paths in (self._source, options.label_libsvm)
            )
            _check_counts(self._source, rows, options.label_libsvm, labels)
        self._provide(options.data_shape, self._dtype, options.label_shape, self._dtype)
        self._check_first_rows()

    def _read(self, paths: str, shape: Shape) -> Iterator[Block]:
        for matrix, labels in libsvm.blocks(libsvm.lines(input_files(paths)), shape[0]):
            if self._options.dtype is None:
                way_out = "Pass dtype='float64' to keep such numbers, or dtype='float32' to round them."
                matrix, labels = sparse_as_float32(matrix, paths, way_out), as_float32(labels, paths, way_out)
            yield matrix.astype(self._dtype), labels.astype(self._dtype)

    def _examples(self) -> Iterator[Block]:
        options = self._options
        data = self._read(options.data_libsvm, options.data_shape)
        if not is_given(options.label_libsvm):
            return data
        matrices = (matrix for matrix, _ in self._read(options.label_libsvm, options.label_shape))
        labels = (matrix.toarray() if options.label_shape == (1,) else matrix for matrix in matrices)
        return _paired((matrix for matrix, _ in data), labels, self._source, options.label_libsvm)


class MNISTIter(MXDataIter):
    """Serve the IDX files `image` and `label`, gzipped or not, with pixels divided by 256 and rows `flat` if asked.

    As in MXNet, `shuffle` gives one order for all epochs, and an epoch of training drops a short last batch.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(_MnistOptions, kwargs)
        options = self._options
        self._images, self._labels = idx.read_labelled(options.image, options.label)
        order = np.arange(len(self._labels))[options.part_of(len(self._labels))]
        if options.shuffle:
            order = self._random().permutation(order)
        if len(order) < self.batch_size:
            raise MXNetError(f"MNISTIter: {options.image} gives {len(order)} images, fewer than batch_size.")
        self._order = order
        self._dtype, size = as_dtype(options.dtype), self._images.shape[1:]
        if not is_float(self._dtype):
            raise MXNetError(f"MNISTIter gives pixels between 0 and 1, which the dtype {self._dtype} cannot hold.")
        self._provide((math.prod(size),) if options.flat else (1, *size), self._dtype, (1,), self._dtype)

    def _blocks(self, lap: int) -> Iterable[Block]:
        dropped = 0 if self._whole else len(self._order) % self.batch_size
        return [(self._order[: len(self._order) - dropped],)]

    def _begin(self, block: Block) -> Callable[[], Block]:
        (rows,) = block
        images = (self._images[rows] * np.float32(1 / 256)).astype(self._dtype, copy=False)
        return lambda: (rows, images, self._labels[rows].astype(self._dtype))
