"""SymbolBlock: a graph as a block."""

import os
from collections.abc import Sequence
from typing import Any

from ... import symbol
from ...base import MXNetError, PathLike, as_dtype, as_list, suggest
from ...symbol import Symbol
from ...tape import state
from ..parameter import ParameterDict
from ..parameter.single import Contexts
from .capture import Capture
from .hybrid import HybridBlock
from .nesting import flatten, rebuild
from .tracing import watched_by


class SymbolBlock(HybridBlock):
    """Computes the symbols `outputs` from the variables `inputs`. The other variables become its parameters.

    Those that `params` has under the same name are shared with it.
    """

    def __init__(self, outputs: Any, inputs: Any, params: ParameterDict | None = None) -> None:
        super().__init__()
        self._prefix, self._params = "", ParameterDict("", params)
        given: list[Symbol] = []
        self._in_format = flatten(as_list(inputs), given, "inputs")
        self._inputs = [variable for item in given for variable in item]
        self._outputs: list[Symbol] = []
        single = isinstance(outputs, (list, tuple)) and len(outputs) == 1
        self._out_format = flatten(outputs[0] if single else outputs, self._outputs, "outputs")
        graph = symbol.Group(self._outputs)
        names = [str(variable.name) for variable in self._inputs]
        for variable in self._inputs:
            if variable.get_children() is not None:
                raise MXNetError(f"The inputs of a SymbolBlock must be variables, but {variable.name!r} is a result.")
        if not set(names) & set(graph.list_inputs()):
            hint = suggest(names[0], graph.list_inputs()) if names else ""
            raise MXNetError(
                f"The graph has none of the inputs {names}: it starts with {graph.list_inputs()[:3]}.{hint}"
            )
        self._declare(graph, names)

    def _declare(self, graph: Symbol, inputs: list[str]) -> None:
        """Make a parameter of each variable that is not an input."""
        arguments, states = graph.list_arguments(), graph.list_auxiliary_states()
        argument_types, _, state_types = graph.infer_type_partial()
        for name, dtype in zip(arguments + states, argument_types + state_types):
            if name not in inputs and self._params._find(name) is None:
                trained = name not in states
                self._params.get(name, dtype=dtype or "float32", differentiable=trained, allow_deferred_init=True)
        # As in MXNet's files, the keys of `save_parameters` leave out what all the names start with.
        shared = len(os.path.commonprefix(list(self._params))) if len(self._params) > 1 else 0
        self._reg_params = {name[shared:]: param for name, param in self._params.items()}

    @staticmethod
    def imports(
        symbol_file: PathLike,
        input_names: str | Sequence[str],
        param_file: PathLike | None = None,
        ctx: Contexts = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
    ) -> "SymbolBlock":
        """Load a model from the files of `HybridBlock.export` or of a Module's checkpoint."""
        block = SymbolBlock(symbol.load(symbol_file), [symbol.var(name) for name in as_list(input_names)])
        if param_file is not None:
            block.params.load(param_file, ctx, allow_missing, ignore_extra, cast_dtype=True, dtype_source="saved")
        return block

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(str(variable.name) for variable in self._inputs)} -> {self._outputs})"

    def _capture(self) -> Capture:
        if self._latest is None:
            self._latest = Capture(self._inputs, self._outputs, self._out_format, self._params._params)
            self._latest.hook = self._op_hook
        # Programs set the nesting of the outputs on an imported block, since the files do not hold it.
        self._latest.out_form = self._out_format
        return self._latest

    def _leaves(self, args: Any) -> list[Any]:
        leaves: list[Any] = []
        flatten(args, leaves, "inputs")
        leaves = [part for leaf in leaves for part in (leaf if isinstance(leaf, Symbol) else (leaf,))]
        if len(leaves) != len(self._inputs):
            raise MXNetError(f"The inputs are {[item.name for item in self._inputs]}, but got {len(leaves)} arrays.")
        return leaves

    def _composed(self, inputs: list[Symbol]) -> Symbol:
        graph = symbol.Group(self._outputs)
        replacements = {name: param.var() for name, param in self._params.items()}
        replacements |= {variable.name: given for variable, given in zip(self._inputs, inputs)}
        return graph(**{name: replacements[name] for name in graph.list_inputs()})

    def hybrid_forward(self, F: Any, *args: Any, **kwargs: Any) -> Any:
        return self.forward(*args)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Run the graph on arrays, or apply it to other symbols."""
        leaves, capture, tracer = self._leaves((args, kwargs)), self._capture(), state.tracer
        if isinstance(leaves[0], Symbol):
            return rebuild(self._out_format, iter(self._composed(leaves)))
        with watched_by(None):
            if capture.deferred:
                self._settle(capture, args, kwargs, leaves)
            result = capture(leaves)
        if tracer is not None:
            outputs: list[Any] = []
            flatten(result, outputs, "outputs")
            tracer.repeatable = False
            tracer.define(outputs, self._composed(list(map(tracer.symbol_of, leaves))))
        return result

    def infer_shape(self, *args: Any, **kwargs: Any) -> None:
        self._capture().infer_shapes([array.shape for array in self._leaves((args, kwargs))])

    def cast(self, dtype: Any) -> None:
        """Convert the parameters. Those of BatchNorm layers keep at least float32."""
        narrow = as_dtype(dtype).itemsize < 4
        nodes = [node for node in symbol.Group(self._outputs).graph.nodes if node.operation and node.operation.aux]
        vectors = {source.node.name for node in nodes for source in node.inputs[1:]}
        for name, param in self._params.items():
            param.cast("float32" if narrow and name in vectors else dtype)
        self._clear_cached_op()

    def export(self, path: PathLike, epoch: int = 0, remove_amp_cast: bool = True) -> tuple[str, str]:
        self._capture()
        return super().export(path, epoch, remove_amp_cast)
