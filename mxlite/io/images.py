"""Iterators that decode and augment the images of a RecordIO file, in threads, ahead of the training step."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.random import Generator

from ..base import FLOAT32, MXNetError, as_dtype, is_float
from ..formats import arrays, images
from . import augment, augment_detection, boxes
from .image_options import ClassificationOptions, DetectionOptions, RecordOptions
from .record_source import RecordSource
from .streaming import Block, MXDataIter, Position


class _RecordIter(MXDataIter):
    """Every image has a generator of its own, so results do not depend on the threads."""

    _batches_ahead = 2

    def __init__(self, options: type[RecordOptions], given: dict[str, Any]) -> None:
        self._running: set[Future[None]] = set()
        super().__init__(options, given)
        images.opencv()
        self._source = RecordSource(self._options)
        self._dtype, self._label_width = as_dtype(self._options.dtype), self._find_label_width()
        self._provide(self._options.data_shape, self._dtype, (self._label_width,), FLOAT32)
        self._mean, self._gain = self._find_mean(), self._per_channel("std")
        # A deviation of 0 is ImageDetRecordIter's way to say "none".
        self._gain = self._options.scale / np.where(self._gain > 0, self._gain, np.float32(1))
        self._normalizes = bool(self._mean.any() or (self._gain != 1).any())
        if not is_float(self._dtype) and ((self._gain != 1).any() or (self._dtype == np.uint8 and self._normalizes)):
            raise MXNetError(f"{type(self).__name__} cannot normalize {self._dtype} pixels: use dtype='float32'.")
        threads = max(1, min(self._options.preprocess_threads, os.cpu_count() or 1))
        self._pool = ThreadPoolExecutor(threads, "mxlite-images")

    def _find_label_width(self) -> int:
        raise NotImplementedError

    def _prepare(self, decoded: np.ndarray, label: np.ndarray, source: str, random: Generator) -> Block:
        """Return the augmented image and its row of the labels."""
        raise NotImplementedError

    def _blocks(self, lap: int) -> Iterable[Block]:
        blocks: Iterable[np.ndarray] = self._source.blocks()
        if self._options.shuffle:
            random = self._random(lap, self._options.shuffle_chunk_seed % 2**64)
            blocks = [random.permutation(self._source.addresses())]
        return ((addresses, np.broadcast_to(lap, addresses.shape)) for addresses in blocks)

    def _begin(self, block: Block) -> Callable[[], Block]:
        batch = (
            np.empty(self.batch_size, np.uint64),
            np.empty((self.batch_size, *self._options.data_shape), self._dtype),
            np.empty((self.batch_size, self._label_width), FLOAT32),
        )
        jobs = [self._pool.submit(self._fill, batch, row, *job) for row, job in enumerate(zip(*block))]
        self._running.update(jobs)

        def finish() -> Block:
            # Waiting for the last job first wakes this thread once, and not for every image.
            jobs[-1].exception()
            for job in jobs:
                job.result()
            self._running.difference_update(jobs)
            return batch

        return finish

    def _move_to(self, position: Position) -> None:
        while self._running:
            self._running.pop().cancel()
        super()._move_to(position)

    def _load(self, address: int, lap: int) -> tuple[int, np.ndarray, np.ndarray, Generator]:
        options = self._options
        seed = options.seed if options.seed_aug is None else options.seed_aug
        random = np.random.default_rng([seed % 2**64, lap, address, 1])
        header, encoded, source = self._source.read(address)
        decoded = images.decode_rgb(encoded, options.data_shape[0], source)
        image, label = self._prepare(decoded, header.label, source, random)
        return header.id, image.transpose(2, 0, 1), label, random

    def _fill(self, batch: Block, row: int, address: int, lap: int) -> None:
        batch[0][row], planes, batch[2][row], random = self._load(address, lap)
        target, inside = batch[1][row], np.s_[:, : planes.shape[1], : planes.shape[2]]
        if planes.shape != target.shape:
            target[...] = 0
            target = target[inside]
        if self._dtype == np.uint8:
            target[...] = planes
        elif not is_float(self._dtype):
            limits = np.iinfo(self._dtype)
            target[...] = (planes - np.rint(self._mean[inside])).clip(limits.min, limits.max)
        else:
            target[...] = planes
            self._normalize(target, self._mean[inside], random)

    def _normalize(self, planes: np.ndarray, mean: np.ndarray, random: Generator) -> None:
        if self._normalizes:
            planes -= mean
            planes *= self._gain

    def _per_channel(self, name: str) -> np.ndarray:
        values = [getattr(self._options, f"{name}_{colour}") for colour in "rgba"]
        return np.array(values[: self._options.data_shape[0]], FLOAT32).reshape(-1, 1, 1)

    def _find_mean(self) -> np.ndarray:
        path, shape = self._options.mean_img, self._options.data_shape
        if not path:
            return self._per_channel("mean")
        if not os.path.exists(path):
            total = np.zeros(shape)
            for address in self._source.addresses():
                planes = self._load(address, 0)[1]
                total[:, : planes.shape[1], : planes.shape[2]] += planes
            arrays.save(path, [(total / len(self._source.addresses())).astype(FLOAT32)], ["mean_img"])
        found = arrays.load(path)[0]
        if len(found) != 1 or found[0].shape != shape or not isinstance(found[0], np.ndarray):
            shapes = [array.shape for array in found]
            raise MXNetError(f"mean_img: {path} must hold one array of shape {shape}, but holds {shapes}.")
        return found[0].astype(FLOAT32)


class ImageRecordIter(_RecordIter):
    """Serve augmented NCHW batches of `data_shape`, with their labels, from `path_imgrec`. See docs/data.md."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(ClassificationOptions, kwargs)
        if not is_float(self._dtype) and (self._options.max_random_contrast or self._options.max_random_illumination):
            raise MXNetError(
                f"max_random_contrast and max_random_illumination cannot change {self._dtype} pixels. "
                "Use dtype='float32', or `contrast` and `brightness`."
            )

    def _find_label_width(self) -> int:
        return self._options.label_width

    def _prepare(self, decoded: np.ndarray, label: np.ndarray, source: str, random: Generator) -> Block:
        if len(label) != self._label_width:
            raise MXNetError(f"{source} has {len(label)} labels, but label_width is {self._label_width}.")
        image = augment.augment(decoded, self._options, random)
        if image.shape[:2] != self._options.data_shape[1:]:
            raise MXNetError(f"{source} has shape {image.shape}, and with aug_seq='' nothing fits it to data_shape.")
        return image, label

    def _normalize(self, planes: np.ndarray, mean: np.ndarray, random: Generator) -> None:
        super()._normalize(planes, mean, random)
        contrast, illumination = self._options.max_random_contrast, self._options.max_random_illumination
        if contrast or illumination:
            planes *= 1 + random.uniform(-contrast, contrast)
            planes += self._gain * random.uniform(-illumination, illumination)


class ImageRecordUInt8Iter(ImageRecordIter):
    """An ImageRecordIter whose batches are the pixels as uint8."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "uint8", **kwargs})


class ImageRecordInt8Iter(ImageRecordIter):
    """An ImageRecordIter whose batches are the pixels less the rounded mean, clipped to int8."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "int8", **kwargs})


class ImageDetRecordIter(_RecordIter):
    """Serve images and their objects from `path_imgrec`. See docs/data.md.

    A label is the image's channels, height and width, the number of values that follow, those values, and padding.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(DetectionOptions, kwargs)

    def _find_label_width(self) -> int:
        options = self._options
        # Every part must have the same shape, so all the records count.
        widths = (len(self._source.read(address)[0].label) for address in self._source.between())
        widest = options.label_width if options.label_width > 0 else max(widths)
        if 0 < options.label_pad_width < widest:
            raise MXNetError(f"label_pad_width is {options.label_pad_width}, but the widest label has {widest} values.")
        return 4 + max(widest, options.label_pad_width)

    def _prepare(self, decoded: np.ndarray, label: np.ndarray, source: str, random: Generator) -> Block:
        if 0 < self._options.label_width != len(label):
            raise MXNetError(f"{source} has {len(label)} labels, but label_width is {self._options.label_width}.")
        header, objects = boxes.split_label(label, source)
        image, objects = augment_detection.augment(decoded, objects, self._options, random)
        values = [image.shape[2], *image.shape[:2], header.size + objects.size, *header, *objects.ravel()]
        return image, np.array(values + [self._options.label_pad_value] * (self._label_width - len(values)))
