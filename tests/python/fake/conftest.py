"""These tests run against tests/fake_driver, in a process of their own."""

import ctypes
import gc
import os

import pytest

import kiln
from helpers import ONE, compiled, eventually


class Driver:
    def __init__(self, path):
        self.library = ctypes.CDLL(path)
        for name in ("fake_create_stream", "fake_launch_stream", "fake_argument"):
            getattr(self.library, name).restype = ctypes.c_void_p
        self.library.fake_take_wait.restype = ctypes.c_bool

    def count(self, name):
        return self.library.fake_count(name.encode())

    def launches(self):
        return self.count("cuLaunchKernel") + self.count("cuLaunchKernelEx")

    def live_objects(self):
        """Once Kiln has released all that it has kept or put off."""
        gc.collect()
        kiln.set_kept_code_max_size(0)
        for device in (0, 1):
            kiln.MemoryPool(device).trim()
        kiln.set_kept_code_max_size(256 << 20)
        return self.library.fake_live_objects()

    def set_busy(self, stream, busy):
        self.library.fake_set_busy(ctypes.c_void_p(stream.handle), busy)

    def set_capturing(self, stream, capturing):
        self.library.fake_set_capturing(ctypes.c_void_p(stream.handle), capturing)

    def send(self, parameters, *arguments, stream=None):
        """Launches a kernel with these parameters, and gives the bytes that the driver got."""
        headers = "".join(
            f"#include <cuda_{n}.h>\n" for n in ("fp4", "fp6", "fp8") if n in parameters
        )
        kernel = kiln.Module(compiled(f"{headers}__global__ void k({parameters}) {{}}")).get_kernel(
            "k"
        )
        sizes = [parameter.type.size for parameter in kernel.info.parameters]
        return self.received(sizes, lambda: kiln.launch(stream, ONE, kernel, *arguments))

    def received(self, sizes, launch):
        self.library.fake_expect_sizes(
            (ctypes.c_size_t * len(sizes))(*sizes), ctypes.c_size_t(len(sizes))
        )
        try:
            launch()
        finally:
            self.library.fake_expect_sizes(None, ctypes.c_size_t(0))
        return b"".join(
            ctypes.string_at(self.library.fake_argument(ctypes.c_size_t(i)), size)
            for i, size in enumerate(sizes)
        )

    def last_stream(self):
        return self.library.fake_launch_stream()

    def waits(self):
        """The pairs of a waiting and an awaited stream, since the last call."""
        pairs, waiting, awaited = [], ctypes.c_void_p(), ctypes.c_void_p()
        while self.library.fake_take_wait(ctypes.byref(waiting), ctypes.byref(awaited)):
            pairs.append((waiting.value, awaited.value))
        return pairs


@pytest.fixture(autouse=True)
def driver():
    if "KILN_FAKE_DRIVER" not in os.environ:
        pytest.skip("needs the stand-in for the driver: run scripts/test -L fake")
    fake = Driver(os.environ["KILN_FAKE_DRIVER"])
    assert kiln.Device(1).name == "Fake GPU 1"
    live = fake.live_objects()
    fake.library.fake_reset()
    yield fake
    fake.library.fake_destroy_graphs()
    assert eventually(lambda: fake.live_objects() <= live)
