"""Which cells a statement runs at, and what it sees there."""

import ctypes
import itertools

import numpy as np
import pytest

import stencilc as sc


def zeros(size, names):
    return {name: np.zeros(size) for name in names}


@pytest.mark.parametrize("rows", [1, 3])
def test_an_axis_with_no_offsets_has_no_rim(any_machine, rows):
    u = np.arange(rows * 8.0).reshape(rows, 8)
    got = any_machine.run("field u, v: [2D]; v = u[0,1] - u[0,-1]", u=u, v=0 * u)
    assert got.v.tolist() == [[0, 2, 2, 2, 2, 2, 2, 0]] * rows


def test_the_other_axes_share_one_number_of_layers(interpreter):
    got = interpreter.run("field u, v: [3D]; v = u[0,2,-1] + 1", **zeros((2, 6, 7), "uv"))
    assert got.v.sum() == got.v[:, 2:-2, 2:-2].sum() == 2 * 2 * 3


def test_a_rim_is_inferred_among_fields_that_meet(any_machine):
    program = (
        "field u, v, w, s, t, a, b: [1D]; boundary a: wrap; v = u[1] + 1; w = u + 1; t = 2 * s; b = a[1]"
    )
    got = any_machine.run(program, **zeros(4, "uvwtb"), s=np.ones(4), a=np.arange(4.0))
    assert got.v.tolist() == got.w.tolist() == [0, 1, 1, 0]
    assert (got.t.tolist(), got.b.tolist()) == ([2] * 4, [1, 2, 3, 0])


def test_an_inferred_region_must_have_cells(any_machine):
    program = "field u: [2D]; reduce m: max = abs(laplacian(u)); next u = u + laplacian(u) / 5"
    with pytest.raises(sc.ArgumentError, match=r"no cell is left for 'm': the shape is \(2, 50\).* axis 0"):
        any_machine.run(program, u=np.ones((2, 50)))
    assert any_machine.run(program, u=np.ones((0, 50))).m == -np.inf
    assert any_machine.run("ghost 1;" + program, u=np.ones((2, 50))).m == -np.inf


def test_next_goes_on_from_the_earlier_next(any_machine):
    program = sc.Program("field u: [1D]; next u = u + 1; over [0:2] { next u += 10 }")
    assert any_machine.run(program.text, u=np.zeros(4)).u.tolist() == [11, 11, 1, 1]


def test_next_goes_on_in_a_pass_of_several_steps(machine, interpreter):
    program = "field u: [2D]; next u = u + laplacian(u) / 8; over [:3, 2:] { next u += 1 }"
    u = np.random.default_rng(0).random((20, 40))
    assert np.array_equal(machine.run(program, 5, "depth=2", u=u).u, interpreter.run(program, 5, u=u).u)


def test_a_chain_of_next_updates(any_machine):
    program = """
        field u(2), k: [1D]
        next u(0) = (u[1](0) + u[-1](1)) / 2
        over [:3] { next u(0) += u(0); next u(1) -= 1 }
        k = k + 1
        next u(0) *= k / 4
        over [2:5] { next u(0) = 7; next u(1) /= 2 }
        over [4:] { next u(0) -= 3 }"""
    start = u = np.random.default_rng(0).random((40, 2))
    for k in range(1, 7):
        new = u.copy()
        new[1:-1, 0] = (u[2:, 0] + u[:-2, 1]) / 2
        new[:3] += np.stack([u[:3, 0], -np.ones(3)], 1)
        new[1:-1, 0] *= k / 4
        new[2:5] = new[2:5] * [0, 0.5] + [7, 0]
        new[4:, 0] -= 3
        u = new
    assert np.array_equal(any_machine.run(program, 6, u=start, k=np.zeros(40)).u, u)


@pytest.mark.parametrize(
    ("lines", "cell"),
    [
        ("over [-1:] { t = 2 }; over [-1:] { a = t[-1] }", 4),
        ("over [1:] { t = 2 }; a = t", 0),
        ("over [:] parity 0 { t = 2 }; over [::3] { a = t }", 3),
        ("boundary t: wrap; over [1:] { t = 2 }; a = t[1]", 0),
        ("over cells { t = 2 }; over [1:4] { a = t }", 3),
        ("over [2:] { t = 2 }; over cells { a = t }", 1),
        ("over [1:] { t = a }; each i in a { a = t }", 0),
    ],
)
def test_a_cell_of_a_temp_that_was_never_written(any_machine, lines, cell):
    program = f"field a: [1D]; field cells: i64[1D]; temp t: [1D]; {lines}"
    with pytest.raises(sc.ArgumentError, match=rf"cell \({cell}\) of the temp 't', which was never written"):
        any_machine.run(program, a=np.zeros(6), cells=np.array([1, 2]))


def test_regions_may_share_the_writing_of_a_temp():
    slices = [np.s_[a:b:c] for a, b, c in [(0, 30, 2), (1, 19, 2), (19, 30, 1), (3, 27, 3), (0, 19, 1)]]
    (a,) = sc.fields("a: [1D]")
    t = sc.Field("t", rank=1, temp=True)
    for *writers, reader in itertools.product(slices, repeat=3):
        written = np.zeros(32, bool)
        for cells in writers:
            written[cells] = True
        lines = [*(sc.over(cells, sc.assign(t, 1)) for cells in writers), sc.over(reader, sc.assign(a, t[2]))]
        kernel = sc.compile(lines, "reference")
        if written[2:][reader].all():
            kernel(a=np.zeros(32))
        else:
            with pytest.raises(sc.ArgumentError, match="never written"):
                kernel(a=np.zeros(32))


def test_a_block_is_one_set_in_the_grids_coordinates(any_machine):
    def run(region):
        program = f"field psi, v: [1D]; field cells: i64[1D]; over {region} {{ psi = 1; v = -1 }}"
        psi, v, cells = map(any_machine.put, (np.zeros(5), np.zeros(8), np.array([2, 5])))
        sc.compile(program, **any_machine.options)(psi=psi, v=v, cells=cells, origins={"psi": [2]})
        return (np.flatnonzero(any_machine.get(psi)) + 2).tolist(), np.flatnonzero(
            any_machine.get(v)
        ).tolist()

    assert run("[2:6]") == ([2, 3, 4, 5],) * 2
    assert run("cells") == ([2, 5],) * 2
    with pytest.raises(sc.ArgumentError, match=r"1:6 is outside axis 0 of 'psi', .* from the origin 2"):
        run("[1:6]")
    with pytest.raises(sc.ArgumentError, match="'psi' and 'v' end at different cells"):
        run("[2:-1]")


@pytest.mark.parametrize("n", ["const n = 0", "param n: i32 = 0"])
def test_minus_zero_is_the_end(any_machine, n):
    lines = "over [-n:] { a = 1 }; over [n:-n] { b = 1 }; over [-2 * n:] { c = 1 }"
    got = any_machine.run(sc.Program(f"field a, b, c: [1D]; {n}; {lines}").text, **zeros(3, "abc"))
    assert (got.a.sum(), got.b.sum(), got.c.sum()) == (0, 3, 0)


def test_literal_ranges_cannot_run_backwards(interpreter):
    for line in ["for k in 3..0 { u += k }", "u = sum(k in 1..-1: k)", "each i in 3..0 { u.at(i) = 1 }"]:
        with pytest.raises(sc.ProgramError, match="runs backwards"):
            sc.Program("field u: [1D];" + line)
    (u,) = sc.fields("u: [1D]")
    with pytest.raises(sc.ProgramError, match=r"3\.\.0 runs backwards"):
        sc.Program(sc.each(u, sc.for_(sc.Counter("k"), (3, 0), sc.assign(u, 1))))
    pairs = "field u: [1D]; for i in 0..4 { for j in i + 2..4 { u += 1 } }"
    assert interpreter.run(pairs, u=np.zeros(1)).u == 3


@pytest.mark.parametrize(
    ("line", "fine", "coarse", "message"),
    [
        (
            "coarse = restriction(fine, centering=cell)",
            100,
            4,
            "4 coarse ones go with 8 .* 100 fine ones with 50",
        ),
        (
            "boundary fine: edge; coarse = restriction(fine)",
            5,
            10,
            "10 coarse ones go with 19 .* with 3 coarse",
        ),
        ("let p = prolongation(coarse); fine += p", 8, 5, "if centering=cell or the axis wraps"),
        ("each i in fine { fine = prolongation(coarse) }", 7, 5, "'fine' has 7 nodes"),
    ],
)
def test_grids_must_fit_each_other(interpreter, line, fine, coarse, message):
    program = sc.Program("field fine, coarse: [1D];" + line).text
    with pytest.raises(sc.ArgumentError, match=message):
        interpreter.run(program, fine=np.ones(fine), coarse=np.ones(coarse))


def test_nodes_on_a_ring_double(interpreter):
    program = "field fine, coarse: [1D]; boundary coarse: wrap; fine = prolongation(coarse)"
    assert interpreter.run(program, fine=np.zeros(4), coarse=np.array([2.0, 4])).fine.tolist() == [2, 3, 4, 3]


def test_emitted_source_has_the_same_regions(run, tmp_path):
    program = """
        field u, v, fine, coarse: [1D]; temp t: [1D]; param n: i32; param m: i32
        over [:] parity 0 { t = 1 }; over [1:m:2] { t = 2 }
        next v = u[1] + t
        over [-n:] { next v += 10 }
        fine = prolongation(coarse)"""
    (tmp_path / "p.cpp").write_text(sc.emit(program, "cpu", entry="step"))
    run("clang++-19", "-std=c++20", "-march=native", "-shared", "-fPIC", "p.cpp", "-o", "p.so")
    step = ctypes.CDLL(str(tmp_path / "p.so")).step

    def call(size, n, coarse_size=None):
        arrays = [np.zeros(9) for _ in range(4)]
        sizes = [size, coarse_size or (size + 1) // 2]
        status = step(*(array.ctypes for array in arrays), *map(ctypes.c_longlong, sizes), n, min(size, 5))
        return status or arrays[1][:size].tolist()

    assert call(5, 0) == [0, 2, 1, 2, 0]
    assert call(5, 2) == [0, 2, 1, 12, 10]
    assert call(1, 0) == call(9, 0) == call(5, 0, coarse_size=4) == 1


WINDOWED = """
    field {}: [1D]; field end: [1D] within [-2:]; temp ring, totals: [1D]; boundary ring: wrap
    window = u; end = u; ring = u; totals = scan(u)
    reduce all: sum = u; reduce some: sum = window
    u = ring[1] + totals"""


def check_windowed(machine, names):
    start = np.arange(1.0, 7)
    u, window, end = map(machine.put, (start, np.zeros(3), np.zeros(2)))
    kernel = sc.compile(WINDOWED.format(names), **machine.options)
    assert kernel(u=u, window=window, end=end, origins={"window": [2]}) == {"all": 21, "some": 12}
    assert machine.get(end).tolist() == [5, 6]
    assert np.array_equal(machine.get(u), np.roll(start, -1) + np.cumsum(start))


def test_temps_reductions_and_strips_lie_on_their_own_fields(any_machine, interpreter):
    check_windowed(any_machine, "window, u")
    check_windowed(interpreter, "u, window")


def test_a_reduction_covers_a_field_of_another_fixed_shape(interpreter):
    program = "field part: [3]; field u: [6]; part = u; reduce all: sum = u"
    assert interpreter.run(program, u=np.ones(6), part=np.zeros(3)).all == 6


@pytest.mark.parametrize("transfer", ["restriction", "prolongation"])
def test_a_transfer_names_whose_extent_it_means(transfer):
    text = f"field u, v: [1D]; let x = index(0) / {{}}; v = {transfer}(x * u)"
    sc.Program(text.format("u.extent(0)"))
    with pytest.raises(sc.ProgramError, match="fine grid or the coarse one"):
        sc.Program(text.format("extent(0)"))


def test_a_snapshot_may_not_read_the_unwritten_cells_of_a_temp(interpreter):
    text = "field u: f64[1D]; field movie: f64[2D]; temp t like u; {}; record(movie, t, every=1)"
    arrays = {"u": np.ones(2), "movie": np.zeros((1, 2))}
    got = interpreter.run(text.format("over [0] { t = u }; over [1] { t = 2 }"), **arrays)
    assert got.movie.tolist() == [[1, 2]]
    with pytest.raises(sc.ArgumentError, match=r"cell \(1\) of the temp 't', which was never written"):
        interpreter.run(text.format("over [0] { t = u }"), **arrays)
