import copy
import gc
import weakref

import numpy as np
import pytest

import stencilc as sc

torch = pytest.importorskip("torch")

WRT = {
    "heat": ["u", "k", "rate"],
    "shot": ["u", "old", "m", "wavelet"],
    "scalars": ["u", "w", "gain"],
    "phase": ["z", "v", "c"],
}


@pytest.fixture
def case(model, target):
    """A function, and tensors for it. Those in `wrt` require a gradient, and other scalars stay numbers."""

    def make(name, wrt=None, steps=6, **options):
        own, wrt = model(name, steps), WRT[name] if wrt is None else wrt
        given = {
            key: torch.tensor(np.asarray(value), device=target, requires_grad=key in wrt)
            if key in wrt or np.ndim(value)
            else value
            for key, value in own.given.items()
        }
        return sc.torch.function(own.kernel, steps, **options), given

    return make


def misfit(outputs):
    return sum(value.abs().square().sum() for value in outputs.values() if value.requires_grad)


def gradients(loss, given, **options):
    return torch.autograd.grad(loss, [v for v in given.values() if getattr(v, "requires_grad", 0)], **options)


def assert_same(ours, theirs):
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


@pytest.mark.parametrize("tracked", [False, True])
@pytest.mark.parametrize("name", WRT)
def test_outputs_are_the_kernels_and_arguments_stay(case, model, name, tracked):
    function, given = case(name, None if tracked else [])
    own, before = model(name), copy.deepcopy(given)
    outputs, program = function(**given), own.kernel.program
    assert {*outputs} == {
        *(f.name for f in program.fields if program.writes(f.name)),
        *program.reductions,
        *program.states,
    }
    for key, value in outputs.items():
        np.testing.assert_array_equal(value.detach().cpu(), own.ended[key], strict=True)
    assert_same(given, before)


@pytest.mark.parametrize("name", WRT)
def test_gradcheck(case, name):
    function, given = case(name)

    def outputs(*values):
        return tuple(function(given | dict(zip(WRT[name], values, strict=True))).values())

    assert torch.autograd.gradcheck(outputs, [given[key] for key in WRT[name]], fast_mode=True)


def test_tensors_with_any_strides_and_one_for_two_fields(case):
    function, given = case("heat", ["u", "k"])
    expected = gradients(function(u=given["u"], k=given["u"].clone(), rate=0.1)["u"].sum(), {"u": given["u"]})
    turned = given["u"].T.contiguous().T
    assert_same(gradients(function(u=turned, k=turned, rate=0.1)["u"].sum(), {"u": given["u"]}), expected)


def test_no_gradient_means_no_workspace(case):
    function, given = case("heat", memory=1)
    with torch.no_grad():
        assert not function(**given)["u"].requires_grad
    with torch.inference_mode():
        function(**given)
    with pytest.raises(sc.ArgumentError, match="memory"):
        function(**given)


def test_memory_bounds_what_is_saved_and_changes_no_gradient(case):
    sizes, results = [], []
    for memory in None, "2K":
        function, given = case("heat", steps=60, memory=memory)
        loss = function(**given)["u"]
        sizes.append(loss.grad_fn.saved_tensors[0].numel())
        results.append(gradients(loss.square().sum(), given))
    assert sizes[1] < sizes[0] / 2
    assert_same(*results)


def test_retain_graph_and_calls_that_overlap(case):
    function, given = case("heat", steps=60, memory="2K")
    expected = gradients(misfit(function(**given)), given)
    loss = misfit(function(**given))
    other = misfit(function(given | {"u": given["u"] / 2}))
    for _ in range(2):
        assert_same(gradients(loss, given, retain_graph=True), expected)
    assert not torch.equal(gradients(other, given)[0], expected[0])


@pytest.mark.parametrize("memory", [None, "2K"])
def test_saved_tensors_may_move_between_the_passes(case, memory):
    def moved(tensor):
        if tensor.ndim != 1:
            return tensor.T.contiguous().T if tensor.ndim else tensor
        return torch.cat([tensor[:16], tensor])[16:]

    function, given = case("heat", steps=60, memory=memory)
    with torch.autograd.graph.saved_tensors_hooks(moved, lambda tensor: tensor):
        outputs = function(**given)
    assert_same(gradients(misfit(outputs), given), gradients(misfit(function(**given)), given))


def test_an_argument_that_is_overwritten_is_noticed(case):
    function, given = case("heat", ["u"])
    loss = misfit(function(**given))
    given["k"] += 1
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


@pytest.mark.parametrize("loss", [torch.sum, torch.linalg.norm])
def test_a_second_derivative_is_refused(case, loss):
    function, given = case("heat")
    slope = gradients(loss(function(**given)["u"]), given, create_graph=True)[0]
    with pytest.raises(sc.ArgumentError, match="second derivative"):
        (slope.sum() + given["u"].sum()).backward()


def test_forward_mode_and_transforms_give_no_silent_zero(case):
    function, given = case("heat", [])
    u = given.pop("u")
    with torch.autograd.forward_ad.dual_level(), pytest.raises(sc.ArgumentError, match="forward mode"):
        function(given, u=torch.autograd.forward_ad.make_dual(u, u))
    with pytest.raises(RuntimeError, match="functorch transforms"):
        torch.func.grad(lambda u: function(given, u=u)["u"].sum())(u)


def test_bad_arguments_are_named(case, model):
    function, given = case("heat")
    for change, message in [
        ({"speed": 1}, "no argument 'speed'"),
        ({"u": 1.0}, "'u' takes an array"),
        ({"u": given["u"].float()}, "'u' is f64"),
        ({"k": given["k"][1:]}, "shape"),
        ({"u": sc.Table(np.zeros((5, 6)))}, "'u' is written"),
        ({"rate": "fast"}, "'rate' takes a tensor or a number"),
    ]:
        with pytest.raises(sc.ArgumentError, match=message):
            function(given | change)
    with pytest.raises(sc.ArgumentError, match="field 'k'"):
        function(u=given["u"], rate=0.1)
    with pytest.raises(sc.ArgumentError, match="at least one step"):
        sc.torch.function(model("heat").kernel, 0)


def test_a_numpy_argument_may_change_before_the_way_back():
    scale = sc.torch.function(sc.compile("field u, m: [1D]; u *= m", "reference"))
    u, m = torch.ones(2, dtype=torch.float64, requires_grad=True), np.array([2.0, 3])
    loss = scale(u=u, m=m)["u"].sum()
    m[:] = 0
    assert torch.autograd.grad(loss, u)[0].tolist() == [2, 3]
    with pytest.raises(sc.ArgumentError, match="mask"):
        scale(u=u, m=np.ma.masked_array(m, [True, False]))


def test_random_draws_repeat(target):
    kernel = sc.compile("field u: f32[1D]; next u = u + uniform(1)", target)
    first, later = (sc.torch.function(kernel, 2, first_step=step) for step in (0, 2))
    u = torch.zeros(8, device=target)
    assert_same(first(u=u), first(u=u))
    assert_same(later(first(u=u)), sc.torch.function(kernel, 4)(u=u))


def test_a_function_can_be_copied_and_is_freed(case):
    function, given = case("heat", steps=3)
    loss = misfit(copy.deepcopy(function)(**given))
    computation = weakref.ref(function._computation)
    del function
    loss.backward()
    del loss
    gc.collect()
    assert computation() is None


def with_tables(given):
    return given | {key: sc.Table(given[key].cpu()) for key in ("sources", "receivers")}


# Inductor takes seconds for any code of its own on a CPU, so its graph has only our operators.
@pytest.mark.parametrize(("name", "backend"), [("shot", "inductor"), ("scalars", "aot_eager")])
def test_compile(case, name, backend):
    function, given = case(name)
    given = with_tables(given) if name == "shot" else given
    compiled = torch.compile(lambda given: function(**given), fullgraph=True, backend=backend)
    assert_same(compiled(given), function(**given))
    assert_same(gradients(misfit(compiled(given)), given), gradients(misfit(function(**given)), given))


def test_compile_follows_numbers_and_shapes(case):
    function, given = case("heat", ["u", "k"])

    def loss(u, k, rate):
        return function(u=u, k=k, rate=rate)["u"].square().sum()

    compiled = torch.compile(loss, fullgraph=True, backend="aot_eager")
    for rows, rate in (5, 0.1), (4, 0.2), (3, 0.05):
        arguments = given["u"][:rows], given["k"][:rows], rate
        assert_same(gradients(compiled(*arguments), given), gradients(loss(*arguments), given))


def test_the_work_is_on_pytorchs_stream(gpu, case):
    function, given = case("shot")
    expected = gradients(misfit(function(**given)), given)
    late = {
        key: torch.full_like(value, -99, requires_grad=value.requires_grad) for key, value in given.items()
    }
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**9)
        for key, value in late.items():
            value.data.copy_(given[key].data)
        assert_same(gradients(misfit(function(**late)), late), expected)


@pytest.mark.parametrize(("name", "wrt"), [("heat", ["u", "k"]), ("shot", ["m", "wavelet"])])
@pytest.mark.parametrize("memory", [None, "4K"])
def test_a_cuda_graph_of_both_passes(gpu, case, name, wrt, memory):
    function, given = case(name, wrt, steps=60 if name == "heat" else 6, memory=memory)
    given = with_tables(given) if name == "shot" else given
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        replayed = gradients(misfit(function(**given)), given)
        with torch.no_grad():
            outputs = function(**given)
    for _ in range(2):
        given["u"].data /= 2
        expected = gradients(misfit(function(**given)), given)
        graph.replay()
        assert_same(replayed, expected)
        assert_same(outputs, function(**given))


def test_a_cuda_graph_of_the_backward_pass_can_be_replayed_twice(gpu, case):
    function, given = case("heat", ["u", "k"], steps=60, memory="2K")
    graphed = torch.cuda.make_graphed_callables(
        lambda u, k: function(u=u, k=k, rate=0.1)["u"],
        tuple(given[key].detach().clone().requires_grad_() for key in "uk"),
    )
    expected = gradients(misfit(function(**given)), given)
    loss = misfit({"u": graphed(given["u"], given["k"])})
    for _ in range(2):
        assert_same(gradients(loss, given, retain_graph=True), expected)


def test_a_cuda_graph_refuses_a_parameter_that_it_would_not_follow(gpu, case):
    function, given = case("heat", [])
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        function(**given)
        with pytest.raises(sc.ArgumentError, match="parameter 'rate'"):
            function(given | {"rate": torch.tensor(0.1)})


@pytest.mark.parametrize(("name", "wrt"), [("heat", None), ("shot", None), ("shot", ["u", "wavelet"])])
def test_reduce_overhead(gpu, case, name, wrt):
    """Only the last can be captured."""
    function, given = case(name, wrt)
    given = with_tables(given) if wrt else given
    torch.compiler.reset()
    compiled = torch.compile(lambda given: misfit(function(**given)), fullgraph=True, mode="reduce-overhead")
    for _ in range(4):
        for key in {"u", "rate"} & {*(wrt or WRT[name])}:
            given[key].data /= 2
        torch.compiler.cudagraph_mark_step_begin()
        torch.testing.assert_close(
            gradients(compiled(given), given), gradients(misfit(function(**given)), given)
        )
