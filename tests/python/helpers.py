import functools
import gc
import subprocess
import sys
import textwrap
import time

import kiln

SM90 = kiln.ProgramOptions(arch="sm_90")
ONE = kiln.LaunchConfig()
PRELUDE = """
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <kiln/strided_view.cuh>
struct Particle { float x, y; int id; };
struct alignas(64) CUtensorMap { unsigned long long opaque[16]; };
namespace c10 { struct Half { short bits; }; struct BFloat16 { short bits; }; }
"""


@functools.cache
def compiled(source, arch="sm_90"):
    return kiln.Program(PRELUDE + source, options=kiln.ProgramOptions(arch=arch)).compile()


def run_python(script, **options):
    """Gives what the script prints, which must end cleanly and in silence."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script)],
        capture_output=True,
        text=True,
        timeout=120,
        **options,
    )
    assert (done.returncode, done.stderr) == (0, ""), f"{done.returncode}: {done.stderr}"
    return done.stdout.strip()


def eventually(condition):
    """Whether it comes to hold within some seconds."""
    deadline = time.monotonic() + 10
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.005)
    return condition()


def in_use():
    """The bytes of the pool that something still holds."""
    gc.collect()
    kiln.MemoryPool().trim()
    return kiln.MemoryPool().used


class OnlyDLPack:
    """Hides all of an array but one protocol."""

    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


class OnlyInterface:
    def __init__(self, array, **changes):
        self.array = array
        self.changes = changes

    @property
    def __cuda_array_interface__(self):
        return self.array.__cuda_array_interface__ | self.changes
