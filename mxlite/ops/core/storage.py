"""Applying an operation to sparse arrays and tables. `ops/sparse.py` has the operators' own forms."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from ...base import Shape
from ...engine import sparse, tables
from ...engine.tables import Table

if TYPE_CHECKING:
    from .operation import Operation

# The operation on dense arrays, of any shapes.
Plain = Callable[..., list[Any]]


class Kind(NamedTuple):
    """What the choice of a form knows of an input."""

    stype: str
    shape: Shape


class Form(NamedTuple):
    """How an operator works on inputs of some storage.

    Attributes:
        stype: That of the result in MXNet. What `compute` gives may be dense all the same.
        compute: From the plain operation and the inputs to the result, or to a list of them.
        table: The input of which it only looks up rows.
    """

    stype: str
    compute: Callable[..., Any]
    table: int | None = None


def form_for(operation: "Operation", kinds: Sequence[Kind], is_fixed: bool = True) -> Form | None:
    """Return the form for such inputs, or None if they must be dense. Unless `is_fixed`, runtime numbers are open."""
    rule = operation.op.sparse
    return None if rule is None or (rule.reads_numbers and not is_fixed) else rule.choose(operation.attrs, *kinds)


class Rule(NamedTuple):
    """An operator's entry for sparse inputs.

    Attributes:
        choose: From the attributes and the kind of each input to the form, or to None.
        table: From the attributes, and whether any array near it is csr, to the input that may be a table, or to None.
        reads_numbers: The choice depends on the values of attributes that otherwise vary at run time.
    """

    choose: Callable[..., Form | None]
    table: Callable[[Any, bool], int | None] = lambda attrs, has_csr: None
    reads_numbers: bool = False


def table_of(operation: "Operation", has_csr: bool) -> int | None:
    """Return the position of the input that may get a row_sparse gradient."""
    rule = operation.op.sparse
    return None if rule is None else rule.table(operation.attrs, has_csr)


def works_by_row(operation: "Operation") -> bool:
    """Whether each row of the result comes from that row of the only input."""
    op, attrs = operation.op, operation.attrs
    if op.name in ("_square_sum", "sum"):
        return attrs.axis == (1,) and attrs.keepdims and not attrs.exclude
    return op.elementwise and len(operation.input_names) == 1 and not op.is_random


def operate(operation: "Operation", arrays: Sequence[Any], plain: Plain, is_fixed: bool, title: str) -> list[Any]:
    """Return the results of an operation on inputs of which some are sparse or tables."""
    if isinstance(arrays[0], Table) and works_by_row(operation):
        return [arrays[0].mapped(lambda rows: plain(rows)[0])]
    form = form_for(operation, [Kind(tables.stype_of(array), array.shape) for array in arrays], is_fixed)
    if form is None:
        return plain(*(tables.dense(array, title) for array in arrays))
    inputs = [array if at == form.table else sparse.tidied(tables.whole(array)) for at, array in enumerate(arrays)]
    results = form.compute(plain, *inputs)
    return results if isinstance(results, list) else [results]
