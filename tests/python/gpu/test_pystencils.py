import numpy as np
import pytest
import scipy.ndimage

import kiln

lbmpy = pytest.importorskip("lbmpy")
ps = pytest.importorskip("pystencils")

from kiln.pystencils import KilnJit, create_stencil  # noqa: E402
from pystencils_cases import CASES, arrays, convolution, reduced, reductions  # noqa: E402


def jitted(assignments, **options):
    return ps.create_kernel(assignments, target=ps.Target.CUDA, jit=KilnJit(), **options).compile()


@pytest.fixture(params=["torch", "cupy", "numba_cuda"])
def transfers(request):
    """To the device and back."""
    library = request.getfixturevalue(request.param)
    return {
        "torch": (lambda host: library.from_numpy(host).cuda(), lambda array: array.cpu().numpy()),
        "cupy": (lambda host: library.asarray(host), lambda array: array.get()),
        "numba_cuda": (lambda host: library.to_device(host), lambda array: array.copy_to_host()),
    }[request.param]


@pytest.mark.parametrize("make", [create_stencil, jitted])
@pytest.mark.parametrize("order", "CF")
def test_a_convolution_is_that_of_scipy_inside_its_ghost_layers(make, order, transfers):
    to_device, to_host = transfers
    weights, host = np.arange(15.0).reshape(3, 5) - 4, arrays("u v", (70, 45))
    values = {name: to_device(array.copy(order)) for name, array in host.items()}
    make(convolution(weights))(**values)
    host["v"][2:-2, 2:-2] = scipy.ndimage.convolve(host["u"], weights)[2:-2, 2:-2]
    np.testing.assert_allclose(to_host(values["v"]), host["v"])


@pytest.mark.parametrize("name", CASES)
def test_both_ways_give_the_values_of_the_cupy_back_end(name, cupy):
    case = CASES[name]()

    def after(step):
        values = case.on(cupy.asarray)
        step(**values)
        return {name: cupy.asnumpy(value) for name, value in values.items()}

    kernel = ps.create_kernel(case.assignments, target=ps.Target.CUDA, **case.options)
    expected = after(kernel.compile())
    case.check(after(KilnJit().compile(kernel)), expected)
    case.check(after(create_stencil(case.assignments, **case.options)), expected)


def test_reductions(cupy):
    host = arrays("u", (70, 45))["u"]
    u, expected = kiln.Buffer.from_array(host), reduced(host)
    step = create_stencil(reductions())(u=u)
    assert {name: step.fetch(name) for name in expected} == pytest.approx(expected)
    results = {name: cupy.full(1, 9.0 if name == "least" else 0.0) for name in expected}
    jitted(reductions())(u=u, **results)
    assert {name: result.item() for name, result in results.items()} == pytest.approx(expected)


def test_a_periodic_loop_is_as_many_convolutions():
    weights, host = np.arange(9.0).reshape(3, 3) / 36, arrays("u v", (64, 48))
    u, v = (kiln.Buffer.from_array(array) for array in host.values())
    stencil = create_stencil(convolution(weights), ghost_layers=0, boundary="wrap")
    stencil.bind(u=u, v=v).iterate(7, {"u": "v"})
    for _ in range(7):
        host["u"] = scipy.ndimage.convolve(host["u"], weights, mode="wrap")
    np.testing.assert_allclose(u.to_host(), host["u"])


def test_the_jit_updates_a_list_of_cells(cupy):
    record = np.dtype([("x", "int64"), ("y", "int64"), ("value", "float64")], align=True)
    listed = ps.Field.create_generic("listed", 1, record, field_type=ps.FieldType.INDEXED)
    kernel = jitted(
        ps.Assignment(ps.fields("v: [2D]").center, listed[0]("value")), index_field=listed
    )
    cells = np.array([(0, 1, 2.5), (1, 2, -1.0)], record)
    for to_device in (kiln.Buffer.from_array, cupy.asarray):
        v = cupy.zeros((2, 3))
        kernel(v=v, listed=to_device(cells))
        assert v.tolist() == [[0, 2.5, 0], [0, 0, -1]]


def test_the_jit_runs_a_scenario_of_lbmpy(cupy):
    def velocity(**options):
        config = ps.CreateKernelConfig(target=ps.Target.CUDA, **options)
        cavity = lbmpy.create_lid_driven_cavity((24, 16), relaxation_rate=1.6, config=config)
        cavity.run(20)
        return np.array(cavity.velocity[:, :])

    expected = velocity()
    assert abs(expected).max() > 1e-4
    np.testing.assert_allclose(velocity(jit=KilnJit()), expected, atol=1e-14)
