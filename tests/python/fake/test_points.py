import pickle

import pytest

import kiln

TEXT = "u[0,0] *= 2; u[sources] += wavelet[step()]; traces[step()] = u[sources]; size max= u"


def bound(stencil=None):
    return (stencil or kiln.Stencil(TEXT)).bind(
        u=kiln.Buffer((16, 16), "float32"),
        sources=kiln.Buffer((3, 2), "float64"),
        wavelet=kiln.Buffer(10, "float32"),
        traces=kiln.Buffer((10, 3), "float32"),
    )


def test_the_names_are_listed():
    stencil = kiln.Stencil(TEXT)
    assert stencil.series == ["wavelet", "traces"]
    assert (stencil.output_series, stencil.points) == (["traces"], ["sources"])


def test_the_first_step_is_an_option_of_the_stencil_or_the_loop():
    late = pickle.loads(pickle.dumps(kiln.Stencil(TEXT).with_options(first_step=7)))
    step = bound(late)
    assert kiln.TimeLoop(step).next_step == 7
    assert kiln.TimeLoop(step, first_step=2).next_step == 2
    with pytest.raises(kiln.ArgumentError, match="the steps 7 to 10 would be taken"):
        step.iterate(4)
    step.iterate(4, first_step=6)
    step.set_first_step(10)
    with pytest.raises(kiln.ArgumentError, match="step 10 would be taken"):
        step.run()


def test_a_loop_counts_on():
    loop = kiln.TimeLoop(bound())
    assert loop.iterate(3) is None
    loop.advance()
    assert loop.iterate(5, until={"size": float("-inf")}, every=2) == 5
    assert loop.next_step == 9


@pytest.mark.parametrize("until", [1e-6, {"size": "small"}, {"u": 1}, {}])
def test_until_gives_reductions_their_bounds(until):
    with pytest.raises(kiln.ArgumentError, match="until"):
        bound().iterate(4, until=until)


def test_every_is_for_until():
    with pytest.raises(kiln.ArgumentError, match="checks of until"):
        bound().iterate(4, every=2)
