"""Data sets of labelled images, from local files. Nothing is downloaded."""

import errno
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from .... import image
from ....base import MXNetError, PathLike, warn
from ....formats import cifar, idx
from ....formats.files import MissingFileError, check_path, file_error
from ....formats.records import unpack
from ....image.decoding import decode
from ....io import host
from ....util import is_np_array
from ..dataset import Dataset, RecordFileDataset

Transform = Callable[[Any, Any], Any] | None

_EXTENSIONS = (".jpg", ".jpeg", ".png", ".bmp", ".ppm", ".pgm", ".tif", ".tiff", ".webp", ".jp2", ".gif")
_SYSTEM_NAMES = ("__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "lost+found", "Thumbs.db", "desktop.ini")


def _example(transform: Transform, picture: Any, label: Any) -> Any:
    return (picture, label) if transform is None else transform(picture, label)


def _visible(folder: str) -> list[str]:
    """List a folder without what Jupyter, Git, macOS and Windows leave in it."""
    return sorted(name for name in os.listdir(folder) if not name.startswith(".") and name not in _SYSTEM_NAMES)


class _WholeDataset(Dataset):
    """A published data set that fits in memory, under `root` or else $MXNET_HOME/datasets (~/.mxnet/datasets)."""

    _folder: str
    _origin: str

    def __init__(self, root: PathLike | None = None, train: bool = True, transform: Transform = None) -> None:
        if root is None:
            root = os.path.join(os.environ.get("MXNET_HOME", "~/.mxnet"), "datasets", self._folder)
        self._root, self._train, self._transform = os.path.expanduser(check_path(root)), train, transform
        pictures, labels = self._read()
        self._data = host.fresh(pictures)
        self._label: Any = host.fresh(labels.astype(np.int32)) if is_np_array() else labels.astype(np.int32)

    def _read(self) -> tuple[np.ndarray, np.ndarray]:
        raise NotImplementedError

    def _find(self, *names: str) -> str:
        """Return the path of the first of `names` that exists."""
        for name in names:
            if os.path.isfile(path := os.path.join(self._root, name)):
                return path
        raise MissingFileError(
            errno.ENOENT,
            f"{type(self).__name__} needs {names[0]} in {self._root}, and mxlite downloads nothing: "
            f"fetch it from {self._origin}, or pass the folder that holds it as root.",
        )

    def __len__(self) -> int:
        return len(self._label)

    def __getitem__(self, idx: Any) -> Any:
        return _example(self._transform, self._data[idx], self._label[idx])


class MNIST(_WholeDataset):
    """Handwritten digits: uint8 images of shape (28, 28, 1) and int32 labels, from the IDX files in `root`."""

    _folder, _origin = "mnist", "a mirror of the MNIST database"

    def _read(self) -> tuple[np.ndarray, np.ndarray]:
        paths = []
        for kind, rank in (("images", 3), ("labels", 1)):
            stems = [f"{'train' if self._train else 't10k'}-{kind}{mark}idx{rank}-ubyte" for mark in "-."]
            paths.append(self._find(*(stem + ending for stem in stems for ending in (".gz", ""))))
        pictures, labels = idx.read_labelled(*paths)
        return pictures[..., None], labels


class FashionMNIST(MNIST):
    """Zalando's articles of clothing, in the same form as MNIST."""

    _folder, _origin = "fashion-mnist", "https://github.com/zalandoresearch/fashion-mnist"


class CIFAR10(_WholeDataset):
    """Photographs of ten classes: uint8 images of shape (32, 32, 3), from the binary version, unpacked or not."""

    _folder, _origin = "cifar10", "https://www.cs.toronto.edu/~kriz/cifar.html"

    def _read(self) -> tuple[np.ndarray, np.ndarray]:
        names = [f"data_batch_{number}.bin" for number in range(1, 6)] if self._train else ["test_batch.bin"]
        pictures, labels = self._batches("cifar-10-binary.tar.gz", "cifar-10-batches-bin", names, (10,))
        return pictures, labels[:, 0]

    def _batches(
        self, archive: str, inner: str, names: list[str], classes: tuple[int, ...]
    ) -> tuple[np.ndarray, np.ndarray]:
        for folder in (self._root, os.path.join(self._root, inner)):
            if os.path.exists(os.path.join(folder, names[0])):
                return cifar.read_files([os.path.join(folder, name) for name in names], classes)
        return cifar.read_archive(self._find(archive), names, classes)


class CIFAR100(CIFAR10):
    """Like CIFAR10, with 20 classes, or 100 with `fine_label`."""

    _folder = "cifar100"

    def __init__(
        self, root: PathLike | None = None, fine_label: bool = False, train: bool = True, transform: Transform = None
    ) -> None:
        self._fine_label = fine_label
        super().__init__(root, train, transform)

    def _read(self) -> tuple[np.ndarray, np.ndarray]:
        names = ["train.bin" if self._train else "test.bin"]
        pictures, labels = self._batches("cifar-100-binary.tar.gz", "cifar-100-binary", names, (20, 100))
        return pictures, labels[:, int(self._fine_label)]


class ImageRecordDataset(RecordFileDataset):
    """The images and labels in a RecordIO file: in colour, or grey if `flag` is 0."""

    def __init__(self, filename: PathLike, flag: int = 1, transform: Transform = None) -> None:
        super().__init__(filename)
        self._flag, self._transform = flag, transform

    def __getitem__(self, idx: Any) -> Any:
        source = f"Record {idx} of {self.filename}"
        header, encoded = unpack(super().__getitem__(idx), source)
        return _example(self._transform, decode(encoded, source, self._flag), header.label)


class ImageFolderDataset(Dataset):
    """The image files in `root`/CLASS/. `synsets` lists the classes, and `items` each path with its label."""

    def __init__(self, root: PathLike, flag: int = 1, transform: Transform = None) -> None:
        self._root, self._flag, self._transform = os.path.expanduser(check_path(root)), flag, transform
        self._exts = list(_EXTENSIONS)
        try:
            self._list_images(self._root)
        except OSError as error:
            raise file_error("read", error.filename or self._root, error) from None

    def _list_images(self, root: str) -> None:
        names = _visible(root)
        self.synsets = [name for name in names if os.path.isdir(os.path.join(root, name))]
        self.items: list[tuple[str, int]] = []
        skipped = [os.path.join(root, name) for name in sorted(set(names) - set(self.synsets))]
        for label, synset in enumerate(self.synsets):
            for name in _visible(os.path.join(root, synset)):
                path = os.path.join(root, synset, name)
                if name.lower().endswith(tuple(self._exts)):
                    self.items.append((path, label))
                else:
                    skipped.append(path)
        if not self.items:
            raise MXNetError(f"{root} has no images: it needs a folder for each class, with {self._exts} files in it.")
        if skipped:
            warn(
                f"ImageFolderDataset leaves out {len(skipped)} files, such as {skipped[0]}: "
                f"it reads {self._exts} files in a folder for each class."
            )

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, idx: Any) -> Any:
        path, label = self.items[idx]
        return _example(self._transform, image.imread(path, self._flag), label)
