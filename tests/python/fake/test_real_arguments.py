"""What kernels are really given, and what would fault."""

import ctypes
import struct

import numpy as np
import pytest

import kiln
from helpers import OnlyDLPack, OnlyInterface


def word(buffer, offset=0):
    return struct.pack("P", buffer.handle + offset)


@pytest.mark.parametrize(
    ("parameter", "dtype"),
    [
        ("float4", "f4"),
        ("__half2", "f2"),
        ("__nv_bfloat162", "bfloat16"),
        ("uchar3", "u1"),
        ("c10::Half", "f2"),
        ("c10::BFloat16", "bfloat16"),
        ("float*", "u8"),
        ("void*", "i8"),
        ("__nv_fp8_e4m3", "float8_e4m3fn"),
        ("__nv_fp8x2_e5m2", "float8_e5m2"),
    ],
)
def test_numbers_go_to_the_types_that_hold_them(driver, parameter, dtype):
    buffer = kiln.Buffer((2, 6), dtype)
    for given in (buffer, OnlyDLPack(buffer)):
        assert driver.send(f"{parameter}*", given) == word(buffer)
        with pytest.raises(kiln.ArgumentError, match=r"reinterpret\(array\)"):
            driver.send("double2*", given)
        assert driver.send("double2*", kiln.reinterpret(given)) == word(buffer)


def test_fp4_fp6_and_scales(driver):
    if kiln.toolkit_info().nvrtc.version < (12, 8):
        pytest.skip("needs CUDA 12.8")
    for parameter, dtype in [
        ("__nv_fp4_e2m1", "float4_e2m1fn"),
        ("__nv_fp4x2_e2m1", "float4_e2m1fn_x2"),
        ("__nv_fp4x4_e2m1", "float4_e2m1fn_x2"),
        ("__nv_fp6_e2m3", "float6_e2m3fn"),
        ("__nv_fp6x2_e3m2", "float6_e3m2fn"),
        ("__nv_fp8_e8m0", "float8_e8m0fnu"),
    ]:
        buffer = kiln.Buffer(4, dtype)
        assert driver.send(f"{parameter}*", buffer) == word(buffer)
        with pytest.raises(kiln.ArgumentError, match=dtype):
            driver.send("__nv_fp8_e4m3*", buffer)
    pairs = kiln.Buffer(4, "float4_e2m1fn_x2")
    assert kiln.Buffer.from_array(OnlyDLPack(pairs)).dtype == pairs.dtype
    with pytest.raises(kiln.ArgumentError, match="reinterpret"):
        driver.send("__nv_fp4_e2m1*", OnlyDLPack(pairs))


def test_a_buffer_with_no_type_goes_anywhere_and_one_of_bytes_does_not(driver):
    raw = kiln.Buffer(16)
    assert raw.dtype == np.uint8
    assert driver.send("float*", raw) == driver.send("Particle*, Particle", raw, bytes(12))[:8]
    kiln.copy(None, np.ones(4, "f4"), raw)
    assert raw.to_host().view("f4").tolist() == [1] * 4
    with pytest.raises(kiln.ArgumentError, match="uint8 array"):
        driver.send("float*", kiln.Buffer(16, "uint8"))


def test_pinned_memory_is_checked_as_any_array(driver):
    pinned = kiln.empty_pinned((2, 2), "f4")
    assert driver.send("float*", pinned[1]) == struct.pack("P", pinned.ctypes.data + 8)
    with pytest.raises(kiln.ArgumentError, match="float32 array"):
        driver.send("int*", pinned)
    with pytest.raises(kiln.ArgumentError, match="not pinned"):
        driver.send("float*", pinned.copy())


def test_reinterpret_keeps_the_other_checks_and_the_order(driver):
    producer, stream = kiln.Stream(), kiln.Stream()
    buffer = kiln.Buffer(8, "f4", producer)

    def send(**changes):
        given = kiln.reinterpret(OnlyInterface(buffer, **changes))
        return driver.send("int2*", given, stream=stream)

    assert send(shape=(2, 4), strides=(4, 8)) == word(buffer)
    assert driver.waits() == [(stream.handle, producer.handle)]
    for changes, message in [
        ({"shape": (4,), "strides": (8,)}, "fill a run"),
        ({"data": (buffer.handle, True)}, "read-only"),
        ({"data": (buffer.handle + 4, False)}, "aligned to 8"),
        ({"data": (0, False)}, "no memory"),
    ]:
        with pytest.raises(kiln.ArgumentError, match=message):
            send(**changes)
    with pytest.raises(kiln.ArgumentError, match="must be an array"):
        kiln.reinterpret(3)


def test_no_call_takes_elements_with_no_memory(driver):
    ghost, real = OnlyInterface(kiln.Buffer(4, "f4"), data=(0, False)), kiln.Buffer(4, "f4")
    for call in (
        lambda: driver.send("float*", ghost),
        lambda: kiln.copy(None, ghost, real),
        lambda: kiln.fill(None, ghost, 0),
        lambda: kiln.TensorMap(ghost, 4),
    ):
        with pytest.raises(kiln.ArgumentError, match="no memory"):
            call()


def test_a_vector_value_takes_only_its_own_numbers(driver):
    for parameter, value in [
        ("double3", np.array([1, 2, 3])),
        ("float2", np.array([1.0])),
        ("int2", np.array([1j], "c8")),
        ("float2", (ctypes.c_int * 2)(1, 2)),
        ("int3", np.array((1, 2, 3), "f,f,f")[()]),
    ]:
        with pytest.raises(kiln.ArgumentError, match=f"numbers, but the parameter is {parameter}"):
            driver.send(parameter, value)
    for parameter, value in [
        ("dim3", np.array([1, 2, 3], "i4")),
        ("float2", struct.pack("2f", 1, 2)),
        ("float2", np.array([1j], "c8")),
        ("Particle", np.array([1, 2, 3], "i4")),
        ("float3", np.array((1, 2, 3), "f,f,f")),
        ("float2", np.array((1, 2), [("x", "f4"), ("i>d", "i4")])),
    ]:
        assert driver.send(parameter, value) == bytes(value)
    assert driver.send("float2", np.int64(3)) == struct.pack("2f", 3, 0)
    for value in (np.array([1, 2, 3], ">i4"), np.array((1, 2, 3), "f,f,>i4")[()]):
        with pytest.raises(kiln.ArgumentError, match="big-endian"):
            driver.send("Particle", value)
    assert driver.send("c10::Half", 0.1) == struct.pack("e", 0.1)
    with pytest.raises(kiln.ArgumentError, match="too large"):
        driver.send("c10::Half", 1e5)


def test_a_tensor_map_is_checked_and_orders_its_array(driver):
    producer, stream = kiln.Stream(), kiln.Stream()
    buffer = kiln.Buffer((4, 16), "f4", producer)
    given = OnlyInterface(buffer)
    tiles = kiln.TensorMap(given, (2, 4))
    assert driver.send("CUtensorMap", tiles, stream=stream)[:8] == word(buffer)
    assert driver.waits() == [(stream.handle, producer.handle)]
    with pytest.raises(kiln.ArgumentError, match="CUtensorMap of 128 bytes"):
        driver.send("float*", tiles)
    with pytest.raises(kiln.ArgumentError, match="multiple of 16"):
        kiln.TensorMap(buffer, (2, 3))
    given.changes["shape"] = (2, 16)
    with pytest.raises(kiln.ArgumentError, match="but is now"):
        driver.send("CUtensorMap", tiles)
