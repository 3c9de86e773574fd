import ctypes
import struct

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import kiln
import kiln.jax
from helpers import ONE
from kiln import _kiln

FEED = {"previous": "u", "u": "next"}
Function = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)
Words = ctypes.c_void_p * 11  # Of XLA's table of functions, the last of which gives the stream.


@pytest.fixture(autouse=True, scope="module")
def _handlers_on_the_cpu():
    """XLA's CPU has no streams, so Kiln's handlers get a table that gives the default one."""
    address_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    give_stream = Function(lambda query: None)

    def through(handler):
        def call(address):
            frame = (ctypes.c_void_p * 3).from_address(address)
            if frame[2] is None:
                return handler(address)
            own, table = frame[2], Words(*Words.from_address(frame[2]))
            table[10], frame[2] = ctypes.cast(give_stream, ctypes.c_void_p), ctypes.addressof(table)
            error, frame[2] = handler(address), own
            return error

        return Function(call)

    kept = []
    for name, can_be_captured in (("kiln_launch", True), ("kiln_steps", False)):
        kept.append(through(Function(address_in(_kiln.xla_handler(can_be_captured), None))))
        jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(kept[-1]), platform="cpu")
    return kept


def count_launches(driver, work):
    driver.fake_reset()
    result = jax.block_until_ready(work())
    return result, driver.fake_count(b"cuLaunchKernel") + driver.fake_count(b"cuLaunchKernelEx")


def test_the_kernel_gets_its_numbers_and_the_result_s_memory(driver, saxpy):
    x, y = jnp.arange(4.0), jnp.ones(4)
    driver.fake_argument.restype = ctypes.c_void_p
    driver.fake_expect_sizes((ctypes.c_size_t * 4)(4, 8, 8, 4), ctypes.c_size_t(4))
    out = jax.jit(lambda x, y: kiln.jax.launch(ONE, saxpy, 2.5, x, y, 4))(x, y).block_until_ready()
    driver.fake_expect_sizes(None, ctypes.c_size_t(0))
    sent = [
        ctypes.string_at(driver.fake_argument(ctypes.c_size_t(i)), n)
        for i, n in enumerate((4, 8, 8, 4))
    ]
    addresses = x.unsafe_buffer_pointer(), out.unsafe_buffer_pointer()
    assert b"".join(sent) == struct.pack("<fQQi", 2.5, *addresses, 4)
    assert out.tolist() == y.tolist()  # It began as a copy, and the stand-in runs no kernel.
    assert out.unsafe_buffer_pointer() != y.unsafe_buffer_pointer()


def test_a_launch_goes_through_scan_and_vmap(driver, saxpy):
    def step(y, x):
        return kiln.jax.launch(ONE, saxpy, 1.0, x, y, 4), None

    def fresh(x):
        return kiln.jax.launch(ONE, saxpy, 1.0, x, jax.ShapeDtypeStruct((4,), "float32"), 4)

    rows = jnp.ones((5, 4))
    assert count_launches(driver, lambda: jax.lax.scan(step, rows[0], rows))[1] == 5
    out, count = count_launches(driver, lambda: jax.jit(jax.vmap(fresh))(rows))
    assert (out.shape, count) == ((5, 4), 5)


def test_a_launch_is_checked_while_it_is_traced(saxpy):
    x = jnp.ones(4)
    for message, function in {
        "argument 2 is an int32 array": lambda n: kiln.jax.launch(
            ONE, saxpy, 1.0, x.astype(int), x, 4
        ),
        "argument 4 is traced": lambda n: kiln.jax.launch(ONE, saxpy, 1.0, x, x, n),
        "no stream": lambda n: kiln.jax.launch(None, ONE, saxpy, 1.0, x, x, 4),
        "takes 4 arguments": lambda n: kiln.jax.launch(ONE, saxpy, 1.0, x, x),
        "does not write it": lambda n: kiln.jax.launch(
            ONE, saxpy, 1.0, jax.ShapeDtypeStruct((4,), "f4"), x, 4
        ),
    }.items():
        with pytest.raises(kiln.ArgumentError, match=message):
            jax.jit(function).trace(4)


def test_equal_calls_lower_to_equal_text(saxpy):
    def text(factor):
        function = jax.jit(lambda x: kiln.jax.launch(ONE, saxpy, factor, x, x, 4))
        return function.trace(jnp.ones(4)).lower(lowering_platforms=("cuda",)).as_text()

    assert text(1.0) == text(1.0) != text(2.0)


def test_code_that_this_process_has_not_traced_is_refused():
    call = jax.ffi.ffi_call("kiln_launch", jax.ShapeDtypeStruct((4,), "float32"))
    with pytest.raises(Exception, match="has not traced that call"):
        call(key=np.int64(1)).block_until_ready()


def shot(wave, m, dt, **options):
    points = np.ones((3, 2), "float32")
    arguments = {
        "m": m,
        "dt": dt,
        "sources": points[:1],
        "receivers": points,
        "wavelet": jnp.ones(9),
    }
    arguments["u"] = jax.ShapeDtypeStruct(m.shape, m.dtype)
    return kiln.jax.apply(wave, arguments, steps=9, feed=FEED, **options)


def test_apply_and_its_gradient_run_under_jit(driver, wave):
    m = jnp.ones((20, 32))
    out, forward = count_launches(driver, lambda: jax.jit(lambda m: shot(wave, m, 0.1))(m))
    shapes = {name: each.shape for name, each in out.items()}
    assert shapes == {"u": (20, 32), "previous": (20, 32), "traces": (9, 3), "energy": ()}
    gradient = jax.jit(jax.grad(lambda m, dt: shot(wave, m, dt)["traces"].sum(), (0, 1)))
    (by_m, by_dt), both = count_launches(driver, lambda: gradient(m, 0.1))
    assert (by_m.shape, by_dt.shape) == (m.shape, ())
    assert both > 2 * forward > 0


def test_too_little_memory_is_refused_while_jax_traces(wave):
    gradient = jax.grad(lambda m: shot(wave, m, 0.1, memory=100)["energy"])
    with pytest.raises(kiln.ArgumentError, match="the least that would do"):
        jax.jit(gradient).trace(jnp.ones((20, 32)))
