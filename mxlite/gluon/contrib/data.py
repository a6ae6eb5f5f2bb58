"""Less common samplers."""

from ..data import IntervalSampler

__all__ = ["IntervalSampler"]
