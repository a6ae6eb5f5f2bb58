"""Functions for `fit` to call after each batch, epoch or evaluation."""

from .reporting import BatchEndParam, LogValidationMetricsCallback, ProgressBar, Speedometer, log_train_metric
from .saving import do_checkpoint, module_checkpoint
from .steering import EarlyStopping, ReduceLROnPlateau, StopTraining
