"""Fields that vary along some axes only."""

import numpy as np
import pytest

import stencilc as sc

rng = np.random.default_rng(4)
FIELDS = "field u, v: [3D]; field dz: [1D] along 2; field ps(2): [2D] along 1, 0\n"


def arrays():
    return {
        "u": rng.random((5, 6, 21)),
        "v": np.zeros((5, 6, 21)),
        "dz": rng.random(21),
        "ps": rng.random((6, 5, 2)),
    }


@pytest.mark.parametrize("border", ["", "boundary u, whole: edge; boundary dz: edge"])
def test_a_profile_reads_like_the_field_that_it_stands_for(any_machine, interpreter, border):
    body = """
        temp t: [3D]
        let flux = {0} * (u[0,0,1] - u)
        t = flux * {1}(1)
        next u = t - t[0,0,-1] + laplacian(u * {0}) + select(u > 0.5, {0}[0,0,-1], {1}(0))"""
    border += "; boundary t: edge" * bool(border)
    given = arrays() | {"whole": np.zeros((5, 6, 21)), "planes": np.zeros((5, 6, 21, 2))}
    given["whole"][:], given["planes"][:] = given["dz"], given["ps"].transpose(1, 0, 2)[:, :, None]
    head = FIELDS + "field whole, planes(2): [3D]"
    got = any_machine.run(head + body.format("dz", "ps") + "\n" + border, 3, **given)
    expected = interpreter.run(head + body.format("whole", "planes") + "\n" + border, 3, **given)
    assert np.array_equal(got.u, expected.u) and not np.array_equal(got.u, given["u"])


def test_offsets_count_for_the_ghost_layers(any_machine):
    given = arrays()
    dz, ps = given["dz"], given["ps"]
    got = any_machine.run(FIELDS + "v = u + diff(dz, axis=2, order=4) + ps[1,0,0](1)", **given).v
    slope = (dz[:-4] - 8 * dz[1:-3] + 8 * dz[3:-1] - dz[4:]) / 12
    expected = 0 * got
    expected[2:-2, :, 2:-2] = given["u"][2:-2, :, 2:-2] + slope + ps[:, 3:-1, 1].T[..., None]
    assert np.allclose(got, expected, rtol=1e-13)


def test_walls_of_a_profile(any_machine):
    given = arrays()
    text = FIELDS + "boundary dz: (dirichlet(2), constant(5)); v = laplacian(dz)"
    padded = np.concatenate([[4 - given["dz"][0]], given["dz"], [5]])
    assert np.allclose(any_machine.run(text, **given).v, np.diff(padded, 2))


def test_a_block_may_write_a_profile_and_points_may_read_it(any_machine):
    program = """
        field u: [2D]; field w: [1D] along 1; field at(2), wavelet: [1D]; field trace: [2D]
        each k in w { w.at(k) = k }
        inject(u, wavelet, at=at, scale=w)
        record(trace, u * w, at=at)
        reduce total: sum = u * w"""
    given = {"u": np.zeros((3, 5)), "w": np.zeros(5), "at": np.array([[1, 3.5]]), "wavelet": np.full(1, 2.0)}
    got = any_machine.run(program, trace=np.zeros((1, 1)), **given)
    assert got.u[1].tolist() == [0, 0, 0, 3, 4] and got.trace[0, 0] == 12.5 and got.total == 25
    with pytest.raises(sc.ArgumentError, match=r"'w' has 4 entries .* 'u' has 5 cells"):
        any_machine.run(program, trace=np.zeros((1, 1)), **given | {"w": np.zeros(4)})


def test_lengths_are_checked_when_binding():
    kernel = sc.compile(FIELDS + "ghost 0; v = u * dz * ps(0)", "reference")
    with pytest.raises(sc.ArgumentError, match=r"'dz' has 22 entries .* 'v' has 21 cells along axis 2"):
        kernel.bind(**arrays() | {"dz": np.zeros(22)})
    with pytest.raises(sc.ArgumentError, match=r"'ps' has 5 entries along its axis 0.* 6 cells along axis 1"):
        kernel.bind(**arrays() | {"ps": np.zeros((5, 6, 2))})
    ahead = sc.compile(FIELDS + "ghost 0; v = dz[0,0,1]", "reference")
    with pytest.raises(sc.ArgumentError, match=r"reading 'dz' at offset \(0, 0, 1\) leaves its array"):
        ahead.bind(**arrays())
    longer = arrays() | {"dz": np.arange(22.0)}
    ahead.bind(**longer, origins={"dz": 0})()
    assert np.array_equal(longer["v"][2, 3], np.arange(1, 22))


def test_the_builders_and_the_text_agree():
    u, along = sc.Field("u", rank=3), sc.Field("along", components=2, along=2)
    program = sc.Program([sc.next(u, u * along[0, 0, 1](1) + sc.diff(along(0), axis=2))])
    assert "field along(2): f64[1D] along 2" in program.text
    assert sc.Program(program.text).text == program.text
    assert program.fields[1].along == (2,) and along.shape_on((4, 5, 6)) == (6, 2)
    assert "along f64 (6, 2)" in " ".join(sc.compile(program).explain((4, 5, 6)).split())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("field w: [1D] along 0, 1; v = w", "runs along 1 axis, not 2"),
        ("field w: [2D] along 1, 1; v = w", "name different axes"),
        ("field w: [1D] along 3; v = w", "runs along axis 3, but this statement is 3D"),
        ("field w: [1D] along 0 within [:3]; v = w", "not both"),
        ("v = dz[1]", "one offset for each axis of the statement"),
        ("v = dz[0,0,0,1]", "has 4 offsets"),
        ("dz = u", "write dz.at"),
        ("boundary u: wrap; v = u[0,0,1] * dz[0,0,1]", "'dz' is read at an offset with no boundary"),
    ],
)
def test_misuse_is_refused(text, message):
    with pytest.raises(sc.ProgramError, match=message):
        sc.Program(FIELDS + text)
