import numpy as np
import pytest
import scipy.ndimage
from numpy.testing import assert_allclose

import kiln
from ndimage_values import Values, agrees, sample

# Filtering the first of four axes takes a permuted view.
BATCH = sample((5, 2, 3, 4), "float32")
EXPECTED = scipy.ndimage.correlate1d(BATCH, [1, 2, 3], 0)


class TestValues(Values):
    pass


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize("shape", [(1024, 2048), (96, 128, 256)])
@pytest.mark.parametrize(
    ("name", "options"),
    [("gaussian_filter", {"sigma": 0.8}), ("uniform_filter", {}), ("sobel", {})],
)
def test_arrays_large_enough_for_other_plans(name, options, shape, dtype):
    agrees(name, sample(shape, dtype), **options)


def test_a_result_is_of_the_library_of_the_input(torch, cupy):
    result = kiln.ndimage.correlate(torch.arange(4.0).cuda(), torch.ones(3).cuda())
    assert (result.dtype, result.tolist()) == (torch.float32, [1, 3, 6, 8])
    result = kiln.ndimage.correlate(result, torch.ones(1).bfloat16().cuda(), torch.uint8)
    assert (result.dtype, result.tolist()) == (torch.uint8, [1, 3, 6, 8])
    result = kiln.ndimage.correlate(cupy.arange(4), [1, 1, 1], np.float64)
    assert (result.dtype, result.tolist()) == (np.float64, [1, 3, 6, 8])
    assert kiln.ndimage.correlate(result, [1, 0, 0], result) is result
    assert result.tolist() == [1, 1, 3, 6]
    kiln.ndimage.correlate(result, [1, 0, 0], result[::-1])
    assert result.tolist() == [3, 1, 1, 1]


def test_a_view_of_a_tensor_waits_for_its_stream(torch):
    source, ours = torch.tensor(BATCH).cuda(), kiln.Stream()
    kiln.ndimage.correlate1d(source, [1, 2, 3], 0)  # A compile would outlast the delay.
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.zeros_like(source)
        torch.cuda._sleep(200_000_000)
        x.copy_(source).requires_grad_()
        result = kiln.ndimage.correlate1d(x, [1, 2, 3], 0, stream=ours)
    ours.synchronize()
    assert_allclose(result.cpu().numpy(), EXPECTED, rtol=1e-6)


def test_a_view_of_a_cupy_array_with_other_strides(cupy):
    x = cupy.asfortranarray(cupy.array(BATCH[::-1]))[::-1]
    with cupy.cuda.Stream():
        assert_allclose(kiln.ndimage.correlate1d(x, [1, 2, 3], 0).get(), EXPECTED, rtol=1e-6)


def test_a_view_of_a_jax_array(jax):
    result = kiln.ndimage.correlate1d(jax.numpy.asarray(BATCH), [1, 2, 3], 0)
    assert_allclose(result.to_host(), EXPECTED, rtol=1e-6)


def test_a_graph_captures_a_filter_with_views_and_scratch_arrays():
    values = sample((4, 5, 6, 7))
    x, result = kiln.Buffer.from_array(np.zeros_like(values)), kiln.Buffer(values.shape, "f8")
    with kiln.Graph.capture() as graph:
        kiln.ndimage.sobel(x, 0, result)
    kiln.copy(None, values, x)
    graph.launch()
    assert_allclose(result.to_host(), scipy.ndimage.sobel(values, 0), atol=1e-10)
