import ctypes
import enum
import fractions
import struct

import numpy as np
import pytest

import kiln
from helpers import OnlyDLPack, OnlyInterface

RECORD = np.dtype([("x", "f4"), ("y", "f4"), ("id", "i4")])


class Particle(ctypes.Structure):
    _fields_ = (("x", ctypes.c_float), ("y", ctypes.c_float), ("id", ctypes.c_int))


@pytest.mark.parametrize(
    ("parameter", "value", "expected"),
    [
        ("float", 2.5, struct.pack("f", 2.5)),
        ("float", 3, struct.pack("f", 3)),
        ("float", np.float64(0.1), struct.pack("f", 0.1)),
        ("float", np.array(1.5, "f2"), struct.pack("f", 1.5)),
        ("float", float("inf"), struct.pack("f", float("inf"))),
        ("float", fractions.Fraction(1, 4), struct.pack("f", 0.25)),
        ("double", np.float32(0.5), struct.pack("d", 0.5)),
        ("double", 2**70, struct.pack("d", 2**70)),
        ("__half", 0.1, struct.pack("e", 0.1)),
        ("__nv_bfloat16", 1.5, b"\xc0\x3f"),
        ("int", np.uint8(200), struct.pack("i", 200)),
        ("int", ctypes.c_short(-2), struct.pack("i", -2)),
        ("int", enum.IntEnum("Kind", "A B").B, struct.pack("i", 2)),
        ("int", -(2**31), struct.pack("i", -(2**31))),
        ("float", np.float32(0.1), struct.pack("f", 0.1)),
        ("short", np.int16(-3), struct.pack("h", -3)),
        ("unsigned char", 255, b"\xff"),
        ("double", 0.1, struct.pack("d", 0.1)),
        ("bool", np.True_, b"\x01"),
        ("unsigned long", 2**64 - 1, b"\xff" * 8),
        ("float2", 1 + 2j, struct.pack("2f", 1, 2)),
        ("double2", np.complex64(1 + 2j), struct.pack("2d", 1, 2)),
        ("float3", np.array([1, 2, 3], "f4"), struct.pack("3f", 1, 2, 3)),
        ("Particle", Particle(1, 2, 3), struct.pack("2fi", 1, 2, 3)),
        ("Particle", np.array([(1, 2, 3)], RECORD)[0], struct.pack("2fi", 1, 2, 3)),
        ("Particle", np.array((1, 2, 3), RECORD), struct.pack("2fi", 1, 2, 3)),
        ("float*", 4096, struct.pack("P", 4096)),
        ("float*", np.uint64(4096), struct.pack("P", 4096)),
        ("float*", ctypes.c_void_p(4096), struct.pack("P", 4096)),
        ("float*", None, bytes(8)),
    ],
)
def test_a_value_becomes_the_declared_type(driver, parameter, value, expected):
    assert driver.send(parameter, value) == expected


@pytest.mark.parametrize(
    ("parameter", "value", "message"),
    [
        ("int", 2.5, "round it"),
        ("int", np.float32(2), "round it"),
        ("int", 2**31, "holds -2147483648 to 2147483647"),
        ("unsigned", np.int8(-1), "holds 0 to"),
        ("short", -32769, "holds -32768"),
        ("unsigned char", 256, "holds 0 to 255"),
        ("unsigned long", -1, "holds 0 to"),
        ("long", 2**64, "out of the range"),
        ("float", 1e39, "too large for float"),
        ("__half", np.int32(70000), "too large for __half"),
        ("float", 1j, "complex"),
        ("float", "2.5", "must be a number"),
        ("float", None, "parameter is float"),
        ("float*", -1, "out of the range"),
        ("float*", 1.0, "parameter is float\\*"),
        ("float*", True, "parameter is float\\*"),
        ("float*", [1.0], "must be a number"),
        ("float*", np.zeros(2, "f4"), r"argument 1 \(p\) is a host array"),
        ("float*", np.array(7), "is a host array"),
        ("float*", OnlyDLPack(np.zeros(2, "f4")), "is a host array"),
        ("kiln::StridedView<float, 1>", np.zeros(6, "f4"), "is a host array"),
        ("Particle", np.zeros(1, "f4,f4")[0], "of 12 bytes"),
    ],
)
def test_a_wrong_value_is_refused(driver, parameter, value, message):
    with pytest.raises(kiln.ArgumentError, match=message):
        driver.send(f"{parameter} p", value)


def test_a_wrong_count_is_refused(driver):
    with pytest.raises(kiln.ArgumentError, match="takes 2 arguments, but was given 1"):
        driver.send("int, int", 1)


@pytest.mark.parametrize("wrap", [lambda array: array, OnlyDLPack, OnlyInterface])
def test_an_array_is_checked_against_its_parameter(driver, wrap):
    for parameter, dtype in [
        ("float", "f4"),
        ("__half", "f2"),
        ("bool", "?"),
        ("long", "i8"),
        ("float2", "c8"),
        ("void", "f8"),
    ]:
        buffer = kiln.Buffer((2, 3), dtype)
        assert driver.send(f"{parameter}*", wrap(buffer)) == struct.pack("P", buffer.handle)
    assert driver.send("float*", wrap(kiln.Buffer((0, 3), "f4"))) == bytes(8)
    with pytest.raises(
        kiln.ArgumentError, match="is a float64 array, but the parameter is const float"
    ):
        driver.send("const float*", wrap(kiln.Buffer(2, "f8")))
    with pytest.raises(kiln.ArgumentError, match="is a complex64 array"):
        driver.send("int2*", wrap(kiln.Buffer(2, "c8")))


def test_bfloat16_and_records_go_through_the_protocol_that_has_them(driver):
    halves, records = kiln.Buffer(2, "bfloat16"), kiln.Buffer(2, RECORD)
    assert driver.send(
        "__nv_bfloat16*, Particle*", OnlyDLPack(halves), OnlyInterface(records)
    ) == struct.pack("2P", halves.handle, records.handle)
    assert not hasattr(halves, "__cuda_array_interface__")
    with pytest.raises(kiln.ArgumentError, match="is a bfloat16 array"):
        driver.send("__half*", halves)


def test_a_read_only_array_goes_only_to_const(driver):
    buffer = kiln.Buffer(2, "f4")
    frozen = OnlyInterface(buffer, data=(buffer.handle, True))
    assert driver.send("const float*", frozen) == struct.pack("P", buffer.handle)
    for use in (lambda: driver.send("float*", frozen), lambda: kiln.fill(None, frozen, 0)):
        with pytest.raises(kiln.ArgumentError, match="read-only"):
            use()


def test_a_strided_array_goes_only_to_a_view(driver):
    buffer = kiln.Buffer(24, "f4")
    view = OnlyInterface(buffer, shape=(3, 2), strides=(32, -8), data=(buffer.handle + 8, False))
    assert driver.send("kiln::StridedView<float, 2>", view) == struct.pack(
        "P4q", buffer.handle + 8, 3, 2, 8, -2
    )
    with pytest.raises(kiln.ArgumentError, match="only a contiguous array"):
        driver.send("float*", view)


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int * 2),
        ("rank", ctypes.c_int),
        ("type", ctypes.c_uint32),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
    )


class OldProducer:
    """Three floats, with a byte offset, from before DLPack had versions."""

    def __init__(self, strides):
        self.tensor = Tensor(4096, (2, 0), 1, 0x00012002, (ctypes.c_int64 * 1)(3), strides, 16)

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, stream):
        self.stream = stream
        make = ctypes.PYFUNCTYPE(
            ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
        )
        return make(("PyCapsule_New", ctypes.pythonapi))(
            ctypes.addressof(self.tensor), b"dltensor", None
        )


@pytest.mark.parametrize(("given", "stride"), [(None, 1), (-1, -1), (2**62 - 2, -2)])
def test_dlpack_offsets_and_strides(driver, given, stride):
    producer, stream = OldProducer(given and (ctypes.c_int64 * 1)(given)), kiln.Stream()
    assert driver.send("kiln::StridedView<float, 1>", producer, stream=stream) == struct.pack(
        "P2q", 4112, 3, stride
    )
    assert producer.stream == stream.handle


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"typestr": ">f4"}, "little-endian"),
        ({"strides": (6,)}, "not whole elements"),
        ({"strides": (4, 4)}, "cannot have the strides"),
        ({"stream": 0}, "forbids"),
        ({"mask": True}, "masked"),
        ({"data": None}, "without 'data'"),
        ({"shape": (-1,)}, "no array has the shape"),
    ],
)
def test_a_faulty_interface_is_refused(driver, changes, message):
    with pytest.raises(kiln.ArgumentError, match=message):
        driver.send("float*", OnlyInterface(kiln.Buffer(2, "f4"), **changes))


def test_an_array_must_be_on_the_device_of_the_stream(driver):
    other = kiln.Stream(1)
    buffer = kiln.Buffer(2, "f4", other)
    with pytest.raises(kiln.ArgumentError, match="on device 1, but the stream is on device 0"):
        driver.send("float*", buffer, stream=kiln.Stream(0))
    with other, kiln.Stream(0):
        driver.send("float*", buffer)
    assert driver.last_stream() == other.handle
