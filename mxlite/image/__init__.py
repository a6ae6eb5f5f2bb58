"""Decoding, changing and iterating over images, one at a time, on the host."""

from . import detection, image
from . import detection as det
from .detection import *
from .image import *
