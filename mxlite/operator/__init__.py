"""Operators written in Python, for use as `mx.nd.Custom` and `mx.sym.Custom`."""

from . import binding
from .custom import CustomOp, CustomOpProp, register
from .legacy import NDArrayOp, NumpyOp, PythonOp
from .listing import OperatorArguments, get_all_registered_operators, get_operator_arguments
