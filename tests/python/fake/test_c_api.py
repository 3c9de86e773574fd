"""The wheel's C library through ctypes, as a language with no C compiler would call it."""

import ctypes
import re
import struct
import subprocess

import pytest

import kiln
from docs import ROOT

LIBRARY = kiln.include_path().parent / "lib/libkiln_c.so.1"
SIGNED, UNSIGNED, REAL, ARRAY, CONST_ARRAY, STRUCT = range(1, 7)
INT32, FLOAT32 = 4, 12
SOURCE = b"""struct Pair { int a, b; };
__global__ void k(float a, const float* x, float* y, short n, Pair pair) {}"""


def argument(kind, value, element=0, size=0):
    return struct.pack(
        "ii" + {SIGNED: "q", REAL: "d"}.get(kind, "Q") + "N", kind, element, value, size
    )


@pytest.fixture
def api():
    library = ctypes.CDLL(str(LIBRARY))
    library.kiln_error_message.restype = ctypes.c_char_p
    return library


def test_it_exports_just_what_the_header_declares_and_the_list_has():
    listing = subprocess.check_output(["nm", "-D", "--defined-only", "-j", LIBRARY], text=True)
    header = (kiln.include_path() / "kiln/kiln.h").read_text()
    declared = re.findall(r"^(?!static|typedef)[a-z][\w *]*?\b(kiln_\w+)\(", header, re.MULTILINE)
    listed = re.findall(r"(kiln_\w+);", (ROOT / "cmake/c_symbols.map").read_text())
    assert sorted(listing.split()) == sorted(declared) == sorted(listed)


def test_a_launch_is_checked_and_converted(driver, api):
    program, kernel = ctypes.c_void_p(), ctypes.c_void_p()
    assert api.kiln_program_create(SOURCE, None, ctypes.byref(program)) == 0
    assert api.kiln_program_kernel(program, b"k", ctypes.byref(kernel)) == 0
    api.kiln_program_release(program)
    stream, pair = kiln.Stream(), (ctypes.c_int * 2)(5, 6)
    good = [
        argument(SIGNED, 2),
        argument(CONST_ARRAY, 256, FLOAT32),
        argument(ARRAY, 512),
        argument(UNSIGNED, 7),
        argument(STRUCT, ctypes.addressof(pair), size=8),
    ]

    def launch(arguments):
        config = struct.pack("N10IN", 56, 1, 0, 0, 32, 0, 0, 0, 0, 0, 0, 0)
        count = ctypes.c_size_t(len(arguments))
        on = ctypes.c_void_p(stream.handle)
        return api.kiln_launch(on, config, kernel, b"".join(arguments), count)

    sent = driver.received([4, 8, 8, 2, 8], lambda: launch(good))
    assert driver.last_stream() == stream.handle
    assert sent == struct.pack("=fQQh2i", 2, 256, 512, 7, 5, 6)
    for index, wrong, message in [
        (1, argument(ARRAY, 256, INT32), "argument 2 is .*int"),
        (1, argument(ARRAY, 257, FLOAT32), "aligned"),
        (1, argument(ARRAY, 256, 99), "argument 2 has an element"),
        (2, argument(CONST_ARRAY, 512, FLOAT32), "argument 3"),
        (3, argument(REAL, 1.5), "argument 4"),
        (3, argument(SIGNED, 1 << 20), "argument 4"),
        (3, argument(0, 0), "argument 4 has no kind"),
        (4, argument(STRUCT, ctypes.addressof(pair), size=4), "argument 5"),
    ]:
        assert launch([*good[:index], wrong, *good[index + 1 :]]) == 1
        assert re.search(message, api.kiln_error_message().decode())
    assert launch(good * 5) == 1
    assert b"25" in api.kiln_error_message()
    api.kiln_kernel_release(kernel)
