"""Numbering tokens."""

import collections
from collections.abc import Iterable, Sequence
from typing import Any

from ...base import MXNetError, integer_types

UNKNOWN_IDX = 0


class TextError(MXNetError, ValueError, AssertionError):
    """A bad argument or file. MXNet raises one of the last two bases."""


class Vocabulary:
    """Numbers tokens: `unknown_token` first, then `reserved_tokens`, then those of `counter`, most frequent first.

    Of the counted ones it takes at most `most_freq_count`, and none rarer than `min_freq`. Ties are sorted.
    """

    def __init__(
        self,
        counter: collections.Counter[Any] | None = None,
        most_freq_count: int | None = None,
        min_freq: int = 1,
        unknown_token: Any = "<unk>",
        reserved_tokens: Sequence[Any] | None = None,
    ) -> None:
        special = [unknown_token, *(reserved_tokens or ())]
        if isinstance(reserved_tokens, str) or len(set(special)) < len(special):
            raise TextError(
                f"reserved_tokens must list distinct tokens but {unknown_token!r}, not {reserved_tokens!r}."
            )
        if min_freq <= 0 or (most_freq_count or 0) < 0:
            raise TextError(
                f"min_freq must be positive and most_freq_count not negative: got {min_freq, most_freq_count}."
            )
        if not isinstance(counter, collections.Counter | None):
            raise TextError(f"counter must be a collections.Counter of tokens, not a {type(counter).__name__}.")
        self._unknown_token = unknown_token
        self._reserved_tokens = None if reserved_tokens is None else list(reserved_tokens)
        ranked = sorted((-n, token) for token, n in (counter or {}).items() if n >= min_freq and token not in special)
        self._index([*special, *(token for _, token in ranked[:most_freq_count])])

    def _index(self, tokens: Iterable[Any]) -> None:
        self._idx_to_token = list(tokens)
        self._token_to_idx = {token: index for index, token in enumerate(self._idx_to_token)}

    def __len__(self) -> int:
        return len(self._idx_to_token)

    @property
    def token_to_idx(self) -> dict[Any, int]:
        """Each token's number."""
        return self._token_to_idx

    @property
    def idx_to_token(self) -> list[Any]:
        """The tokens, in the order of their numbers."""
        return self._idx_to_token

    @property
    def unknown_token(self) -> Any:
        """The token that stands for all that are not listed. Its number is 0."""
        return self._unknown_token

    @property
    def reserved_tokens(self) -> list[Any] | None:
        """The tokens that are listed whatever their counts."""
        return self._reserved_tokens

    def to_indices(self, tokens: Any) -> Any:
        """Return the number of a token, or those of a list of tokens. A tuple is one token, such as an n-gram."""
        if isinstance(tokens, list):
            return [self._token_to_idx.get(token, UNKNOWN_IDX) for token in tokens]
        return self._token_to_idx.get(tokens, UNKNOWN_IDX)

    def to_tokens(self, indices: Any) -> Any:
        """Return the token of a number, or those of a list of numbers."""
        if isinstance(indices, list):
            return list(map(self.to_tokens, indices))
        if not (isinstance(indices, integer_types) and 0 <= indices < len(self)):
            raise TextError(f"Tokens are numbered by the integers from 0 to {len(self) - 1}, and not {indices!r}.")
        return self._idx_to_token[indices]
