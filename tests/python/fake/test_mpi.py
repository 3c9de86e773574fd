import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import kiln
from ranks import on_ranks

HEAT = "next[0,0] = rate * (u[-1,0] + u[1,0] + u[0,-1] + u[0,1])"


def world():
    from mpi4py import MPI

    return MPI.COMM_WORLD


def run_on(ranks, function):
    folder = os.path.dirname(os.environ["KILN_FAKE_DRIVER"])
    path = os.pathsep.join([folder, os.environ.get("LD_LIBRARY_PATH", "")])
    on_ranks(ranks, function, LD_LIBRARY_PATH=path)


def fields_come_back():
    domain = kiln.mpi.Domain(world(), (10, 7))
    assert (domain.blocks, domain.device.id) == ((3, 1), domain.rank % 2)
    whole = np.arange(2 * 10 * 7 * 3, dtype="int16").reshape(2, 10, 7, 3)
    local = domain.scatter(whole if domain.rank == 1 else None, root=1, batch_axes=1)
    assert local.shape == (2, *domain.local_shape, 3)
    assert np.array_equal(local.to_host(), whole[:, *domain.slices])
    gathered = domain.gather(local, batch_axes=1)
    assert np.array_equal(gathered, whole) if domain.rank == 0 else gathered is None
    assert not domain.array("complex64", components=[2]).to_host().any()

    u, following = domain.array("float32"), domain.array("float32")
    step = domain.bind(kiln.Stencil(HEAT), u=u, next=following, rate=0.25)
    plan = kiln.LoopPlan("fused", 3)
    messages = 2 if domain.rank == 1 else 1
    assert step.box == kiln.Box((1, 1), (9, 6))
    assert step.traffic({"u": "next"}, plan=plan) == (3, messages, messages * 256)
    assert len(set(world().allgather(step.plan({"u": "next"})))) == 1
    step.iterate(7, {"u": "next"}, plan=plan)


def test_fields_are_scattered_and_gathered():
    run_on(3, fields_come_back)


def all_raise(wanted, work, kind=kiln.ArgumentError):
    with pytest.raises(kind, match=wanted) as caught:
        work()
    assert len(set(world().allgather(str(caught.value)))) == 1


def fail_if(condition, kind):
    if condition:
        raise kind("no such file")


def faults_reach_all():
    odd = world().rank == 1
    all_raise("disagree on the shape", lambda: kiln.mpi.Domain(world(), 9 if odd else 8))
    all_raise("on rank 1: the shape", lambda: kiln.mpi.Domain(world(), "wide" if odd else 8))
    all_raise("too small for 2 ranks", lambda: kiln.mpi.Domain(world(), (1, 1)))
    domain = kiln.mpi.Domain(world(), (8, 8))
    u, following = domain.array("float32"), domain.array("float32")

    def bind(text=HEAT, u=u):
        return domain.bind(kiln.Stencil(text), {"u": u}, next=following, rate=1)

    all_raise("disagree on the text", lambda: bind(HEAT + " + 1" * odd))
    all_raise("on rank 1: u .*host", lambda: bind(u=np.ones((4, 8), "float32") if odd else u))
    all_raise("on rank 1: ", lambda: bind().iterate(2, 5 if odd else {"u": "next"}))
    all_raise("incompatible", lambda: bind().iterate("two"), TypeError)
    all_raise(r"on rank 0: the whole field is \(8, 9\)", lambda: domain.scatter(np.ones((8, 9))))
    all_raise(
        "float64, but with a batch_axes of 0 must be", lambda: domain.scatter(np.ones((8, 8)), u)
    )
    all_raise("needs the whole field", lambda: domain.scatter(None))
    all_raise("disagree on the root", lambda: domain.scatter(np.ones((8, 8)), root=int(odd)))

    all_raise("must be on the host", lambda: domain.scatter(u))
    all_raise("must list axes", lambda: domain.exchange(u, wrap=[True, False]))

    for kind in (OSError, SystemExit):
        with pytest.raises(kind if odd else kiln.Error, match="no such file"), domain.together():
            fail_if(odd, kind)
    step = bind()
    step.iterate(9, {"u": "next"})
    for delay in range(1, 9):
        signal.signal(signal.SIGALRM, lambda *_: fail_if(odd, KeyboardInterrupt))
        signal.setitimer(signal.ITIMER_REAL, 0.02 + delay / 1000)
        with pytest.raises(KeyboardInterrupt if odd else kiln.Error):
            step.iterate(1 << 40, {"u": "next"})
    step.run()


def test_a_fault_on_one_rank_is_the_same_error_on_all():
    run_on(2, faults_reach_all)


def test_the_package_links_no_mpi():
    code = (
        "import kiln, sys; assert 'libmpi' not in open('/proc/self/maps').read();"
        "sys.modules['mpi4py'] = None; kiln.mpi"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "kiln.mpi needs mpi4py: pip install 'kiln-cuda[mpi]'" in done.stderr
