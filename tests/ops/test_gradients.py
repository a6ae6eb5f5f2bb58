"""Every differentiable operator, against finite differences in float64 or its stated rule. See gradient_table.py."""

import runpy
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from mxlite import current_context, engine
from mxlite.engine.compile import options
from mxlite.ops import OPERATORS, PythonOperator, configure, find

ROWS = [
    pytest.param(row, id=f"{path.stem}:{row}")
    for path in sorted((Path(__file__).parent / "rows").glob("*.py"))
    for row in runpy.run_path(str(path))["ROWS"]
]
DIRECTIONS = 3


def weighted_sum(row):
    """Return the function from the varying inputs to (the outputs summed against head gradients, those heads)."""
    op = find(row.operator)
    operation = configure(op, {"num_args": len(row.inputs), **row.attributes} if op.variadic else row.attributes)
    assert len(row.inputs) == len(operation.input_names), f"the inputs are {operation.input_names}"

    def total(varying):
        remaining = iter(varying)
        arrays = [next(remaining) if item.varies else jnp.asarray(item.values) for item in row.inputs]
        key = jax.random.key(0) if op.is_random else None
        outputs = operation(arrays, key=key, is_train=row.is_train)[: len(operation.output_names)]
        rng = np.random.default_rng(0)
        heads = [rng.uniform(0.5, 1.5, output.shape) * rng.choice([-1, 1], output.shape) for output in outputs]
        return sum(jnp.sum(output * head) for output, head in zip(outputs, heads)), heads

    return total


def in_engine(row):
    """Return the function from the varying inputs to ((their weighted sum, the heads), its gradients)."""
    differentiated, trees = jax.value_and_grad(weighted_sum(row), has_aux=True), []

    def function(numbers, *varying):
        leaves, tree = jax.tree.flatten(differentiated(list(varying)))
        trees.append(tree)
        return list(map(jnp.asarray, leaves))

    kernel = engine.Kernel(function, row.operator)

    def program(point):
        results = engine.push(kernel, [engine.from_host(np.array(values)) for values in point], current_context())
        return trees[0].unflatten(map(engine.read, results))

    return program


def check_against_differences(row, program, point, gradients):
    rng = np.random.default_rng(1)
    slopes, estimates = [], []
    for position, gradient in enumerate(gradients):
        for direction in rng.normal(size=(DIRECTIONS, *gradient.shape)):
            ahead, behind = (
                float(program([*point[:position], point[position] + step * direction, *point[position + 1 :]])[0][0])
                for step in (row.step, -row.step)
            )
            slopes.append(np.sum(gradient * direction))
            estimates.append((ahead - behind) / (2 * row.step))
    assert np.any(estimates), "the outputs do not move with the inputs, so this row checks nothing"
    np.testing.assert_allclose(slopes, estimates, rtol=row.tolerance, atol=row.tolerance)


@pytest.mark.parametrize("row", ROWS)
def test_gradient_is_right(row, tier, monkeypatch):
    # Nearly all of the time goes to compiling.
    monkeypatch.setitem(options._CPU_OPTIONS, "xla_backend_optimization_level", 0)
    point, program = [item.values for item in row.inputs if item.varies], in_engine(row)
    (total, heads), gradients = program(point)
    if row.rule:
        extra = {"heads": heads} if row.takes_heads else {}
        expected = row.rule(*(item.values for item in row.inputs), **extra)
        for gradient, wanted in zip(gradients, expected, strict=True):
            np.testing.assert_allclose(gradient, wanted, rtol=row.tolerance, atol=row.tolerance)
    elif find(row.operator).differentiable:
        check_against_differences(row, program, point, gradients)
    else:
        assert gradients and not any(np.any(gradient) for gradient in gradients)
    if tier == "always":
        with engine.compiling("never"):
            np.testing.assert_allclose(program(point)[0][0], total, rtol=row.tolerance, atol=row.tolerance)


@pytest.mark.parametrize("row", ROWS)
def test_gradient_can_itself_be_differentiated(row):
    point = [item.values for item in row.inputs if item.varies]
    with engine.tracing("cpu"):
        slope = jax.grad(weighted_sum(row), has_aux=True)
        second = jax.eval_shape(jax.grad(lambda varying: sum(map(jnp.sum, slope(varying)[0]))), point)
    assert [item.shape for item in second] == [values.shape for values in point]


def test_every_differentiable_operator_has_a_row():
    covered = {find(param.values[0].operator) for param in ROWS}
    missing = {
        op.name
        for op in OPERATORS.values()
        if op.differentiable and op not in covered and not isinstance(op, PythonOperator)
    }
    assert not missing, f"add rows under tests/ops/rows/ for {sorted(missing)}"
