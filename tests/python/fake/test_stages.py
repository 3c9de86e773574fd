import copy
import pickle
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest

import kiln
from helpers import OnlyInterface, eventually, in_use

SHAPE = (64, 64)
SWEEPS = kiln.LoopPlan("sweeps")
# It reads the neighbours of what it overwrites, and so needs a scratch array.
IN_PLACE = "flux = u[0,1] - u\nu[0,0] += flux - flux[0,-1]"


def array(stream: kiln.Stream | None = None) -> kiln.Buffer:
    return kiln.Buffer(SHAPE, "float32", stream)


def storing(**options: Any) -> kiln.Stencil:
    stencil = kiln.Stencil(IN_PLACE, boundary="wrap")
    return stencil.with_options(plan=SWEEPS, placements={"flux": "stored"}, **options)


def test_a_bound_stencil_follows_and_shows_its_plan(driver: Any) -> None:
    step = storing().bind(u=array())
    assert step.plan().method == "sweeps"
    assert "stored" in step.schedule()
    step.run()
    assert driver.launches() == 2

    planned = kiln.Stencil(IN_PLACE, boundary="wrap").bind(u=array())
    pinned = kiln.Stencil(IN_PLACE, boundary="wrap").with_options(plan=planned.plan())
    assert pinned.bind(u=array()).schedule() == planned.schedule()


def test_fields_that_are_updated_in_place_need_no_feed(driver: Any) -> None:
    u = array()
    step = storing().bind(u=u)
    step.iterate(3, plan=SWEEPS)
    assert driver.launches() == 6

    loop = kiln.TimeLoop(step)
    loop.advance(3)
    assert loop.array("u") is u
    assert "stored" in loop.schedule()
    assert loop.schedule(kiln.Device(0)) == loop.schedule()


def test_spares_stand_in_for_allocation(driver: Any) -> None:
    u, spare = array(), array()
    with pytest.raises(kiln.ArgumentError, match="spare"):
        storing(allocate=False).bind(u=u).run()
    before = in_use()
    step = storing(allocate=False, spares=[spare]).bind(u=u)
    step.run()
    step.iterate(2)
    assert in_use() == before


def test_a_spare_lives_as_long_as_what_may_use_it(driver: Any) -> None:
    stream = kiln.Stream()
    spare = OnlyInterface(array(stream))
    watched = weakref.ref(spare)
    stencil = copy.copy(storing(spares=[spare]))
    del spare
    step = stencil.bind(u=array(stream))
    stencil.close()
    driver.set_busy(stream, True)
    step.run(stream)
    step.close()
    in_use()
    assert watched() is not None
    driver.set_busy(stream, False)
    assert eventually(lambda: watched() is None)


@pytest.mark.parametrize(
    "work",
    [
        lambda step, stream: step.run(stream),
        lambda step, stream: step.iterate(2, stream=stream),
        lambda step, stream: kiln.TimeLoop(step).advance(stream=stream),
    ],
)
def test_work_waits_for_the_readers_of_a_spare(
    driver: Any, work: Callable[[kiln.BoundStencil, kiln.Stream], None]
) -> None:
    stream, reader = kiln.Stream(), kiln.Stream()
    spare = array(stream)
    step = storing(spares=[spare]).bind(u=array(stream))
    driver.send("const float*", spare, stream=reader)
    driver.waits()
    work(step, stream)
    assert (stream.handle, reader.handle) in driver.waits()


def test_a_loop_hands_back_a_spare_of_the_stencil() -> None:
    spare = array()
    stencil = kiln.Stencil("next[0,0] = u[1,0] - previous[0,0]", boundary="wrap")
    step = stencil.with_options(spares=[spare]).bind(previous=array(), u=array(), next=array())
    plan = kiln.LoopPlan("fused", 2, kiln.Tiling((4, 1, 1), (32, 1, 1)))
    loop = kiln.TimeLoop(step, {"previous": "u", "u": "next"}, plan=plan, allocate=False)
    loop.advance(2)
    assert spare in (loop.array("previous"), loop.array("u"))


def test_spares_are_not_pickled_and_can_be_dropped() -> None:
    spare = OnlyInterface(array())
    watched, stencil = weakref.ref(spare), storing(spares=[spare])
    with pytest.raises(kiln.ArgumentError, match="with spares cannot be pickled"):
        pickle.dumps(stencil)
    stencil = stencil.with_options(spares=[])
    del spare
    assert watched() is None
    assert pickle.dumps(stencil) == pickle.dumps(storing())


def test_a_spare_that_cannot_serve_is_refused() -> None:
    with pytest.raises(kiln.ArgumentError, match="a spare is a host array"):
        storing(spares=[np.zeros(SHAPE, "float32")])
    spare = array()
    step = storing(spares=[spare]).bind(u=array())
    spare.close()
    with pytest.raises(kiln.ClosedError):
        step.run()
