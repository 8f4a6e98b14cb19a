"""A rule is what pystencils makes one kernel of: an assignment, a list of them or an AssignmentCollection.

Each cell runs all of a rule, where each of our statements runs over all the cells. The two agree unless a
cell reads what another writes, and that is refused. This module loads SymPy, so it is imported on first use.
"""

from __future__ import annotations

import operator
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from typing import Any, TypeAlias

from .. import _core
from .._errors import ProgramError
from .declarations import Reduction, as_slices
from .expr import Expr, Let, apply
from .names import Names, Rule
from .origins import from_pystencils, is_instance
from .pystencils_terms import Terms, fixed, is_access, lacking, parts_of, refusal, scalar_type, type_of

# A field's name and a component.
_Component: TypeAlias = tuple[str, tuple[int, ...] | None]
# The offset is None if it is computed.
_Read: TypeAlias = tuple[_Component, tuple[int, ...] | None]


_UPDATES = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "%": operator.mod}
_FOLDS = {"+": "sum", "-": "sum", "*": "product", "min": "min", "max": "max"}
_COMBINATIONS = {"sum": "+", "product": "*", "min": "min", "max": "max"}


def _expressions(items: Sequence[Any]) -> Iterator[Any]:
    for item in items:
        if from_pystencils(item, "Conditional"):
            yield item.condition_expr
            yield from _expressions([item.true_block, item.false_block])
        elif from_pystencils(item, "Block"):
            yield from _expressions(item.args)
        elif hasattr(item, "lhs"):
            yield from (item.lhs, item.rhs)


def is_rule(items: Sequence[Any]) -> bool:
    """SymPy's assignments are pystencils' too. They are a rule if they hold something of pystencils."""
    return any(map(from_pystencils, [*items, *parts_of(_expressions(items))]))


def _read_of(access: Any) -> _Read:
    offsets = None if access.is_absolute_access else fixed(access.offsets)
    return (access.field.name, fixed(access.index)), offsets


class _Translator:
    def __init__(self, items: Sequence[Any], names: Names) -> None:
        self.statements: list[_core.Statement] = []
        self.names = names
        self.terms = Terms(names.symbols)
        parts = parts_of(_expressions(items))
        self.accesses = sorted(filter(is_access, parts), key=lambda access: access.name)
        for field in {access.field: None for access in self.accesses}:
            self.terms.field(field, [access.index for access in self.accesses if access.field == field])
            self.terms.fields[field.name] = field
        typed = [part for part in parts if from_pystencils(part, "TypedSymbol", "TypeCast", "CastFunc")]
        floats = {scalar_type(part.dtype) for part in typed} & {"f32", "f64"}
        self.terms.float_type = "f32" if floats == {"f32"} else "f64"
        # What each subexpression reads.
        self.reads: dict[str, set[_Read]] = {}
        # Where each component is written, and what its first write reads.
        self.writes: dict[_Component, tuple[tuple[int, ...], set[_Read]]] = {}
        self.all_reads: set[_Read] = set()
        self.folds: dict[str, list[tuple[str, Expr]]] = defaultdict(list)
        self.exports: dict[Any, Expr] = {}

    def value(self, expression: Any) -> tuple[Expr, set[_Read]]:
        reads: set[_Read] = set()
        for part in parts_of([expression]):
            if is_access(part):
                reads.add(_read_of(part))
            elif part.is_Symbol and part.name in self.folds:
                raise ProgramError(f"the reduction '{part.name}' is read in its own rule")
            elif part.is_Symbol:
                reads |= self.reads.get(part.name, set())
        self.all_reads |= reads
        own: Expr = self.terms.expr(expression)
        self.names.check_reads(own)
        return own, reads

    def keep(self, name: str, value: Expr) -> Let:
        """The value that it has here, whatever is written later."""
        try:
            let = Let(name, value)
        except ProgramError:
            let = Let("_" + re.sub(r"\W", "", name, flags=re.ASCII)[:100], value)
        self.statements.append(_core.Statement.let(let._core))
        return let

    def add(self, item: Any, condition: Expr | None = None) -> None:
        if from_pystencils(item, "Conditional"):
            own = self.keep("condition", self.value(item.condition_expr)[0])
            for block, test in (item.true_block, own), (item.false_block, ~own):
                if block is not None:
                    self.add(block, test if condition is None else condition & test)
        elif from_pystencils(item, "Block"):
            outer = self.terms.lets.copy(), self.reads.copy(), self.exports.copy()
            for part in item.args:
                self.add(part, condition)
            self.terms.lets, self.reads, self.exports = outer
        elif from_pystencils(item, "ReductionAssignment"):
            self.add_reduction(item)
        elif is_instance(item, "sympy", "AssignmentBase") or from_pystencils(item, "SympyAssignment"):
            self.add_assignment(item, condition)
        elif not from_pystencils(item, "SourceCodeComment", "EmptyLine"):
            raise refusal(item)

    def add_assignment(self, item: Any, condition: Expr | None) -> None:
        target = item.lhs
        if from_pystencils(state := getattr(item.rhs, "state", None), "RngState"):
            raise lacking(
                f"random generator {type(state).__qualname__.partition('.')[0]}",
                "write sc.uniform or sc.normal",
            )
        value, reads = self.value(item.rhs)
        if hasattr(item, "binop"):
            if not is_access(target):
                raise ProgramError(
                    f"'{target}' is assigned to twice, or is a parameter; only fields take {item.op}"
                )
            value = _UPDATES[item.binop](self.value(target)[0], value)
        if is_access(target):
            self.add_store(target, value, reads, condition)
        elif from_pystencils(target) and not target.is_Symbol:
            raise refusal(target)
        elif not target.is_Symbol or hasattr(target, "identity"):
            raise ProgramError(f"a pystencils rule cannot assign to {target}; write sc.assign for it")
        else:
            if from_pystencils(target):
                value = self.terms.cast(type_of(target.dtype, target), value)
            self.exports[target] = self.terms.lets[target.name] = self.keep(target.name, value)
            self.reads[target.name] = reads

    def add_store(self, access: Any, value: Expr, reads: set[_Read], condition: Expr | None) -> None:
        component, offsets = _read_of(access)
        if offsets is None:
            raise lacking(f"write to '{access.field.name}' at computed indices", "write it in sc.each")
        target = self.terms.access(access)
        if self.writes.setdefault(component, (offsets, reads))[0] != offsets:
            raise ProgramError(f"the rule writes '{component[0]}' at two offsets, so its cells would race")
        dtype = type_of(access.dtype, access)
        value = value if dtype[0] == "f" else self.terms.cast(dtype, value)
        value = value if condition is None else apply("select", condition, value, target)
        self.names.note_write(target)
        self.statements.append(_core.Statement.assign(target._core, value._core))

    def add_reduction(self, item: Any) -> None:
        name, op = item.lhs.name, item.reduction_op.value
        value, reads = self.value(item.rhs)
        dtype = type_of(item.lhs.dtype, name)
        value = self.terms.cast(dtype, value)
        if not any(offsets is not None for _, offsets in reads) and self.accesses:
            # A term that is never read says which cells are meant.
            value += 0 * self.terms.cast(dtype, self.terms.access(self.accesses[0]))
        self.folds[name].append((_FOLDS[op], self.keep(name, -value if op == "-" else value)))

    def finish(self) -> None:
        for name, terms in self.folds.items():
            ops = {op for op, _ in terms}
            if len(ops) > 1:
                raise ProgramError(f"the reduction '{name}' has both {' and '.join(sorted(ops))}")
            value = reduce(partial(apply, _COMBINATIONS[terms[0][0]]), [term for _, term in terms])
            self.statements.append(Reduction(name, terms[0][0], value)._core.statement())
        for component, offsets in self.all_reads:
            written, its_reads = self.writes.get(component, (offsets, set()))
            # What the write itself reads is checked for races by the compiler, which knows the region.
            if offsets != written and (component, offsets) not in its_reads:
                place = "computed indices" if offsets is None else f"offset {offsets}"
                raise ProgramError(
                    f"the rule reads '{component[0]}' at {place} and writes it at offset {written}, so its "
                    "cells would race; write to a second field, or make two rules of it"
                )

    def ghost_layers(self) -> int | None:
        """The greatest offset along any axis. None if one is computed."""
        offsets = [fixed(each.offsets) for each in self.accesses if each.field.field_type.name != "CUSTOM"]
        known = [max(map(abs, each)) for each in offsets if each is not None]
        return max(known, default=0) if len(known) == len(offsets) else None


def build_rule(items: Sequence[Any], names: Names, exports: bool) -> list[_core.Statement]:
    """With `exports`, the statements after it see its subexpressions."""
    translator = _Translator(items, names)
    for item in items:
        translator.add(item)
    translator.finish()
    if exports:
        names.symbols |= translator.exports
        for symbol in translator.exports:
            names.polynomials.pop(symbol, None)
    if translator.writes or translator.folds:
        # A field that is only indexed may have any rank.
        ranks = [len(each.offsets) for each in translator.accesses if not each.is_absolute_access]
        fields = set(translator.terms.fields)
        names.rules.append(
            Rule(translator.statements, max(ranks, default=1), fields, translator.ghost_layers())
        )
    return translator.statements


def give_regions(statements: list[_core.Statement], names: Names) -> list[_core.Statement]:
    """Applies pystencils' ghost rule to the rules that `ghost`, `over` and `boundary` say nothing about."""
    places = {id(statement): place for place, statement in enumerate(statements)}
    rules = [
        rule
        for rule in names.rules
        if id(rule.statements[0]) in places and not names.has_ghost and not rule.fields & names.bordered
    ]
    layers = [rule.ghost_layers for rule in rules if rule.ghost_layers is not None]
    if len(layers) < len(rules):
        raise ProgramError(
            "the rule has computed offsets, so its ghost layers are unknown; add sc.ghost(...)"
        )
    if len(set(layers)) == 1 and sum(len(rule.statements) for rule in rules) == len(statements):
        return [_core.Statement.ghost([(layers[0], layers[0])]), *statements]
    for rule, count in reversed(list(zip(rules, layers, strict=True))):
        first = places[id(rule.statements[0])]
        box = as_slices([slice(count or None, -count or None)] * rule.rank)
        statements[first : first + len(rule.statements)] = [
            _core.Statement.over(box, None, None, rule.statements)
        ]
    return statements
