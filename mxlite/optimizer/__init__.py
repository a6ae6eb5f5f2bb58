"""Optimizers, which update weights from their gradients. See docs/optimizers.md."""

from . import contrib
from .adaptive import FTML, LAMB, AdaDelta, AdaGrad, Adam, Adamax, Ftrl, Nadam, RMSProp
from .base import Optimizer, create, register
from .descent import DCASGD, LARS, LBSGD, NAG, SGD, SGLD, Signum, Test, ccSGD
from .minimizing import Minimum, minimize
from .updater import Updater, get_updater
