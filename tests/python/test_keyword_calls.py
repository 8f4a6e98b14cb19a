"""A call by keywords remembers its arguments, and must still see each change in them."""

import functools

import numpy as np
import pytest

import stencilc as sc

SHIFT = "field u, v: f64[2D]\nparam a = 1.0\nv = a * u[1,0]"


@pytest.fixture
def called():
    """A kernel that has been called on these arrays."""
    kernel = sc.compile(SHIFT)
    u, v = np.arange(16.0).reshape(4, 4).copy(), np.zeros((4, 4))
    kernel(u=u, v=v)
    v[:] = 0
    return kernel, u, v


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda v: v.setflags(write=False), "read-only"),
        (lambda v: setattr(v, "shape", (2, 8)), "shape"),
        (lambda v: setattr(v, "shape", (16,)), "'v'"),
        (lambda v: setattr(v, "dtype", np.int64), "i64"),
        (lambda v: setattr(v, "dtype", ">f8"), "'v'"),
        (lambda v: setattr(v, "strides", (8, 8)), "'v'"),
    ],
)
def test_an_array_that_has_changed_in_place_is_checked_again(called, change, words):
    kernel, u, v = called
    change(v)
    with pytest.raises(sc.ArgumentError, match=words):
        kernel(u=u, v=v)
    assert not v.any()


def test_overlap_is_refused_after_a_good_call(called):
    kernel, u, _ = called
    with pytest.raises(sc.ArgumentError, match=r"overlap|share"):
        kernel(u=u, v=u)


def test_an_array_whose_memory_has_moved_is_followed(called):
    kernel, u, v = called
    for array in (u, v):
        array.resize((400, 4), refcheck=False)
    u[399] = 7
    kernel(u=u, v=v)
    assert v[398, 1] == 7


def test_keywords_may_change_their_order_and_their_number(called):
    kernel, u, v = called
    kernel(v=u, u=v + 1)
    assert u[1, 1] == 1
    for a in (2, 0.0, -0.0, 2.5):
        functools.partial(kernel, a=a)(u=u, v=v)
        assert (v[1, 1], np.signbit(v[1, 1])) == (a, np.signbit(a))
    kernel(u=u, v=v, first_step=3)
    assert v[1, 1] == 1


def test_a_subclass_keeps_its_own_call(called):
    class Counting(sc.Kernel):
        def __call__(self, **named):
            return len(named)

    kernel, u, v = called
    assert Counting(*kernel.__reduce__()[1])(u=u, v=v) == 2


def test_a_subclass_reaches_the_kernels_call(called):
    class Doubling(sc.Kernel):
        def __call__(self, *arguments, **named):
            return super().__call__(*arguments, **named, a=2)

    kernel, u, v = called
    doubling = Doubling(*kernel.__reduce__()[1])
    doubling(u=u, v=v)
    doubling({"u": v, "v": u})
    assert (v[2, 1], u[1, 1]) == (2 * 13, 4 * 13)
