"""The arguments of the iterators over record files of images, with MXNet's defaults. docs/data.md describes them."""

import dataclasses
from typing import Literal

from ..base import MXNetError, Shape
from .options import Options

Floats = tuple[float, ...]


@dataclasses.dataclass(frozen=True, kw_only=True)
class RecordOptions(Options):
    """What classification and detection share. `verbose`, `device_id` and `shuffle_chunk_size` are hints."""

    path_imgrec: str
    data_shape: Shape
    path_imgidx: str = ""
    path_imglist: str = ""
    label_width: int = 1
    preprocess_threads: int = 4
    verbose: bool = True
    device_id: int = 0
    shuffle_chunk_size: int = 0
    shuffle_chunk_seed: int = 0
    seed_aug: int | None = None
    resize: int = -1
    inter_method: Literal[0, 1, 2, 3, 4, 9, 10] = 1
    fill_value: int = 255
    mean_img: str = ""
    mean_r: float = 0
    mean_g: float = 0
    mean_b: float = 0
    mean_a: float = 0
    std_r: float = 1
    std_g: float = 1
    std_b: float = 1
    std_a: float = 1
    scale: float = 1

    def __post_init__(self) -> None:
        if len(self.data_shape) != 3 or self.data_shape[0] not in (1, 3, 4):
            raise MXNetError(
                f"data_shape must be (channels, height, width), with 1, 3 or 4 channels, not {self.data_shape}."
            )
        for field in dataclasses.fields(self):
            if field.name.startswith("min_"):
                self._check_range(field.name, field.name.replace("min_", "max_", 1))

    def _check_range(self, low_name: str, high_name: str) -> None:
        low, high = getattr(self, low_name), getattr(self, high_name)
        pairs = zip(low, high) if isinstance(low, tuple) else [(low, high)]
        if any(one is not None and one > other for one, other in pairs):
            raise MXNetError(f"{low_name}={low} is above {high_name}={high}.")

    def _need_colour(self, *names: str) -> None:
        for name in names:
            if getattr(self, name) > 0 and self.data_shape[0] == 1:
                raise MXNetError(f"{name} changes colours, but data_shape={self.data_shape} is for grey images.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class ClassificationOptions(RecordOptions):
    """The arguments of ImageRecordIter."""

    aug_seq: Literal["aug_default", ""] = "aug_default"
    rand_crop: bool = False
    random_resized_crop: bool = False
    max_rotate_angle: int = 0
    rotate: int = -1
    rotate_list: Floats = ()
    max_aspect_ratio: float = 0
    min_aspect_ratio: float | None = None
    max_shear_ratio: float = 0
    max_crop_size: int = -1
    min_crop_size: int = -1
    max_random_scale: float = 1
    min_random_scale: float = 1
    max_random_area: float = 1
    min_random_area: float = 1
    max_img_size: float = 1e10
    min_img_size: float = 0
    pad: int = 0
    brightness: float = 0
    contrast: float = 0
    saturation: float = 0
    pca_noise: float = 0
    random_h: int = 0
    random_s: int = 0
    random_l: int = 0
    mirror: bool = False
    rand_mirror: bool = False
    max_random_contrast: float = 0
    max_random_illumination: float = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._need_colour("saturation", "pca_noise", "random_h", "random_s", "random_l")
        if self.label_width < 1:
            raise MXNetError(f"label_width must be at least 1, not {self.label_width}.")
        if self.max_crop_size != -1 and self.min_crop_size < 1:
            raise MXNetError(f"max_crop_size={self.max_crop_size} needs a positive min_crop_size.")
        if min(self.aspect_ratios[0], self.min_random_scale, self.min_random_area) <= 0:
            raise MXNetError(
                "The smallest aspect ratio, min_random_scale and min_random_area must be above 0. "
                "Without min_aspect_ratio, the smallest ratio is 1 - max_aspect_ratio."
            )
        if self.random_resized_crop and (self.rand_crop or self.scales != (1, 1) or self.max_crop_size != -1):
            raise MXNetError("random_resized_crop excludes rand_crop, min/max_random_scale and min/max_crop_size.")

    @property
    def aspect_ratios(self) -> tuple[float, float]:
        """The range of aspect ratios. Without `min_aspect_ratio`, `max_aspect_ratio` is the distance from 1."""
        if self.min_aspect_ratio is None:
            return 1 - self.max_aspect_ratio, 1 + self.max_aspect_ratio
        return self.min_aspect_ratio, self.max_aspect_ratio

    @property
    def scales(self) -> tuple[float, float]:
        """The range of random scales."""
        return self.min_random_scale, self.max_random_scale


@dataclasses.dataclass(frozen=True, kw_only=True)
class DetectionOptions(RecordOptions):
    """The arguments of ImageDetRecordIter. Each tuple has one entry, or one for each crop sampler."""

    aug_seq: Literal["det_aug_default"] = "det_aug_default"
    label_width: int = -1
    label_pad_width: int = 0
    label_pad_value: float = -1
    fill_value: int = 127
    resize_mode: Literal["force", "fit", "shrink"] = "force"
    rand_crop_prob: float = 0
    num_crop_sampler: int = 1
    min_crop_scales: Floats = (0,)
    max_crop_scales: Floats = (1,)
    min_crop_aspect_ratios: Floats = (1,)
    max_crop_aspect_ratios: Floats = (1,)
    min_crop_overlaps: Floats = (0,)
    max_crop_overlaps: Floats = (1,)
    min_crop_sample_coverages: Floats = (0,)
    max_crop_sample_coverages: Floats = (1,)
    min_crop_object_coverages: Floats = (0,)
    max_crop_object_coverages: Floats = (1,)
    max_crop_trials: Shape = (25,)
    crop_emit_mode: Literal["center", "overlap"] = "center"
    emit_overlap_thresh: float = 0.3
    rand_pad_prob: float = 0
    max_pad_scale: float = 1
    rand_mirror_prob: float = 0
    max_random_hue: int = 0
    random_hue_prob: float = 0
    max_random_saturation: int = 0
    random_saturation_prob: float = 0
    max_random_illumination: int = 0
    random_illumination_prob: float = 0
    max_random_contrast: float = 0
    random_contrast_prob: float = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._need_colour("random_hue_prob", "random_saturation_prob", "random_illumination_prob")
        for name, value in vars(self).items():
            if "_crop_" in name and isinstance(value, tuple) and len(value) not in (1, self.num_crop_sampler):
                raise MXNetError(f"{name} has {len(value)} entries, but num_crop_sampler is {self.num_crop_sampler}.")

    def crop_range(self, name: str, sampler: int) -> tuple[float, float]:
        """Return one sampler's `min_crop_NAME` and `max_crop_NAME`."""
        low, high = getattr(self, f"min_crop_{name}"), getattr(self, f"max_crop_{name}")
        return low[sampler % len(low)], high[sampler % len(high)]
