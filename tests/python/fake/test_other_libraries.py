"""Older PyTorch and CuPy, as stand-ins in a process of their own, and cuda.core's spellings."""

import copy
import os
import pickle
import textwrap
from pathlib import Path

import pytest

import kiln
from helpers import run_python

START = f"""
import ctypes, sys, types
driver = ctypes.CDLL({os.environ.get("KILN_FAKE_DRIVER")!r})
driver.fake_create_stream.restype = driver.fake_launch_stream.restype = ctypes.c_void_p
import kiln
one = kiln.LaunchConfig()
kernel = kiln.Program("__global__ void k(float*) {{}}").get_kernel("k")
"""


def test_pytorch_before_its_exchange_table():
    script = """
        memory = kiln.Buffer(8, "f4")
        class Tensor:
            def __init__(self, requires_grad=False, negative=False):
                self.requires_grad, self.is_neg = requires_grad, lambda: negative
            def is_conj(self): return False
            def detach(self): return Tensor()
            def __dlpack_device__(self): return 2, 0
            def __dlpack__(self, stream):
                assert not self.requires_grad
                return memory.__dlpack__(stream=-1)
        torch = sys.modules["torch"] = types.ModuleType("torch")
        torch.Tensor, torch.cuda = Tensor, types.SimpleNamespace(
            is_initialized=lambda: True,
            current_stream=lambda device: types.SimpleNamespace(cuda_stream=0))
        with kiln.Stream():
            kiln.launch(None, one, kernel, Tensor(requires_grad=True))
        print(driver.fake_count(b"cuStreamWaitEvent"))
        try:
            kiln.launch(None, one, kernel, Tensor(negative=True))
        except kiln.ArgumentError as error:
            print("resolve_neg" in str(error))
    """
    assert run_python(START + textwrap.dedent(script)).split() == ["2", "True"]


def test_cupy_12():
    script = """
        class Stream:
            def __init__(self): self.ptr = driver.fake_create_stream(0)
        current, named = Stream(), Stream()
        cupy = sys.modules["cupy"] = types.ModuleType("cupy")
        cupy.ndarray, cupy.cuda = type("ndarray", (), {}), types.SimpleNamespace(
            get_current_stream=lambda: current, Stream=Stream, ExternalStream=Stream)
        for given, expected in ((None, current), (named, named)):
            kiln.launch(given, one, kernel, None)
            print(driver.fake_launch_stream() == expected.ptr)
    """
    assert run_python(START + textwrap.dedent(script)).split() == ["True", "True"]


def test_a_buffer_is_written_from_another_context_of_its_device(driver):
    home = kiln.Stream()
    other = kiln.Stream.from_handle(driver.library.fake_create_stream(0))
    driver.send("float*", kiln.Buffer(2, "f4", home), stream=other)
    assert driver.waits() == [(other.handle, home.handle)]


def test_a_device_has_cuda_core_s_spellings(driver):
    device = kiln.Device(device_id=1)
    stream = device.create_stream()
    assert (device.device_id, device.default_stream.handle) == (1, 1)
    assert device.default_stream.device == device
    assert device.create_stream(stream) == stream
    assert device.allocate(16).device_id == 1
    buffer = device.allocate(16, stream=stream)
    driver.send("float*", buffer, stream=stream)
    buffer.close(device.default_stream)
    assert buffer.closed
    assert (stream.handle, 1) in driver.waits()
    with pytest.raises(kiln.ArgumentError, match="on device 1, but this is device 0"):
        kiln.Device(0).create_stream(stream)


def test_a_kernel_is_remembered_copied_and_pickled(driver):
    program = kiln.Program("template <class T> __global__ void k(T*) {}")
    kernel = program.get_kernel("k<float>")
    for other in (program.get_kernel("k<float>"), copy.copy(kernel), copy.deepcopy(kernel)):
        assert other == kernel
    assert pickle.loads(pickle.dumps(kernel)) == kernel
    assert driver.count("cuLibraryLoadData") == 1


def test_the_released_spelling_loads_once_too(driver):
    for _ in range(3):
        kiln.Program("__global__ void k() {}").compile().get_kernel("k")
    assert (driver.count("cuLibraryLoadData"), driver.count("cuLibraryUnload")) == (1, 0)


def test_the_golden_pickle_of_a_kernel_opens():
    kernel = pickle.loads((Path(__file__).parents[2] / "data/kernel_v1.pickle").read_bytes())
    assert kernel.name == "scale<float4>"
