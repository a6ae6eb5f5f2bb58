"""Finding pretrained weights in a local folder. Nothing is downloaded."""

import os
import re
from pathlib import Path
from typing import TypeVar

from ...base import MXNetError, PathLike, suggest
from ..block import Block
from ..parameter.single import Contexts

Network = TypeVar("Network", bound=Block)

# The SHA-1 of each model's file, by name. Libraries enter their own here.
_model_sha1: dict[str, str] = {}


def short_hash(name: str) -> str:
    """Return the digits that follow a listed model's name in the name of its file."""
    if name not in _model_sha1:
        raise ValueError(f"No hash is listed for the model {name!r}.{suggest(name, _model_sha1)}")
    return _model_sha1[name][:8]


def get_model_file(name: str, root: PathLike | None = None) -> str:
    """Return the file "name.params" or, as MXNet's cache has it, "name-<hash>.params".

    `root` defaults to the folder "models" in $MXNET_HOME, or in ~/.mxnet.
    """
    folder = Path(Path(os.environ.get("MXNET_HOME", "~/.mxnet"), "models") if root is None else root).expanduser()
    digits = short_hash(name) if name in _model_sha1 else "[0-9a-f]{8}"
    pattern = re.compile(rf"{re.escape(name)}(-{digits})?\.params")
    found = sorted(path.name for path in folder.glob("*.params") if pattern.fullmatch(path.name))
    if not found:
        raise MXNetError(
            f"There are no weights for {name} in {str(folder)!r}, and mxlite downloads none: put {name}.params there, "
            "or name their folder with root=."
        )
    if len(found) > 1 and f"{name}.params" not in found:
        raise MXNetError(f"{str(folder)!r} has several versions of {name}, {found}: rename one to {name}.params.")
    return str(folder / found[-1])


def with_weights(network: Network, name: str, pretrained: bool, ctx: Contexts, root: PathLike | None) -> Network:
    """Return a network, having loaded its stored weights if `pretrained`."""
    if pretrained:
        network.load_parameters(get_model_file(name, root), ctx=ctx)
    return network
