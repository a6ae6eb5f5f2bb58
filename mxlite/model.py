"""`mx.model`: checkpoints, FeedForward, and the helpers with which programs write their own update."""

from .callback import BatchEndParam
from .kvstore.steps import _create_kvstore as _create_kvstore
from .kvstore.steps import _initialize_kvstore as _initialize_kvstore
from .kvstore.steps import _update_params as _update_params
from .kvstore.steps import _update_params_on_kvstore as _update_params_on_kvstore
from .module.feed_forward import FeedForward
from .symbol.checkpoints import load_checkpoint, load_params, save_checkpoint

__all__ = ["BatchEndParam", "FeedForward", "load_checkpoint", "load_params", "save_checkpoint"]
