"""From ONNX to a graph of operators: a rule for each of ONNX's, and a file for each family."""

from . import elementwise, layers, recurrent, reductions, resizing, shapes
from .file import describe, read_model, supported
