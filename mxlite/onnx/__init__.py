"""`mx.onnx`: exporting models to ONNX. Importing is in `mx.contrib.onnx`, as in MXNet."""

from .export import export_model, get_operator_support
