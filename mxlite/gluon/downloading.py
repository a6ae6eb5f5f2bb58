"""Fetching a file when a program asks for it. mxlite itself downloads nothing."""

import hashlib
import os
import urllib.parse

from ..base import MXNetError, PathLike, warn
from ..formats.atomic import atomic_write
from ..formats.files import open_input

_REPOSITORY = "https://apache-mxnet.s3-accelerate.dualstack.amazonaws.com/"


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


def _get_repo_url() -> str:
    """Return where toolkits look for Gluon's models and data sets: `$MXNET_GLUON_REPO`, or MXNet's bucket."""
    return os.environ.get("MXNET_GLUON_REPO", _REPOSITORY).removesuffix("/") + "/"


def _get_repo_file_url(namespace: str, filename: str) -> str:
    """Return the address of a file there."""
    return f"{_get_repo_url()}{namespace}/{filename}"
