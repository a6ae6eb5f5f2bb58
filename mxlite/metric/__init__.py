"""Evaluation metrics: running scores of a model's outputs against labels."""

from .. import ndarray  # programs import it from here, as MXNet lets them
from .base import EvalMetric, alias, check_label_shapes, register
from .classification import Accuracy, TopKAccuracy
from .composite import CompositeEvalMetric, CustomMetric, create
from .composite import from_numpy_function as np
from .confusion import F1, MCC, PCC
from .likelihood import CrossEntropy, NegativeLogLikelihood, Perplexity
from .regression import MAE, MSE, RMSE, Caffe, Loss, PearsonCorrelation, Torch
