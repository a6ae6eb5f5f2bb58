"""A Module that takes the noise of batches out of its gradients."""

import logging
from collections.abc import Sequence
from typing import Any

from ...base import MXNetError, integer_types
from ...context import cpu
from ...module import Module
from ...ndarray import NDArray
from ...symbol import Symbol


class SVRGModule(Module):
    """Trains on `g(w) - g(s) + mean g(s)`, where `g` is a batch's gradient and `s` a snapshot of the weights `w`.

    `fit` takes a snapshot every `update_freq` epochs. A hand-written loop calls `update_full_grads`.
    """

    def __init__(
        self,
        symbol: Symbol,
        data_names: Any = ("data",),
        label_names: Any = ("softmax_label",),
        logger: Any = logging,
        context: Any = cpu(),
        work_load_list: Sequence[float] | None = None,
        fixed_param_names: Any = None,
        state_names: Any = None,
        group2ctxs: Any = None,
        compression_params: Any = None,
        update_freq: int | None = None,
        *,
        compute_dtype: Any = None,
    ) -> None:
        if not isinstance(update_freq, integer_types):
            raise TypeError(f"update_freq is the number of epochs between two snapshots, not {update_freq!r}.")
        if update_freq < 1:
            raise ValueError(f"update_freq must be 1 or more, not {update_freq}.")
        inputs = symbol, data_names, label_names
        options = logger, context, work_load_list, fixed_param_names, state_names, group2ctxs, compression_params
        super().__init__(*inputs, *options, compute_dtype=compute_dtype)
        self.update_freq = update_freq
        self._mod_aux = Module(*inputs, *options, compute_dtype=compute_dtype)

    def _reset_bind(self) -> None:
        super()._reset_bind()
        # For each device, its share of the mean gradient at the snapshot, by name. Empty until there is a snapshot.
        self._param_dict: list[dict[str, NDArray]] = []

    def update_full_grads(self, train_data: Any) -> None:
        """Take a snapshot, and average its gradient over the batches of an iterator, which is left reset."""
        trained, snapshot = self.named_gradients(), self._mod_aux
        snapshot.bind(self.data_shapes, self.label_shapes, force_rebind=True)
        snapshot.set_params(*self.get_params())
        totals = {name: [grad.zeros_like() for grad in grads] for name, grads in trained.items()}
        self._param_dict, count = [], 0
        train_data.reset()
        for batch in train_data:
            snapshot.forward_backward(batch)
            gradients, count = snapshot.named_gradients(), count + 1
            for name, sums in totals.items():
                for total, grad in zip(sums, gradients[name]):
                    total += grad
        train_data.reset()
        if not count:
            raise MXNetError("update_full_grads got an iterator without batches.")
        self._param_dict = [
            {name: sums[at] / count for name, sums in totals.items()} for at in range(len(self._context))
        ]

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        super().forward(data_batch, is_train)
        if self._param_dict and (is_train or is_train is None):
            if self._state_names:
                self._mod_aux.set_states(self.get_states(merge_multi_context=False))
            self._mod_aux.forward(data_batch, is_train=True)

    def backward(self, out_grads: Any = None) -> None:
        """Compute the gradients with their variance reduced; before the first snapshot, the plain ones."""
        super().backward(out_grads)
        if self._param_dict:
            self._mod_aux.backward(out_grads)
            at_snapshot = self._mod_aux.named_gradients()
            for name, grads in self.named_gradients().items():
                for grad, old, means in zip(grads, at_snapshot[name], self._param_dict):
                    grad += means[name] - old

    def _begin_epoch(self, epoch: int, train_data: Any) -> None:
        if epoch % self.update_freq == 0 or not self._param_dict:
            self.update_full_grads(train_data)
