"""kiln.ndimage beside SciPy. The GPU runs these tests, and so does NumPy in its place."""

import platform

import numpy as np
import pytest
import scipy.ndimage
from numpy.testing import assert_allclose, assert_array_equal

import kiln

MODES = ["reflect", "constant", "nearest", "mirror", "wrap"]
INTEGERS = ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]


def sample(shape, dtype="float64"):
    """Numbers from -100 to 100 or, if unsigned, from 0 to 255."""
    random, kind = np.random.default_rng(0), np.dtype(dtype).kind
    if kind == "c":
        return (random.uniform(-9, 9, shape) + 1j * random.uniform(-9, 9, shape)).astype(dtype)
    low, high = {"b": (0, 2), "u": (0, 256)}.get(kind, (-100, 100))
    values = np.asarray(random.uniform(low, high, shape))
    return np.asarray(values if kind == "f" else np.floor(values)).astype(dtype)


def weights(*shape):
    return sample(shape) / 50


def agrees(name, x, *arguments, own=None, **options):
    """Integers must be equal, and other numbers equal to rounding."""
    expected = getattr(scipy.ndimage, name)(x, *arguments, **options)
    function = getattr(kiln.ndimage, name)
    result = function(kiln.Buffer.from_array(x), *arguments, **options, **(own or {})).to_host()
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    if expected.dtype.kind in "biu":
        assert_array_equal(result, expected != 0 if expected.dtype == bool else expected)
    else:
        assert_allclose(result, expected, rtol=np.finfo(expected.dtype).eps, atol=1e-10)


class Part:
    """A view of a Buffer, as `select` makes one of a NumPy array."""

    def __init__(self, buffer, select):
        whole = np.empty(buffer.shape, buffer.dtype)
        part = select(whole)
        start = part.ctypes.data - whole.ctypes.data
        self.buffer = buffer
        self.__cuda_array_interface__ = buffer.__cuda_array_interface__ | {
            "shape": part.shape,
            "strides": part.strides,
            "data": (buffer.handle + start, False),
        }


class Values:
    @pytest.mark.parametrize("name", ["correlate", "convolve"])
    @pytest.mark.parametrize(
        ("shape", "size", "options"),
        [
            ((50,), (4,), {"origin": -1}),
            ((20, 31), (3, 4), {"mode": "constant", "cval": 2, "origin": (1, -2)}),
            ((20, 31), (5, 5), {"mode": "grid-wrap"}),
            ((6, 7, 8), (3, 2, 3), {"mode": "mirror"}),
            ((6, 7, 8), (3, 2), {"mode": "nearest", "axes": (0, -1), "origin": (1, 0)}),
            ((6, 7, 8), (3, 2), {"axes": (2, 0), "origin": (0, -1)}),
            ((3, 4), (3, 3), {"axes": (1, 0), "origin": (0, 1), "mode": "wrap"}),
            ((2, 3, 6, 7, 3), (3, 2), {"axes": (2, 3)}),
            ((5, 3, 6, 2, 3), (3, 2), {"axes": (0, 2)}),
            ((2, 1, 2, 3, 2, 2, 3, 4), (3,), {"axes": 3}),
            ((), (), {}),
            ((3, 0), (3, 3), {}),
        ],
    )
    def test_weights_on_any_axes(self, name, shape, size, options):
        agrees(name, sample(shape), weights(*size), **options)

    @pytest.mark.parametrize("mode", MODES)
    def test_weights_of_four_axes(self, mode):
        agrees("correlate", sample((4, 1, 2, 5)), weights(3, 2, 6, 2), mode=mode, cval=1.5)

    @pytest.mark.parametrize("dtype", ["int16", "float64"])
    def test_more_weights_than_a_text_has_scalars(self, dtype):
        agrees("convolve", sample((9, 20), dtype), weights(11, 13), mode="constant", cval=0.5)

    @pytest.mark.parametrize("mode", ["reflect", "constant"])
    def test_a_reach_past_that_of_offsets(self, mode):
        agrees("gaussian_filter", sample((3, 200), "uint8"), (0, 33), mode=mode, cval=7.5)

    @pytest.mark.parametrize("dtype", INTEGERS)
    def test_integers_truncate_and_wrap(self, dtype):
        agrees("correlate", sample((9, 12)), weights(2, 3), np.dtype(dtype))
        agrees("correlate", sample((9, 12), dtype), weights(2, 3))

    @pytest.mark.skipif(platform.machine() != "x86_64", reason="SciPy leaves it to the processor")
    @pytest.mark.parametrize("dtype", ["uint8", "int32", "uint32", "int64", "uint64"])
    def test_values_that_no_integer_holds(self, dtype):
        x = np.array([np.nan, np.inf, -np.inf, 3e9, -3e9, 1e19, -1e19, 1e30, -0.5, 300])
        agrees("correlate1d", x, [1], output=dtype)

    @pytest.mark.parametrize("dtype", ["int64", "uint64"])
    def test_the_largest_integers_are_read_as_doubles(self, dtype):
        x = np.full(5, np.iinfo(dtype).max - 5000, dtype)
        agrees("correlate", x, [1, 2, 1], np.float64, own={"built_in": True})
        agrees("uniform_filter", x, output=np.float64)

    @pytest.mark.parametrize("built_in", [False, True])
    @pytest.mark.parametrize("name", ["correlate1d", "convolve1d"])
    @pytest.mark.parametrize(
        "row",
        [
            [0.1, 0.2, 0.4, 0.2, 0.1],
            [0.1, 0.7, 0, -0.7, -0.1],
            [0.1, 0.3, 0.2, 0.3, 0.1 + 1e-9],
            [0.1, 0.2, 0.3, 0.4],
        ],
    )
    def test_a_row_is_summed_in_the_order_of_scipy(self, name, row, built_in):
        x = np.repeat(sample((40, 20), "int16"), 6, axis=0)
        agrees(name, x, row, 0, origin=-1, own={"built_in": built_in})

    @pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "uint64", "float32", "float64"])
    @pytest.mark.parametrize(
        ("name", "options"),
        [
            ("gaussian_filter", {"sigma": (1, 0.7)}),
            ("uniform_filter", {"size": (3, 4), "origin": (1, -2)}),
            ("sobel", {"axis": 0}),
            ("laplace", {}),
        ],
    )
    def test_each_axis_rounds_to_the_type_of_the_output(self, name, options, dtype):
        x = np.repeat(sample((7, 33), dtype), 10, axis=0)
        agrees(name, x, mode=("constant", "mirror"), cval=2.5, **options)

    def test_rounding_between_axes_at_the_ends_of_float(self):
        x = np.repeat([1e-44, 1e-39, 1 + 2.0**-24, 3e38, 1e39], 3)[:, None] * sample((15, 4)) / 50
        expected = scipy.ndimage.sobel(x, 0, np.float32)
        result = kiln.ndimage.sobel(kiln.Buffer.from_array(x), 0, np.float32)
        assert_array_equal(result.to_host(), expected)

    @pytest.mark.parametrize(
        ("name", "shape", "options"),
        [
            (
                "gaussian_filter",
                (9, 8, 7),
                {"sigma": 1, "order": (1, 2, 3), "radius": (2, None, 1)},
            ),
            ("gaussian_filter", (9, 8, 7), {"sigma": (2, 0.5), "axes": (2, 0), "truncate": 1.5}),
            ("gaussian_filter", (30, 40), {"sigma": 16, "mode": "wrap"}),
            ("gaussian_filter", (4, 5, 6, 7), {"sigma": 0.5, "mode": MODES[:4]}),
            ("gaussian_filter", (), {"sigma": 1}),
            ("uniform_filter", (4, 5, 6, 7, 2), {"size": 2, "axes": (0, 1)}),
            ("uniform_filter", (0, 5), {}),
            ("sobel", (4, 5, 6, 7), {"axis": 2}),
            ("laplace", (4, 5, 6, 7), {"mode": MODES[1:]}),
            ("laplace", (4, 5, 6), {"axes": (2, 0), "mode": MODES[3:]}),
        ],
    )
    def test_separable_filters_on_any_axes(self, name, shape, options):
        agrees(name, sample(shape), **options)

    @pytest.mark.parametrize(
        ("source", "target"), [("int64", "int64"), ("int64", "int8"), ("uint64", "uint16")]
    )
    def test_with_no_axes_integers_are_copied_exactly(self, source, target):
        x = np.iinfo(source).max - np.arange(0, 300, 7, dtype=source)
        agrees("gaussian_filter", x, 0, output=target)

    @pytest.mark.parametrize("name", ["correlate", "convolve", "correlate1d", "convolve1d"])
    @pytest.mark.parametrize(
        ("dtype", "weight_type", "cval"),
        [
            ("uint8", "complex64", 2),
            ("complex128", "float64", 2j),
            ("complex64", "complex128", 1 - 3j),
        ],
    )
    def test_complex_weights_and_inputs(self, name, dtype, weight_type, cval):
        agrees(name, sample(12, dtype), sample(3, weight_type), mode="constant", cval=cval)

    @pytest.mark.parametrize("name", ["uniform_filter", "laplace"])
    def test_separable_filters_of_complex_inputs(self, name):
        agrees(name, sample((5, 6), "complex128"), mode="constant", cval=1 + 2j)

    @pytest.mark.parametrize("built_in", [False, True])
    def test_a_nan_under_a_zero_weight(self, built_in):
        x, own = np.array([1, 2, np.nan, 4, np.inf, 6, 7]), {"built_in": built_in}
        agrees("correlate", x, [1, 0, 1e-20], own=own)
        agrees("correlate", x, [0, 0, 0], own=own)
        agrees("correlate1d", x, [1, 0, 2], own=own)

    def test_nan_beyond_the_edge_and_an_infinite_weight(self):
        agrees(
            "correlate", sample(6), [1, 2, np.inf], None, "constant", np.nan, own={"built_in": True}
        )

    def test_arithmetic_in_float_is_close(self):
        x = sample((20, 30), "float32")
        result = kiln.ndimage.gaussian_filter(kiln.Buffer.from_array(x), 1, arithmetic="float32")
        expected = scipy.ndimage.gaussian_filter(x, 1)
        assert_allclose(result.to_host(), expected, atol=1e-4)
        assert (result.to_host() != expected).any()

    @pytest.mark.parametrize("dtype", ["int32", "complex128"])
    def test_weights_on_the_gpu(self, dtype):
        x, all_weights = sample((5, 6)), sample((3, 4), dtype)
        given = Part(kiln.Buffer.from_array(all_weights), lambda array: array[::-1, ::2])
        result = kiln.ndimage.convolve(kiln.Buffer.from_array(x), given)
        assert_allclose(result.to_host(), scipy.ndimage.convolve(x, all_weights[::-1, ::2]))

    @pytest.mark.parametrize("dtype", ["float64", "complex128"])
    def test_an_output_may_overlap_the_input(self, dtype):
        x, row = sample(9, dtype), sample(3, dtype)
        buffer = kiln.Buffer.from_array(x)
        assert kiln.ndimage.correlate(buffer, row, buffer) is buffer
        assert_allclose(buffer.to_host(), scipy.ndimage.correlate(x, row))
        buffer = kiln.Buffer.from_array(x)
        kiln.ndimage.laplace(Part(buffer, lambda a: a[:5]), Part(buffer, lambda a: a[:3:-1]))
        assert_allclose(buffer.to_host(), [*x[:4], *scipy.ndimage.laplace(x[:5])[::-1]])
