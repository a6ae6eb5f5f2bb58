"""The operators: pure JAX functions in one registry, with one file for each family."""

import importlib
import pkgutil

from .core.attributes import Attrs
from .core.operation import Operation, configure, failure, merge_shapes
from .core.registry import OPERATORS, Operator, PythonOperator, find, operator, register

for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    importlib.import_module(_module.name)
