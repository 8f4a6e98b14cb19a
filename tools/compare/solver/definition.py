"""Reads a solver's file: its settings from the comments, and its statements from the checked program."""

import ast
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

import stencilc as sc

from . import formula

FOLDER = Path(__file__).resolve().parents[2] / "bench" / "solvers"
Arrays = dict[str, Any]


@dataclass
class Statement:
    target: str
    value: ast.expr
    is_next: bool
    parity: int | None
    reads: dict[str, int]  # Each field's largest offset.
    rim: int  # The layers that it leaves unwritten at both ends of every axis.


@dataclass
class Solver:
    path: Path
    extra: bool
    shape: tuple[int, ...]
    steps: int
    dtype: np.dtype[Any]
    fields: list[str]
    temps: list[str] = field(default_factory=list)
    ghost: int = 0
    border: str | None = None  # One mode for all fields.
    lets: dict[str, ast.expr] = field(default_factory=dict)
    statements: list[Statement] = field(default_factory=list)
    older: dict[str, str] = field(default_factory=dict)  # {"u": "old"} stands for `next old = u`.

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def results(self) -> list[str]:
        return [name for name in self.fields if any(each.target == name for each in self.statements)]

    def starting_values(self, xp: Any) -> Arrays:
        random = xp.random.default_rng(0)
        arrays = {name: 1 + 0.1 * random.random(self.shape, self.dtype) for name in self.fields}
        return arrays | {old: arrays[name] for name, old in self.older.items()}


def names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.stencil"))


def _read_statements(solver: Solver, text: str, stored: list[str]) -> None:
    parity = None
    for line in map(str.strip, text.splitlines()):
        if found := re.fullmatch(r"ghost (\d+)", line):
            solver.ghost = int(found[1])
        elif found := re.fullmatch(r"boundary \w+: (wrap|edge)", line):
            solver.border = found[1]
        elif found := re.match(r"temp (\w+):", line):
            solver.temps.append(found[1])
        elif found := re.fullmatch(r"over .* parity (\d) \{|\}", line):
            parity = int(found[1]) if found[1] else None
        elif found := re.fullmatch(r"(?:(let|next) )?(\w+) = (.*)", line):
            keyword, target, source = found.groups()
            value = formula.parse(source)
            if keyword == "let" and target not in stored:
                solver.lets[target] = value
            elif keyword == "next" and source in solver.fields:
                solver.older[source] = target
            else:
                reads = formula.reads(solver.rank, solver.lets, value)
                solver.statements.append(
                    Statement(target, value, keyword == "next", parity, reads, solver.ghost)
                )
        elif not line.startswith("field "):
            raise ValueError(f"{solver.path.name}: the comparison cannot translate '{line}'")
    solver.temps += stored


def _widen_temps(solver: Solver) -> None:
    """With no border, a temp is computed as far out as its readers need."""
    for writer in reversed(solver.statements):
        if writer.target in solver.temps and not solver.border:
            readers = [each for each in solver.statements if writer.target in each.reads]
            writer.rim = min(each.rim - each.reads[writer.target] for each in readers)


def load(name: str, target: str, small: bool) -> Solver:
    path = FOLDER / f"{name}.stencil"
    comments = dict(re.findall(r"^# (cpu|cuda|extra|stored)(?:: (.*))?$", path.read_text(), re.MULTILINE))
    sides, steps = comments[target].removeprefix("shape ").split("; steps ")
    program = sc.compile(path).program
    solver = Solver(
        path,
        extra="extra" in comments,
        shape=tuple(map(int, sides.split(","))),
        steps=int(steps),
        dtype=np.dtype(program.fields[0].dtype),
        fields=[each.name for each in program.fields],
    )
    _read_statements(solver, program.text, comments.get("stored", "").split())
    _widen_temps(solver)
    if small:
        solver.shape = tuple(2 * solver.ghost + side for side in (9, 19, 37)[-solver.rank :])
        solver.steps = min(solver.steps, 5)
    return solver
