"""kiln.ndimage: its values with NumPy in the GPU's place, its compiles, order and errors."""

import numpy as np
import pytest
import scipy.ndimage
from numpy.testing import assert_allclose

import kiln
from helpers import OnlyDLPack, OnlyInterface
from kiln import _ndimage_arrays, _ndimage_runner, ndimage
from ndimage_values import Part, Values, sample, weights
from numpy_stencils import check_and_evaluate

# With these, the array is seen through a permuted view.
SHAPE, FIRST_AXIS = (4, 2, 3, 5), {"weights": [1, 2, 3], "axis": 0}


def array(shape=(6, 8), dtype="float32", stream=None):
    return kiln.Buffer(shape, dtype, stream)


@pytest.fixture
def in_numpy(monkeypatch):
    monkeypatch.setattr(_ndimage_runner, "run_stencil", check_and_evaluate)


@pytest.fixture
def texts(monkeypatch):
    """Those of the stencils that would have run."""
    seen = []
    monkeypatch.setattr(_ndimage_runner, "run_stencil", lambda text, *rest: seen.append(text))
    return seen


@pytest.fixture(autouse=True)
def _forget_compiled_code(driver):
    yield
    _ndimage_runner._stencil.cache_clear()
    _ndimage_arrays._idle_program.cache_clear()


@pytest.mark.usefixtures("in_numpy")
class TestValues(Values):
    def test_a_view_of_an_array_that_has_only_dlpack(self):
        x = sample(SHAPE)
        result = ndimage.correlate1d(OnlyDLPack(kiln.Buffer.from_array(x)), **FIRST_AXIS)
        assert_allclose(result.to_host(), scipy.ndimage.correlate1d(x, **FIRST_AXIS))

    def test_a_view_of_an_output_on_the_host_must_be_pinned(self):
        x, pinned = sample(SHAPE), kiln.empty_pinned(SHAPE, "float64")
        ndimage.correlate1d(kiln.Buffer.from_array(x), output=pinned, **FIRST_AXIS)
        assert_allclose(pinned, scipy.ndimage.correlate1d(x, **FIRST_AXIS))
        with pytest.raises(kiln.ArgumentError, match="not pinned"):
            ndimage.correlate1d(array(SHAPE), output=np.zeros(SHAPE), **FIRST_AXIS)

    def test_a_view_of_a_read_only_output_is_not_written(self):
        buffer = array(SHAPE)
        frozen = OnlyInterface(buffer, data=(buffer.handle, True))
        with pytest.raises(kiln.ArgumentError, match="read-only"):
            ndimage.correlate1d(array(SHAPE), output=frozen, **FIRST_AXIS)


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_new_weights_of_one_shape_cause_no_compile(driver, dtype):
    x, loads = array(dtype=dtype), []
    for row, sigma in (([1, 2, 1], 1), ([-1, 0, 1], 1.1), ([0, 0.5, 3], 0.9)):
        ndimage.correlate(x, np.outer(row, row))
        ndimage.convolve1d(x, row)
        ndimage.gaussian_filter(x, sigma, order=int(sigma))
        loads.append(driver.count("cuLibraryLoadData"))
    assert 0 < loads[0] == loads[-1]


def test_a_repeated_call_goes_straight_to_its_stencil(driver, monkeypatch):
    def launches(*arguments, **options):
        before = driver.count("cuLaunchKernelEx")
        result = ndimage.correlate(*arguments, **options)
        return driver.count("cuLaunchKernelEx") - before, result

    x, y, row = array(), array(), np.array([[1.0, 2, 3]])
    for output in (y, None):
        ndimage.correlate(x, row, output)
    planned, run = [], _ndimage_runner.run_stencil
    monkeypatch.setattr(_ndimage_runner, "run_stencil", lambda *all: planned.append(run(*all)))
    assert launches(array(), row.copy(), output=y) == (1, y)
    count, result = launches(x, row)
    assert (count, result.shape, result.dtype, planned) == (1, (6, 8), np.float32, [])

    assert launches(x, row, x)[0] == 2  # The input is copied first.
    row[0, 1] = 5
    for changed in ({}, {"mode": "wrap"}, {"cval": -0.0}, {"cval": 0.0}, {"output": "f8"}):
        planned.clear()
        ndimage.correlate(x, row, **changed)
        assert len(planned) == 1


def test_weights_are_built_in_on_request(texts):
    ndimage.correlate(array(), [[0, 0.25, 3]], built_in=True)
    assert texts == ["stage0 = 0.25 * input[0,0] + 3.0 * input[0,1]\noutput[0,0] = stage0"]


def test_a_separable_filter_is_one_stencil_with_stages(texts):
    ndimage.gaussian_filter(array((2, 6, 7, 8)), 1, axes=(1, 2, 3))
    (text,) = texts
    assert kiln.Stencil(text).intermediates == ["stage0", "stage1"]


def test_only_an_output_that_overlaps_costs_a_copy(texts):
    buffer = array(8)
    ndimage.laplace(Part(buffer, lambda a: a[:4]), Part(buffer, lambda a: a[4:]))
    assert len(texts) == 1
    ndimage.laplace(Part(buffer, lambda a: a[:4]), Part(buffer, lambda a: a[6:2:-1]))
    assert len(texts) == 3


def test_buffers_order_later_work_after_that_on_their_views(driver):
    home, reader, ours = kiln.Stream(), kiln.Stream(), kiln.Stream()
    input, output = array(SHAPE, stream=home), array(SHAPE, stream=home)
    driver.send("const float*", output, stream=reader)
    driver.waits()
    ndimage.correlate1d(input, output=output, stream=ours, **FIRST_AXIS)
    assert driver.last_stream() == ours.handle
    assert {(ours.handle, home.handle), (ours.handle, reader.handle)} <= set(driver.waits())
    driver.send("const float*", output, stream=reader)
    assert (reader.handle, ours.handle) in driver.waits()
    kiln.fill(home, input, 0)
    assert (home.handle, ours.handle) in driver.waits()


@pytest.mark.parametrize("protocol", [OnlyDLPack, OnlyInterface])
def test_a_view_waits_for_the_stream_of_another_library(driver, protocol):
    theirs, ours = kiln.Stream(), kiln.Stream()
    input = protocol(array(SHAPE, stream=theirs))
    driver.waits()
    ndimage.correlate1d(input, stream=ours, **FIRST_AXIS)
    assert (ours.handle, theirs.handle) in driver.waits()


def test_a_real_type_for_a_complex_result_is_promoted(texts):
    with pytest.warns(UserWarning, match="promoting specified output dtype") as caught:
        result = ndimage.correlate(array(), [[1j]], np.float64)
    assert (result.dtype, caught[0].filename) == (np.complex128, __file__)


@pytest.mark.parametrize("mode", ["odd", "ghost"])
def test_it_has_only_the_modes_of_scipy(mode):
    with pytest.raises(kiln.ArgumentError, match="must be one of reflect"):
        ndimage.correlate(array(), np.ones((3, 3)), mode=mode)


def test_the_input_must_be_on_the_gpu():
    with pytest.raises(kiln.ArgumentError, match="on the GPU"):
        ndimage.correlate(np.ones(4), [1])


def test_arithmetic_is_one_of_two():
    with pytest.raises(kiln.ArgumentError, match="must be 'float64' or 'float32'"):
        ndimage.laplace(array(), arithmetic="half")


@pytest.mark.parametrize(
    ("name", "options", "error", "message"),
    [
        ("correlate", {"weights": [1]}, RuntimeError, r"weights.ndim \(1\) must match"),
        ("correlate", {"weights": [[]]}, RuntimeError, "no filter weights"),
        ("correlate", {"weights": [[1]], "mode": ["wrap"] * 2}, RuntimeError, "sequence of modes"),
        ("correlate", {"weights": [[1]], "cval": 1j}, TypeError, "only if the input is"),
        ("convolve", {"weights": weights(2, 2), "origin": 1}, ValueError, "from -1 to 0"),
        ("correlate1d", {"weights": [[1]]}, RuntimeError, "must be a row"),
        ("correlate1d", {"weights": [1], "axis": 2}, IndexError, "out of range"),
        ("correlate1d", {"weights": [1j], "output": "f4"}, RuntimeError, "must have complex dtype"),
        ("gaussian_filter", {"sigma": (1, 2, 3)}, RuntimeError, "sigma has 3 values"),
        ("gaussian_filter", {"sigma": 1, "order": -1}, ValueError, "non-negative"),
        ("gaussian_filter", {"sigma": 1, "radius": 1.5}, ValueError, "nonnegative integer"),
        ("uniform_filter", {"axes": (0, -2)}, ValueError, "must be unique"),
        ("uniform_filter", {"axes": (0.5,)}, TypeError, "as an integer"),
        ("sobel", {"output": np.float16}, RuntimeError, "float16, which is not supported"),
        ("sobel", {"output": np.complex64}, RuntimeError, "for a real result"),
        ("laplace", {"output": np.zeros(3)}, RuntimeError, "output shape not correct"),
    ],
)
def test_errors_are_those_of_scipy_and_of_kiln(name, options, error, message):
    with pytest.raises(error):
        getattr(scipy.ndimage, name)(np.zeros((6, 8)), **options)
    with pytest.raises(error, match=message) as caught:
        getattr(ndimage, name)(array(), **options)
    assert isinstance(caught.value, kiln.ArgumentError)
