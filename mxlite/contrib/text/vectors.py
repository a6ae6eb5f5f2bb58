"""Reading a text file with a token and its numbers on each line."""

import codecs
import itertools
from collections.abc import Container, Iterator
from typing import Any

import numpy as np

from ...base import warn
from ...formats.text import numbered_lines, shown
from .vocab import TextError


def _lines(path: str, encoding: str) -> Iterator[tuple[int, str]]:
    if codecs.lookup(encoding).name == "utf-8":
        yield from numbered_lines(path, "a file of word vectors")
        return
    try:
        with open(path, encoding=encoding) as stream:
            yield from ((number, line) for number, line in enumerate(stream, 1) if line.strip())
    except UnicodeError as error:
        raise TextError(f"{path} is not in the encoding {encoding}: {error}.") from None


def read_vectors(
    path: str, delimiter: str, encoding: str, wanted: Container[Any] | None = None
) -> tuple[dict[str, np.ndarray], int]:
    """Return the vectors of all tokens or of the `wanted` ones, and their length."""
    rows = ((number, line.rstrip().removesuffix(delimiter).split(delimiter)) for number, line in _lines(path, encoding))
    first = list(itertools.islice(rows, 2))
    width = len(first[-1][1]) - 1 if first else 0
    if width < 1:
        raise TextError(f"{path} holds no vectors: expected a token and numbers, separated by {delimiter!r}.")
    # fastText and word2vec begin with the number of tokens and the length of a vector.
    head = first[0][1]
    has_header = len(first) == len(head) == 2 and head[0].isdecimal() and head[1] == str(width)
    vectors: dict[str, np.ndarray] = {}
    repeated = []
    for number, (token, *numbers) in itertools.chain(first[has_header:], rows):
        if len(numbers) != width:
            raise TextError(f"{path}, line {number}: {shown(token)} has {len(numbers)} numbers, and others {width}.")
        if token in vectors:
            repeated.append(token)
        elif wanted is None or token in wanted:
            try:
                vectors[token] = np.array(numbers, np.float32)
            except ValueError as error:
                raise TextError(f"{path}, line {number}: {error}.") from None
    if repeated:
        warn(f"{path} repeats {len(repeated)} tokens, such as {shown(repeated[0])}. The first vector of each counts.")
    return vectors, width
