"""Parameters, and the dictionaries that name them."""

from .collection import ParameterDict
from .single import Constant, DeferredInitializationError, Parameter, ParameterError, tensor_types
