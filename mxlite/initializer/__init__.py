"""Initializers, which give parameters their first values. Also available as `mx.init`."""

from .base import InitDesc, Initializer, alias, create, register
from .combined import FusedRNN, Load, Mixed
from .drawn import MSRAPrelu, Normal, Orthogonal, Uniform, Xavier
from .fixed import Bilinear, Constant, LSTMBias, One, Zero
