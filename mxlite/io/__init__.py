"""Iterators that serve batches from arrays and files."""

from .batch import DataBatch, DataIter, rewind
from .desc import DataDesc
from .images import ImageDetRecordIter, ImageRecordInt8Iter, ImageRecordIter, ImageRecordUInt8Iter
from .images import ImageRecordIter as ImageRecordIter_v1
from .images import ImageRecordUInt8Iter as ImageRecordUInt8Iter_v1
from .memory import NDArrayIter
from .streaming import MXDataIter
from .tables import CSVIter, LibSVMIter, MNISTIter
from .wrappers import PrefetchingIter, ResizeIter
