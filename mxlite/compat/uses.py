"""Finding the names of MXNet and NumPy that Python source uses, without running it."""

import ast
from collections import ChainMap, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_PACKAGES = {"mxnet": "mxnet", "mxlite": "mxnet", "numpy": "numpy"}
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_SCOPES = (*_FUNCTIONS, ast.ClassDef, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)

# A dotted name as its parts, from its package on. Several stand for "one of these": Gluon's F is mx.nd or mx.sym.
Path = tuple[str, ...]
Meanings = frozenset[Path]
_F: Meanings = frozenset({("mxnet", "ndarray"), ("mxnet", "symbol")})


class Use(NamedTuple):
    """One mention of a name: the tree that it is in, its line, and what it may stand for."""

    tree: int
    line: int
    meanings: Meanings


def find_uses(trees: Sequence[ast.Module]) -> Iterator[Use]:
    """Yield every use in trees that share one global scope, as a notebook's cells do."""
    bodies = [list(_own_nodes(tree)) for tree in trees]
    names = _bind([node for body in bodies for node in body], ChainMap())
    for number, body in enumerate(bodies):
        for line, meanings in _uses(body, names, names):
            yield Use(number, line, meanings)


def _own_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    """Yield the nodes of a scope in order. An inner scope is yielded but not entered."""
    stack = list(ast.iter_child_nodes(scope))[::-1]
    while stack:
        node = stack.pop()
        yield node
        if not isinstance(node, _SCOPES):
            stack += list(ast.iter_child_nodes(node))[::-1]


def _imports(node: ast.AST) -> Iterator[tuple[str, list[str], list[str]]]:
    """Yield, for each name of an import statement, the name bound, what it is bound to, and what is imported."""
    if isinstance(node, ast.Import):
        for item in node.names:
            parts = item.name.split(".")
            yield item.asname or parts[0], parts if item.asname else parts[:1], parts
    elif isinstance(node, ast.ImportFrom):
        for item in node.names:
            parts = ("." * node.level + (node.module or "")).split(".") + ([] if item.name == "*" else [item.name])
            yield item.asname or item.name, parts, parts


def _below_package(parts: list[str]) -> Meanings:
    return frozenset({(_PACKAGES[parts[0]], *parts[1:])} if parts[0] in _PACKAGES else ())


def _meanings(node: ast.AST, names: ChainMap[str, Meanings]) -> Meanings:
    parts: Path = ()
    while isinstance(node, ast.Attribute):
        parts, node = (node.attr, *parts), node.value
    return frozenset(root + parts for root in names.get(node.id, ())) if isinstance(node, ast.Name) else frozenset()


def _bind(nodes: list[ast.AST], outer: ChainMap[str, Meanings]) -> ChainMap[str, Meanings]:
    """Return a scope's names. One that is also bound to something else, as `metric` often is, means nothing."""
    names = outer.new_child()
    bindings: dict[str, list[Meanings]] = defaultdict(list)
    explained: set[ast.AST] = set()
    for node in nodes:
        found = [(name, _below_package(target)) for name, target, _ in _imports(node)]
        match node:
            case ast.Assign(targets=[ast.Name() as target], value=ast.Constant(value=None)):
                explained.add(target)  # `except ImportError: mx = None`
            case ast.Assign(targets=[ast.Name() as target], value=value):
                explained.add(target)
                found = [(target.id, _meanings(value, names))]
            case ast.Name(ctx=ast.Store()) if node not in explained:
                found = [(node.id, frozenset())]
            case ast.arg(arg=name) | ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                found = [(name, frozenset())]
        for name, meanings in found:
            bindings[name].append(meanings)
            names[name] = frozenset().union(*bindings[name]) if all(bindings[name]) else frozenset()
    return names


def _has_mxnet(names: ChainMap[str, Meanings]) -> bool:
    return any(path[0] == "mxnet" for meanings in names.values() for path in meanings)


def _uses(
    nodes: list[ast.AST], names: ChainMap[str, Meanings], inherited: ChainMap[str, Meanings]
) -> Iterator[tuple[int, Meanings]]:
    inside = {node.value for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load)}
    for node in nodes:
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            for item, (_, _, imported) in zip(node.names, _imports(node)):
                if meanings := _below_package(imported):
                    yield item.lineno, meanings
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load) and node not in inside:
            if meanings := _meanings(node, names):
                yield node.lineno, meanings
        elif isinstance(node, _SCOPES):
            body = list(_own_nodes(node))
            inner = _bind(body, inherited)
            if isinstance(node, ast.FunctionDef) and node.name == "hybrid_forward" and len(node.args.args) > 1:
                inner[node.args.args[1].arg] = _F
            elif isinstance(node, _FUNCTIONS) and any(item.arg == "F" for item in node.args.args) and _has_mxnet(names):
                inner["F"] = _F
            # The names of a class body are not visible in its methods.
            yield from _uses(body, inner, inherited if isinstance(node, ast.ClassDef) else inner)
