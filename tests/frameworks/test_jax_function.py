import gc
from pathlib import Path

import numpy as np
import pytest

import stencilc as sc

jax = pytest.importorskip("jax")
jnp = jax.numpy


@pytest.fixture(autouse=True)
def doubles():
    with jax.enable_x64():
        yield


def laplacian(u):
    return sum(jnp.roll(u, shift, axis) for shift in (-1, 1) for axis in (0, 1)) - 4 * u


def heat(steps, u, k, rate):
    return {"u": jax.lax.fori_loop(0, steps, lambda _, u: u + rate * k * laplacian(u) - u**3 / 16, u)}


def shot(steps, u, old, m, sources, receivers, wavelet, traces):
    rows, columns = (
        jnp.maximum(1 - abs(jnp.arange(n) - at), 0) for n, at in zip(u.shape, sources[0], strict=True)
    )

    def step(levels, amount):
        u, old = levels
        new = 2 * u - old + m * laplacian(u) + amount * m * jnp.outer(rows, columns)
        return (new, u), u[tuple(receivers.astype(int).T)]

    (u, old), traces = jax.lax.scan(step, (u, old), wavelet[:steps])
    return {"u": u, "old": old, "traces": traces}


def scalars(steps, u, w, gain):
    for _ in range(steps):
        energy = jnp.sum(u**2)
        u, gain = gain * (w[0] * u + w[1] * jnp.roll(u, -1)), 0.9 * gain
    return {"u": u, "energy": energy, "gain": gain}


def phase(steps, z, v, c):
    return {"z": jax.lax.fori_loop(0, steps, lambda _, z: z + c * (jnp.roll(z, -1) - v * z.conj() * z), z)}


EQUATIONS = {
    heat: ["u", "k", "rate"],
    shot: ["u", "old", "m", "wavelet"],
    scalars: ["u", "w", "gain"],
    phase: ["z", "v", "c"],
}
each_program = pytest.mark.parametrize("equations", EQUATIONS, ids=lambda equations: equations.__name__)


def misfit(outputs):
    floats = [value for value in outputs.values() if jnp.issubdtype(value.dtype, jnp.inexact)]
    return sum(jnp.sum(abs(value - 0.25) ** 2) for value in floats)


def assert_close(ours, theirs, rtol=1e-11):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=rtol, equal_nan=False), ours, theirs)


@each_program
def test_outputs_are_the_kernels_and_arguments_stay(model, equations):
    own = model(equations.__name__)
    function = sc.jax.function(own.kernel, own.steps)
    arrays = jax.tree.map(jnp.asarray, own.given)
    for outputs in function(**own.given), function(arrays), jax.jit(function)(**arrays):
        for name, value in outputs.items():
            np.testing.assert_array_equal(value, own.ended[name], strict=True)
    assert_close(arrays, own.given, 0)


@each_program
def test_gradients_are_those_of_the_same_equations_in_jax(model, equations):
    own = model(equations.__name__)
    function = sc.jax.function(own.kernel, own.steps)
    wrt = {name: own.given[name] for name in EQUATIONS[equations]}
    ours = jax.value_and_grad(lambda wrt: misfit(function(own.given | wrt)))
    theirs = jax.value_and_grad(lambda wrt: misfit(equations(own.steps, **own.given | wrt)))
    assert_close(jax.jit(ours)(wrt), jax.jit(theirs)(wrt))


def test_vmap_on_either_side_of_grad(model):
    own = model("heat")
    function = sc.jax.function(own.kernel, own.steps)
    starts, k = jnp.stack([own.given["u"] / n for n in (1, 2, 3)]), own.given["k"]

    def both_orders(run):
        def loss(k, u):
            return misfit(run(u=u, k=k, rate=0.1))

        total = jax.grad(lambda k: jax.vmap(loss, (None, 0))(k, starts).sum())(k)
        return total, jax.vmap(jax.grad(loss), (None, 0))(k, starts), jax.vmap(loss, (None, 0))(k, starts)

    ours = jax.jit(lambda: both_orders(function))()
    assert_close(ours, jax.jit(lambda: both_orders(lambda **given: heat(own.steps, **given)))())


def test_vmap_over_shots_with_checkpoints(model):
    own = model("shot")
    function = sc.jax.function(own.kernel, own.steps, memory="2K")
    slope = jax.grad(lambda m, at: misfit(function(own.given | {"m": m, "sources": at - 8})))
    places = own.given["sources"] + jnp.arange(8.0, 11.0)[:, None, None]
    together = jax.jit(jax.vmap(slope, (None, 0)))(own.given["m"], places)
    assert_close(list(together), [slope(own.given["m"], at) for at in places])


def test_a_pullback_serves_many_times_with_any_memory(model):
    own = model("heat", 60)

    def pullback(run):
        return jax.vjp(lambda k: run(**own.given | {"k": k})["u"], own.given["k"])[1]

    seeds = jnp.stack([own.given["u"], own.given["k"]])
    roomy, tight = (pullback(sc.jax.function(own.kernel, 60, memory=memory)) for memory in (None, "2K"))
    expected = jax.vmap(roomy)(seeds)[0]
    assert_close(jax.vmap(tight)(seeds)[0], expected, 0)
    for twice in (
        lambda: [tight(seed)[0] for seed in seeds],
        jax.jit(lambda: [tight(seed)[0] for seed in seeds]),
    ):
        assert_close(twice(), list(expected), 0)
    sizes = [sum(leaf.nbytes for leaf in jax.tree.leaves(each)) for each in (roomy, tight)]
    assert sizes[1] < sizes[0] / 2


def test_only_what_is_differentiated_needs_a_derivative(target):
    kernel = sc.compile(
        """
        field u, k, steep: f32[1D]
        each i in steep {
            var x = k
            while x > 1 { x = x / 2 }
            steep = x
        }
        next u = u * steep
        """,
        target,
    )
    function = sc.jax.function(kernel, 2)

    def loss(u, k):
        return function(u=u, k=k, steep=jnp.zeros_like(u))["u"].sum()

    given = jnp.ones(4, "f4"), jnp.full(4, 3, "f4")
    assert jax.jit(jax.grad(loss, 0))(*given).tolist() == [0.75**2] * 4
    with pytest.raises(sc.ProgramError, match="while"):
        jax.grad(loss, 1)(*given)


def test_other_derivatives_are_refused(model):
    own = model("heat")
    function = sc.jax.function(own.kernel, own.steps)

    def loss(rate):
        return function(own.given | {"rate": rate})["u"].sum()

    for second in jax.grad(jax.grad(loss)), jax.hessian(loss):
        with pytest.raises(sc.ArgumentError, match="second derivative"):
            second(0.1)
    with pytest.raises(TypeError, match="forward-mode"):
        jax.jvp(loss, (0.1,), (1.0,))


def test_bad_arguments_are_named(model):
    own = model("heat")
    function = sc.jax.function(own.kernel, own.steps, memory=1)
    for change, message in [
        ({"speed": 1}, "no argument 'speed'"),
        ({"u": 1.0}, "'u' takes an array"),
        ({"u": np.ones((5, 6), "f4")}, "'u' is f64"),
        ({"rate": "fast"}, "'rate' cannot be used"),
    ]:
        with pytest.raises(sc.ArgumentError, match=message):
            function(own.given | change)
    with jax.enable_x64(False), pytest.raises(sc.ArgumentError, match="jax_enable_x64"):
        function(own.given)
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"'k'.*shape"):
        jax.block_until_ready(function(own.given | {"k": np.ones((4, 6))}))
    with pytest.raises(sc.ArgumentError, match="memory"):
        jax.grad(lambda u: misfit(function(own.given | {"u": u})))(own.given["u"])


def test_reductions_without_doubles(target):
    count = sc.jax.function(sc.compile("field n: i32[1D]; reduce total: sum = n", target))
    with jax.enable_x64(False):
        assert count(n=jnp.arange(4))["total"] == 6
        with pytest.raises(jax.errors.JaxRuntimeError, match="'total' is 4294967296"):
            jax.block_until_ready(count(n=jnp.full(4, 2**30)))


def test_compiled_code_outlives_its_function(model):
    own = model("heat", 5)
    compiled = jax.jit(lambda given: sc.jax.function(own.kernel, 5)(given)).lower(own.given).compile()
    jax.clear_caches()
    gc.collect()
    assert_close(compiled(own.given)["u"], own.ended["u"], 0)


def test_importing_stencilc_imports_no_framework(python):
    assert python("import sys, stencilc; print({'torch', 'jax'} & {*sys.modules})").stdout == "set()\n"


# Each of our records, XLA's name for it, and the members that we use.
RECORDS = {
    (
        "Frame",
        "CallFrame",
    ): "head.extension=extension_start services=api context=ctx operands=args results=rets attributes=attrs",
    ("Services", "Api"): "version=api_version fail=XLA_FFI_Error_Create stream=XLA_FFI_Stream_Get",
    ("Version", "Api_Version"): "major=major_version minor=minor_version",
    ("Extension", "Metadata_Extension"): "kind=extension_base.type description=metadata",
    ("Description", "Metadata"): "version=api_version traits=traits",
    ("Buffer", "Buffer"): "element=dtype data=data rank=rank shape=dims",
    ("Buffers", "Args"): "count=size items=args",
    ("Buffers", "Rets"): "count=size items=rets",
    ("Attributes", "Attrs"): "count=size kinds=types values=attrs",
    ("Text", "ByteSpan"): "data=ptr size=len",
    ("FailureRequest", "Error_Create_Args"): "message=message code=errc",
    ("StreamRequest", "Stream_Get_Args"): "context=ctx stream=stream",
}
CONSTANTS = {
    "kMajor": "API_MAJOR",
    "kDescribeExtension": "Extension_Metadata",
    "kTextAttribute": "AttrType_STRING",
    "kInvalidArgument": "Error_Code_INVALID_ARGUMENT",
    "kInternal": "Error_Code_INTERNAL",
    "Element::boolean": "DataType_PRED",
    **{
        f"Element::{kind}": f"DataType_{kind.replace('i', 's').upper()}"
        for kind in ["i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f32", "f64", "c64", "c128"]
    },
}


def test_our_declarations_match_jaxlibs_header(run, root):
    claims = [f"int({ours}) == int(XLA_FFI_{theirs})" for ours, theirs in CONSTANTS.items()]
    for (ours, theirs), members in RECORDS.items():
        for mine, other in (pair.split("=") for pair in members.split()):
            claims.append(f"offsetof({ours}, {mine}) == offsetof(XLA_FFI_{theirs}, {other})")
    Path("check.cpp").write_text(
        '#include "xla/ffi/api/c_api.h"\n#include "frameworks/xla_abi.hpp"\nusing namespace stencilc::xla;\n'
        + "".join(f"static_assert({claim});\n" for claim in claims)
    )
    run(
        "g++",
        "-std=c++20",
        "-fsyntax-only",
        "-isystem",
        jax.ffi.include_dir(),
        f"-I{root}/runtime",
        "check.cpp",
    )
