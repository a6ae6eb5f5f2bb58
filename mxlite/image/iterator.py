"""An iterator over images whose every step is a Python method that a subclass can replace."""

import contextlib
import functools
import inspect
import logging
import math
import os
import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..base import FLOAT32, MXNetError, PathLike, as_dtype, warn
from ..formats.files import check_path, open_input
from ..formats.lists import as_labels, read_list
from ..formats.records import unpack
from ..io import host
from ..io.batch import DataBatch, DataIter, State, check_batch_size, check_part, is_replaced, rewinding, state_values
from ..io.desc import DataDesc
from ..io.options import refuse_slips
from ..io.order import check_last_batch_handle, handle_for_epoch, saved_rows
from ..ndarray import NDArray, adopt
from ..recordio import MXIndexedRecordIO, MXRecordIO
from .augmenters import CreateAugmenter
from .decoding import decode

Example = tuple[np.ndarray, np.ndarray]


class ImageIter(DataIter):
    """Serve NCHW batches from a record file, or from the files under `path_root` that a list names.

    The list is the file `path_imglist`, or `imglist` with entries of [label, ..., path]. Beside an indexed record
    file, it replaces the labels. Without `aug_list`, other keywords go to `CreateAugmenter`.
    """

    _carried: list[Any]
    _leftover: list[Any]
    _seq_places: np.ndarray | None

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
        # MXNet serves float32 whatever `dtype` says, and programs rely on it.
        is_large = as_dtype(dtype) != FLOAT32 and any(
            np.abs(host.values(label)).max() > 2**24 for label, _ in (self.imglist or {}).values()
        )
        self._label_type = as_dtype(dtype) if is_large else FLOAT32
        keys = self._open_records(path_imgrec, path_imgidx)
        # The parts are equal, so that workers who train together make as many steps.
        share = len(keys) // num_parts
        self._keys = keys[share * part_index :][:share]
        if not self._keys:
            raise MXNetError(f"{type(self).__name__} has {len(keys)} images, too few for {num_parts} parts.")
        # As in MXNet, a file that is simply read from its start has no `seq`.
        in_order = self.imgrec is not None and self.imgidx is None and not shuffle and num_parts == 1
        self.seq, self.num_image = None if in_order else list(self._keys), share
        if aug_list is not None and kwargs:
            refuse_slips(type(self).__name__, kwargs, list(inspect.signature(ImageIter).parameters))
            warn(f"aug_list takes the place of {', '.join(kwargs)}, which have no effect.")
        self.auglist = self._default_augmenters(**kwargs) if aug_list is None else aug_list
        label_shape = (batch_size, label_width) if label_width > 1 else (batch_size,)
        self.provide_data = [DataDesc(data_name, (batch_size, *self.data_shape))]
        self.provide_label = [DataDesc(label_name, label_shape, self._label_type.type)]
        self._source = "The image"
        self._carried, self._leftover = [], []
        self.reset()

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
            if self.imglist is not None:
                warn(f"The labels are those in {path}. For the list's to replace them, pass path_imgidx.")
            self.imgrec = MXRecordIO(path, "r")
            return self.imgrec.offsets()
        self.imgrec = MXIndexedRecordIO(index, path, "r")
        self.imgidx = list(self.imgrec.keys)
        return self.imgidx if self.imglist is None else [int(key) for key in self.imglist]

    def reset(self) -> None:
        """Begin a new epoch, in a new order from Python's `random` if shuffling."""
        self._restart(keep_leftover=not rewinding.get())

    def hard_reset(self) -> None:
        """Begin a new epoch, and forget the images that were to roll over."""
        self._restart(keep_leftover=False)

    def _restart(self, keep_leftover: bool) -> None:
        if self.shuffle and self.seq is not None:
            random.shuffle(self.seq)
        self._carried, self._leftover = (self._leftover or self._carried) if keep_leftover else [], []
        self._ended, self._seq_places, self._handle = False, None, handle_for_epoch(self.last_batch_handle)
        self._back_to_start()

    def _back_to_start(self) -> None:
        self.cur = 0
        if self.seq is None and self.imgrec is not None:
            self.imgrec.reset()  # a subclass's `next_sample` may read it in order

    def _sequence(self) -> list[Any]:
        return self._keys if self.seq is None else self.seq

    def get_state(self) -> State:
        """Return the order and position, for `set_state`. Later shuffles and crops also depend on `random`."""
        # PrefetchingIter asks before every batch.
        if self._seq_places is None:
            self._seq_places = self._places_of(self._sequence())
        lists = {"carried": self._places_of(self._carried), "leftover": self._places_of(self._leftover)}
        return {"seq": self._seq_places, **lists, "cur": self.cur, "ended": self._ended}

    def set_state(self, state: State) -> None:
        """Go on from where `get_state` was called, on an iterator over the same images."""
        *lists, cur, ended = state_values(self, state, "seq", "carried", "leftover", "cur", "ended")
        checked = saved_rows(self, len(self._keys), *lists)
        seq, self._carried, self._leftover = ([self._keys[place] for place in places] for places in checked)
        self.seq, self._seq_places = None if self.seq is None else seq, None
        self.cur, self._ended = int(cur), bool(ended)

    @functools.cached_property
    def _place_by_key(self) -> dict[Any, int]:
        return {key: place for place, key in enumerate(self._keys)}

    def _places_of(self, keys: list[Any]) -> np.ndarray:
        # A subclass may serve keys of its own, which `set_state` then refuses.
        return np.array([self._place_by_key.get(key, -1) for key in keys], np.int64)

    def next_sample(self) -> tuple[Any, bytes]:
        """Return the next label and encoded image, or raise StopIteration."""
        if self._carried:
            return self._read(self._carried.pop(0))
        if self.cur >= min(self.num_image, len(self._sequence())):
            raise StopIteration
        self.cur += 1
        return self._read(self._sequence()[self.cur - 1])

    def _read(self, key: Any) -> tuple[Any, bytes]:
        if self.imgrec is None and self.imglist is not None:
            label, name = self.imglist[key]
            self._source = os.path.join(self.path_root, name)
            return label, self.read_image(name)
        indexed = self.imgidx is not None
        self._source = f"The record {'with key' if indexed else 'at byte'} {key} of {self.imgrec.uri}"
        header, encoded = unpack(self.imgrec.read_idx(key) if indexed else self.imgrec.read_at(key), self._source)
        if self.imglist is None or not indexed:
            return header.label, encoded
        entry = self.imglist.get(key) or self.imglist.get(str(key))
        if entry is None:
            raise MXNetError(f"{self._source} is not in the list of images.")
        return entry[0], encoded

    def next(self) -> DataBatch:
        if self._ended:
            raise StopIteration
        carried, start = list(self._carried), self.cur
        data = host.fresh(np.zeros((self.batch_size, *self.data_shape), FLOAT32))
        label = host.fresh(np.zeros(self.provide_label[0][1], self._label_type))
        try:
            filled = self._batchify(data, label)
        except StopIteration:
            filled = 0
        # MXNet reports the rows that complete a rolled-over batch as its padding.
        pad = self.batch_size - (len(carried) or filled)
        if filled < self.batch_size:
            self._ended = True
            if self._handle == "roll_over":
                self._leftover = carried + self._sequence()[start : self.num_image]
            if not filled or self._handle != "pad":
                raise StopIteration
            self._fill_from_start(data, label, filled)
        return DataBatch([data], [label], pad)

    def _fill_from_start(self, data: NDArray, label: NDArray, filled: int) -> None:
        self._back_to_start()
        with contextlib.suppress(StopIteration):
            filled = self._batchify(data, label, filled)
        for row in range(filled, self.batch_size):
            data[row], label[row] = data[row - filled], label[row - filled]

    def _batchify(self, batch_data: NDArray, batch_label: NDArray, start: int = 0) -> int:
        """Write examples into the rows from `start` on, and return the first row that is still empty."""
        examples = self._examples(self.batch_size - start)
        if not examples and not start:
            raise StopIteration
        for batch, rows in zip((batch_data, batch_label), zip(*examples)):
            whole = np.array(host.values(batch))
            np.stack(rows, out=whole[start : start + len(rows)], casting="unsafe")
            batch.assign(host.fresh(whole).value)
        return start + len(examples)

    def _examples(self, count: int) -> list[Example]:
        examples: list[Example] = []
        while len(examples) < count:
            try:
                label, encoded = self.next_sample()
            except StopIteration:
                break
            image = self.imdecode(encoded)
            if not self._is_wanted(image):
                continue
            image, label = self._augmented(image, label)
            planes = host.values(self.postprocess_data(image))
            if planes.shape != tuple(self.data_shape):
                raise MXNetError(
                    f"{self._source} has shape {planes.shape} after augmentation, but data_shape is {self.data_shape}: "
                    "end aug_list with a crop or a resize."
                )
            examples.append((planes, label))
        return examples

    def _is_wanted(self, image: Any) -> bool:
        """Ask `check_valid_image`, with which a subclass passes over an image by raising RuntimeError."""
        try:
            self.check_valid_image(image)
        except RuntimeError as error:
            if not is_replaced(self, ImageIter, "check_valid_image"):
                raise
            logging.debug("%s is passed over: %s", self._source, error)
            return False
        return True

    def _augmented(self, image: NDArray, label: Any) -> tuple[NDArray, np.ndarray]:
        label, shape = host.values(label), tuple(self.provide_label[0][1][1:])
        if label.size != math.prod(shape):
            raise MXNetError(f"{self._source} has {label.size} labels, but label_width is {math.prod(shape)}.")
        return self.augmentation_transform(image), label.reshape(shape)

    def check_data_shape(self, data_shape: Sequence[int]) -> None:
        """Refuse a shape that is not (channels, height, width) for colour or grey."""
        if len(data_shape) != 3 or data_shape[0] not in (1, 3):
            raise ValueError(f"data_shape must be (channels, height, width), with 1 or 3 channels, not {data_shape}.")

    def check_valid_image(self, data: Any) -> None:
        """Refuse a decoded image that has no pixels. ImageDetIter gives it in a list."""
        if not (data[0] if isinstance(data, list) else data).size:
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
                labels = as_labels(np.hstack(entry[:-1]), dtype, f"Entry {number} of imglist")
                found[str(number)] = labels, check_path(entry[-1])
            except (TypeError, ValueError):
                raise MXNetError(f"Entry {number} of imglist must be [label, ..., path], not {entry!r}.") from None
    return {key: (adopt(label), name) for key, (label, name) in found.items()}
