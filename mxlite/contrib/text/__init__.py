"""Vocabularies and word vectors. See docs/contrib.md."""

from . import embedding, utils, vocab
