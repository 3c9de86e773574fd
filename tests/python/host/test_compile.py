import ctypes
import pickle
import threading
import time
from pathlib import Path

import pytest

import kiln
from helpers import SM90

SAXPY = "template <class T> __global__ void saxpy(T a, const T* x, T* y, int n) { *y += a * *x; }"


def test_a_kernel_is_described_by_name_without_a_gpu():
    code = kiln.Program("__global__ void k(float* out) {}", options=SM90).compile()
    assert code.kernel_info("k").parameters[0].name == "out"
    with pytest.raises(kiln.ArgumentError, match="missing") as caught:
        code.kernel_info("missing")
    assert caught.exconly().startswith("kiln.ArgumentError")


def test_a_template_knows_its_parameters():
    code = kiln.Program(SAXPY, "c++", SM90).compile("cubin", name_expressions=["saxpy<float>"])
    (kernel,) = code.kernels
    assert kernel.name == "saxpy<float>"
    assert kernel.parameters[1] == kiln.Parameter(
        "x", kiln.Type("const float*", 8), kiln.Type("float", 4), True
    )
    assert kernel.parameters[3].pointee is None
    assert (code.code_type, code.arch, code.code[:4]) == ("cubin", "sm_90", b"\x7fELF")


def test_program_and_linker_have_a_backend_and_a_handle():
    program = kiln.Program("__global__ void k() {}", options=SM90)
    linker = kiln.Linker(program.compile("ltoir"), options=kiln.LinkerOptions(arch="sm_90"))
    assert (program.backend, linker.backend) == ("nvrtc", "nvjitlink")
    assert program.backend is kiln.Backend.NVRTC
    assert [kernel.name for kernel in linker.link().kernels] == ["k"]
    assert int(linker.handle) == int(linker.handle) != 0

    handle, size = program.handle, ctypes.c_size_t()
    program.close()
    log_size = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(
        handle.function("nvrtcGetProgramLogSize")
    )
    assert (log_size(int(handle), ctypes.addressof(size)), size.value) == (0, 1)


def test_options_reach_the_compiler(tmp_path):
    (tmp_path / "a.h").write_text("#define A 1")
    options = kiln.ProgramOptions(
        arch="sm_80",
        standard=20,
        include_paths=[tmp_path],
        headers={"b.h": b"#define B 2"},
        defines={"C": 4, "D": None, "E": True},
    )
    source = '#include "a.h"\n#include "b.h"\n'
    source += "static_assert(A + B + C + D + E == 9 && __cplusplus > 201703L);"
    assert b".target sm_80" in kiln.Program(source, options=options).compile("ptx").code


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kiln.Program("", "cuda"), "must be one of c\\+\\+, ptx"),
        (lambda: kiln.Program("", options={"arch": "sm_90"}), "kiln.ProgramOptions is needed"),
        (
            lambda: kiln.Program("", options=kiln.ProgramOptions(defines="A")),
            "defines cannot be 'A'",
        ),
        (lambda: kiln.Program("", options=SM90).compile("sass"), "must be one of cubin"),
        (lambda: kiln.Program("", options=SM90).compile("cubin", "k"), "list of name expressions"),
        (lambda: kiln.Linker("a.ptx"), "takes ObjectCode"),
        (lambda: kiln.ObjectCode.from_bytes("text"), "as bytes"),
        (lambda: kiln.LaunchConfig(grid=2, cluster=2), "grid counts clusters"),
        (lambda: kiln.LaunchConfig(grid=2.5), "grid must be an integer"),
        (lambda: kiln.LaunchConfig(grid=2**32), "4294967296"),
        (lambda: kiln.LaunchConfig(block=(1, 1, 1, 1)), "1 to 3 axes"),
        (lambda: kiln.Stencil("a[0] = 1", boundary="periodic"), "must be one of ghost"),
    ],
)
def test_a_wrong_call_says_what_is_wrong(call, message):
    with pytest.raises(kiln.ArgumentError, match=message):
        call()


def test_object_code_survives_pickling_and_a_file(tmp_path):
    code = kiln.Program(SAXPY, options=SM90).compile("cubin", ["saxpy<double>"])
    code.save(tmp_path / "k.kiln")
    for restored in (
        pickle.loads(pickle.dumps(code)),
        kiln.ObjectCode.from_file(tmp_path / "k.kiln"),
    ):
        assert restored == code
        assert hash(restored) == hash(code)
        assert restored.lowered_name("saxpy<double>") == code.kernels[0].lowered_name
    with pytest.raises(kiln.FormatError):
        kiln.ObjectCode.from_bytes(code.serialize()[:-1])
    with pytest.raises(OSError, match="absent"):
        kiln.ObjectCode.from_file(tmp_path / "absent")


@pytest.mark.parametrize(("version", "made_by"), [(1, None), (2, "nvcc"), (3, "nvrtc")])
def test_the_golden_pickle_opens(version, made_by):
    golden = Path(__file__).parents[2] / "data" / f"object_code_v{version}.pickle"
    code = pickle.loads(golden.read_bytes())
    assert code == kiln.ObjectCode.from_file(golden.with_suffix(".kiln"))
    assert code.made_by == made_by


@pytest.mark.skipif(kiln.toolkit_info().nvcc.problem != "", reason="needs nvcc")
def test_the_backend_is_chosen_or_else_follows_the_source():
    def program(source, backend):
        return kiln.Program(source, options=kiln.ProgramOptions(arch="sm_90", backend=backend))

    launched = SAXPY + "int main() { saxpy<int><<<1, 1>>>(1, nullptr, nullptr, 0); }"
    assert program(SAXPY, None).compile().made_by == "nvrtc"
    assert program(SAXPY, "nvcc").compile().made_by == "nvcc"
    assert program(SAXPY, "nvcc").backend == kiln.Backend.NVCC
    assert program(launched, None).backend == "nvrtc"
    assert [kernel.name for kernel in program(launched, None).compile().kernels] == ["saxpy<int>"]
    assert "the template saxpy" in program(launched, "nvrtc").compile().log
    with pytest.raises(kiln.ArgumentError, match="nvrtc"):
        program(SAXPY, "clang")


def test_an_error_shows_a_log_that_is_not_utf8_and_can_be_pickled():
    with pytest.raises(kiln.CompileError, match="missing") as raised:
        kiln.Program(b"\n__global__ void k() { missing(); } // caf\xe9", options=SM90).compile()
    error = pickle.loads(pickle.dumps(raised.value))
    assert "caf\\xe9" in error.log
    assert (error.diagnostics[0].line, error.diagnostics[0].severity) == (2, "error")
    assert any("sm_90" in option for option in error.options)


def test_a_link_error_and_a_stencil_error_have_their_types():
    code = kiln.Program("__device__ void f(); __global__ void k() { f(); }", options=SM90).compile(
        "ltoir"
    )
    with pytest.raises(kiln.LinkError, match=r"f\(\)"):
        kiln.Linker(code, options=kiln.LinkerOptions(arch="sm_90")).link()
    with pytest.raises(kiln.StencilError) as raised:
        kiln.Stencil("\na[0] = u[1] ^ 2")
    assert (raised.value.line, raised.value.column) == (2, 13)


def test_the_cache_counts_logs_and_clears(tmp_path):
    def origin(cache):
        return (
            kiln.Program(SAXPY, options=kiln.ProgramOptions(arch="sm_90", cache=cache))
            .compile()
            .origin
        )

    cache, messages = kiln.Cache(tmp_path, max_wait=1.5), []
    kiln.set_log_level("debug")
    kiln.set_log_handler(lambda level, message: messages.append(message))
    try:
        assert [origin(cache), origin(cache), origin(kiln.Cache(tmp_path))] == [
            "miss",
            "memory",
            "disk",
        ]
    finally:
        kiln.set_log_handler(None)
        kiln.set_log_level("warning")
    assert sum("running NVRTC" in message for message in messages) == 1
    assert cache.counters() == kiln.CacheCounters(1, 0, 0, 1)
    assert cache.usage().entries == 1
    cache.clear()
    assert origin(cache) == "miss"


def test_use_after_close_is_an_error():
    with kiln.Program(SAXPY, options=SM90) as program:
        assert not program.closed
    program.close()
    with pytest.raises(kiln.ClosedError, match=r"this kiln\.Program has been closed"):
        program.compile()


def test_python_runs_during_a_compile():
    options = kiln.ProgramOptions(arch="sm_90", cache=kiln.Cache.none())
    thread = threading.Thread(
        target=kiln.Program("#include <cub/block/block_reduce.cuh>", options=options).compile
    )
    thread.start()
    turns = 0
    while thread.is_alive():
        time.sleep(0.001)
        turns += 1
    assert turns > 10


def test_a_stencil_shows_its_names_and_source():
    stencil = kiln.Stencil("next[0,0] = lambda * u[1,0]; total += u[0,0]")
    assert (sorted(stencil.fields), stencil.outputs) == (["next", "u"], ["next"])
    assert (stencil.rank, stencil.scalars, stencil.reductions) == (2, ["lambda"], ["total"])
    assert "using Real = double;" in stencil.source("float64")
