import os
import threading
import weakref

import numpy as np
import pytest

import kiln
from helpers import OnlyInterface, eventually, in_use, run_python

LEGACY = 1


class Foreign:
    def __init__(self, handle):
        self.handle = handle

    def __cuda_stream__(self):
        return 0, self.handle


def test_a_with_block_sets_the_stream_of_its_thread(driver):
    outer, inner, seen = kiln.Stream(), kiln.Stream(), []
    with outer:
        with inner:
            driver.send("")
            assert driver.last_stream() == inner.handle
            thread = threading.Thread(target=lambda: seen.append(kiln.current_stream().handle))
            thread.start()
            thread.join()
        assert kiln.current_stream() == outer
    assert [*seen, kiln.current_stream().handle] == [LEGACY, LEGACY]
    assert not outer.closed


def test_a_foreign_stream_lives_as_long_as_what_uses_it(driver):
    foreign = Foreign(driver.library.fake_create_stream(1))
    watched, wrapped = weakref.ref(foreign), kiln.Stream.wrap(foreign)
    assert wrapped.device == kiln.Device(1)
    assert wrapped == kiln.Stream.from_handle(foreign.handle)
    buffer = kiln.Buffer(4, stream=wrapped)
    del foreign, wrapped
    assert watched() is not None
    buffer.close()
    assert watched() is None
    assert driver.count("cuStreamDestroy") == 0


@pytest.mark.parametrize(
    ("stream", "message"),
    [(0, "from_handle"), ("s", "must have __cuda_stream__"), (Foreign(None), "must give")],
)
def test_what_is_no_stream_is_refused(driver, stream, message):
    with pytest.raises(kiln.ArgumentError, match=message):
        driver.send("", stream=stream)


def test_a_launch_waits_once_for_a_producer_and_never_on_the_host(driver):
    producer, stream = kiln.Stream(), kiln.Stream()
    array = OnlyInterface(kiln.Buffer(2, "f4", producer))
    driver.send("float*, float*", array, array, stream=stream)
    assert driver.waits() == [(stream.handle, producer.handle)]
    driver.send("float*", array, stream=producer)
    assert driver.waits() == []
    assert driver.count("cuStreamSynchronize") + driver.count("cuEventSynchronize") == 0


def test_with_no_stream_given_the_producer_waits_in_turn(driver):
    producer = kiln.Stream()
    driver.send("float*", OnlyInterface(kiln.Buffer(2, "f4", producer)))
    assert driver.waits() == [(LEGACY, producer.handle), (producer.handle, LEGACY)]


def test_reads_of_a_buffer_overlap_and_a_write_waits_for_them(driver):
    home, first, second = kiln.Stream(), kiln.Stream(), kiln.Stream()
    buffer = kiln.Buffer(2, "f4", home)
    for stream in (first, second, first):
        driver.send("const float*", buffer, stream=stream)
    assert driver.waits() == [(first.handle, home.handle), (second.handle, home.handle)]
    driver.send("float*", buffer, stream=first)
    assert set(driver.waits()) == {(first.handle, second.handle), (first.handle, home.handle)}
    driver.send("const float*", buffer, stream=second)
    driver.waits()
    buffer.close()
    assert driver.waits() == [(first.handle, second.handle)]
    assert driver.count("cuMemFreeAsync") == 1


def test_a_graph_keeps_its_arrays_and_waits_for_them_at_each_replay(driver):
    producer, stream = kiln.Stream(), kiln.Stream()
    own = kiln.Buffer(2, "f4", stream)
    array = OnlyInterface(kiln.Buffer(2, "f4", producer))
    watched = weakref.ref(array)
    with kiln.Graph.capture(stream) as graph:
        driver.send("float*, float*", array, own)
        with pytest.raises(kiln.ArgumentError, match="has not ended"):
            graph.launch()
    assert (driver.last_stream(), driver.waits()) == (stream.handle, [])
    del array
    own.close()
    graph.launch(stream)
    assert driver.waits() == [(stream.handle, producer.handle)]
    assert in_use() == 16
    graph.close()
    assert eventually(lambda: in_use() == 0)
    assert watched() is None


def test_a_failed_capture_frees_the_stream(driver):
    stream = kiln.Stream()
    buffer = kiln.Buffer(2, "f4", stream)
    with pytest.raises(kiln.ArgumentError, match="is being captured"), kiln.Graph.capture(stream):
        driver.send("float*", buffer, stream=kiln.Stream())
    assert not stream.is_capturing
    assert kiln.current_stream().handle == LEGACY


def test_copies_and_fill_move_values():
    values = np.arange(6, dtype="f4").reshape(2, 3)
    first, second, back = (
        kiln.Buffer.from_array(values.T),
        kiln.Buffer(6, "f4"),
        kiln.empty_pinned(6, "f4"),
    )
    kiln.copy(None, first, second)
    kiln.copy(None, second, back)
    assert back.tolist() == [0, 3, 1, 4, 2, 5]
    kiln.fill(None, first, 2)
    assert first.to_host().tolist() == [[2, 2]] * 3
    kiln.copy(None, values.tobytes(), second)
    assert kiln.Buffer.from_array(second).to_host().tolist() == [0, 1, 2, 3, 4, 5]
    assert kiln.Buffer.from_array([1, 2]).to_host().tolist() == [1, 2]
    assert kiln.Buffer.from_array(np.array([(1, 2.5)], "i4,f8")).to_host().tolist() == [(1, 2.5)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda to: kiln.copy(None, np.zeros(4, "f4"), to), "neither converts"),
        (lambda to: kiln.copy(None, np.zeros(3, "i4"), to), "neither converts"),
        (lambda to: kiln.copy(None, np.zeros(8, "i4")[::2], to), "source of a copy has the shape"),
        (lambda to: kiln.copy(None, to, bytes(16)), "read-only"),
        (lambda to: kiln.fill(None, to, 1.5), "cannot be stored as int32"),
        (lambda to: kiln.fill(None, np.zeros(2), 1), "host array"),
        (lambda to: kiln.Buffer(-1), "no array has the shape"),
        (lambda to: kiln.Buffer(1, "real"), "dtype cannot be"),
        (lambda to: kiln.Buffer(1, object), "Python objects"),
    ],
)
def test_wrong_use_of_memory_is_refused(call, message):
    with pytest.raises(kiln.ArgumentError, match=message):
        call(kiln.Buffer(4, "i4"))


def test_exported_memory_outlasts_close(driver):
    first, second = kiln.Buffer(4), kiln.Buffer(4)
    capsule = first.__dlpack__()
    assert second.__cuda_array_interface__["stream"] == LEGACY
    first.close()
    second.close()
    with pytest.raises(kiln.ClosedError):
        driver.send("void*", first)
    assert in_use() == 8
    del capsule, second
    assert in_use() == 0


def test_a_driver_error_has_its_code(driver):
    driver.library.fake_fail(b"cuMemAllocFromPoolAsync", 1)
    with pytest.raises(kiln.DriverError, match="cannot allocate") as raised:
        kiln.Buffer(4)
    assert raised.value.code == 1


def test_object_code_loads_one_module(driver):
    code = kiln.Program("__global__ void a() {} __global__ void b() {}").compile()
    assert [code.get_kernel("a"), code.get_kernel("b")] == code.module.kernels
    assert driver.count("cuLibraryLoadData") == 1


def test_a_stencil_takes_names_a_mapping_and_a_box(driver):
    u, v = kiln.Buffer((8, 9), "f4"), kiln.Buffer((8, 8), "f4")
    stencil = kiln.Stencil("stream[0,0] = lambda * self[0,1]")
    with pytest.raises(kiln.ArgumentError, match="shape"):
        stencil({"lambda": 1}, self=u, stream=v)
    with pytest.raises(kiln.ArgumentError, match="self is a host array"):
        stencil({"lambda": 1}, self=np.zeros((8, 8), "f4"), stream=v)
    bound = stencil.with_options(box=kiln.Box((0, 0), (8, 8)))(
        {"lambda": np.float32(1)}, self=u, stream=v
    )
    assert (bound.box, driver.launches()) == (kiln.Box((0, 0), (8, 8)), 1)
    u.close()
    with pytest.raises(kiln.ClosedError):
        bound.run()


LOAD_DRIVER = f"import ctypes; driver = ctypes.CDLL({os.environ.get('KILN_FAKE_DRIVER')!r})"


def test_importing_and_compiling_for_a_target_leave_cuda_alone():
    script = f"""
        {LOAD_DRIVER}
        import kiln
        options = kiln.ProgramOptions(arch="sm_90", cache=kiln.Cache.none())
        code = kiln.Program("__global__ void k() {{}}", options=options).compile("ltoir")
        kiln.Linker(code, options=kiln.LinkerOptions(arch="sm_90")).link()
        kiln.toolkit_info(), kiln.Stencil("a[0] = 1").source(), kiln.LaunchConfig()
        before = driver.fake_count(b"cuInit")
        kiln.Device()
        print(before, driver.fake_count(b"cuInit"))
    """
    assert run_python(script) == "0 1"


def test_the_interpreter_ends_cleanly_with_everything_alive():
    script = f"""
        {LOAD_DRIVER}
        import kiln
        class Foreign:
            stream = kiln.Stream()
            def __cuda_stream__(self):
                return self.stream.__cuda_stream__()
        stream = kiln.Stream.wrap(Foreign()).__enter__()
        buffer = kiln.Buffer(4, "f4")
        buffer.cycle, capsule, pinned = buffer, buffer.__dlpack__(), kiln.empty_pinned(4)
        with kiln.Graph.capture() as graph:
            bound = kiln.Stencil("a[0] = 1; total += 1")(a=buffer)
        unfinished = kiln.Graph.capture()
        unfinished.__enter__()
        print("done")
    """
    assert run_python(script) == "done"
