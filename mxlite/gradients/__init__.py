"""Reset, clip and inspect the gradients of a Module, an Executor, a Block, a Trainer, Parameters or arrays."""

from .anomaly import detect_anomaly
from .edit import clip_global_norm, zero_grad
from .sources import HasGradients
from .summary import Report, Row, plot, report
