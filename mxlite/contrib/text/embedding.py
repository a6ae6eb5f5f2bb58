"""Vocabularies whose tokens have vectors. Files are read from a local folder; nothing is downloaded."""

import os
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from ... import ndarray as nd
from ...base import MXNetError, PathLike, as_list, data_dir, suggest
from ...ndarray import NDArray
from ...registry import Class, Registry, UnknownNameError
from ...util import is_np_array
from . import published
from .vectors import read_vectors
from .vocab import UNKNOWN_IDX, TextError, Vocabulary


class UnknownEmbeddingError(UnknownNameError, KeyError):
    """There is no such embedding or published file. MXNet raises the second base."""

    __str__ = UnknownNameError.__str__


class _TokenEmbedding(Vocabulary):
    """The base of embeddings. A subclass's constructor calls `_load_embedding`."""

    _published: ClassVar[Sequence[str]] = ()

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._idx_to_vec: Any = None

    @property
    def vec_len(self) -> int:
        """The length of a vector."""
        return self._idx_to_vec.shape[1]

    @property
    def idx_to_vec(self) -> NDArray:
        """The vectors, with a row for each token's number."""
        return self._idx_to_vec

    def _load_embedding(
        self,
        pretrained_file_path: PathLike,
        elem_delim: str,
        init_unknown_vec: Callable[..., Any],
        encoding: str = "utf8",
        vocabulary: Vocabulary | None = None,
    ) -> None:
        """Take the tokens of a file, or only those of a vocabulary. Any that it lacks get the unknown's vector."""
        path, unknown = os.path.expanduser(pretrained_file_path), self.unknown_token
        if not os.path.isfile(path):
            raise TextError(f"There is no file {path!r} of word vectors.")
        if vocabulary is not None:
            self._take_tokens(vocabulary)
        wanted = None if vocabulary is None else {unknown, *self.idx_to_token}
        vectors, width = read_vectors(path, elem_delim, encoding, wanted)
        if vocabulary is None:
            self._index(dict.fromkeys([*self.idx_to_token, *vectors]))
        fallback = vectors[unknown] if unknown in vectors else init_unknown_vec(shape=width).asnumpy()
        self._hold(np.array([vectors.get(token, fallback) for token in self.idx_to_token], np.float32))

    def _take_tokens(self, vocabulary: Vocabulary) -> None:
        if not isinstance(vocabulary, Vocabulary):
            raise TextError(f"vocabulary must be a text.vocab.Vocabulary, not a {type(vocabulary).__name__}.")
        self._unknown_token, self._reserved_tokens = vocabulary.unknown_token, vocabulary.reserved_tokens
        self._index(vocabulary.idx_to_token)

    def _hold(self, table: np.ndarray) -> None:
        self._idx_to_vec = nd.adopt(table).as_np_ndarray() if is_np_array() else nd.adopt(table)

    @classmethod
    def _get_pretrained_file(cls, embedding_root: PathLike | None, name: str) -> str:
        root = os.path.join(data_dir(), "embeddings") if embedding_root is None else os.path.expanduser(embedding_root)
        path = os.path.join(root, cls.__name__.lower(), name)
        if os.path.isfile(path):
            return path
        if name not in cls._published:
            raise UnknownEmbeddingError(f"{cls.__name__} has no file {name!r}.{suggest(name, cls._published)}")
        raise MXNetError(f"mxlite downloads no vectors: put the file at {path}, or give another embedding_root.")

    def get_vecs_by_tokens(self, tokens: Any, lower_case_backup: bool = False) -> NDArray:
        """Return a token's vector, or a row for each of a list. `lower_case_backup` also tries lower case."""
        listed, known = tokens if isinstance(tokens, list) else [tokens], self.token_to_idx
        spelt = [token.lower() if lower_case_backup and token not in known else token for token in listed]
        rows = nd.take(self._idx_to_vec.as_nd_ndarray(), nd.array(self.to_indices(spelt), dtype="int64"))
        rows = rows.as_np_ndarray() if self._idx_to_vec.numpy_semantics else rows
        return rows if listed is tokens else rows[0]

    def update_token_vectors(self, tokens: Any, new_vectors: NDArray) -> None:
        """Replace the vector of a token, or those of a list of tokens."""
        listed = tokens if isinstance(tokens, list) else [tokens]
        shape = len(listed), self.vec_len
        if not isinstance(new_vectors, NDArray) or (1, *new_vectors.shape)[-2:] != shape or new_vectors.ndim > 2:
            found = getattr(new_vectors, "shape", type(new_vectors).__name__)
            raise TextError(f"new_vectors must be an NDArray of shape {shape}, not {found}.")
        for token in listed:
            if token not in self.token_to_idx:
                unknown = self.idx_to_token[UNKNOWN_IDX]
                raise TextError(f"{token!r} is not listed. To change the vector of all such tokens, name {unknown!r}.")
        rows = nd.array(self.to_indices(listed), dtype="int64")
        self._idx_to_vec.as_nd_ndarray()[rows] = new_vectors.as_nd_ndarray().reshape(shape)


_registry = Registry(_TokenEmbedding, "token embedding")


def register(embedding_cls: Class) -> Class:
    """Register a class of embeddings under its name, for `create`. Use it as a decorator."""
    return _registry.register(embedding_cls)


def _find(name: str) -> type[_TokenEmbedding]:
    try:
        return _registry.find(name)
    except UnknownNameError as error:
        raise UnknownEmbeddingError(str(error)) from None


def create(embedding_name: str, **kwargs: Any) -> _TokenEmbedding:
    """Make the embedding registered under a name, such as "glove" or "fasttext"."""
    return _find(embedding_name)(**kwargs)


def get_pretrained_file_names(embedding_name: str | None = None) -> list[str] | dict[str, list[str]]:
    """Return the names of an embedding's published files, or those of each embedding."""
    if embedding_name is None:
        return {name: list(klass._published) for name, klass in _registry.classes.items()}
    return list(_find(embedding_name)._published)


@register
class GloVe(_TokenEmbedding):
    """The vectors in "glove/NAME" under `embedding_root`, by default "embeddings" in $MXNET_HOME or ~/.mxnet."""

    _published = published.GLOVE

    def __init__(
        self,
        pretrained_file_name: str = "glove.840B.300d.txt",
        embedding_root: PathLike | None = None,
        init_unknown_vec: Callable[..., Any] = nd.zeros,
        vocabulary: Vocabulary | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        path = self._get_pretrained_file(embedding_root, pretrained_file_name)
        self._load_embedding(path, " ", init_unknown_vec, vocabulary=vocabulary)


@register
class FastText(_TokenEmbedding):
    """Like `GloVe`, for "fasttext/NAME"."""

    _published = published.FASTTEXT

    def __init__(
        self,
        pretrained_file_name: str = "wiki.simple.vec",
        embedding_root: PathLike | None = None,
        init_unknown_vec: Callable[..., Any] = nd.zeros,
        vocabulary: Vocabulary | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        path = self._get_pretrained_file(embedding_root, pretrained_file_name)
        self._load_embedding(path, " ", init_unknown_vec, vocabulary=vocabulary)


class CustomEmbedding(_TokenEmbedding):
    """The vectors in a file with a token and its numbers on each line, separated by `elem_delim`.

    The unknown token's vector is the file's, or else `init_unknown_vec(shape=length)`.
    """

    def __init__(
        self,
        pretrained_file_path: PathLike,
        elem_delim: str = " ",
        encoding: str = "utf8",
        init_unknown_vec: Callable[..., Any] = nd.zeros,
        vocabulary: Vocabulary | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._load_embedding(pretrained_file_path, elem_delim, init_unknown_vec, encoding, vocabulary)


class CompositeEmbedding(_TokenEmbedding):
    """The tokens of a vocabulary, each with its vectors from one or several embeddings joined end to end."""

    def __init__(self, vocabulary: Vocabulary, token_embeddings: Any) -> None:
        super().__init__()
        self._take_tokens(vocabulary)
        parts = as_list(token_embeddings)
        if not parts or not all(isinstance(part, _TokenEmbedding) for part in parts):
            raise TextError(f"token_embeddings must be an embedding or a list of them, not {token_embeddings!r}.")
        self._hold(np.hstack([part.get_vecs_by_tokens(self.idx_to_token).asnumpy() for part in parts]))
