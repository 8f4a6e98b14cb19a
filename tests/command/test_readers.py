import io
import pickle
from pathlib import Path

import numpy as np
import pytest

TYPES = {"f4": "f32", "f8": "f64", "?": "bool"} | {
    f"{kind}{size}": f"{kind}{8 * size}" for kind in "iu" for size in (1, 2, 4, 8)
}


def saved(array, version=None, save=np.lib.format.write_array):
    file = io.BytesIO()
    save(file, array, *([version] if version else []))
    return file.getvalue()


def copied(run, data, kind="f64", **options):
    Path("a.npy").write_bytes(data)
    Path("copy.stencil").write_text(f"field u, v: {kind}[2D]\nv = u")
    return run(
        "stencilc", "run", "copy.stencil", "--in=a.npy", "--out=b.npy", "--target=reference", **options
    )


@pytest.mark.parametrize("code", TYPES)
def test_npy_of_every_type_version_and_order(run, code):
    for version, order, byte_order in [(1, "C", "<"), (2, "F", ">"), (3, "C", ">"), (1, "F", "<")]:
        array = np.arange(6).reshape(2, 3).astype(byte_order + code, order=order)
        copied(run, saved(array, (version, 0)), TYPES[code])
        assert np.load("b.npy").dtype == np.dtype(code)
        assert np.array_equal(np.load("b.npy"), array)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "a.npy is empty"),
        (saved(np.eye(3))[:20], "a.npy is cut short"),
        (saved(np.eye(3))[:-1], "a.npy is cut short"),
        (saved(np.eye(3)) + b"more", "a.npy does not match its header"),
        (saved(np.array([[None]])), "a.npy holds pickled"),
        (pickle.dumps(np.eye(3)), "a.npy is a pickle"),
        (saved(np.eye(3), save=np.savez), "a.npy is a zip"),
        (saved(np.eye(3, dtype="m8[s]")), "a.npy holds the type '<m8"),
        (saved(np.eye(3, dtype="f4")), "'u' is f64, but its array is f32"),
        (saved(np.zeros(3)), "'u' has rank 2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_npy_is_refused_by_name(run, data, words):
    assert words in copied(run, data, status=1).stderr
    assert not Path("b.npy").exists()


def read_weights(run, data, **options):
    Path("w.csv").write_bytes(data)
    np.save("x.npy", np.pad([[1.0]], ((1, 0), (1, 1))))
    flags = "--weights w.csv --convolve --center 1,1 --in x.npy --out y.npy --target reference"
    return run("stencilc", "run", *flags.split(), **options)


@pytest.mark.parametrize(
    "data",
    [
        b"1,-2.5,0\n3,4,0.25\n",
        b"1;-2,5;0\r\n3;4;0,25",
        b"My filter\n\n1\t-2.5\t0\n\n3\t4\t1/4\n\n",
        b"\xef\xbb\xbf  1  -2.5  0\n  3   4  2.5e-1 # last\n",
        'a,b,c\n"1","\u22122,5","0"\n"3","+4","0,25"\n'.encode("utf-16"),
        saved(np.array([[1, -2.5, 0], [3, 4, 0.25]])),
        "1 \u20132.5 0\n3 4 0.25".encode(),
        "\ufeff3x2 Gau\u00df\n1;-2,5;0\n3;4;0,250".encode("utf-16-be"),
    ],
    ids=range(8),
)
def test_weight_tables_as_people_save_them(run, data):
    read_weights(run, data)
    assert np.load("y.npy").tolist() == [[1, -2.5, 0], [3, 4, 0.25]]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"1,2\n3\n", "w.csv:2: this row has 1"),
        (b"1,2\n3,x\n", 'w.csv:2: "x" is not'),
        (b"\n", "no weights"),
        (b"#DIV/0!,1,2\n3,4,5\n", 'w.csv:1: "#DIV/0!" is not'),
        (b"1;2;#N/A\n", '"#N/A" is not'),
        (b"(1),(2),(1)\n0,0,0\n1,2,1\n", 'w.csv:1: "(1)" is not'),
        (b"nan,NaN,nan\n0,0,0\n1,2,1\n", 'w.csv:1: "nan" is not'),
        (b"w = 1 2 1\n2 4 2\n", 'w.csv:1: "w" is not'),
        (b"1,2,1\n,,\n1,2,1\n", "w.csv:2: this row's cells are empty"),
        (b"\t\t\n1\t2\t1\n1\t2\t1\n", "w.csv:1: this row's cells are empty"),
        (b'""\n2\n1\n', "w.csv:1: this row's cells are empty"),
        (b"about 1\n2\n1\n", 'w.csv:1: "about" is not'),
        (b"1;2;\n3;4;\n5;6;\n", "w.csv:1: the last column is empty"),
        (b",0,1,2\n0,1,2,1\n1,2,4,2\n", "w.csv:1: the first row may just number the columns"),
        (b"0,1,2\n1,2,1\n2,4,2\n1,2,1\n", "w.csv:1: the first row may just number the columns"),
        (b"0\n0.25\n0.5\n0.25\n", "w.csv:1: the first row may just number the columns"),
        (b",a,b,c\n0,1,2,1\n1,2,4,2\n", "w.csv:2: the first column may just number the rows"),
        (b"0,1,2,1\n1,2,4,2\n2,1,2,1\n", "w.csv:1: the first column may just number the rows"),
        (b'"","V1","V2"\n"1",1,2\n"2",3,4\n', "w.csv:2: the first column may just number the rows"),
        (b'"V1" "V2"\n"1" 1 2\n"2" 3 4\n', "w.csv:2: the first column may just number the rows"),
        (b"0,25\n0,5\n0,25\n", '"0,25" may be one weight with a decimal comma'),
        (b"1,5\n-2,5\n1,5\n", '"1,5" may be one weight'),
        (b'1,2,1\n2,"1,024",2\n', 'w.csv:2: the mark in "1,024" may separate thousands'),
        (b"1;2,5;1\n2;1.024;2\n", 'w.csv:2: the mark in "1.024" may separate thousands'),
        (b"1 2 1\n\x961 0 1\n", "w.csv:2: error: this line is not UTF-8, from the byte 0x96"),
        ("1 2 1".encode("utf-16-le"), "UTF-16 with no byte order mark"),
        ("1 2 1".encode("utf-16")[:-1], "is not UTF-16"),
    ],
)
def test_a_bad_weight_table_names_its_line(run, data, words):
    assert words in read_weights(run, data, status=1).stderr


def test_the_edge_detector_of_a_textbook_keeps_its_first_row(run):
    read_weights(run, "\u20131 \u20132 \u20131\n1 2 1\n".encode())
    assert np.load("y.npy").tolist() == [[-1, -2, -1], [1, 2, 1]]


@pytest.mark.parametrize(
    ("text", "weights"),
    [
        ("0,1,2\n-1,0,1\n-2,-1,0", "{[-1,0]: 1, [-1,1]: 2, [0,-1]: -1, [0,1]: 1, [1,-1]: -2, [1,0]: -1}"),
        ("0,1,0\n1,0,0", "{[-1,0]: 1, [0,-1]: 1}"),
        ("0.0,1,2\n0,0,3", "{[-1,0]: 1, [-1,1]: 2, [0,1]: 3}"),
    ],
)
def test_weights_that_happen_to_count_are_no_row_or_column_numbers(run, text, weights):
    Path("w.csv").write_text(text)
    assert weights in run("stencilc", "emit", "--weights", "w.csv", "--after", "parse").stdout


def test_a_path_with_an_equals_sign_needs_no_field(run):
    Path("runs/nu=0.1").mkdir(parents=True)
    Path("copy.stencil").write_text("field u, v: f64[2D]\nv = u")
    np.save("runs/nu=0.1/u.npy", np.eye(2))
    flags = "--in runs/nu=0.1/u.npy --out ./v=u.npy --target reference"
    run("stencilc", "run", "copy.stencil", *flags.split())
    assert np.array_equal(np.load("v=u.npy"), np.eye(2))


def test_blank_rows_of_a_spreadsheet_around_a_square_table(run):
    Path("w.csv").write_text("My filter,,\n,,\n1,2,\n3,4,\n,,\n")
    printed = run("stencilc", "emit", "--weights", "w.csv", "--after", "parse").stdout
    assert "{[-1,-1]: 1, [-1,0]: 2, [0,-1]: 3, [0,0]: 4}" in printed


def test_a_program_that_cannot_be_decoded_names_its_line(run):
    Path("p.stencil").write_bytes("field u: f32[1D]\r\nu = 1  # W\u00e4rme".encode("latin-1"))
    assert (
        "p.stencil:2: error: this line is not UTF-8" in run("stencilc", "emit", "p.stencil", status=1).stderr
    )
