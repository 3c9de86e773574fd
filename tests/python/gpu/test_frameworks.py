"""kiln.torch and kiln.jax, against each framework's own gradients of the same maths."""

import importlib
import runpy

import numpy as np
import pytest

import kiln
from docs import ROOT

SAXPY = """__global__ void saxpy(float a, const float* x, float* y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}"""
WAVE = """
lap = u[-1,0] + u[1,0] + u[0,-1] + u[0,1] - 4*u
next[0,0] = 2*u - previous[0,0] + dt * m[0,0] * tanh(lap)
next[sources] += wavelet[step()]
traces[step()] = next[receivers]
"""
FEED = {"previous": "u", "u": "next"}
STEPS = 20


@pytest.fixture
def saxpy():
    return kiln.Program(SAXPY).get_kernel("saxpy")


@pytest.fixture
def torch(torch):
    importlib.import_module("kiln.torch")
    torch.compiler.reset()
    return torch


@pytest.fixture
def jax(jax):
    importlib.import_module("kiln.jax")
    return jax


def shot(dtype, shape=(6, 7)):
    """What is differentiated by, and the points."""
    random = np.random.default_rng(0)
    smooth = {"u": shape, "m": shape, "dt": (), "wavelet": (STEPS,)}
    values = {
        name: np.asarray(random.uniform(0.2, 0.5, own), dtype) for name, own in smooth.items()
    }
    return values, {"sources": np.array([[2, 3]]), "receivers": np.array([[1, 1], [4, 5], [4, 5]])}


def misfit(xp, values, points):
    """The same maths as WAVE under wrap."""
    u, previous, total = values["u"], 0, 0
    source = xp.zeros(u.shape).at[tuple(points["sources"].T)].set(1)
    for drive in values["wavelet"]:
        lap = sum(xp.roll(u, side, axis) for side in (-1, 1) for axis in (0, 1)) - 4 * u
        previous, u = (
            u,
            2 * u - previous + values["dt"] * values["m"] * xp.tanh(lap) + drive * source,
        )
        total += (u[tuple(points["receivers"].T)] ** 2).sum()
    return total + (u * previous).sum()


def misfit_by(bridge, values, points, **options):
    out = bridge.apply(misfit_by.wave, values | points, steps=STEPS, feed=FEED, **options)
    return (out["traces"] ** 2).sum() + (out["u"] * out["previous"]).sum()


misfit_by.wave = kiln.Stencil(WAVE, boundary="wrap")


def on_gpu(torch, arrays, **options):
    return {name: torch.tensor(each, device="cuda", **options) for name, each in arrays.items()}


@pytest.mark.parametrize("mode", [None, "default", "reduce-overhead"])
def test_a_launch_gives_the_same_in_each_mode(torch, saxpy, mode):
    def function(x):
        y = x + 1
        kiln.torch.launch(saxpy.config_for(x.numel()), saxpy, 2.0, x, y, x.numel())
        return y * 10

    run = torch.compile(function, fullgraph=True, dynamic=True, mode=mode) if mode else function
    for size in (7, 5000, 5000, 5000, 7):
        x = torch.rand(size, device="cuda")
        torch.testing.assert_close(run(x), 30 * x + 10)


@pytest.mark.parametrize("detach", [False, True])
@pytest.mark.parametrize("part", [np.s_[2:, 0], np.s_[:, 0]], ids=["one cell", "a column"])
def test_a_compiled_launch_writes_part_of_an_intermediate(torch, part, detach):
    triple = kiln.Program(
        "#include <kiln/strided_view.cuh>\n"
        "__global__ void triple(kiln::StridedView<float, 1> y) { y(threadIdx.x) *= 3; }"
    ).get_kernel("triple")

    @torch.compile(fullgraph=True, dynamic=True)
    def function(x):
        z = x + 1
        view = z[part].detach() if detach else z[part]
        kiln.torch.launch(kiln.LaunchConfig(block=len(view)), triple, view)
        return z

    for width in (5, 7):
        x = torch.rand(3, width, device="cuda")
        expected = x + 1
        expected[part] *= 3
        torch.testing.assert_close(function(x), expected)


def test_the_operator_passes_opcheck(torch, saxpy):
    from torch.fx.experimental.proxy_tensor import make_fx

    x, y = torch.rand(2, 8, device="cuda")
    config = saxpy.config_for(8)
    graph = make_fx(lambda x, y: kiln.torch.launch(config, saxpy, 2.0, x, y, 8))(x, y).graph
    (node,) = graph.find_nodes(op="call_function", target=torch.ops.kiln.launch.default)
    arguments = (node.args[0], list(node.args[1]), [y.clone()], [x.clone()], [8], [2.0])
    assert set(torch.library.opcheck(torch.ops.kiln.launch, arguments).values()) == {"SUCCESS"}


def test_apply_passes_gradcheck(torch):
    values, points = shot("float64")
    given, points = on_gpu(torch, values, requires_grad=True), on_gpu(torch, points)

    def function(*tensors):
        return misfit_by(kiln.torch, dict(zip(given, tensors, strict=True)), points)

    assert torch.autograd.gradcheck(function, tuple(given.values()))


@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
def test_compiled_gradients_equal_eager_ones(torch, mode):
    values, points = shot("float32", (40, 64))
    given, points = on_gpu(torch, values, requires_grad=True), on_gpu(torch, points)

    def function(given):
        return misfit_by(kiln.torch, given, points)

    compiled = torch.compile(function, fullgraph=True, mode=mode)
    wanted = torch.autograd.grad(function(given), list(given.values()))
    for _ in range(4):
        got = torch.autograd.grad(compiled(given), list(given.values()))
        torch.testing.assert_close(got, wanted, rtol=1e-4, atol=1e-4)
    assert given["u"].detach().cpu().numpy().tobytes() == values["u"].tobytes()


def test_a_launch_runs_under_jit_scan_and_vmap(jax, saxpy):
    config, rows = saxpy.config_for(1000), np.random.default_rng(0).random((9, 1000), "float32")

    def add(y, x):
        return kiln.jax.launch(config, saxpy, 2.0, x, y, 1000)

    total = jax.jit(lambda rows: jax.lax.scan(lambda y, x: (add(y, x), None), rows[0], rows)[0])
    np.testing.assert_allclose(total(rows), rows[0] + 2 * rows.sum(0), rtol=1e-5)
    np.testing.assert_allclose(
        jax.vmap(add, (None, 0))(rows[0], rows), rows[0] + 2 * rows, rtol=1e-6
    )


def test_a_launch_goes_into_a_command_buffer(jax, saxpy):
    config = saxpy.config_for(8)

    def chain(y):
        for _ in range(12):
            y = kiln.jax.launch(config, saxpy, 1.0, y * 0 + 1, y, 8)
        return y

    always = {
        "xla_gpu_enable_command_buffer": "FUSION,CUSTOM_CALL",
        "xla_gpu_graph_min_graph_size": 1,
    }
    run = jax.jit(chain, compiler_options=always)
    for first in range(4):
        assert run(np.full(8, first, "float32")).tolist() == [first + 12] * 8


def test_gradients_equal_those_of_jax_under_any_budget(jax):
    values, points = shot("float32", (40, 64))
    wanted = jax.grad(lambda given: misfit(jax.numpy, given, points))(values)

    def gradient(memory):
        return jax.jit(jax.grad(lambda given: misfit_by(kiln.jax, given, points, memory=memory)))(
            values
        )

    roomy = gradient(None)
    for name, each in wanted.items():
        np.testing.assert_allclose(roomy[name], each, atol=2e-4 * abs(each).max(), err_msg=name)
    with pytest.raises(kiln.ArgumentError, match="least") as refusal:
        gradient(1)
    tight = gradient(int(str(refusal.value).split()[-1]))
    assert all((tight[name] == roomy[name]).all() for name in roomy)


@pytest.mark.parametrize("name", ["rms_norm", "inversion"])
def test_the_example_succeeds(torch, name, tmp_path, monkeypatch):
    pytest.importorskip("matplotlib")
    monkeypatch.chdir(tmp_path)
    assert runpy.run_path(str(ROOT / "examples" / f"{name}.py"))["main"]() == 0
