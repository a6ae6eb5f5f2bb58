"""Making a module's optimizer from what the user passes."""

from collections.abc import Mapping
from typing import Any

from .. import optimizer as optimizers
from ..base import MXNetError, Once
from ..graph import Graph
from .losses import Loss

DEFAULT_OPTIMIZER_PARAMS = (("learning_rate", 0.01),)
_CSR = "2"


def make_optimizer(module: Any, optimizer: Any, optimizer_params: Any, rows: int) -> tuple[Any, bool]:
    """Return the optimizer for batches of `rows`, and whether it divides by that number without being asked."""
    try:
        settings = dict(optimizer_params or ())
    except (TypeError, ValueError):
        raise TypeError(f"optimizer_params must be a dict of settings by name, not {optimizer_params!r}.") from None
    names = dict(enumerate(module._param_names))
    if isinstance(optimizer, str):
        defaults = {"rescale_grad": 1 / rows, "sym": module.symbol, "param_idx2name": names}
        made = optimizers.create(optimizer, **defaults | settings)
        made._sparse_gradients = _sparse_gradients(module.symbol.graph, names)
        return made, "rescale_grad" not in settings
    if not isinstance(optimizer, optimizers.Optimizer):
        raise MXNetError(f"optimizer must be a name such as 'adam', or an Optimizer object, not {optimizer!r}.")
    attrs = module.symbol.attr_dict()
    own = {name: attrs[name] for name in names.values() if name in attrs}
    _check_object(optimizer, rows, own, module._losses(), module._once)
    if settings and optimizer_params is not DEFAULT_OPTIMIZER_PARAMS:
        module._once("optimizer_params", "optimizer_params applies only to an optimizer given by name, not an object.")
    optimizer.idx2name = optimizer.idx2name or names
    optimizer._sparse_gradients = _sparse_gradients(module.symbol.graph, names)
    return optimizer, False


def _sparse_gradients(graph: Graph, names: Mapping[int, str]) -> frozenset[int | str]:
    """Return the index and the name of each parameter whose every use gives it a row_sparse gradient in MXNet."""
    uses = [
        (source.name, at == 1 and _picks_rows(node))
        for node in graph.nodes
        for at, (source, _) in enumerate(node.inputs)
    ]
    found = {name for name, sparse in uses if sparse} - {name for name, sparse in uses if not sparse}
    return frozenset(key for index, name in names.items() if name in found for key in (index, name))


def _picks_rows(node: Any) -> bool:
    name, attrs = node.operation.op.name, node.operation.attrs
    if name == "dot":
        return node.inputs[0].node.attrs.get("__storage_type__") == _CSR and not attrs.transpose_b
    return name == "_contrib_SparseEmbedding" or (name == "Embedding" and attrs.sparse_grad)


def _check_object(optimizer: Any, rows: int, attrs: Mapping[str, Any], losses: list[Loss], once: Once) -> None:
    """Warn of what an optimizer made by name would have been given, and this object lacks."""
    if optimizer.rescale_grad == 1 and rows > 1 and not (losses and all(loss.averaged for loss in losses)):
        once(
            "rescale_grad",
            f"This optimizer object has rescale_grad=1, so it gets the sum of {rows} rows' gradients and not their "
            f"mean. Give it rescale_grad=1/{rows}, or pass the optimizer by name.",
        )
    for key in ("lr_mult", "wd_mult"):
        known = {*getattr(optimizer, key), *getattr(optimizer, "param_dict", ())}
        for name, own in attrs.items():
            if float(own.get(f"__{key}__", 1)) != 1 and name not in known:
                once(
                    key,
                    f"{name} has {key}={own[f'__{key}__']}, which this optimizer object does not know and will "
                    "ignore. Create it with sym=, or pass the optimizer by name.",
                )
