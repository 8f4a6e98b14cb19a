"""Seeded random blocks against the interpreter, bit for bit. STENCILC_TEST_SEEDS=FIRST:COUNT runs others."""

import os
import random

import numpy as np
import pytest

import stencilc as sc

FIRST, COUNT = map(int, os.environ.get("STENCILC_TEST_SEEDS", "0:16").split(":"))
COUNT *= 8 if "STENCILC_TEST_LONG" in os.environ else 1


class Writer:
    def __init__(self, seed):
        self.dice, self.names = random.Random(seed), 0
        self.serial = seed % 4 == 3

    def pick(self, *choices):
        return self.dice.choice(choices)()

    def whole(self, scope, depth=2):
        leaves = [
            "i",
            "j",
            "j",
            "n",
            "size",
            "3",
            "i32(step)",
            *(name for name, kind in scope if kind != "real"),
        ]
        if depth == 0:
            return self.dice.choice(leaves)

        def part():
            return self.whole(scope, self.dice.randrange(depth))

        return self.pick(
            lambda: f"({part()} {self.dice.choice(['+', '+', '-', '*', '//', '%'])} {part()})",
            lambda: f"({part()} {self.dice.choice(['//', '%'])} 4)",
            lambda: f"{self.dice.choice(['min', 'bit_xor'])}({part()}, {part()})",
            lambda: f"popcount({part()})",
            lambda: f"select({self.truth(scope, depth - 1)}, {part()}, {part()})",
            lambda: f"ring.at({part()})",
        )

    def real(self, scope, depth=2):
        if depth == 0:
            return self.dice.choice(["u", "u[0,2]", "0.3", *(name for name, kind in scope if kind == "real")])

        def part():
            return self.real(scope, self.dice.randrange(depth))

        k = self.whole(scope, 1)
        return self.pick(
            lambda: f"({part()} {self.dice.choice('+-*')} {part()})",
            lambda: f"sqrt(abs({part()}))",
            lambda: f"u.at({self.whole(scope, 0)}, j + {self.whole(scope, 0)})",
            lambda: f"select({k} >= 0 and {k} < 11, table.at({k}), {part()})",
        )

    def truth(self, scope, depth=1):
        return self.pick(
            lambda: f"{self.whole(scope, depth)} < {self.whole(scope, depth)}",
            lambda: f"{self.real(scope, depth)} > 0.5",
            lambda: f"{self.whole(scope, 0)} % 3 == 0",
        )

    def fresh(self):
        self.names += 1
        return self.names

    def statements(self, scope, depth, looping):
        scope = list(scope)
        return "\n".join(self.statement(scope, depth, looping) for _ in range(self.dice.randint(1, 4)))

    def statement(self, scope, depth, looping):
        name, kind = f"v{self.fresh()}", self.dice.choice(["whole", "real"])
        old, old_kind = self.dice.choice([entry for entry in scope if entry[1] != "fixed"])

        def declare():
            value = getattr(self, kind)(scope)
            scope.append((name, kind))
            return f"var {name}: {'i64' if kind == 'whole' else 'f32'} = {value}"

        def body(loop=looping, extra=()):
            return self.statements([*scope, *extra], depth - 1, loop)

        def count():
            first = self.pick(lambda: "0", lambda: "j", lambda: f"{self.whole(scope, 1)} % 50")
            stop = self.pick(lambda: "2", lambda: "size % 4", lambda: f"{self.whole(scope, 1)} % 5")
            return f"for {name} in {first}..{first} + {stop} {{\n{body(True, [(name, 'fixed')])}\n}}"

        def repeat():
            condition = f"{name} < 4 and {self.truth(scope)}"
            return f"var {name} = 0\nwhile {condition} {{\n{name} += 1\n{body(True, [(name, 'fixed')])}\n}}"

        plain = [
            declare,
            lambda: f"{old} = {getattr(self, old_kind)(scope)}",
            lambda: f"{old} += {getattr(self, old_kind)(scope)}",
            lambda: f"slots.at(i, j, {self.whole(scope, 1)} % 3) = {self.real(scope)}",
        ]
        plain.append(lambda: f"own.at({self.dice.randrange(3)}) += own.at(0) + {self.whole(scope)}")
        if looping:
            plain += [lambda: f"if {self.truth(scope)} {{ break }}"] * 2
        if self.serial:
            plain.append(lambda: f"atomic_add(bins.at({self.whole(scope, 1)} % 5), {self.whole(scope)})")
            plain.append(lambda: f"own.at({self.whole(scope, 1)} % 3) += own.at(j % 3) + {self.whole(scope)}")
        nested = [
            count,
            count,
            repeat,
            lambda: f"if {self.truth(scope)} {{\n{body()}\n}}",
            lambda: f"if {self.truth(scope)} {{\n{body()}\n}} else {{\n{body()}\n}}",
        ]
        return self.pick(*plain, *(nested if depth > 0 else []))

    def program(self):
        scope = [("a", "whole"), ("x", "real")]
        body = "\n".join(self.statements(scope, 3, False) for _ in range(2))
        return f"""
            field u, v, w: f32[2D]; field n, m: i64[2D]; field slots: f32[3D]
            field ring, bins: i64[1D]; field table: f32[1D]
            param size: i64 = 7
            boundary u: wrap, (constant(2), reflect); boundary ring: wrap
            each i, j in u {{
              var a = n; var x = u
              var own[3] = 1
              {body}
              v = x; m = a + own.at(1)
            }}
            let i = index(0); let j = index(1)
            over {self.dice.choice(["[:, :]", "[:, ::2]", "[:, :] parity 1"])} {{
              w = v + {self.real([], 3)} }}"""


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_a_random_block_gives_the_interpreters_bits(machine, interpreter, seed):
    writer, rng = Writer(seed), np.random.default_rng(seed)
    program = sc.Program(writer.program())
    shape, order = (rng.integers(1, 20), rng.choice([1, 9, 16, 37])), rng.choice(["C", "C", "F"])
    arrays = {name: rng.random(shape, "f4").copy(order) for name in "uvw"}
    arrays |= {name: rng.integers(-4, 12, shape).copy(order) for name in "nm"}
    arrays |= {"slots": np.zeros((*shape, 3), "f4"), "table": rng.random(11, "f4")}
    arrays |= {"ring": rng.integers(0, 9, 6), "bins": np.zeros(5, "i8")}
    expected = interpreter.run(program, 2, **arrays)
    schedule = writer.dice.choice(["", "lanes=4", "lanes=16", "lanes=8,check_indices=off"])
    # Through the printer, which checks that too.
    got = machine.run(program.text, 2, schedule if machine.target == "cpu" else "", **arrays)
    for name in arrays:
        assert np.array_equal(getattr(got, name), getattr(expected, name), equal_nan=True), (
            f"{name} in\n{program}"
        )
