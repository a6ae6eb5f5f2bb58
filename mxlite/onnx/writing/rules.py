"""The table of rules, and translating straight-line code by it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from ...base import MXNetError
from ...graph.evaluation import Instruction
from ...graph.lowering import Stretch
from ...ops import Operation, find
from .tensor import Call, Tensor, serials

# From the attributes and the inputs to the outputs. A rule raises ValueError for what ONNX cannot express.
Rule = Callable[..., Any]
Body = TypeVar("Body", bound=Rule)

RULES: dict[str, Rule] = {}


class Untranslatable(MXNetError):
    """Some operators of a graph have no form in ONNX."""


class Origin(NamedTuple):
    """The operation whose output a node makes. The file notes it, so that importing gives that operation back."""

    operation: Operation
    inputs: Sequence[Tensor]
    output: int


def rule(names: str) -> Callable[[Body], Body]:
    """Register a function for the operators in `names`."""

    def decorate(function: Body) -> Body:
        RULES.update({find(name).name: function for name in names.split()})
        return function

    return decorate


def _read(instruction: Instruction) -> Sequence[int]:
    """A loss layer predicts without its label."""
    return instruction.inputs[:1] if instruction.operation.op.loss else instruction.inputs


def _numbered(stretch: Stretch, arity: int) -> Iterator[tuple[Instruction, range]]:
    for instruction in stretch.instructions:
        yield instruction, range(arity, arity := arity + len(instruction.operation.output_names))


def live(stretch: Stretch, arity: int) -> set[int]:
    """Return the registers that a prediction depends on."""
    wanted = set(stretch.outputs)
    for instruction, outputs in reversed(list(_numbered(stretch, arity))):
        if not wanted.isdisjoint(outputs):
            wanted.update(_read(instruction))
    return wanted


def lacking(stretch: Stretch, arity: int) -> list[Instruction]:
    """Return the instructions that a prediction depends on, and that have no rule."""
    wanted = live(stretch, arity)
    needed = (item for item, outputs in _numbered(stretch, arity) if not wanted.isdisjoint(outputs))
    return [item for item in needed if item.operation.op.name not in RULES]


def translate(stretch: Stretch, arity: int, inputs: Mapping[int, Tensor]) -> list[Tensor]:
    """Return the outputs of code, given its `live` inputs. Raise one error for all that cannot be translated."""
    wanted, registers = live(stretch, arity), dict(inputs)
    problems = [(item.operation.op.name, item.layer, "") for item in lacking(stretch, arity)]
    for instruction, outputs in _numbered(stretch, arity):
        name, sources = instruction.operation.op.name, _read(instruction)
        if name in RULES and wanted.intersection(outputs) and registers.keys() >= set(sources):
            try:
                registers.update(zip(outputs, _apply(instruction, [registers[at] for at in sources])))
            except ValueError as error:
                problems.append((name, instruction.layer, str(error)))
    if problems:
        raise Untranslatable(f"These operators cannot be exported to ONNX:{listed(problems)}")
    return [registers[at] for at in stretch.outputs]


def listed(problems: Iterable[tuple[str, str, str]]) -> str:
    """Return a line for each operator and reason, with some of the layers that have them."""
    layers: dict[tuple[str, str], list[str]] = {}
    for operator, layer, reason in problems:
        layers.setdefault((operator, reason and f": {reason}"), []).append(layer)
    return "".join(
        f"\n  {operator} ({', '.join(names[:3])}{f' and {len(names) - 3} more' * (len(names) > 3)}){reason}"
        for (operator, reason), names in layers.items()
    )


def _apply(instruction: Instruction, inputs: list[Tensor]) -> list[Tensor]:
    operation, start = instruction.operation, next(serials)
    results = RULES[operation.op.name](operation.attrs, *inputs)
    results = list(results if isinstance(results, (list, tuple)) else [results])[: len(operation.output_names)]
    if not operation.op.numpy and all(item.ndim for item in inputs):
        results = [item if item.ndim else item.unsqueeze(0) for item in results]
    made: set[Call] = set()
    waiting = list(results)
    while waiting:
        if (call := waiting.pop().call) is not None and call.serial > start and call not in made:
            call.layer = instruction.layer
            made.add(call)
            waiting += [item for item in call.inputs if item is not None]
    if not operation.parameters and not operation.op.loss:
        for at, result in enumerate(results):
            if result.call in made and result.call is not None and len(result.call.outputs) == 1:
                result.call.note = Origin(operation, inputs, at)
    return results
