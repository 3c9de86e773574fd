import asyncio
import concurrent.futures
from pathlib import Path

import pytest

import kiln
from helpers import run_python

ENDLESS = (Path(__file__).parents[2] / "data/endless.cu").read_text()
OPTIONS = kiln.ProgramOptions(arch="sm_90", cache=kiln.Cache.none())


def program(source):
    return kiln.Program(source, options=OPTIONS)


def small(number):
    return program(f"__global__ void k{number}(int* x) {{ *x = {number}; }}")


def test_a_batch_gives_standard_futures_and_reports_progress(capfd):
    template = program("template <class T> __global__ void k(T*) {}")
    seen = []
    with kiln.CompileService(2) as service:
        futures = service.submit(
            [small(1), kiln.Job(template, "ptx", ["k<float>"]), program("oops")],
            on_progress=seen.append,
        )
        assert set(concurrent.futures.as_completed(futures)) == set(futures)
    assert futures[0].result() == small(1).compile()
    assert futures[1].result().kernels[0].name == "k<float>"
    assert isinstance(futures[2].exception(), kiln.CompileError)
    assert futures[2].exception().diagnostics[0].line == 1
    assert [(each.done, each.total) for each in seen] == [(1, 3), (2, 3), (3, 3)]
    assert seen[-1].failed == 1
    assert service.counters() == kiln.ServiceCounters(submitted=3, shared=0, runs=3, workers=0)
    assert capfd.readouterr().err == ""  # The wheel has its helper.
    with pytest.raises(kiln.ClosedError):
        service.compile(small(1))


def test_a_callback_can_link_and_asyncio_can_await():
    links = []
    options = kiln.LinkerOptions(arch="sm_90")
    with kiln.CompileService() as service:
        service.compile(small(2), "ltoir").add_done_callback(
            lambda done: links.append(service.link(kiln.Linker(done.result(), options=options)))
        )
    assert links[0].result().kernels[0].name == "k2"

    async def main():
        return await asyncio.wrap_future(kiln.CompileService().compile(small(3)))

    assert asyncio.run(main()).kernels[0].name == "k3"


def test_jobs_can_be_cancelled_and_limited():
    with kiln.CompileService(1) as service:
        limited = service.compile(program(ENDLESS), time_limit=0.3)
        cancelled = service.compile(program(ENDLESS + " "))
        with pytest.raises(kiln.TimeLimitError, match=r"0\.3 s"):
            limited.result()
        assert cancelled.cancel()
        assert concurrent.futures.wait([cancelled]).done == {cancelled}
        with pytest.raises(concurrent.futures.CancelledError):
            cancelled.result()
        assert not limited.cancel()


def test_an_exception_in_the_block_cancels_the_rest():
    service = kiln.CompileService()
    future = service.compile(program(ENDLESS))
    with pytest.raises(KeyError), service:
        raise KeyError
    assert future.cancelled()


def test_wrong_calls_are_explained():
    service = kiln.CompileService()
    with pytest.raises(kiln.ArgumentError, match="Program or a Linker"):
        service.submit(["__global__ void k() {}"])
    with pytest.raises(kiln.ArgumentError, match="list of jobs"):
        service.submit(small(1))
    with pytest.raises(kiln.ArgumentError, match="time_limit"):
        service.compile(small(1), time_limit=-1)
    with pytest.raises(kiln.ArgumentError, match="max_workers"):
        kiln.CompileService(-1)


@pytest.mark.parametrize("ending", ["", "os._exit(0)"])
def test_the_interpreter_can_end_with_jobs_running(ending):
    script = f"""
        import kiln, os, time
        program = kiln.Program({ENDLESS!r}, options=kiln.ProgramOptions(arch="sm_90"))
        kiln.CompileService().compile(program).add_done_callback(lambda done: None)
        time.sleep(0.5)
        print("ended", flush=True)
        {ending}
        """
    assert run_python(script) == "ended"


def test_a_cache_can_be_exported_and_given_a_server(tmp_path):
    first, second = kiln.Cache(tmp_path / "first"), kiln.Cache(tmp_path / "second", remote="")

    def build(cache):
        options = kiln.ProgramOptions(arch="sm_90", cache=cache)
        return kiln.Program("__global__ void k() {}", options=options).compile()

    build(first)
    assert first.export_to(tmp_path / "warm") == second.import_from(tmp_path / "warm") == 1
    assert build(second).origin == "disk"
    with pytest.raises(kiln.ArgumentError, match="port"):
        kiln.Cache(remote="redis://127.0.0.1:0")
