"""An iterator over images whose every step is a Python method that a subclass can replace."""

import os
import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..base import FLOAT32, MXNetError, PathLike, as_dtype, warn
from ..formats.files import check_path, open_input
from ..formats.lists import read_list
from ..formats.records import unpack
from ..io import host
from ..io.batch import DataBatch, DataIter, State, check_batch_size, check_part, state_values
from ..io.desc import DataDesc
from ..io.order import check_last_batch_handle, saved_rows
from ..ndarray import NDArray, from_numpy
from ..recordio import MXIndexedRecordIO, MXRecordIO
from .augmenters import CreateAugmenter
from .decoding import decode

Example = tuple[np.ndarray, np.ndarray]


class ImageIter(DataIter):
    """Serve NCHW batches from a record file, or from the files under `path_root` that a list names.

    The list is the file `path_imglist`, or `imglist` with entries of [label, ..., path]. Beside a record file, it
    replaces the labels. Without `aug_list`, other keywords go to `CreateAugmenter`.
    """

    _carried: list[Any]
    _leftover: list[Any]

    def __init__(
        self,
        batch_size: int,
        data_shape: Sequence[int],
        label_width: int = 1,
        path_imgrec: PathLike | None = None,
        path_imglist: PathLike | None = None,
        path_root: PathLike | None = None,
        path_imgidx: PathLike | None = None,
        shuffle: bool = False,
        part_index: int = 0,
        num_parts: int = 1,
        aug_list: Sequence[Any] | None = None,
        imglist: Sequence[Any] | None = None,
        data_name: str = "data",
        label_name: str = "softmax_label",
        dtype: Any = "float32",
        last_batch_handle: str = "pad",
        **kwargs: Any,
    ) -> None:
        super().__init__(check_batch_size(batch_size))
        check_part(part_index, num_parts)
        self.check_data_shape(data_shape)
        self.data_shape, self.label_width = tuple(data_shape), label_width
        self.shuffle, self.last_batch_handle = shuffle, check_last_batch_handle(last_batch_handle)
        self.path_root = check_path(path_root or "")
        self.imglist = _listed(path_imglist, imglist, as_dtype(dtype))
        keys = self._open_records(path_imgrec, path_imgidx)
        # The parts are equal, so that workers who train together make as many steps.
        share = len(keys) // num_parts
        self._keys = keys[share * part_index :][:share]
        if not self._keys:
            raise MXNetError(f"{type(self).__name__} has {len(keys)} images, too few for {num_parts} parts.")
        self.seq, self.num_image = list(self._keys), share
        if aug_list is not None and kwargs:
            warn(f"aug_list takes the place of {', '.join(kwargs)}, which have no effect.")
        self.auglist = self._default_augmenters(**kwargs) if aug_list is None else aug_list
        label_shape = (batch_size, label_width) if label_width > 1 else (batch_size,)
        self.provide_data = [DataDesc(data_name, (batch_size, *self.data_shape))]
        self.provide_label = [DataDesc(label_name, label_shape)]
        self._source = "The image"
        self.hard_reset()

    def _default_augmenters(self, **options: Any) -> Sequence[Any]:
        return CreateAugmenter(self.data_shape, **options)

    def _open_records(self, path: PathLike | None, index: PathLike | None) -> list[Any]:
        """Return the key of every example. In a record file with no index, that is its offset."""
        self.imgrec: Any = None
        self.imgidx = None
        if not path:
            if self.imglist is None:
                raise MXNetError(f"{type(self).__name__} needs path_imgrec, path_imglist or imglist.")
            return list(self.imglist)
        if not index:
            self.imgrec = MXRecordIO(path, "r")
            return self.imgrec.offsets()
        self.imgrec = MXIndexedRecordIO(index, path, "r")
        self.imgidx = list(self.imgrec.keys)
        return self.imgidx if self.imglist is None else [int(key) for key in self.imglist]

    def reset(self) -> None:
        """Begin a new epoch, in a new order from Python's `random` if shuffling."""
        if self.shuffle:
            random.shuffle(self.seq)
        self._carried, self._leftover = self._leftover or self._carried, []
        self.cur, self._ended = 0, False

    def hard_reset(self) -> None:
        """Begin a new epoch, and forget the images that were to roll over."""
        self._carried, self._leftover = [], []
        self.reset()

    def get_state(self) -> State:
        """Return the order and position, for `set_state`. Later shuffles and crops also depend on `random`."""
        places = {key: place for place, key in enumerate(self._keys)}
        lists = {"seq": self.seq, "carried": self._carried, "leftover": self._leftover}
        arrays = {name: np.array([places[key] for key in keys], np.int64) for name, keys in lists.items()}
        return {**arrays, "cur": self.cur, "ended": self._ended}

    def set_state(self, state: State) -> None:
        """Go on from where `get_state` was called, on an iterator over the same images."""
        *lists, cur, ended = state_values(self, state, "seq", "carried", "leftover", "cur", "ended")
        checked = saved_rows(self, len(self._keys), *lists)
        self.seq, self._carried, self._leftover = ([self._keys[place] for place in places] for places in checked)
        self.cur, self._ended = int(cur), bool(ended)

    def next_sample(self) -> tuple[Any, bytes]:
        """Return the next label and encoded image, or raise StopIteration."""
        if self._carried:
            return self._read(self._carried.pop(0))
        if self.cur >= len(self.seq):
            raise StopIteration
        self.cur += 1
        return self._read(self.seq[self.cur - 1])

    def _read(self, key: Any) -> tuple[Any, bytes]:
        if self.imgrec is None and self.imglist is not None:
            label, name = self.imglist[key]
            self._source = os.path.join(self.path_root, name)
            return label, self.read_image(name)
        indexed = self.imgidx is not None
        self._source = f"The record {'with key' if indexed else 'at byte'} {key} of {self.imgrec.uri}"
        header, encoded = unpack(self.imgrec.read_idx(key) if indexed else self.imgrec.read_at(key), self._source)
        if self.imglist is None:
            return header.label, encoded
        listed = key if indexed else header.id
        entry = self.imglist.get(listed) or self.imglist.get(str(listed))
        if entry is None:
            raise MXNetError(f"{self._source} has the id {listed}, which the list of images lacks.")
        return entry[0], encoded

    def next(self) -> DataBatch:
        if self._ended:
            raise StopIteration
        carried, start = list(self._carried), self.cur
        examples = self._examples(self.batch_size)
        # MXNet reports the rows that complete a rolled-over batch as its padding.
        pad = self.batch_size - len(carried or examples)
        if len(examples) < self.batch_size:
            self._ended = True
            if self.last_batch_handle == "roll_over":
                self._leftover = carried + self.seq[start:]
            if not examples or self.last_batch_handle != "pad":
                raise StopIteration
            self.cur = 0
            examples += self._examples(self.batch_size - len(examples))
            examples = [examples[row % len(examples)] for row in range(self.batch_size)]
        data, label = (np.stack(part, dtype=FLOAT32, casting="unsafe") for part in zip(*examples))
        return DataBatch([from_numpy(data, zero_copy=True)], [from_numpy(label, zero_copy=True)], pad)

    def _examples(self, count: int) -> list[Example]:
        examples = []
        for _ in range(count):
            try:
                label, encoded = self.next_sample()
            except StopIteration:
                break
            image = self.imdecode(encoded)
            self.check_valid_image([image])
            image, label = self._augmented(image, label)
            planes = host.values(self.postprocess_data(image))
            if planes.shape != self.data_shape:
                raise MXNetError(
                    f"{self._source} has shape {planes.shape} after augmentation, but data_shape is {self.data_shape}: "
                    "end aug_list with a crop or a resize."
                )
            examples.append((planes, label))
        return examples

    def _augmented(self, image: NDArray, label: Any) -> tuple[NDArray, np.ndarray]:
        label = host.values(label)
        if label.size != self.label_width:
            raise MXNetError(f"{self._source} has {label.size} labels, but label_width is {self.label_width}.")
        return self.augmentation_transform(image), label.reshape(self.provide_label[0][1][1:])

    def check_data_shape(self, data_shape: Sequence[int]) -> None:
        """Refuse a shape that is not (channels, height, width) for colour or grey."""
        if len(data_shape) != 3 or data_shape[0] not in (1, 3):
            raise ValueError(f"data_shape must be (channels, height, width), with 1 or 3 channels, not {data_shape}.")

    def check_valid_image(self, data: Sequence[NDArray]) -> None:
        """Refuse a decoded image, given in a list, that has no pixels."""
        if not data[0].size:
            raise MXNetError(f"{self._source} has no pixels.")

    def imdecode(self, s: bytes) -> NDArray:
        """Decode an image to (height, width, channels)."""
        return decode(s, self._source, flag=self.data_shape[0] > 1)

    def read_image(self, fname: str) -> bytes:
        """Return the bytes of a listed file."""
        with open_input(os.path.join(self.path_root, fname)) as stream:
            return stream.read()

    def augmentation_transform(self, data: NDArray) -> Any:
        """Apply each of `auglist` to an image."""
        for augmenter in self.auglist:
            data = augmenter(data)
        return data

    def postprocess_data(self, datum: NDArray) -> NDArray:
        """Put an image's channels first."""
        return host.like(datum, host.image_values(datum, type(self).__name__).transpose(2, 0, 1))


def _listed(
    path: PathLike | None, entries: Sequence[Any] | None, dtype: np.dtype
) -> dict[Any, tuple[NDArray, str]] | None:
    found: dict[Any, tuple[np.ndarray, str]] = {}
    if path:
        found.update(read_list(path, dtype))
    elif entries is None:
        return None
    else:
        for number, entry in enumerate(entries, 1):
            try:
                found[str(number)] = np.hstack(entry[:-1]).astype(dtype), check_path(entry[-1])
            except (TypeError, ValueError):
                raise MXNetError(f"Entry {number} of imglist must be [label, ..., path], not {entry!r}.") from None
    return {key: (from_numpy(label, zero_copy=True), name) for key, (label, name) in found.items()}
