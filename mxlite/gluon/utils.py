"""Splitting batches across contexts, clipping gradients, and small helpers."""

import hashlib
import os
import urllib.parse
from collections.abc import Callable, Sequence
from typing import Any, Self

from .. import gradients, ndarray
from ..base import MXNetError, PathLike, warn
from ..context import Context
from ..formats.atomic import atomic_write
from ..formats.files import open_input
from ..ndarray import NDArray
from ..util import is_np_array, is_np_shape


def split_data(data: NDArray, num_slice: int, batch_axis: int = 0, even_split: bool = True) -> list[NDArray]:
    """Cut an array into `num_slice` parts along `batch_axis`. Without `even_split`, the first may be one longer."""
    size = data.shape[batch_axis]
    if not 0 < num_slice <= size or (even_split and size % num_slice):
        way_out = "pass even_split=False" if 0 < num_slice <= size else "use fewer slices"
        raise ValueError(
            f"Axis {batch_axis} of an array of shape {data.shape} does not divide into {num_slice} slices: "
            f"change the batch size, or {way_out}."
        )
    least, longer = divmod(size, num_slice)
    ends = [part * least + min(part, longer) for part in range(num_slice + 1)]
    return [ndarray.slice_axis(data, axis=batch_axis, begin=begin, end=end) for begin, end in zip(ends, ends[1:])]


def split_and_load(
    data: Any, ctx_list: Sequence[Context], batch_axis: int = 0, even_split: bool = True
) -> list[NDArray]:
    """Cut a batch into a part for each context, and put each part there."""
    if not isinstance(data, NDArray):
        data = ndarray.array(data, ctx=ctx_list[0])
        data = data.as_np_ndarray() if is_np_array() else data
    parts = [data] if len(ctx_list) == 1 else split_data(data, len(ctx_list), batch_axis, even_split)
    return [part.as_in_context(context) for part, context in zip(parts, ctx_list)]


def clip_global_norm(arrays: Sequence[NDArray], max_norm: float, check_isfinite: bool = True) -> Any:
    """Scale arrays in place so that their joint 2-norm is at most `max_norm`, and return the norm that they had.

    The norm is a number, or without `check_isfinite` an array. If it is not finite, this warns and changes nothing.
    """
    norm = gradients.clip_global_norm(arrays, max_norm)
    return norm if check_isfinite else ndarray.array([norm], ctx=arrays[0].context)


def check_sha1(filename: PathLike, sha1_hash: str) -> bool:
    """Whether a file's SHA-1 digest, in hexadecimal, is `sha1_hash`."""
    with open_input(filename) as stream:
        return hashlib.file_digest(stream, "sha1").hexdigest() == sha1_hash  # type: ignore[call-overload]


def download(
    url: str,
    path: PathLike | None = None,
    overwrite: bool = False,
    sha1_hash: str | None = None,
    retries: int = 5,
    verify_ssl: bool = True,
) -> str:
    """Fetch `url` into the file or folder `path`, unless it is there already, and return the file's name.

    The file appears only once it is whole and matches `sha1_hash`.
    """
    leaf = os.path.basename(urllib.parse.urlsplit(url).path)
    target = leaf if path is None else os.path.expanduser(path)
    if os.path.isdir(target):
        target = os.path.join(target, leaf)
    if not os.path.basename(target) or retries < 0:
        raise MXNetError(f"download() needs a file name, in {url!r} or as path, and retries of 0 or more.")
    if not overwrite and os.path.exists(target) and (not sha1_hash or check_sha1(target, sha1_hash)):
        return target
    os.makedirs(os.path.dirname(os.path.abspath(target)), exist_ok=True)
    for _ in range(retries + 1):
        try:
            _fetch(url, target, sha1_hash, verify_ssl)
            return target
        except OSError as error:
            failure = error
    raise MXNetError(f"Could not download {url!r} in {retries + 1} attempts: {failure}") from failure


def _fetch(url: str, target: str, sha1_hash: str | None, verify_ssl: bool) -> None:
    import http.client
    import ssl
    import urllib.request

    security = ssl.create_default_context()
    if not verify_ssl:
        warn(f"The certificate of {url!r} is not checked, since verify_ssl is False.")
        security.check_hostname, security.verify_mode = False, ssl.CERT_NONE
    digest = hashlib.sha1()
    with urllib.request.urlopen(url, timeout=60, context=security) as response, atomic_write(target) as stream:
        try:
            while chunk := response.read(1 << 20):
                digest.update(chunk)
                stream.write(chunk)
        except http.client.HTTPException as error:
            raise OSError(f"the transfer broke off ({error!r})") from error
        if getattr(response, "length", None):
            raise OSError("the transfer broke off")
        if sha1_hash and digest.hexdigest() != sha1_hash:
            raise OSError(f"its SHA-1 digest is {digest.hexdigest()}, not {sha1_hash}")


def shape_is_known(shape: Sequence[int] | None) -> bool:
    """Whether a shape has no unknown sizes: 0, or -1 under NumPy semantics."""
    if shape is None:
        return False
    return all(size >= 0 for size in shape) if is_np_shape() else len(shape) > 0 and all(size > 0 for size in shape)


class HookHandle:
    """The means to remove a hook: call `detach`, or use the handle as a `with` block."""

    def __init__(self) -> None:
        self._hooks: dict[Any, Callable[..., Any]] = {}

    def attach(self, hooks_dict: dict[Any, Callable[..., Any]], hook: Callable[..., Any]) -> Self:
        """Add `hook` to a block's hooks."""
        self._hooks = hooks_dict
        hooks_dict[self] = hook
        return self

    def detach(self) -> None:
        """Remove the hook."""
        self._hooks.pop(self, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.detach()
