import struct
import zlib
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import stencilc as sc

rng = np.random.default_rng(1)


def png(width, height, bits, kind, rows, *extra):
    """Written from the specification, with no help from the library."""
    chunks = [
        (b"IHDR", struct.pack(">IIBBBBB", width, height, bits, kind, 0, 0, 0)),
        *extra,
        (b"IDAT", zlib.compress(b"".join(b"\0" + row for row in rows))),
        (b"IEND", b""),
    ]
    framed = (
        struct.pack(">I", len(data)) + tag + data + struct.pack(">I", zlib.crc32(tag + data))
        for tag, data in chunks
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def read_vti(path):
    head, _, tail = Path(path).read_bytes().partition(b'<AppendedData encoding="raw">\n_')
    image = ElementTree.fromstring(head + b"</VTKFile>")[0]
    arrays = {}
    for entry in image.iter("DataArray"):
        at = int(entry.get("offset"))
        values = tail[at + 8 :][: struct.unpack_from("<Q", tail, at)[0]]
        arrays[entry.get("Name")] = np.frombuffer(values, entry.get("type").lower())
    return image.attrib, arrays


def test_kinds_of_png_are_read(tmp_path):
    path = tmp_path / "a.png"
    for contents, expected in [
        (png(2, 1, 16, 0, [b"\1\2\xff\0"]), [[0x102, 0xFF00]]),
        (png(3, 1, 1, 0, [b"\xa0"]), [[255, 0, 255]]),
        (png(1, 2, 8, 3, [b"\1", b"\0"], (b"PLTE", bytes(range(6)))), [[[3, 4, 5]], [[0, 1, 2]]]),
    ]:
        path.write_bytes(contents)
        assert sc.load_png(path).tolist() == expected
    path.write_bytes(png(1, 1, 8, 6, [b"\xff\0\0\xff"]))
    assert sc.load_png(path, "f64", grey=True) == pytest.approx(0.299)


@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize("channels", [(), (2,), (3,), (4,)])
def test_what_is_saved_is_loaded(tmp_path, dtype, channels):
    pixels = rng.integers(0, np.iinfo(dtype).max, (5, 7, *channels), dtype)[::-1]
    sc.save_png(tmp_path / "a.png", pixels)
    assert np.array_equal(sc.load_png(tmp_path / "a.png"), pixels)


def test_damaged_files_are_refused(tmp_path):
    whole, path = png(2, 2, 8, 0, [b"ab", b"cd"]), tmp_path / "a.png"
    huge = png(10**6, 10**6, 8, 0, [b"a"])
    for contents in [
        huge,
        b"GIF89a",
        whole.replace(b"IDATx", b"IDATy"),
        *(whole[:n] for n in range(len(whole))),
    ]:
        path.write_bytes(contents)
        with pytest.raises(sc.ArgumentError, match=r"cannot read .*a\.png as a PNG"):
            sc.load_png(path)


def test_a_transparent_ground_is_white(tmp_path):
    path = tmp_path / "a.png"
    for contents in [
        png(3, 1, 8, 6, [b"\0\0\0\0\0\0\0\xff\0\0\0\x33"]),
        png(3, 1, 8, 4, [b"\0\0\0\xff\0\x33"]),
        png(3, 1, 8, 3, [b"\0\1\2"], (b"PLTE", bytes(9)), (b"tRNS", b"\0\xff\x33")),
    ]:
        path.write_bytes(contents)
        assert sc.load_png(path, grey=True).tolist() == [[255, 0, 204]]
        assert sc.load_png(path)[0, :, -1].tolist() == [0, 255, 51]


def test_floats_that_a_png_cannot_hold_are_refused(tmp_path):
    for values, words in [
        ([280, 300], "from 280 to 300"),
        ([-0.5, 1], "from -0.5 to 1"),
        ([0, np.nan], "NaN"),
    ]:
        with pytest.raises(sc.ArgumentError, match=f"{words}.*--plot"):
            sc.save_png(tmp_path / "a.png", np.array([values], "f8"))
    assert not list(tmp_path.iterdir())
    sc.save_png(tmp_path / "a.png", np.array([[-1e-7, 1 + 1e-7]]), bits=16)
    assert sc.load_png(tmp_path / "a.png").tolist() == [[0, 65535]]


def test_a_name_of_another_format_is_refused(tmp_path):
    u = np.zeros((2, 2))
    for save, name, own in [
        (lambda path: sc.save_png(path, u), "a.jpg", ".png"),
        (lambda path: sc.save_plot(path, u), "a.pdf", ".png"),
        (lambda path: sc.save_vtk(path, {"u": u}), "a.vtk", ".vti"),
        (lambda path: sc.save_npy(path, u, sc.Decomposition(u.shape)), "a.npz", ".npy"),
    ]:
        with pytest.raises(sc.ArgumentError, match=f"end its name in {own}"):
            save(tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("shape", [(2, 3), (2, 3, 4)])
def test_vectors_point_along_vtks_axes(tmp_path, machine, shape):
    place = np.stack(np.indices(shape, "f4"), -1)
    outer = place[..., :, None] * (place[..., None, :] + 1)
    sc.save_vtk(tmp_path / "a.vti", {"place": machine.put(place), "outer": outer}, rank=len(shape))
    image, arrays = read_vti(tmp_path / "a.vti")
    # VTK's points run along x first, then y, then z.
    nx, ny, nz = (int(last) + 1 for last in image["WholeExtent"].split()[1::2])
    points = np.array([(x, y, z) for z in range(nz) for y in range(ny) for x in range(nx)])
    assert np.array_equal(arrays["place"].reshape(-1, 3), points)
    assert np.array_equal(arrays["outer"].reshape(-1, 3, 3)[:, 0, 1], points[:, 0] * (points[:, 1] + 1))


def test_a_plot_maps_values_to_colours(tmp_path, machine):
    sc.save_plot(tmp_path / "a.png", machine.put(np.array([[-1, 1, 3, np.nan, np.inf]])), "grey", zoom=2)
    assert sc.load_png(tmp_path / "a.png")[1, ::2].tolist() == [
        [0] * 3,
        [128] * 3,
        [255] * 3,
        [0, 200, 0],
        [255] * 3,
    ]
    sc.save_plot(tmp_path / "a.png", np.array([[0, 5]]), "diverging")
    assert sc.load_png(tmp_path / "a.png")[0, 0].tolist() == [248] * 3


def test_the_command_reads_and_writes_pictures(run, tmp_path):
    pixels = rng.integers(0, 256, (6, 8, 3), "u1")
    sc.save_png("in.png", pixels)
    Path("p.stencil").write_text(
        "field a(3), b(3), grey, c: f32[2D]\nfor k in 0..3 { b(k) = 1 - a(k) }\nc = grey"
    )
    files = "--in a=in.png --in grey=in.png --out b=b.png --out c=c.png --bits 16 --plot b[:,:,1]=plot.png"
    run("stencilc", "run", "p.stencil", *files.split(), "--colormap", "grey", "--range", "0,1")
    assert np.array_equal(sc.load_png("b.png"), (255 - pixels).astype("u2") * 257)
    assert np.allclose(sc.load_png("c.png") / 257, pixels @ [0.299, 0.587, 0.114], atol=0.01)
    assert np.array_equal(sc.load_png("plot.png")[::64, ::64, 0], 255 - pixels[..., 1])
    for flag, status, message in [
        ("b=x.png", 2, "a number for all axes but two"),
        ("b[:,:,3]=x.png", 1, "has 3 cells"),
    ]:
        assert (
            message
            in run("stencilc", "run", "p.stencil", *files.split(), "--plot", flag, status=status).stderr
        )
    assert not (tmp_path / "x.png").exists()


def test_the_command_writes_snapshots_and_runs_until(run):
    Path("p.stencil").write_text(
        "field u: f32[3D]; field v(2): i32[3D]\nu += index(2)\nv(1) = step\nreduce most: max = u"
    )
    files = "--shape 2,3,4 --steps 4 --out u=s.vti --out v=s.vti"
    assert (
        run("stencilc", "run", "p.stencil", *files.split(), "--every", 2, "--spacing", "1,2,3").stdout
        == "most = 12\n"
    )
    image, arrays = read_vti("s.000002.vti")
    assert (image["WholeExtent"], image["Spacing"]) == ("0 3 0 2 0 1", "3 2 1")
    assert (arrays["u"].tolist(), arrays["v"].tolist()) == ([0, 2, 4, 6] * 6, [0, 1] * 24)
    assert (
        "holds after 3 steps"
        in run("stencilc", "run", "p.stencil", *files.split(), "--until", "most > 7").stderr
    )
    assert (
        "does not hold"
        in run("stencilc", "run", "p.stencil", *files.split(), "--until", "most > 70", status=1).stderr
    )


def test_control_characters_in_names_write_no_file(tmp_path):
    with pytest.raises(sc.ArgumentError, match=r"x08eta. has a control character"):
        sc.save_vtk(tmp_path / "a.vti", {"\beta": np.eye(2)})
    with pytest.raises(sc.ArgumentError, match="null character"):
        sc.save_png(f"{tmp_path}/frames\0.png", np.eye(2))
    assert not list(tmp_path.iterdir())
