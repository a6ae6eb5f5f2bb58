"""Iterators that serve batches from arrays and files."""

from ..datadesc import DataDesc
from .batch import DataBatch, DataIter
from .memory import NDArrayIter
from .wrappers import PrefetchingIter, ResizeIter
