"""Ctrl-C and forks, once CUDA is in use. Each test is a process of its own."""

import pytest

from helpers import run_python


@pytest.mark.parametrize(
    "wait",
    [
        "step.iterate(10**9, feed)",
        "step.iterate(10**9, feed, plan=kiln.LoopPlan('graph'))",
        "spin(); stream.synchronize()",
        "spin(); kiln.Event(stream).synchronize()",
        "spin(); u.to_host()",
    ],
)
def test_ctrl_c_ends_a_wait_and_leaves_the_state_of_one_step(wait):
    script = f"""
        import os, signal, threading, numpy, kiln
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with kiln.Stream() as stream:
            u, v = (kiln.Buffer.from_array(numpy.zeros((512, 512))) for _ in range(2))
            step = kiln.Stencil("next[0,0] = u[0,1] + 1", boundary="wrap").bind(u=u, next=v)
            feed = {{"u": "next"}}
            step.iterate(100, feed)
            stop = kiln.empty_pinned(1, "i4")
            stop[0] = 0
            source = "__global__ void spin(volatile int* stop) {{ while (*stop == 0) {{}} }}"
            kernel = kiln.Program(source).get_kernel("spin")
            spin = lambda: kiln.launch(stream, kiln.LaunchConfig(), kernel, stop)
            threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
            rescue = threading.Timer(15, lambda: stop.fill(1) or os._exit(1))
            rescue.start()
            try:
                {wait}
            except KeyboardInterrupt:
                stop[0] = 1
                rescue.cancel()
                (before,) = numpy.unique(u.to_host())
                step.iterate(7, feed)
                print(before >= 100, numpy.unique(u.to_host()) - before)
    """
    assert run_python(script) == "True [7.]"


def test_a_child_drops_all_that_it_inherits_and_is_told_of_the_fork():
    script = """
        import os, sys, warnings, kiln
        warnings.simplefilter("ignore")
        kernel = kiln.Program("__global__ void k(float* x) { *x += 1; }").compile().get_kernel("k")
        stream, x, one = kiln.Stream(), kiln.Buffer(1, "f4"), kiln.LaunchConfig()
        kiln.fill(stream, x, 0)
        with kiln.Graph.capture() as graph:
            kiln.launch(None, one, kernel, x)
        held = [kiln.Event(stream), kiln.empty_pinned(4), kiln.Buffer(4).__dlpack__()]
        if os.fork() == 0:
            for use in (graph.launch, x.to_host, kiln.Stream, kiln.Device(0).synchronize,
                        lambda: kiln.launch(stream, one, kernel, x)):
                try:
                    use()
                except kiln.DriverError as error:
                    print("forked" in str(error))
            del graph, kernel, held, use
            options = kiln.ProgramOptions(arch="sm_90")
            print(kiln.Program("__global__ void other() {}", options=options).compile().code_type)
            sys.exit(0)
        status = os.wait()[1]
        graph.launch(stream)
        print(status, x.to_host()[0])
    """
    assert run_python(script).split() == ["True"] * 5 + ["cubin", "0", "1.0"]
