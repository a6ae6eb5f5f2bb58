"""From operators to ONNX: a rule for each operator, and a file for each family."""

from . import attention, detection, elementwise, indexing, layers, pooling, recurrent, reductions, resizing, shapes
from .model import Names, write_model
from .rules import RULES, Untranslatable, lacking, live, translate
from .tensor import Tensor, placeholder
