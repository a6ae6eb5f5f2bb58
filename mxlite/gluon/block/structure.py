"""The files of `Block.save`: a tree of the blocks, beside their parameters."""

import itertools
import json
import os
from collections.abc import Iterator
from typing import Any

from ...base import MXNetError, PathLike
from ...formats.atomic import atomic_write
from ...formats.files import open_input
from ..parameter import Parameter, files


def _paths(prefix: PathLike) -> tuple[str, str]:
    return f"{os.fspath(prefix)}-model.json", f"{os.fspath(prefix)}-model.params"


def _key(block: Any, numbers: Iterator[int]) -> str:
    return f"{type(block).__name__.lower()}{next(numbers)}"


def _described(block: Any, numbers: Iterator[int]) -> dict[str, Any]:
    key, children = _key(block, numbers), block._children
    # For MXNet, "hybridized" announces a stored graph. Ours are built again from the code, so "active" is enough.
    node = {"orig_name": block.name, "hybridized": False, "active": getattr(block, "_active", False)}
    node |= {"children": {child.name: name for name, child in children.items()}, "keys": list(children)}
    for child in children.values():
        node |= _described(child, numbers)
    return {key: node}


def save(block: Any, prefix: PathLike) -> None:
    """Write a block's two files."""
    tree_path, params_path = _paths(prefix)
    block.save_parameters(params_path)
    with atomic_write(tree_path) as stream:
        stream.write(json.dumps(_described(block, itertools.count())).encode())


def _matched(block: Any, parent: Any, numbers: Iterator[int], path: str = "") -> Iterator[tuple[Any, str, bool]]:
    """Yield each block with the attribute path of its counterpart in the file, and whether that was hybridized."""
    node = parent[_key(block, numbers)]
    yield block, path, bool(node.get("active", node.get("hybridized")))
    # MXNet lists children by name, and so loses those whose names are equal.
    keys = node.get("keys", list(node["children"].values()))
    for key, child in zip(keys if len(keys) == len(block._children) else block._children, block._children.values()):
        yield from _matched(child, node, numbers, f"{path}{key}.")


def load(block: Any, prefix: PathLike) -> None:
    """Give a block the values and modes of a saved one, whose children may have been registered under other names."""
    tree_path, params_path = _paths(prefix)
    with open_input(tree_path) as stream:
        try:
            pairs = list(_matched(block, json.load(stream), itertools.count()))
        except KeyError as error:
            raise MXNetError(f"{tree_path} describes another network than {block.name}: it has no {error}.") from None
        except (ValueError, TypeError, AttributeError, RecursionError) as error:
            raise MXNetError(f"{tree_path} is damaged, or was not written by Block.save: {error}.") from None
    params: dict[str, Parameter] = {
        path + key: param for each, path, _ in pairs for key, param in each._reg_params.items()
    }
    files.restore(params, files.read(params_path), params_path, None, False, False, False, "current")
    for each, _, is_active in pairs:
        if is_active and not getattr(each, "_active", True):
            each.hybridize()
