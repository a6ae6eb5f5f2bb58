"""An iterator over images and the objects in them. MXNet keeps the augmenters for detection under this name too."""

import logging
import random
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..base import FLOAT32, MXNetError, PathLike
from ..formats import images
from ..io import boxes, host, pixels
from ..ndarray import NDArray
from .augmenters import per_channel
from .detection_augmenters import (
    CreateDetAugmenter,
    CreateMultiRandCropAugmenter,
    DetAugmenter,
    DetBorrowAug,
    DetHorizontalFlipAug,
    DetRandomCropAug,
    DetRandomPadAug,
    DetRandomSelectAug,
)
from .iterator import ImageIter

__all__ = [
    "CreateDetAugmenter",
    "CreateMultiRandCropAugmenter",
    "DetAugmenter",
    "DetBorrowAug",
    "DetHorizontalFlipAug",
    "DetRandomCropAug",
    "DetRandomPadAug",
    "DetRandomSelectAug",
    "ImageDetIter",
]


class ImageDetIter(ImageIter):
    """An ImageIter whose label has a row of class, xmin, ymin, xmax, ymax and extras for each object, then rows of -1.

    Without `aug_list`, other keywords go to `CreateDetAugmenter`.
    """

    def __init__(
        self,
        batch_size: int,
        data_shape: Sequence[int],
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
        label_name: str = "label",
        last_batch_handle: str = "pad",
        **kwargs: Any,
    ) -> None:
        sources = path_imgrec, path_imglist, path_root, path_imgidx
        kwargs.update(data_name=data_name, label_name=label_name, last_batch_handle=last_batch_handle)
        kwargs.pop("label_width", None)  # each label states its own widths
        super().__init__(
            batch_size, data_shape, 1, *sources, shuffle, part_index, num_parts, aug_list, imglist, **kwargs
        )
        self.label_shape = self._estimate_label_shape()
        self.reshape(label_shape=self.label_shape)

    def _default_augmenters(self, **options: Any) -> Sequence[Any]:
        return CreateDetAugmenter(self.data_shape, **options)

    def _estimate_label_shape(self) -> tuple[int, ...]:
        shapes = set()
        for _ in self._sequence():
            shapes.add(self._parse_label(self.next_sample()[0]).shape)
        self._back_to_start()
        if len(widths := {width for _, width in shapes}) > 1:
            raise MXNetError(f"All objects must have as many values, but the labels have widths {sorted(widths)}.")
        return max(shapes)

    def _parse_label(self, label: Any) -> np.ndarray:
        """Return the objects of a flat label that have an area."""
        objects = boxes.split_label(host.values(label), f"{self._source}: its label")[1]
        objects = objects[boxes.areas(objects[boxes.CORNERS]) > 0]
        if not len(objects):
            raise MXNetError(f"{self._source} has no object with xmin below xmax and ymin below ymax.")
        return objects

    def _is_wanted(self, image: Any) -> bool:
        return super()._is_wanted([image])

    def _augmented(self, image: NDArray, label: Any) -> tuple[NDArray, np.ndarray]:
        image, objects = self.augmentation_transform(image, self._parse_label(label))
        objects, rows = host.values(objects), np.full(self.label_shape, -1, FLOAT32)
        if objects.shape[1:] != rows.shape[1:] or len(objects) > len(rows):
            raise MXNetError(f"{self._source} has objects of shape {objects.shape}, but label_shape is {rows.shape}.")
        rows[: len(objects)] = objects
        return image, rows

    def augmentation_transform(self, data: NDArray, label: np.ndarray) -> Any:  # type: ignore[override]
        """Apply each of `auglist` to an image and its objects."""
        for augmenter in self.auglist:
            data, label = augmenter(data, label)
        return data, label

    def reshape(self, data_shape: Sequence[int] | None = None, label_shape: Sequence[int] | None = None) -> None:
        """Change the shape of an image, which the augmenters must then give, or make room for more objects."""
        if data_shape is not None:
            self.check_data_shape(data_shape)
            self.data_shape = tuple(data_shape)
            self.provide_data = [self.provide_data[0]._replace(shape=(self.batch_size, *data_shape))]
        if label_shape is not None:
            self.check_label_shape(label_shape)
            self.label_shape = tuple(label_shape)
            self.provide_label = [self.provide_label[0]._replace(shape=(self.batch_size, *label_shape))]

    def check_label_shape(self, label_shape: Sequence[int]) -> None:
        """Refuse a shape that cannot hold the labels."""
        count, width = self.label_shape
        if len(label_shape) != 2 or label_shape[0] < count or label_shape[1] != width:
            raise ValueError(f"label_shape must be (at least {count}, {width}), not {label_shape}.")

    def sync_label_shape(self, it: "ImageDetIter", verbose: bool = False) -> "ImageDetIter":
        """Give this iterator and `it` the larger of their label shapes, and return `it`."""
        shape = max(self.label_shape, it.label_shape)
        for iterator in (self, it):
            iterator.check_label_shape(shape)
        for iterator in (self, it):
            iterator.reshape(label_shape=shape)
        if verbose:
            logging.info("Both iterators now have labels of shape %s.", shape)
        return it

    def draw_next(
        self,
        color: Sequence[int] | None = None,
        thickness: int = 2,
        mean: Any = None,
        std: Any = None,
        clip: bool = True,
        waitKey: int | None = None,
        window_name: str = "draw_next",
        id2labels: Mapping[int, str] | None = None,
    ) -> Iterator[np.ndarray]:
        """Yield the remaining augmented images as BGR arrays with their boxes drawn, undoing `std` and `mean`."""
        if waitKey is not None:
            raise MXNetError(f"mxlite opens no window ({window_name!r}): leave out waitKey, and show what is yielded.")
        cv2 = images.opencv()
        while examples := self._examples(1):
            planes, objects = examples[0]
            image = planes.transpose(1, 2, 0) * _term("std", std, 1) + _term("mean", mean, 0)
            image = pixels.saturate(image) if clip else image.astype(np.int64).astype(np.uint8)
            canvas = cv2.cvtColor(image, cv2.COLOR_RGB2BGR if image.shape[2] == 3 else cv2.COLOR_GRAY2BGR)
            for kind, *corners in objects[objects[:, 1] >= 0, :5].tolist():
                ink = tuple(map(int, color if color is not None else [random.randrange(256) for _ in range(3)]))
                left, top, right, bottom = (corners * np.tile(canvas.shape[1::-1], 2)).astype(int).tolist()
                cv2.rectangle(canvas, (left, top), (right, bottom), ink, thickness)
                if id2labels and int(kind) in id2labels:
                    place = left + 2 * thickness, top + 2 * thickness + 10
                    cv2.putText(canvas, str(id2labels[int(kind)]), place, cv2.FONT_HERSHEY_SIMPLEX, 0.4, ink)
            yield canvas


def _term(name: str, given: Any, neutral: int) -> Any:
    found = per_channel(name, given)
    return neutral if found is None else host.values(found)
