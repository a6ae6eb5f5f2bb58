"""The files that examples and tests need."""

import os
import zipfile
from typing import Any

from ..base import MXNetError, PathLike, Shape, data_dir
from ..gluon import utils
from ..gluon.data.vision import MNIST
from ..io import NDArrayIter


def download(
    url: str, fname: PathLike | None = None, dirname: PathLike | None = None, overwrite: bool = False, retries: int = 5
) -> str:
    """Fetch `url` into `dirname` as `fname`, by default under its own name, unless it is there. Return its path."""
    if dirname is not None:
        os.makedirs(dirname, exist_ok=True)
        fname = os.path.join(dirname, fname or "")
    return utils.download(url, fname, overwrite, retries=retries)


def get_zip_data(data_dir: PathLike, url: str, data_origin_name: PathLike) -> None:
    """Unpack the zip file `data_origin_name` of `data_dir` there, first fetching it from `url` if it is absent."""
    path = download(url, data_origin_name, data_dir)
    try:
        with zipfile.ZipFile(path) as archive:
            archive.extractall(data_dir)
    except zipfile.BadZipFile as error:
        raise MXNetError(f"Cannot unpack {path}: {error}. Delete it to fetch it again.") from None


def get_mnist(path: PathLike | None = None) -> dict[str, Any]:
    """Return MNIST as the NumPy arrays `train_data`, `train_label`, `test_data` and `test_label`.

    Images have the shape (N, 1, 28, 28) and lie in [0, 1]. Nothing is downloaded: the four IDX files must be in
    `path`, or else in the working folder, in ./data or in $MXNET_HOME/datasets/mnist.
    """
    if path is None:
        folders = [folder for folder in (".", "data") if os.path.isdir(folder)]
        usual = (folder for folder in folders if any(name.startswith("train-images") for name in os.listdir(folder)))
        path = next(usual, os.path.join(data_dir(), "datasets", "mnist"))
    arrays = {}
    for part in ("train", "test"):
        images, labels = MNIST(path, train=part == "train")[:]
        arrays[f"{part}_data"] = images.asnumpy().transpose(0, 3, 1, 2).astype("float32") / 255
        arrays[f"{part}_label"] = labels.astype("int8")
    return arrays


def get_mnist_iterator(
    batch_size: int, input_shape: Shape, num_parts: int = 1, part_index: int = 0
) -> tuple[NDArrayIter, NDArrayIter]:
    """Return a shuffled training iterator and a test iterator over one of `num_parts` parts of `get_mnist()`."""
    if not 0 <= part_index < num_parts:
        raise MXNetError(f"part_index must be from 0 to {num_parts - 1}, not {part_index}.")
    arrays = get_mnist()

    def iterator(part: str) -> NDArrayIter:
        data, labels = arrays[f"{part}_data"], arrays[f"{part}_label"]
        rows = slice(len(data) * part_index // num_parts, len(data) * (part_index + 1) // num_parts)
        return NDArrayIter(data[rows].reshape(-1, *input_shape), labels[rows], batch_size, part == "train", "discard")

    return iterator("train"), iterator("test")
