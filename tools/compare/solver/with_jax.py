"""A solver in JAX: slices of whole arrays, in a `fori_loop` under `jit`."""

import importlib
import os
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from . import formula
from .definition import Arrays, Solver, Statement
from .entrant import Entrant

# JAX would take most of the GPU's memory from the others.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
jax.config.update("jax_enable_x64", True)

OPERATIONS = {
    **formula.ARITHMETIC,
    "select": jnp.where,
    "min": jnp.minimum,
    "max": jnp.maximum,
    "sqrt": jnp.sqrt,
}


def _updated(solver: Solver, statement: Statement, arrays: Arrays) -> Any:
    """The target's whole array after the statement."""
    rim, sources = statement.rim, dict(arrays)
    padding = max(statement.reads.values()) if solver.border else 0
    if padding:
        sources = {name: jnp.pad(arrays[name], padding, solver.border) for name in statement.reads}

    def window(offset: formula.Offset) -> tuple[slice, ...]:
        return tuple(
            slice(padding + rim + by, padding + side - rim + by)
            for side, by in zip(solver.shape, offset, strict=True)
        )

    evaluate = formula.evaluator(
        solver.rank, solver.lets, lambda name, at: sources[name][window(at)], OPERATIONS
    )
    values, inside = evaluate(statement.value), window((0,) * solver.rank)
    if rim == 0 or statement.target in solver.temps:
        return jnp.pad(values, rim)
    if statement.parity is not None:
        colours = sum(rim + index for index in jnp.indices(values.shape, "int32", sparse=True)) % 2
        values = jnp.where(colours == statement.parity, values, arrays[statement.target][inside])
    return arrays[statement.target].at[inside].set(values)


def _step(solver: Solver, _number: Any, fields: Arrays) -> Arrays:
    arrays, later = dict(fields), {old: fields[name] for name, old in solver.older.items()}
    for statement in solver.statements:
        (later if statement.is_next else arrays)[statement.target] = _updated(solver, statement, arrays)
    return {name: (arrays | later)[name] for name in fields}


def make(solver: Solver, start: Arrays, target: str) -> Entrant:
    xp = importlib.import_module("cupy" if target == "cuda" else "numpy")
    fields = {name: jnp.copy(jnp.from_dlpack(array)) for name, array in start.items()}
    # Two steps in a turn of the loop let XLA swap its buffers where it would copy them.
    loop = jax.jit(
        partial(jax.lax.fori_loop, 0, solver.steps, partial(_step, solver), unroll=2), donate_argnums=0
    )

    def advance() -> None:
        fields.update(jax.block_until_ready(loop(fields)))

    return Entrant(advance, lambda name: xp.from_dlpack(fields[name]))
