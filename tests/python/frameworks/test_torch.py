import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch._functorch.aot_autograd import make_boxed_func
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx

import kiln
import kiln.torch
from helpers import ONE
from kiln._torch_launch import _hooks

FEED = {"previous": "u", "u": "next"}


@pytest.fixture
def launches(monkeypatch):
    """Stands in for the GPU: it does saxpy's work behind autograd's back, and notes each launch."""
    seen = []

    def launch(stream, config, kernel, a, x, y, n):
        seen.append((config, kernel, n))
        y.detach().numpy()[:n] += a * x.detach().numpy()[:n]

    monkeypatch.setattr("kiln._torch_launch._launch", launch)
    torch.compiler.reset()
    place = _hooks.index(kiln.launch)
    _hooks[place] = launch
    yield seen
    _hooks[place] = kiln.launch


CONFIGS = {
    "config_for": lambda kernel, n: kernel.config_for(n),
    "made there": lambda kernel, n: kiln.LaunchConfig(grid=(n + 31) // 32, block=(32, 1)),
    "made before": lambda kernel, n: ONE,
}


@pytest.mark.parametrize("way", CONFIGS)
def test_a_launch_compiles_once_for_all_sizes(launches, saxpy, way):
    def function(x):
        y = x + 1
        kiln.torch.launch(CONFIGS[way](saxpy, len(x)), saxpy, 2.0, x, y, len(x))
        return y * 10

    counter = CompileCounterWithBackend("inductor" if way == "config_for" else "aot_eager")
    compiled = torch.compile(function, fullgraph=True, dynamic=True, backend=counter)
    for size in (7, 5000):
        assert compiled(torch.ones(size)).tolist() == [40] * size
        assert launches[-1] == (CONFIGS[way](saxpy, size), saxpy, size)
    assert counter.frame_count == 1


@pytest.mark.parametrize("dynamic", [True, False])
def test_a_compiled_launch_writes_a_view_at_its_offset(launches, saxpy, dynamic):
    def function(x, y):
        z = x + 1
        kiln.torch.launch(ONE, saxpy, 2.0, z[1], z[2], x.shape[1])
        kiln.torch.launch(ONE, saxpy, 3.0, z[2], y[2], x.shape[1])
        return z

    x, y = torch.ones(3, 5), torch.zeros(3, 5)
    z = torch.compile(function, fullgraph=True, dynamic=dynamic)(x, y)
    assert (z[:, 4].tolist(), y[:, 4].tolist()) == ([2, 2, 6], [0, 0, 18])


@pytest.mark.parametrize("part", [(2,), (slice(None), 0)], ids=["a row", "the first column"])
def test_a_detached_view_is_written_in_its_place(launches, saxpy, part):
    @torch.compile(fullgraph=True, dynamic=True)
    def function(x):
        z = x + 1
        kiln.torch.launch(ONE, saxpy, 2.0, x[part], z[part].detach(), len(x[part]))
        return z

    for width in (5, 7):
        x = torch.arange(3.0 * width).view(3, width)
        expected = x + 1
        expected[part] += 2 * x[part]
        assert function(x).tolist() == expected.tolist()


def test_a_compiled_function_of_autograd_has_its_gradient(launches, saxpy):
    def doubled(x):
        y = torch.zeros_like(x)
        kiln.torch.launch(ONE, saxpy, 2.0, x, y, len(x))
        return y

    class Double(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return doubled(x)

        @staticmethod
        def backward(ctx, by_y):
            return doubled(by_y)

    loss = torch.compile(lambda x: Double.apply(x * 3).square().sum(), fullgraph=True)
    x = torch.arange(3.0, requires_grad=True)
    assert torch.autograd.grad(loss(x), x)[0].tolist() == [0, 72, 144]


def test_a_whole_tensor_is_written_where_it_lies(launches, saxpy, monkeypatch):
    addresses = []
    monkeypatch.setattr("kiln._torch_launch._launch", lambda *a: addresses.append(a[5].data_ptr()))

    @torch.compile(fullgraph=True, dynamic=True)
    def function(x, y):
        kiln.torch.launch(ONE, saxpy, 2.0, x, y, len(x))

    function(torch.ones(5), y := torch.ones(3, 4, 6).permute(2, 0, 1).clone())
    assert addresses == [y.data_ptr()]


@pytest.fixture
def increments(launches, monkeypatch):
    """Stands in for a kernel that adds 1 to y and then reads x, which shows if the two alias."""

    def launch(stream, config, kernel, x, y):
        y.detach().numpy()[...] += 1
        (x if kernel.name == "writes_both" else y).detach().numpy()[...] += x.detach().numpy()

    monkeypatch.setattr("kiln._torch_launch._launch", launch)
    return kiln.Program(
        "__global__ void writes_y(const float* x, float* y) {}"
        "__global__ void writes_both(float* x, float* y) {}"
    )


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
@pytest.mark.parametrize("name", ["writes_y", "writes_both"])
def test_a_view_that_is_given_twice_is_one_array(increments, name, backend):
    kernel = increments.get_kernel(name)

    @torch.compile(fullgraph=True, dynamic=True, backend=backend)
    def function(x):
        z = x + 1
        row = z[1]
        kiln.torch.launch(ONE, kernel, row, row)
        return z

    assert function(torch.ones(2, 3)).tolist() == [[2, 2, 2], [6, 6, 6]]


OVERLAPPING = {
    "shifted": lambda z: (z[:4], z[3:7]),
    "equal": lambda z: (z[4:], z[4:]),
    "its base": lambda z: (z, z[4:]),
    "detached": lambda z: (z.detach()[:4], z[3:7]),
    "other dtype": lambda z: (z.view(torch.int16)[7:9], z[4:]),
}


@pytest.mark.parametrize("name", ["writes_y", "writes_both"])
@pytest.mark.parametrize("way", OVERLAPPING)
def test_what_overlaps_a_written_view_is_refused(increments, way, name):
    kernel = increments.get_kernel(name)

    def function(x):
        z = x + 1
        kiln.torch.launch(ONE, kernel, *OVERLAPPING[way](z))
        return z

    with pytest.raises(kiln.ArgumentError, match=r"argument [12] overlaps argument [12], which"):
        torch.compile(function, fullgraph=True)(torch.ones(8))


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
@pytest.mark.parametrize("way", ["a slice", "detached", "an input"])
def test_a_view_of_a_written_tensor_is_refused(increments, way, backend):
    kernel = increments.get_kernel("writes_y")

    @torch.compile(fullgraph=True, backend=backend)
    def function(z, part):
        views = {"a slice": z[2:3], "detached": z.detach(), "an input": part}
        kiln.torch.launch(ONE, kernel, views[way], z)

    z = torch.ones(8)
    with pytest.raises(kiln.ArgumentError, match="argument 1 overlaps argument 2"):
        function(z, z[2:3] if way == "an input" else torch.ones(1))
    assert z.tolist() == [1] * 8


@pytest.mark.parametrize("dynamic", [True, False])
def test_overlap_is_checked_at_each_call(launches, saxpy, dynamic):
    @torch.compile(fullgraph=True, dynamic=dynamic)
    def of_inputs(x, y):
        kiln.torch.launch(ONE, saxpy, 2.0, x, y, 3)

    @torch.compile(fullgraph=True, dynamic=dynamic)
    def of_both_ends(x):
        z = x + 1
        kiln.torch.launch(ONE, saxpy, 2.0, z[:3], z[-3:], 3)
        return z

    base = torch.ones(8)
    of_inputs(base[2:5], base[5:])
    assert base.tolist() == [1, 1, 1, 1, 1, 3, 3, 3]
    assert of_both_ends(torch.zeros(6)).tolist() == [1, 1, 1, 3, 3, 3]
    with pytest.raises(kiln.ArgumentError, match="argument 2 overlaps argument 3"):
        of_inputs(base[3:6], base[5:])
    with pytest.raises(kiln.ArgumentError, match="argument 2 overlaps argument 3"):
        of_both_ends(torch.zeros(5))


def test_views_of_an_input_with_an_offset_are_compared(launches, saxpy):
    @torch.compile(fullgraph=True, dynamic=True)
    def function(x):
        kiln.torch.launch(ONE, saxpy, 2.0, x[:3], x[-3:], 3)

    base = torch.ones(9)
    function(base[3:])
    assert base.tolist() == [1] * 6 + [3] * 3
    with pytest.raises(kiln.ArgumentError, match="argument 2 overlaps argument 3"):
        function(base[4:])


APART = {
    "disjoint": (lambda z: (z[:2], z[2:]), [1, 2, 5, 8]),
    "interleaved": (lambda z: (z[::2], z[1::2]), [1, 4, 3, 10]),
    "a clone": (lambda z: (z.clone()[2:], z[2:]), [1, 2, 9, 12]),  # Inductor drops the clone.
}


@pytest.mark.parametrize("way", APART)
def test_views_that_do_not_overlap_are_accepted(launches, saxpy, way):
    views, expected = APART[way]

    @torch.compile(fullgraph=True, dynamic=True)
    def function(x):
        z = x + 1
        kiln.torch.launch(ONE, saxpy, 2.0, *views(z), 2)
        return z

    assert function(torch.arange(4.0)).tolist() == expected


def test_kernels_with_equal_code_stay_apart(launches, saxpy):
    other = kiln.Module(saxpy.module.code).get_kernel("saxpy")

    @torch.compile(fullgraph=True, backend="aot_eager")
    def both(first, second, x, y):
        kiln.torch.launch(ONE, first, 1.0, x, y, 1)
        kiln.torch.launch(ONE, second, 1.0, x, y, 1)

    both(saxpy, other, torch.ones(1), y := torch.zeros(1))
    both(other, saxpy, torch.ones(1), y)
    assert [kernel for _, kernel, _ in launches] == [saxpy, other, other, saxpy]
    assert y.item() == 4


def test_the_operator_passes_opcheck(launches, saxpy):
    x, y = torch.rand(2, 8)
    graph = make_fx(lambda x, y: kiln.torch.launch(ONE, saxpy, 2.0, x, y, 8))(x, y).graph
    (node,) = graph.find_nodes(op="call_function", target=torch.ops.kiln.launch.default)
    key, config = node.args[:2]
    arguments = (key, list(config), [y.clone()], [x.clone()], [8], [2.0])
    assert set(torch.library.opcheck(torch.ops.kiln.launch, arguments).values()) == {"SUCCESS"}


def test_autograd_sees_what_is_written_and_only_that(launches, saxpy):
    weight, x, y = torch.ones(3, requires_grad=True), torch.ones(3), torch.ones(3)
    of_x, of_y = (weight * x).sum(), (weight * y).sum()
    kiln.torch.launch(ONE, saxpy, 2.0, x, y, 3)
    of_x.backward()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        of_y.backward()
    with pytest.raises(kiln.ArgumentError, match="argument 3 requires a gradient"):
        kiln.torch.launch(ONE, saxpy, 2.0, x, weight * 2, 3)


def shot(m):
    points = torch.ones(3, 2)
    return {
        "m": m,
        "dt": 0.1,
        "sources": points[:1],
        "receivers": points,
        "wavelet": torch.ones(50),
    }


def test_apply_and_its_gradient_have_their_shapes(wave):
    with FakeTensorMode():
        m = torch.empty(20, 30, dtype=torch.float64).t().requires_grad_()
        out = kiln.torch.apply(wave, shot(m), steps=50, feed=FEED)
        out["traces"].sum().backward()
    shapes = {name: tuple(each.shape) for name, each in out.items()}
    assert shapes == {"u": (30, 20), "previous": (30, 20), "traces": (50, 3), "energy": ()}
    assert (out["u"].dtype, out["u"].stride(), m.grad.shape) == (m.dtype, m.stride(), m.shape)


def test_apply_compiles_to_one_operator_each_way(wave):
    graphs = []

    def keep(graph, _):
        graphs.append(
            [str(node.target) for node in graph.graph.nodes if "kiln" in str(node.target)]
        )
        values = graph.graph.output_node().args[0]
        shapes = [None if each is None else each.meta["val"] for each in values]
        made = [
            None if each is None else torch.zeros(each.shape, dtype=each.dtype) for each in shapes
        ]
        return make_boxed_func(lambda *_: made)

    def loss(m):
        return (
            kiln.torch.apply(wave, shot(m), steps=50, feed=FEED, memory=1 << 20)["traces"]
            .square()
            .sum()
        )

    backend = torch._dynamo.backends.common.aot_autograd(fw_compiler=keep, bw_compiler=keep)
    torch.compile(loss, fullgraph=True, backend=backend)(
        torch.ones(20, 30, requires_grad=True)
    ).backward()
    assert graphs == [["kiln.steps.default"], ["kiln.steps_backward.default"]]


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, {"memory": 100}, r"the memory is 100 bytes, but the least that would do is \d+"),
        ({}, {"memory": 1e3}, "the memory is 1000 bytes"),
        ({}, {"memory": -1}, "memory is -1, but must be a whole number"),
        ({"dt": "fast"}, {}, "dt is of the type str"),
        ({"receivers": torch.ones(3, 2, requires_grad=True)}, {}, "no gradient by receivers"),
        ({}, {}, "m is .*host"),
    ],
)
def test_apply_says_what_is_wrong(wave, changes, options, message):
    arguments = shot(torch.ones(20, 30, requires_grad=True)) | changes
    with pytest.raises(kiln.ArgumentError, match=message):
        kiln.torch.apply(wave, arguments, steps=50, feed=FEED, **options)
