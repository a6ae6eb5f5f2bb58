"""Graphs of operators: their nodes, JSON, inference of shapes and dtypes, and lowering to JAX."""

from . import control_flow
from .inference import Inferred, infer, infer_dtypes
from .lowering import Lowered, lower
from .nodes import Graph, Node, Output
from .serialization import from_json, to_json
