"""Kernels by name, real arguments and lifetimes, with the real libraries."""

import copy
import gc
import weakref

import numpy as np
import pytest

import kiln
from docs import ROOT
from helpers import ONE, eventually, run_python

PROGRAM = kiln.Program(
    """
#include <cuda_bf16.h>
#include <cuda_fp4.h>
#include <cuda_fp8.h>
__global__ void add(float* y, float n) { *y += n; }
__global__ void sums(const float4* p, float* s) {
  const float4 v = p[threadIdx.x];
  s[threadIdx.x] = v.x + v.y + v.z + v.w;
}
__global__ void gather(const float* const* table, float* y) {
  y[threadIdx.x] = *table[threadIdx.x];
}
__global__ void small(const __nv_fp8_e4m3* a, const __nv_fp4x2_e2m1* b, float* y) {
  y[0] = float(a[1]);
  y[1] = float2(*b).x;
  y[2] = float2(*b).y;
}
__global__ void look(cudaTextureObject_t texture, float* y) { *y = tex1Dfetch<float>(texture, 3); }
__global__ void twice(const float* x, float* y) { y[threadIdx.x] = 2 * x[threadIdx.x]; }
"""
)
FOUR = kiln.LaunchConfig(block=4)
BUSY = 200_000_000  # Clock cycles: about 0.1 s.


def run(name, *arguments, config=ONE, stream=None):
    kiln.launch(stream, config, PROGRAM.get_kernel(name), *arguments)


def test_vectors_tables_and_reinterpreted_arrays(torch, cupy):
    y = torch.zeros(4, device="cuda")
    for x in (torch.ones(4, 4, device="cuda"), cupy.ones(16, "f4")):
        run("sums", x, y.zero_(), config=FOUR)
        assert y.tolist() == [4] * 4
        with pytest.raises(kiln.ArgumentError, match="aligned to 16"):
            run("sums", x.ravel()[1:5], y)
        with pytest.raises(kiln.ArgumentError, match="no whole count"):
            run("sums", x.ravel()[:5], y)
    x = torch.arange(4.0, device="cuda")
    table = torch.tensor([x[i].data_ptr() for i in (3, 2, 1, 0)], device="cuda")
    run("gather", table, y, config=FOUR)
    assert y.tolist() == [3, 2, 1, 0]
    run("twice", kiln.reinterpret(x.view(torch.int32).view(2, 2).T), y, config=FOUR)
    assert y.tolist() == [0, 2, 4, 6]


def test_fp8_and_fp4_of_pytorch_and_jax(torch, jax):
    y = kiln.Buffer(3, "f4")
    eights = torch.tensor([0, 1.5], device="cuda").to(torch.float8_e4m3fn)
    fours = torch.tensor([0x72], device="cuda", dtype=torch.uint8).view(torch.float4_e2m1fn_x2)
    jnp = jax.numpy
    for a, b in [
        (eights, fours),
        (kiln.Buffer.from_array(eights), kiln.Buffer.from_array(fours)),
        (jnp.array([0, 1.5], jnp.float8_e4m3fn), jnp.array([1, 6], jnp.float4_e2m1fn)),
    ]:
        kiln.fill(None, y, -1)
        run("small", a, b, y)
        assert y.to_host().tolist() == [1.5, 1, 6]
    assert torch.from_dlpack(kiln.Buffer.from_array(eights)).float().tolist() == [0, 1.5]


def test_pinned_memory_and_other_libraries_pointers(torch, cupy):
    from cuda.bindings.driver import CUdeviceptr

    x = cupy.arange(4, dtype="f4")
    for y in (kiln.empty_pinned(4, "f4"), torch.zeros(4).pin_memory()):
        for given in (x, x.data, CUdeviceptr(x.data.ptr)):
            y[:] = 0
            run("twice", given, y, config=FOUR)
            kiln.Device().synchronize()
            assert y.tolist() == [0, 2, 4, 6]
    raw = cupy.cuda.alloc_pinned_memory(16)
    run("twice", x, raw, config=FOUR)
    kiln.Device().synchronize()
    assert np.frombuffer(raw, "f4", 4).tolist() == [0, 2, 4, 6]


def test_a_cupy_texture(cupy):
    runtime, texture = cupy.cuda.runtime, cupy.cuda.texture
    data, y = cupy.arange(8, dtype="f4"), cupy.zeros(1, "f4")
    channel = texture.ChannelFormatDescriptor(32, 0, 0, 0, runtime.cudaChannelFormatKindFloat)
    resource = texture.ResourceDescriptor(
        runtime.cudaResourceTypeLinear, arr=data, chDesc=channel, sizeInBytes=data.nbytes
    )
    table = texture.TextureObject(resource, texture.TextureDescriptor(readMode=0))
    run("look", table, y)
    assert y.tolist() == [3]
    with pytest.raises(kiln.ArgumentError, match="cannot become float"):
        run("add", y, table)


def test_jax_s_output_buffers_and_donation(jax):
    from jax.experimental.buffer_callback import buffer_callback

    def body(context, y, x):
        stream = kiln.Stream.from_handle(context.stream)
        run("twice", x, y, config=FOUR, stream=stream)
        with pytest.raises(kiln.ArgumentError, match="read-only"):
            run("twice", y, x, stream=stream)

    x = jax.numpy.arange(4.0)
    doubled = jax.jit(buffer_callback(body, jax.ShapeDtypeStruct(x.shape, x.dtype)))(x)
    run("twice", doubled, kiln.Buffer(4, "f4"))
    assert jax.jit(lambda z: z + 1, donate_argnums=0)(doubled).tolist() == [1, 3, 5, 7]


def test_tensor_maps_of_kiln_and_cuda_core(cupy, cuda_core):
    if kiln.Device().compute_capability < (9, 0):
        pytest.skip("needs sm_90")
    from cuda.core.utils import StridedMemoryView

    cuda_core.Device().set_current()
    load_tile = kiln.Program.from_file(ROOT / "tests/data/hopper.cu").get_kernel("load_tile")
    x = cupy.arange(64, dtype="f4").reshape(8, 8)
    theirs = StridedMemoryView.from_any_interface(x, stream_ptr=-1).as_tensor_map(box_dim=(2, 4))
    for tiles in (kiln.TensorMap(x, (2, 4)), theirs):
        y = cupy.zeros((2, 4), "f4")
        kiln.launch(None, ONE, load_tile, tiles, y, 4, 1)
        assert y.tolist() == x[1:3, 4:].tolist()


def test_tensors_with_no_memory_are_refused(torch):
    from torch._subclasses.fake_tensor import FakeTensorMode

    whole, y = torch.zeros(64, device="cuda"), torch.zeros(4, device="cuda")
    part = whole[8:]
    whole.untyped_storage().resize_(0)
    with FakeTensorMode():
        fake = torch.zeros(8, device="cuda")
    for x in (whole, part, fake):
        with pytest.raises(kiln.ArgumentError, match=r"no memory|cannot export"):
            run("twice", x, y)


def test_temporaries_outlast_their_work(torch, jax):
    same, y = kiln.Stencil("next[0] = u[0]"), torch.zeros(4096, device="cuda")
    zeros, other = jax.numpy.zeros(4096), kiln.Stream()
    same(u=zeros + 1, next=y)
    makers = [
        lambda value: zeros + value,
        lambda value: torch.full((4096,), value).pin_memory(),
        lambda value: torch.full((4096,), value, device="cuda"),
    ]
    for make in makers:
        make(1.0)
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.ExternalStream(other.handle)):
            torch.cuda._sleep(BUSY)
        same.bind(u=make(3.0), next=y).run(other)
        later = [make(9.0) for _ in range(8)]
        torch.cuda.synchronize()
        assert y.tolist() == [3] * len(later[0])
    x = torch.ones(4096, device="cuda")
    watched = weakref.ref(x)
    kiln.copy(other, x, y)
    del x
    assert eventually(lambda: watched() is None)


def test_a_tensor_that_changes_after_bind_is_noticed(torch):
    u, v = torch.rand(64, 64, device="cuda"), torch.zeros(64, 64, device="cuda")
    step = kiln.Stencil("next[0,0] = u[0,1]", boundary="wrap").bind(u=u, next=v)
    u.t_()
    with pytest.raises(kiln.ArgumentError, match="but is now"):
        step.run()


def test_pytorch_s_graph_keeps_all_that_was_made_and_dropped_in_it(torch):
    y, graph = torch.zeros(1, device="cuda"), torch.cuda.CUDAGraph()
    p, u, v = (torch.ones(512, 512, device="cuda") for _ in range(3))
    with kiln.Graph.capture() as old:
        kiln.fill(None, kiln.Buffer(4, "f4"), 1)
    exported = torch.from_dlpack(kiln.Buffer(4, "f4"))
    source = "__device__ float n; __global__ void k(float* y) { *y += ++n; }"
    with torch.cuda.graph(graph):
        kiln.launch(None, ONE, kiln.Program(source).compile().get_kernel("k"), y)
        del old, exported
        step = kiln.Stencil("next[0,0] = u[1,0] + p[0,0]", boundary="wrap").bind(p=p, u=u, next=v)
        step.iterate(10, {"p": "u", "u": "next"}, plan=None)
        del step
    gc.collect()
    kiln.set_kept_code_max_size(0)
    kiln.MemoryPool().trim()
    kiln.set_kept_code_max_size(256 << 20)
    others = [kiln.Buffer.from_array(np.full((512, 512), 7, "f4")) for _ in range(4)]
    graph.replay()
    graph.replay()
    assert (y.item(), u.unique().tolist()) == (3, [17711])
    assert all((other.to_host() == 7).all() for other in others)


def test_an_update_and_a_module_that_holds_a_kernel(torch):
    holder = torch.nn.Module()
    holder.kernel, holder.program = PROGRAM.get_kernel("add"), PROGRAM
    y = torch.zeros(1, device="cuda")
    with kiln.Graph.capture() as graph:
        kiln.launch(None, ONE, copy.deepcopy(holder).kernel, y, 1)
    graph.launch()
    with graph.update():
        run("add", y, 10)
    graph.launch()
    assert y.item() == 11


@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_buffers_come_from_a_library_s_allocator(request, library):
    module, pool = request.getfixturevalue(library), kiln.MemoryPool()
    if library == "torch":
        pool.set_allocator(lambda size, _: module.empty(size, dtype=module.uint8, device="cuda"))
        used = module.cuda.memory_allocated
    else:
        pool.set_allocator(lambda size, _: module.cuda.alloc(size))
        used = module.get_default_memory_pool().used_bytes
    try:
        gc.collect()
        pool.trim()
        before = used()
        buffer = kiln.Buffer.from_array(np.ones(1 << 20, "f4"), kiln.Stream())
    finally:
        pool.set_allocator(None)
    assert used() - before == 4 << 20
    assert buffer.to_host().sum() == 1 << 20
    buffer.close()
    assert eventually(lambda: used() <= before)


def test_pytorch_without_its_exchange_table():
    script = """
        import torch, kiln
        del torch.Tensor.__dlpack_c_exchange_api__
        program = kiln.Program('''
            #include <cuda_fp8.h>
            __global__ void late(float* y, const __nv_fp8_e4m3* x) {
              for (const long long start = clock64(); clock64() - start < 100000000;) {}
              *y = float(*x);
            }''')
        late, one = program.get_kernel("late"), kiln.LaunchConfig()
        x = torch.full((2,), 1.5, device="cuda").to(torch.float8_e4m3fn)
        y = torch.zeros(2, device="cuda", requires_grad=True)
        with kiln.Stream():
            kiln.launch(None, one, late, y, x)
        print(y.tolist())
        negated = torch.ones(1, device="cuda", dtype=torch.cfloat).conj().imag
        try:
            kiln.launch(None, one, late, negated, x)
        except kiln.ArgumentError:
            print("refused")
    """
    assert run_python(script).splitlines() == ["[1.5, 0.0]", "refused"]


def test_a_stream_of_pytorch_s_green_context():
    script = """
        import numpy, torch, kiln
        torch.zeros(1, device="cuda")
        context = torch.cuda.green_contexts.GreenContext.create(num_sms=16, device_id=0)
        add = kiln.Program("__global__ void add(float* y) { *y += 1; }").get_kernel("add")
        y = kiln.Buffer.from_array(numpy.zeros(1, "f4"), kiln.Stream())
        for stream in (context.Stream(), kiln.Stream(), context.Stream()):
            kiln.launch(stream, kiln.LaunchConfig(), add, y)
        print(y.to_host()[0])
        y.close()
    """
    assert run_python(script) == "3.0"
