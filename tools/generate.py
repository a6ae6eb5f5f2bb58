"""Write docs/operators.md and the stubs of `mx.nd` and `mx.sym` from the operator registry.

python tools/generate.py
"""

import inspect
import keyword
import re
import sys
import types
import typing
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from mxlite.onnx import reading, writing
from mxlite.ops import OPERATORS, Operator
from mxlite.ops.core.attributes import DType, Scalar, Scalars
from mxlite.ops.core.calling import NAMESPACES

ROOT = Path(__file__).resolve().parent.parent
# The names that MXNet 1.9.1's CPU build registers, without those of backward passes.
MXNET_NAMES = (ROOT / "tools" / "mxnet_operators.txt").read_text().split()
NOTICE = "Generated from the operator registry by `python tools/generate.py`. Do not edit."

# An absent name goes under the first heading whose pattern matches.
ABSENT = {
    "Graph sampling": r"_contrib_(dgl_|edge_id)",
    "Quantization and oneDNN subgraphs": r".*quantiz|_sg_|_contrib_calibrate",
    "Image decoding as operators (see `mx.image`)": r"_(npi_)?cv|_imdecode",
    "Parts of MXNet's own engine": r"_(Cached|CustomFunction|NDArray|Native|NoGradient|set_value)",
    "Nodes of exported `mx.np` graphs": r"_np",
    "Others": r"",
}
# Prefixes under which MXNet repeats classic operators. Its graphs hold the classic names.
REPEATED = ("_sparse_", "_npx_", "_npi_", "_np_")
RENAMED = {"batch_flatten": "flatten", "shuffle": "_shuffle"}

INTRODUCTION = f"""# Operators

<!-- {NOTICE} -->

Each operator is a function of `mx.nd`, of `mx.sym` and of a block's `F`, and a node type in graphs. Inputs come
before the semicolon and attributes after it; attributes in *italics* are tuning hints without effect. An operator
marked † passes no gradient back, and one with a tick [exports to ONNX and comes back](deploying.md#operators). Names
that start with an underscore are in `_internal`. `help(mx.nd.X)` has the whole description, and
[the last section](#what-mxnet-191-has-and-mxlite-does-not) lists what is missing.
"""


def _operators() -> list[Operator]:
    """Return the package's own operators, leaving out any that a program has registered."""
    own = (op for op in OPERATORS.values() if op.function.__module__.startswith("mxlite."))
    return sorted(set(own), key=lambda op: op.name.lstrip("_").lower() + op.name)


def _is_numpy_style(name: str) -> bool:
    return name.startswith("_np")


def _shown(name: str) -> str:
    """Return an operator's name as a program writes it."""
    for space, prefix in NAMESPACES.items():
        if name.startswith(prefix):
            return f"{space}.{name.removeprefix(prefix)}"
    return name


def _code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _summary(documented: Any) -> str:
    return " ".join((inspect.getdoc(documented) or "").split("\n\n")[0].split()).replace("|", r"\|")


def _row(op: Operator) -> str:
    names = sorted((op.name, *op.aliases), key=lambda name: _shown(name).startswith("_"))
    titles = _code(dict.fromkeys(_shown(name) for name in names if not _is_numpy_style(name)))
    inputs = ", ".join((*op.array_names, *["any number"] * op.variadic))
    attributes = [
        name if item.default is inspect.Parameter.empty else f"{name}={item.default}"
        for name, item in op.attributes.items()
    ] + [f"*{hint}*" for hint in op.hints]
    arguments = f"{inputs}; {', '.join(attributes)}" if attributes else inputs
    tick = "✓" * (op.name in writing.RULES)
    return f"| {titles}{' †' * (not op.differentiable)} | {arguments} | {_summary(op.function)} | {tick} |"


def absent() -> dict[str, list[str]]:
    """Group the names that MXNet has and the registry lacks, other than further names for what it has."""

    def plain(name: str) -> str:
        return name.replace("_", "").lower()

    present = {plain(name.removeprefix(prefix)) for name in OPERATORS for prefix in ("", "_contrib_")}
    groups: dict[str, list[str]] = {heading: [] for heading in ABSENT}
    for name in MXNET_NAMES:
        classic = next((name.removeprefix(prefix) for prefix in REPEATED if name.startswith(prefix)), None)
        if name not in OPERATORS and not (classic and plain(RENAMED.get(classic, classic)) in present):
            groups[next(heading for heading, pattern in ABSENT.items() if re.match(pattern, name))].append(name)
    return {heading: names for heading, names in groups.items() if names}


def manual() -> str:
    """Return the text of docs/operators.md."""
    families = defaultdict(list)
    for op in _operators():
        if not all(map(_is_numpy_style, (op.name, *op.aliases))):
            families[op.function.__module__].append(op)
    lines = [INTRODUCTION]
    for module in sorted(families, key=lambda name: name.rpartition(".")[2]):
        title = module.rpartition(".")[2].replace("_", " ").capitalize().replace("Ctc", "CTC")
        lines += [f"## {title}", "", "| Operator | Arguments | What it does | ONNX |", "|---|---|---|---|"]
        lines += [*map(_row, families[module]), ""]
    lines += ["## Nodes of `mx.np` graphs", "", "The functions in [numpy.md](numpy.md) use and export these.", ""]
    lines += [_code(sorted(filter(_is_numpy_style, OPERATORS))), ""]
    lines += ["## ONNX", "", "Besides the operators with a tick, these nodes of `mx.np` graphs export:", ""]
    lines += [
        _code(sorted(name for name in OPERATORS if _is_numpy_style(name) and OPERATORS[name].name in writing.RULES)),
        "",
    ]
    lines += ["These of ONNX's operators import, as does any that has only constants as its inputs:", ""]
    lines += [_code(reading.supported()), ""]
    lines += ["## What MXNet 1.9.1 has and mxlite does not", "", "| Kind | Names |", "|---|---|"]
    lines += [f"| {heading} | {_code(names)} |" for heading, names in absent().items()]
    return "\n".join([*lines, ""])


def _annotation(hint: Any) -> str:
    """Return the type that a caller may pass for an attribute's annotation."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is Literal:
        return f"Literal[{', '.join(map(repr, arguments))}]"
    if origin in (typing.Union, types.UnionType):
        return " | ".join(dict.fromkeys(map(_annotation, arguments)))
    if origin is tuple:
        return f"_Many[{_annotation(arguments[0])}]"
    known = {DType: "Any", Scalar: "float", Scalars: "_Many[float]", type(None): "None", Any: "Any"}
    return known.get(hint) or hint.__name__


def _definition(name: str, op: Operator, kind: str) -> str:
    hints = typing.get_type_hints(op.function, include_extras=True)
    parameters = [f"{each}: _In = ..." for each in op.array_names] + [f"*data: {kind}"] * op.variadic
    for each, attribute in op.attributes.items():
        default = "..." if attribute.default is inspect.Parameter.empty else repr(attribute.default)
        literal = type(attribute.default) in (str, int, float, bool) and default not in ("inf", "-inf", "nan")
        if not keyword.iskeyword(each):
            parameters.append(f"{each}: {_annotation(hints[each])} = {default if literal else '...'}")
    single = kind == "Symbol" or op.outputs in (1, ("output",), ("output0",))
    result = kind if single else "Any" if callable(op.outputs) else f"list[{kind}]"
    return f"def {name}({', '.join([*parameters, '**kwargs: Any'])}) -> {result}: ..."


def stub(kind: str, module: str) -> str:
    """Return the stub of the functions that make a `kind`, a class in the sibling `module`."""
    lines = [
        f"# {NOTICE}",
        "# ruff: noqa: E501",
        "# fmt: off",
        "from collections.abc import Sequence",
        "from typing import Any, Literal, TypeAlias, TypeVar",
        "",
        f"from .{module} import {kind}",
        "",
        '_T = TypeVar("_T")',
        "_Many: TypeAlias = _T | Sequence[_T]",
        f"_In: TypeAlias = {kind} | None",
        "",
    ]
    for op in _operators():
        public = [name for name in (op.name, *op.aliases) if not name.startswith("_")]
        if public:
            lines += [_definition(public[0], op, kind), *(f"{name} = {public[0]}" for name in public[1:])]
    return "\n".join([*lines, ""])


def generated() -> dict[Path, str]:
    """Return the text that each generated file should hold."""
    return {
        ROOT / "docs/operators.md": manual(),
        ROOT / "mxlite/ndarray/op.pyi": stub("NDArray", "ndarray"),
        ROOT / "mxlite/symbol/op.pyi": stub("Symbol", "symbol"),
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
        print(f"Wrote {path.relative_to(ROOT)}", file=sys.stderr)
