"""Arrays and streams of the real libraries, in both directions."""

import contextlib

import numpy as np
import pytest

import kiln
from helpers import ONE, OnlyDLPack, OnlyInterface, compiled, run_python

SOURCE = """
template <class T> __global__ void twice(const T* x, T* y) {
  y[threadIdx.x] = x[threadIdx.x] + x[threadIdx.x];
}
template __global__ void twice(const float*, float*);
template __global__ void twice(const __half*, __half*);
template __global__ void twice(const __nv_bfloat16*, __nv_bfloat16*);
__global__ void gather(kiln::StridedView<const float, 2> x, float* y) {
  for (int at = 0; at < x.size(); ++at) y[at] = x.flat(at) + x(at / x.shape[1], at % x.shape[1]);
}
__global__ void store(float* y, float value, Particle p) { *y = value + p.y + p.id; }
__constant__ float table[2];
__global__ void look_up(float* y) { *y = table[1]; }
// Takes about 50 ms, and writes last.
__global__ void late(float* y, float value) {
  for (const long long start = clock64(); clock64() - start < 100000000;) {}
  for (int at = 0; at < 4; ++at) y[at] = value;
}
"""
FOUR = kiln.LaunchConfig(block=4)
VALUES = np.arange(4, dtype="f4")
TWICE = [0, 2, 4, 6]


def kernel(name):
    """Loaded already, since a load waits for the device and so would hide a missing order."""
    found = compiled(SOURCE, kiln.Device().arch).get_kernel(name)
    found.max_active_blocks(1)
    return found


def twice(stream, x, y):
    kiln.launch(stream, FOUR, kernel("twice<float>"), x, y)


@pytest.fixture(autouse=True)
def _warm(_gpu):
    buffer = kiln.Buffer.from_array(VALUES)
    twice(None, buffer, buffer)
    kiln.launch(None, ONE, kernel("late"), buffer, 0)
    kiln.Device().synchronize()


def test_a_python_float_and_a_record_arrive():
    y = kiln.Buffer(1, "f4")
    kiln.launch(None, ONE, kernel("store"), y, 2.5, np.array((1, 10, 100), "f4,f4,i4"))
    assert y.to_host().tolist() == [112.5]


def test_a_variable_is_an_array():
    y = kiln.Buffer(1, "f4")
    kiln.copy(
        None,
        np.array([1, 7], "f4"),
        compiled(SOURCE, kiln.Device().arch).module.get_variable("table", "f4"),
    )
    kiln.launch(None, ONE, kernel("look_up"), y)
    assert y.to_host().tolist() == [7]


def test_every_library_s_stream_takes_launches_copies_and_fill(torch, cupy, numba_cuda, cuda_core):
    device = cuda_core.Device()
    device.set_current()
    streams = [
        torch.cuda.Stream(),
        torch.cuda.default_stream(),
        cupy.cuda.Stream(),
        cupy.cuda.Stream.null,
        numba_cuda.stream(),
        device.create_stream(),
    ]
    for stream in streams:
        x, y, z = (kiln.Buffer(4, "f4", stream) for _ in range(3))
        host = kiln.empty_pinned(4, "f4")
        start = kiln.Event(stream, timing=True)
        kiln.fill(stream, y, float("nan"))
        kiln.copy(stream, VALUES, x)
        twice(stream, x, y)
        kiln.copy(stream, y, z)
        kiln.copy(stream, z, host)
        assert kiln.Event(stream, timing=True) - start > 0
        assert host.tolist() == TWICE


def test_every_library_takes_our_stream(torch, cupy, numba_cuda, cuda_core):
    stream, device = kiln.Stream(), cuda_core.Device()
    device.set_current()
    adopted = [
        torch.cuda.ExternalStream(stream.handle), cupy.cuda.Stream.from_external(stream),
        numba_cuda.external_stream(stream.handle), device.create_stream(stream),
    ]  # fmt: skip
    assert [kiln.Stream.wrap(each) for each in adopted] == [stream] * 4

    x = kiln.Buffer(4, "f4", stream)
    add = (
        cuda_core.Program('extern "C" __global__ void add(float* x) { *x += 1; }', "c++")
        .compile("cubin")
        .get_kernel("add")
    )
    kiln.launch(stream, ONE, kernel("late"), x, 5)
    cuda_core.launch(stream, cuda_core.LaunchConfig(grid=1, block=1), add, x.handle)
    with adopted[1]:
        assert cupy.asarray(x).get().tolist() == [6, 5, 5, 5]


def test_every_library_s_array_is_an_argument(torch, cupy, jax, numba_cuda, cuda_core):
    device = cuda_core.Device()
    device.set_current()
    core_stream = device.create_stream()
    raw = device.allocate(16, stream=core_stream)
    kiln.copy(core_stream, VALUES, raw)
    core_stream.sync()
    tensor = torch.tensor(VALUES, device="cuda")
    arrays = [
        tensor,
        tensor.clone().requires_grad_(),
        OnlyDLPack(tensor),
        OnlyInterface(tensor),
        cupy.array(VALUES),
        jax.numpy.array(VALUES),
        numba_cuda.to_device(VALUES),
        raw,
    ]
    for array in arrays:
        y = kiln.Buffer(4, "f4")
        twice(kiln.Stream(), array, y)
        assert y.to_host().tolist() == TWICE


def test_every_library_takes_a_buffer_once_it_is_written(torch, cupy, jax, numba_cuda):
    readers = [
        lambda x: torch.from_dlpack(x).tolist(),
        lambda x: cupy.from_dlpack(x).tolist(),
        lambda x: cupy.asarray(OnlyInterface(x)).tolist(),
        lambda x: jax.dlpack.from_dlpack(x).tolist(),
        lambda x: numba_cuda.as_cuda_array(x).copy_to_host().tolist(),
    ]
    for value, read in enumerate(readers * 2):
        x = kiln.Buffer(4, "f4")
        kiln.launch(kiln.Stream(), ONE, kernel("late"), x, value + 1)
        assert read(x) == [value + 1] * 4


def test_half_and_bfloat16(torch, cupy):
    for dtype, name in ((torch.float16, "__half"), (torch.bfloat16, "__nv_bfloat16")):
        y = kiln.Buffer(4, dtype)
        kiln.launch(
            None, FOUR, kernel(f"twice<{name}>"), torch.arange(4, device="cuda").to(dtype), y
        )
        assert torch.from_dlpack(y).tolist() == TWICE
    x = cupy.arange(4, dtype="f2")
    kiln.launch(None, FOUR, kernel("twice<__half>"), x, x)
    assert x.tolist() == TWICE


def test_views_with_any_strides(torch, cupy):
    x, tensor = (
        cupy.arange(24, dtype="f4").reshape(4, 6),
        torch.arange(24.0, device="cuda").view(4, 6),
    )
    for view in (x[::-1, 4:0:-2], x.T, x[:0], tensor[1:, 1::2], tensor[0].expand(2, 6)):
        for given in (view, OnlyDLPack(view), OnlyInterface(view)):
            y = kiln.Buffer(tuple(view.shape), "f4")
            kiln.launch(None, ONE, kernel("gather"), given, y)
            assert y.to_host().tolist() == (2 * view).tolist()


def test_arrays_that_do_not_fit_are_refused(torch, cupy, jax):
    good = torch.zeros(4, device="cuda")
    twice(None, good, cupy.zeros(4, "f4"))
    for array, message in [
        (torch.zeros(4), "host array"),
        (good.double(), "float64 array"),
        (good.int(), "int32 array"),
        (cupy.zeros(4, "i4"), "int32 array"),
        (cupy.zeros(8, "f4")[::2], "contiguous"),
        (torch.zeros(2, 2, device="cuda").T, "contiguous"),
        (jax.numpy.zeros(4), "read-only"),
        (torch.zeros(4, device="cuda", dtype=torch.cfloat).conj().imag, "conjugated"),
        (good.to_sparse(), "cannot export"),
    ]:
        with pytest.raises(kiln.ArgumentError, match=message):
            twice(None, good, array)


@pytest.fixture(params=["torch", "cupy"])
def side(request):
    """A library's stream, its `with` block, and a maker of arrays."""
    library = request.getfixturevalue(request.param)
    if request.param == "torch":
        stream = library.cuda.Stream()
        return stream, lambda: library.cuda.stream(stream), lambda: library.zeros(4, device="cuda")
    stream = library.cuda.Stream(non_blocking=True)
    return stream, lambda: stream, lambda: library.zeros(4, "f4")


def address(array):
    return array.__cuda_array_interface__["data"][0]


@pytest.mark.parametrize(("wrap", "expected"), [(lambda x: x, 10), (OnlyDLPack, 10), (address, 0)])
def test_a_launch_waits_for_the_producer_and_a_bare_address_does_not(side, wrap, expected):
    stream, block, zeros = side
    mine = kiln.Stream()
    with block():
        x, y = zeros(), kiln.Buffer(4, "f4", mine)
        kiln.Device().synchronize()
        kiln.launch(stream, ONE, kernel("late"), x, 5)
        twice(mine, wrap(x), y)
        assert not kiln.Stream.wrap(stream).query()
        assert y.to_host().tolist() == [expected] * 4
    kiln.Device().synchronize()


def test_a_launch_waits_for_the_stream_of_a_numba_array(numba_cuda):
    stream, mine = kiln.Stream(), kiln.Stream()
    x = numba_cuda.to_device(VALUES, stream=numba_cuda.external_stream(stream.handle))
    y = kiln.Buffer(4, "f4", mine)
    kiln.launch(stream, ONE, kernel("late"), x, 5)
    twice(mine, x, y)
    assert y.to_host().tolist() == [10] * 4


@pytest.mark.parametrize("outer", [contextlib.nullcontext, kiln.Stream])
def test_with_no_stream_work_is_in_order_inside_a_library_s_block(side, outer):
    stream, block, zeros = side
    with outer() as own, block():
        x = zeros()
        assert (x + 1).tolist() == [1] * 4
        assert kiln.current_stream() == (own or kiln.Stream.wrap(stream))
        kiln.launch(None, ONE, kernel("late"), x, 5)
        assert (x + 1).tolist() == [6] * 4


def test_our_graph_captures_every_library_s_arrays(torch, cupy, jax, numba_cuda):
    tensor = torch.tensor(VALUES, device="cuda")
    arrays = [
        tensor,
        OnlyDLPack(tensor),
        cupy.array(VALUES),
        jax.numpy.array(VALUES),
        numba_cuda.to_device(VALUES, stream=numba_cuda.stream()),
    ]
    results, stream = [kiln.Buffer(4, "f4") for _ in arrays], kiln.Stream()
    with kiln.Graph.capture(stream) as graph:
        for array, y in zip(arrays, results, strict=True):
            twice(None, array, y)
    del arrays, array
    kiln.launch(torch.cuda.current_stream(), ONE, kernel("late"), tensor, 5)
    graph.launch(stream)
    assert [y.to_host().tolist() for y in results] == [[10] * 4] * 2 + [TWICE] * 3


def test_their_graphs_capture_our_work(torch, cupy):
    x, other = torch.ones(4, device="cuda"), cupy.ones(4, "f4")
    shift, graph = kiln.Stencil("a[0] += 1"), torch.cuda.CUDAGraph()
    shift(a=x)
    with torch.cuda.graph(graph):
        twice(None, x, x)
        twice(torch.cuda.current_stream(), other, other)
        shift(a=x)
    graph.replay()
    graph.replay()
    assert (x.tolist(), other.tolist()) == ([11] * 4, [4] * 4)

    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        twice(None, other, other)
        stream.end_capture().launch(stream)
        assert other.tolist() == [8] * 4


def test_a_fork_after_a_compile_can_use_the_gpu_and_both_end_cleanly():
    script = f"""
        import os, kiln
        options = kiln.ProgramOptions(arch="{kiln.Device().arch}", cache=kiln.Cache.none())
        code = kiln.Program("__global__ void k(int* x) {{ *x = 7; }}", options=options).compile()
        if os.fork() == 0:
            x = kiln.Buffer(1, "i4", kiln.Stream())
            kiln.launch(x.stream, kiln.LaunchConfig(), code.get_kernel("k"), x)
            print(x.to_host()[0])
        else:
            print(os.wait()[1])
    """
    assert run_python(script).split() == ["7", "0"]
