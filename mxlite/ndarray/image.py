"""`mx.nd.image`: operators on images."""

from ..ops.core.calling import namespace
from .dispatch import function_for

__getattr__, __dir__ = namespace(globals(), function_for, "_image_")
