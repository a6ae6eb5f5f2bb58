"""Sentences as numbers, and as batches of similar length."""

import bisect
import collections
import itertools
import logging
import random
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from .. import ndarray
from ..base import FLOAT32, MXNetError, as_dtype
from ..formats.narrowing import as_float32
from ..io.batch import DataBatch, State, WholeBatchIter, check_batch_size, rewinding, state_values
from ..io.desc import DataDesc


def encode_sentences(
    sentences: Iterable[Iterable[Hashable]],
    vocab: dict[Any, int] | None = None,
    invalid_label: int = -1,
    invalid_key: Hashable = "\n",
    start_label: int = 0,
    unknown_token: Hashable | None = None,
) -> tuple[list[list[int]], dict[Any, int]]:
    """Replace each token by its number, and return the sentences and the vocabulary.

    A new vocabulary has `invalid_key` as `invalid_label`, for padding, and numbers the tokens from `start_label`.
    A token missing from a given vocabulary counts as `unknown_token`, which is added if need be.
    """
    known = {invalid_key: invalid_label} if vocab is None else vocab
    taken = {invalid_label, *known.values()}
    free = (label for label in itertools.count(start_label) if label not in taken)

    def number(token: Hashable) -> int:
        if token not in known and vocab is not None:
            if unknown_token is None:
                raise MXNetError(f"The token {token!r} is not in the vocabulary: add it, or pass an unknown_token.")
            token = unknown_token
        if token not in known:
            known[token] = next(free)
        return known[token]

    coded = [[number(token) for token in sentence] for sentence in sentences]
    if vocab is None and unknown_token is not None:
        number(unknown_token)
    return coded, known


class BucketSentenceIter(WholeBatchIter):
    """Shuffled batches for a language model, in which each token's label is the next token.

    A sentence is padded with `invalid_label` to the smallest of `buckets` that holds it, and dropped if none does.
    The default buckets keep every sentence. `layout` is "NT" for batch first, or "TN" for time first.
    """

    def __init__(
        self,
        sentences: Sequence[Sequence[int]],
        batch_size: int,
        buckets: Sequence[int] | None = None,
        invalid_label: int = -1,
        data_name: str = "data",
        label_name: str = "softmax_label",
        dtype: Any = "float32",
        layout: str = "NT",
    ) -> None:
        super().__init__(check_batch_size(batch_size))
        if layout.find("N") not in (0, 1):
            raise ValueError(f"layout must be 'NT' for batch first or 'TN' for time first, not {layout!r}.")
        self.data_name, self.label_name, self.dtype, self.invalid_label = data_name, label_name, dtype, invalid_label
        self.layout, self.major_axis = layout, layout.find("N")
        if buckets is None or not len(buckets):
            groups, self._serves_short = _grouped_by_batch(sentences, batch_size), True
        else:
            groups, self._serves_short = _grouped(sentences, sorted(size for size in buckets if size > 0)), False
        self.data = [self._padded(group, size) for size, group in sorted(groups.items())]
        self.buckets = [rows.shape[1] for rows in self.data]
        # MXNet describes every dtype as float32, which a Module then binds.
        is_large = max(float(rows.max()) for rows in self.data) > 2**24
        self._bound_type = as_dtype(dtype).type if is_large else np.float32
        self.default_bucket_key = self.buckets[-1]
        self.provide_data = self._describe(data_name, self.default_bucket_key)
        self.provide_label = self._describe(label_name, self.default_bucket_key)
        self.idx = self._starts(self._serves_short)
        self._orders = [np.arange(len(rows)) for rows in self.data]
        self.reset()

    def _padded(self, sentences: list[Sequence[int]], size: int) -> np.ndarray:
        matrix = np.full((len(sentences), size), self.invalid_label, np.float64)
        for row, sentence in zip(matrix, sentences):
            row[: len(sentence)] = sentence
        if as_dtype(self.dtype) == FLOAT32:
            return as_float32(matrix, "BucketSentenceIter: a sentence", "Pass dtype='int64'.")
        return matrix.astype(self.dtype)

    def _starts(self, short: bool) -> list[tuple[int, int]]:
        """Return the bucket and the first row of each whole batch, and if `short` of the others too."""
        least = 1 if short else self.batch_size
        return [
            (bucket, start)
            for bucket, rows in enumerate(self.data)
            for start in range(0, len(rows) - least + 1, self.batch_size)
        ]

    def _describe(self, name: str, length: int) -> list[DataDesc]:
        shape = (length, self.batch_size) if self.major_axis else (self.batch_size, length)
        return [DataDesc(name, shape, self._bound_type, layout=self.layout)]

    def reset(self) -> None:
        """Begin a new epoch, with the batches in an order from `random` and the rows in one from `np.random`."""
        self.curr_idx = 0
        random.shuffle(self.idx)
        for order in self._orders:
            np.random.shuffle(order)
        self._further = sorted(set(self._starts(True)) - set(self.idx)) if rewinding.get() else []

    def _fetch(self) -> DataBatch | None:
        beyond = self.curr_idx - len(self.idx)
        if beyond >= len(self._further):
            return None
        bucket, start = self.idx[self.curr_idx] if beyond < 0 else self._further[beyond]
        self.curr_idx += 1
        tokens, length = self.data[bucket][self._orders[bucket][start : start + self.batch_size]], self.buckets[bucket]
        pad = self.batch_size - len(tokens)
        tokens = np.pad(tokens, ((0, pad), (0, 0)), constant_values=self.invalid_label)
        following = np.pad(tokens[:, 1:], ((0, 0), (0, 1)), constant_values=self.invalid_label)
        data, label = (
            ndarray.array(rows.T if self.major_axis else rows, dtype=self.dtype) for rows in (tokens, following)
        )
        return DataBatch(
            [data],
            [label],
            pad=pad,
            bucket_key=length,
            provide_data=self._describe(self.data_name, length),
            provide_label=self._describe(self.label_name, length),
        )

    def get_state(self) -> State:
        """Return the order and position, for `set_state`. Later shuffles also depend on `random` and `np.random`."""
        orders = {"batches": np.array(self.idx, np.int64), "rows": np.concatenate(self._orders)}
        return {**orders, "cursor": self.curr_idx, "whole": self._serves_short}

    def set_state(self, state: State) -> None:
        """Go on from where `get_state` was called, on an iterator over the same sentences."""
        batches, rows, cursor = state_values(self, state, "batches", "rows", "cursor")
        if self._serves_short and "whole" not in state:
            # A stored checkpoint whose default buckets left sentences out. Its epoch is over, and its order of no use.
            self.curr_idx = len(self.idx)
            return
        idx = [(int(bucket), int(start)) for bucket, start in batches]
        ends = np.cumsum([len(order) for order in self._orders])
        if sorted(idx) != sorted(self.idx) or len(rows) != ends[-1]:
            raise MXNetError("The saved BucketSentenceIter had other sentences, buckets or another batch size.")
        self.idx, self.curr_idx, self._orders = idx, int(cursor), np.split(np.array(rows, np.int64), ends[:-1])


Groups = dict[int, list[Sequence[int]]]
"""The sentences of each bucket that has any, by its size."""


def _grouped(sentences: Sequence[Sequence[int]], sizes: list[int]) -> Groups:
    groups = collections.defaultdict(list)
    for sentence in sentences:
        groups[bisect.bisect_left(sizes, len(sentence))].append(sentence)
    too_long = groups.pop(len(sizes), [])
    if not groups:
        raise MXNetError(f"None of the {len(sentences)} sentences fits the buckets {sizes}: pass longer ones.")
    if too_long:
        logging.warning("Dropped %d sentences of more than %d tokens.", len(too_long), sizes[-1])
    return {sizes[bucket]: group for bucket, group in groups.items()}


def _grouped_by_batch(sentences: Sequence[Sequence[int]], batch_size: int) -> Groups:
    """Cut the sentences into batches from the shortest on, and put each batch in the bucket of its longest."""
    ordered = sorted(sentences, key=len)
    groups: Groups = collections.defaultdict(list)
    if not ordered:
        raise MXNetError("BucketSentenceIter needs at least one sentence.")
    for start in range(0, len(ordered), batch_size):
        batch = ordered[start : start + batch_size]
        groups[max(1, len(batch[-1]))] += batch
    return groups
