"""`Stencil` on images, and as other libraries' kind of operator."""

import pickle

import numpy as np
import pytest
from scipy import ndimage
from scipy.sparse.linalg import lsqr

import stencilc as sc

TABLE = np.array([[0.5, 1, 0], [0, 6, 0.25], [1, 0, 0]])
PHOTO = np.random.default_rng(0).integers(0, 256, (9, 40, 3), np.uint8)


def test_an_rgb_image_of_integers_gives_floats(machine):
    op = sc.Stencil(TABLE, mode="symmetric", axes=(0, 1), **machine.options)
    got = machine.get(op(machine.put(PHOTO)))
    assert got.dtype == "f4"
    assert np.array_equal(got, ndimage.correlate(PHOTO, TABLE, float, axes=(0, 1)))


def test_the_result_of_integers_takes_the_type_of_out():
    op, x = sc.Stencil(TABLE, mode="edge", target="reference"), PHOTO[..., 0]
    assert op(x.astype("i4")).dtype == "f8"
    assert np.array_equal(op.adjoint(x, np.empty(x.shape)), op.adjoint(x.astype("f8")))
    with pytest.raises(sc.ArgumentError, match="is of floats, not of u8"):
        op(x, np.empty_like(x))


def test_pyxus_names():
    op, x = sc.Stencil(TABLE, runtime_weights=True, target="reference"), PHOTO[..., 0] / 1.0
    transposed = op.T
    op.set_weights(2 * TABLE)
    assert np.array_equal(op.apply(x), op(x))
    for function in transposed, transposed.apply, pickle.loads(pickle.dumps(transposed)):
        assert np.array_equal(function(x), op.adjoint(x))
    assert np.array_equal(transposed.adjoint(x), op(x))
    assert transposed.T is op


def test_scipys_solvers_take_it():
    op, x = sc.Stencil(TABLE, mode="reflect", target="reference"), PHOTO[:6, :7, 0] / 1.0
    matrix = op.as_linear_operator(x.shape)
    dense = matrix @ np.eye(x.size)
    assert np.array_equal(matrix.T @ np.eye(x.size), dense.T)
    assert np.allclose(lsqr(matrix, op(x).ravel(), atol=1e-12, btol=1e-12)[0], x.ravel())
    with pytest.raises(sc.ArgumentError, match="2 to 6 axes"):
        op.as_linear_operator(42)


def test_the_adjoint_of_zero_weights_is_zero():
    out = np.ones(3)
    sc.Stencil([0, 0], target="reference").adjoint(np.ones(3), out)
    assert not out.any()
