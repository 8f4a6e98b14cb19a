"""f16 and bf16 arrays of PyTorch and JAX, against the interpreter."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

import stencilc as sc

TEXT = (
    "field u: f16[2D]; field k: bf16[2D]; param rate; boundary u: wrap; next u = u + rate * k * laplacian(u)"
)
U, K = np.random.default_rng(0).random((2, 6, 8))
U, K = U.astype("f2"), K.astype(bfloat16)


@pytest.fixture(scope="module")
def kernel(target):
    return sc.compile(TEXT, target)


def check(u, *gradients):
    """The loss is the sum of u^2. Its gradients are those in f32, rounded once."""
    outputs, pull = sc.compile(TEXT, "reference").vjp(4, {"u": U, "k": K, "rate": 0.125}, ["u", "k", "rate"])
    expected = pull(u=2 * outputs["u"])
    assert np.array_equal(u, outputs["u"])
    for got, name, half in zip(gradients, expected, ["f2", bfloat16, "f2"], strict=False):
        assert np.array_equal(got, np.float32(expected[name]).astype(half).astype("f4"))


def test_torch(kernel, target):
    torch = pytest.importorskip("torch")
    u = torch.tensor(U, device=target, requires_grad=True)
    k = torch.tensor(K.astype("f4"), dtype=torch.bfloat16, device=target, requires_grad=True)
    rate = torch.tensor(0.125, dtype=torch.float16, requires_grad=True)
    plain = sc.torch.function(kernel, 4)
    for function in plain, torch.compile(plain, fullgraph=True, backend="aot_eager"):
        end = function(u=u, k=k, rate=rate)["u"]
        gradients = torch.autograd.grad(end.square().sum(), [u, k, rate])
        assert [each.dtype for each in gradients] == [u.dtype, k.dtype, rate.dtype]
        check(end.detach().cpu(), *(each.float().cpu() for each in gradients))
    u, k = u.detach(), k.detach()
    assert kernel.vjp(4, {"u": u, "k": k, "rate": 0.125}, "k")[1](u=u)["k"].dtype == torch.float32
    kernel.run(4, u=u, k=k, rate=0.125)
    check(u.cpu())
    if target == "cuda":
        assert torch.equal(torch.from_dlpack(sc.to_device(K)), k)


def test_jax(kernel, target):
    jax = pytest.importorskip("jax")
    function = sc.jax.function(kernel, 4)

    def loss(u, k, rate):
        end = function(u=u, k=k, rate=rate)["u"]
        return (end**2).sum(), end

    given = [jax.numpy.asarray(each) for each in (U, K, np.float16(0.125))]
    gradients, end = jax.jit(jax.grad(loss, (0, 1, 2), has_aux=True))(*given)
    assert [each.dtype for each in gradients] == [each.dtype for each in given]
    check(end, *(each.astype("f4") for each in gradients))
    check(kernel.vjp(4, {"u": given[0], "k": given[1], "rate": 0.125}, "k")[0]["u"])
    if target == "cuda":
        assert (jax.numpy.from_dlpack(sc.to_device(K)) == given[1]).all()
