"""A training loop for Gluon, which handlers watch and steer. See docs/contrib.md."""

from .batch_processor import BatchProcessor
from .estimator import Estimator
from .event_handler import *
