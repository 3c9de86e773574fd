import weakref

import numpy as np
import pytest

import kiln
from helpers import ONE, OnlyInterface, eventually, in_use, run_python


def temporary(stream=None):
    array = OnlyInterface(kiln.Buffer(4, "f4", stream))
    return array, weakref.ref(array)


@pytest.mark.parametrize(
    "use",
    [
        lambda stream, x: kiln.launch(
            stream, ONE, kiln.Program("__global__ void k(float*) {}").get_kernel("k"), x
        ),
        lambda stream, x: kiln.copy(stream, x, kiln.Buffer(4, "f4")),
        lambda stream, x: kiln.fill(stream, x, 0),
        lambda stream, x: kiln.Stencil("u[0] = 1").bind(u=x).run(stream),
    ],
)
def test_an_array_lives_until_its_work_is_done_with_no_further_call(driver, use):
    stream = kiln.Stream()
    array, watched = temporary(stream)
    driver.set_busy(stream, True)
    use(stream, array)
    del array
    in_use()
    assert watched() is not None
    driver.set_busy(stream, False)
    assert eventually(lambda: watched() is None)


def test_a_pinned_source_outlasts_its_copy(driver):
    stream, pinned = kiln.Stream(), kiln.empty_pinned(4, "f4")
    watched = weakref.ref(pinned)
    driver.set_busy(stream, True)
    kiln.copy(stream, pinned, kiln.Buffer(4, "f4"))
    del pinned
    assert watched() is not None
    driver.set_busy(stream, False)
    assert eventually(lambda: watched() is None)


def test_another_library_s_graph_keeps_an_array(driver):
    stream = kiln.Stream()
    array, watched = temporary(stream)
    driver.set_capturing(stream, True)
    driver.send("float*", array, stream=stream)
    driver.set_capturing(stream, False)
    del array
    assert in_use() == 16
    driver.library.fake_destroy_graphs()
    assert eventually(lambda: watched() is None)


def test_dropping_a_buffer_keeps_out_of_a_reader_s_capture(driver):
    home, reader = kiln.Stream(), kiln.Stream()
    buffer = kiln.Buffer(4, "f4", home)
    driver.send("const float*", buffer, stream=reader)
    driver.set_capturing(reader, True)
    driver.library.fake_reset()
    buffer.close()
    assert driver.count("cuEventRecord") + driver.count("cuMemFreeAsync") == 0
    driver.set_capturing(reader, False)


@pytest.mark.parametrize(
    "changes", [{"shape": (2, 4)}, {"strides": (4, 16)}, {"typestr": "<i4"}, {"shape": (16,)}]
)
def test_a_bound_array_that_has_changed_is_refused(changes):
    u = OnlyInterface(kiln.Buffer((4, 4), "f4"))
    step = kiln.Stencil("u[0,0] = 1").bind(u=u)
    step.run()
    u.changes = changes
    with pytest.raises(kiln.ArgumentError, match=r"u was float32 of shape .4, 4. and"):
        step.run()


def test_an_update_gives_a_graph_new_arrays_unless_it_fails(driver):
    (first, was_first), (second, was_second) = temporary(), temporary()
    with kiln.Graph.capture() as graph:
        driver.send("float*", first)
    with pytest.raises(kiln.ArgumentError), graph.update():
        driver.send("int*", second)
    del first
    assert was_first() is not None
    with graph.update() as same:
        driver.send("float*", second)
    assert (same.executable, was_first()) == (graph.executable, None)
    second.changes = {"shape": (2, 2)}
    graph.launch()
    second.changes = {"shape": (2,)}
    with pytest.raises(kiln.ArgumentError, match="but is now"):
        graph.launch()
    assert was_second() is second


def test_an_allocator_s_array_is_held_until_the_work_is_done(driver):
    pool, stream = kiln.MemoryPool(), kiln.Stream()
    stock, asked = [OnlyInterface(kiln.Buffer(64))], []
    watched, address = weakref.ref(stock[0]), stock[0].array.handle

    def allocate(size, on):
        asked.append((size, on.handle))
        if not stock:
            raise MemoryError
        return stock.pop()

    pool.set_allocator(allocate)
    try:
        buffer = kiln.Buffer(4, "f4", stream)
        assert asked == [(16, stream.handle)]
        assert driver.send("float*", buffer, stream=stream) == np.uint64(address).tobytes()
        with pytest.raises(kiln.DriverError, match="OUT_OF_MEMORY"):
            kiln.Buffer(4)
        pool.set_allocator(lambda size, on: np.zeros(size, "u1"))
        with pytest.raises(kiln.ArgumentError, match="what the allocator gave must be"):
            kiln.Buffer(4)
    finally:
        pool.set_allocator(None)
    driver.set_busy(stream, True)
    buffer.close()
    assert watched() is not None
    driver.set_busy(stream, False)
    assert eventually(lambda: watched() is None)


def test_a_virtual_target_gives_its_kernel_as_ptx():
    program = kiln.Program("__global__ void k() {}", options=kiln.ProgramOptions(arch="compute_80"))
    assert program.get_kernel("k").module.code.code_type == "ptx"


def test_the_interpreter_waits_for_a_release_on_kiln_s_thread():
    script = """
        import os, ctypes, threading, time
        ctypes.CDLL(os.environ["KILN_FAKE_DRIVER"])
        import kiln
        begun = threading.Event()
        class Slow:
            def __init__(self):
                self.buffer = kiln.Buffer(4, "f4")
                self.__cuda_array_interface__ = self.buffer.__cuda_array_interface__
            def __del__(self):
                begun.set()
                time.sleep(0.2)
                os.write(1, b"released")
        kiln.fill(kiln.Stream(), Slow(), 0)
        begun.wait()
    """
    assert run_python(script) == "released"
