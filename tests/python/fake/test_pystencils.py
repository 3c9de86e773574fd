"""The stand-in runs no kernel, so a translation's values come from evaluating `ir()` with NumPy."""

import copy
import pickle
import re
import struct

import lbmpy
import numpy as np
import pystencils as ps
import pytest
import scipy.ndimage
import sympy as sp
from pystencils.grids import TensorField
from pystencils.jit.error import JitError
from pystencils.sympyextensions import integer_functions, tcast
from pystencils.sympyextensions.random import Philox

import kiln
from helpers import OnlyInterface, run_python
from kiln.pystencils import KilnJit, create_stencil
from pystencils_cases import CASES, SHAPE, arrays, convolution, reduced, reductions

u, v, f = ps.fields("u, v, f(2): [2D]")
RECORD = np.dtype([("x", "int64"), ("y", "int64"), ("value", "float64")], align=True)
listed = ps.Field.create_generic("listed", 1, RECORD, field_type=ps.FieldType.INDEXED)
OPERATIONS = {
    **{"select": np.where, "negate": np.negative, "to_real": np.float64, "pow": np.power},
    **{"and": np.logical_and, "or": np.logical_or, "not": np.logical_not},
    **{"min": np.fmin, "max": np.fmax, "modulo": np.mod},
}


class Strided(OnlyInterface):
    """A copy of a NumPy array that has no gaps, with the same strides."""

    def __init__(self, host, memory=None, offset=0):
        memory = memory or kiln.Buffer(host.size, host.dtype)
        self.host, self.offset = host, offset
        address = memory.__cuda_array_interface__["data"][0] + offset
        super().__init__(memory, shape=host.shape, strides=host.strides, data=(address, False))

    def __getitem__(self, index):
        part = self.host[index]
        return Strided(part, self.array, self.offset + part.ctypes.data - self.host.ctypes.data)


def on_device(values):
    return {name: Strided(x) if isinstance(x, np.ndarray) else x for name, x in values.items()}


def evaluate(stencil, values):
    """Takes a step on NumPy arrays, in the box that `bind` finds. Gives the reductions."""
    box = stencil.bind(on_device(values)).box
    cells = np.ix_(*map(range, box.begin, box.end))
    nodes, places, results, stores = {}, {}, {}, []

    def place_of(text):
        name, component = re.fullmatch(r"(\w+)(?:\((\d+)\))?", text).groups()
        if name not in values:
            name, _, row = name.rpartition("_")
            return values[name][..., int(row), int(component)]
        return values[name] if component is None else values[name][..., int(component)]

    def value_of(node):
        return places[node][cells] if node in places else nodes[node]

    def compute(operation, words):
        match operation:
            case "whole" | "number":
                return np.float64(words[0])
            case "scalar":
                return np.float64(values[words[0]])
            case "index":
                return cells[int(words[0])]
            case "extent":
                return place_of(stencil.outputs[0]).shape[int(words[0])]
            case "read":
                offsets = map(int, words[1].strip("[]").split(","))
                return places[words[0]][tuple(map(np.add, cells, offsets))]
            case "update":
                return value_of(words[1])
        function = OPERATIONS.get(operation) or getattr(np, operation)
        with np.errstate(divide="ignore"):
            return function(*map(value_of, words)) + 0.0

    for line in stencil.ir("float64").splitlines()[1:]:
        match line.partition(" : ")[0].split():
            case [node, "=", "field", name]:
                places[node] = place_of(name).astype("float64")
            case [node, "=", operation, *words]:
                nodes[node] = compute(operation, words)
                if operation == "update":
                    places[node] = place_of(words[0]).astype("float64")
                    places[node][cells] = nodes[node]
            case ["store", name, node]:
                stores.append((place_of(name), value_of(node)))
            case ["reduce", name, operation, node]:
                results[name] = getattr(np, operation.replace("add", "sum"))(value_of(node))
            case _:
                pytest.fail(f"cannot evaluate {line}")
    for place, value in stores:
        place[cells] = value
    return results


def jitted(assignments, **options):
    return ps.create_kernel(assignments, target=ps.Target.CUDA, jit=KilnJit(), **options).compile()


def test_importing_kiln_leaves_pystencils_alone():
    script = """
        import sys
        from kiln import *
        print({"pystencils", "sympy"} & set(sys.modules))
        sys.modules["pystencils"] = None
        try:
            import kiln.pystencils
        except ImportError as error:
            print(error)
    """
    imported, error = run_python(script).splitlines()
    assert imported == "set()"
    assert "kiln-cuda[pystencils]" in error


@pytest.mark.parametrize("name", CASES)
def test_a_translation_gives_the_values_of_the_cpu_back_end_and_both_ways_compile(name, driver):
    case = CASES[name]()
    ours, theirs = case.on(np.asarray), case.on(np.asarray)
    stencil = create_stencil(case.assignments, **case.options)
    evaluate(stencil, ours)
    ps.create_kernel(case.assignments, target=ps.Target.CPU, **case.options).compile()(**theirs)
    case.check(ours, theirs)

    jitted(case.assignments, **case.options)(**case.on(Strided))
    assert driver.launches() == 1
    stencil(case.on(Strided))
    assert driver.launches() > 1


def test_a_convolution_is_that_of_scipy_inside_its_ghost_layers():
    weights, values = np.arange(15.0).reshape(3, 5) - 4, arrays("u v")
    expected = values["v"].copy()
    expected[2:-2, 2:-2] = scipy.ndimage.convolve(values["u"], weights)[2:-2, 2:-2]
    evaluate(create_stencil(convolution(weights)), values)
    np.testing.assert_allclose(values["v"], expected)


def test_reductions_cover_the_inner_cells():
    values = arrays("u")
    assert evaluate(create_stencil(reductions()), values) == pytest.approx(reduced(values["u"]))


def test_names_that_are_no_identifiers_are_changed_and_stay_apart():
    first, second, plain, temporary = (sp.Symbol(name) for name in ("a'", "a^", "a_", "2 u"))
    stencil = create_stencil(
        [ps.Assignment(temporary, first - 2 * second), ps.Assignment(v.center, temporary * plain)]
    )
    assert sorted(stencil.scalars) == ["a_", "a__", "a___"]
    assert "v[0,0] = _2_u * a_" in stencil.text or "v[0,0] = a_ * _2_u" in stencil.text
    stencil.bind(on_device(arrays("v")) | {"a'": 1, "a^": 2, "a_": 3})


def lbm_rule(**options):
    return lbmpy.create_lb_update_rule(lbm_config=lbmpy.LBMConfig(relaxation_rate=1.5, **options))


def to_v(value):
    return [ps.Assignment(v.center, value)]


def real(value):
    return tcast(value, "float64")


def other(description, **options):
    return ps.fields(description, **options).center


@pytest.mark.parametrize(
    ("assignments", "message"),
    [
        (lambda: lbm_rule(streaming_pattern="push"), "writes no cell's neighbours"),
        (lambda: [ps.Assignment(u.center, u[1, 0])], "other cells write it"),
        (lambda: to_v(TensorField("t", 2)[ps.x_, 0]()), "offsets and components are constants"),
        (lambda: branches(), "no branches"),
        (lambda: to_v(f(ps.TypedSymbol("i", "int64"))), "offsets and components are constants"),
        (lambda: to_v(real(integer_functions.int_div(ps.x_, 2))), "no integer division"),
        (lambda: to_v(real(ps.x_ / 2)), "no integer division"),
        (lambda: to_v(real(integer_functions.bitwise_and(ps.x_, 2))), "no bit operators"),
        (lambda: to_v(real(other("n: uint32[2D]") + 1)), "uint32 wraps around"),
        (lambda: to_v(real(tcast(u.center, "int32"))), "no cast from float64 to int32"),
        (lambda: to_v(real(tcast(u.center, "float32"))), "it is float32, but this Stencil's"),
        (lambda: to_v(real(u.strides[0]) * u.center), "how its arrays are laid out"),
        (lambda: to_v(real(other("w: float32[2D]"))), "field w: it is float32, but v is float64"),
        (lambda: [ps.Assignment(other("n: int32[2D]"), 1)], "field n: it is int32"),
        (lambda: to_v(other("c: [2D]", field_type=ps.FieldType.CUSTOM)), "of the kind CUSTOM"),
        (lambda: random_numbers(), "no random numbers"),
        (lambda: [ps.MulReductionAssignment(ps.TypedSymbol("r", "float64"), u.center)], "products"),
    ],
)
def test_what_a_stencil_cannot_express_is_refused(assignments, message):
    with pytest.raises(kiln.ArgumentError, match=f"cannot translate .*{message}"):
        create_stencil(assignments())


def branches():
    @ps.flow.cases
    def choice(_cs):
        @_cs.case(ps.x_ > 2)
        def _(_eq):
            _eq.store[v.center] = 1

    return choice


def random_numbers():
    values, draw = Philox("philox", "float64", 0).get_random_vector(0)
    return [draw, *to_v(values[0])]


def test_cells_that_are_no_box_are_refused():
    with pytest.raises(kiln.ArgumentError, match="steps of 1"):
        create_stencil(to_v(1), iteration_slice=ps.make_slice[::2, :])
    with pytest.raises(kiln.ArgumentError, match="constant distance from an edge"):
        create_stencil(to_v(1), iteration_slice=ps.make_slice[:, : ps.x_])
    with pytest.raises(kiln.ArgumentError, match="index_field"):
        create_stencil(to_v(1), index_field=listed)


def test_it_stays_a_stencil_with_ghost_layers_through_options_copies_and_pickles():
    stencil, values = create_stencil(to_v(u[1, 0])), on_device(arrays("u v"))
    assert isinstance(stencil, kiln.Stencil)
    for same in (copy.copy(stencil), copy.deepcopy(stencil), pickle.loads(pickle.dumps(stencil))):
        assert same.with_options(allocate=False).bind(values).box == kiln.Box((1, 1), (8, 11))
    box = kiln.Box((0, 2), (3, 4))
    assert stencil.with_options(box=box).with_options(allocate=False).bind(values).box == box
    assert stencil.bind(on_device(arrays("u v", (1, 5)))).box == kiln.Box((0, 0), (0, 0))
    periodic = create_stencil(to_v(u[1, 0]), ghost_layers=0, boundary="wrap").bind(values)
    assert periodic.box == kiln.Box((0, 0), SHAPE)
    periodic.iterate(3, {"u": "v"})
    stencil.close()
    with pytest.raises(kiln.ClosedError):
        stencil.bind(values)


@pytest.mark.parametrize("make", [create_stencil, jitted])
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (arrays("u", (9, 13)), r"v has \(9, 12\) cells, but u has \(9, 13\)|u has \(9, 13\) cells"),
        (arrays("u", dtype="float32"), "u is a float32 array, but its field is float64"),
        (
            arrays("f", (*SHAPE, 3)),
            r"f has the shape \(9, 12, 3\), but its field has \(any, any, 2",
        ),
        (arrays("f"), r"f has the shape \(9, 12\)"),
        ({"u": 1.0}, "u is a float, but must be an array"),
        ({"n": 1.5}, "1.5|float"),
        ({"u": None}, "the argument u is missing"),
    ],
)
def test_arguments_that_do_not_fit_are_refused(make, changes, message, driver):
    values = arrays("u v") | arrays("f", (*SHAPE, 2)) | {"n": 1} | changes
    step = make(to_v(u.center + f(1) * real(ps.TypedSymbol("n", "int32"))))
    with pytest.raises(kiln.ArgumentError, match=message):
        step(**on_device({name: value for name, value in values.items() if value is not None}))
    assert driver.launches() == 0


def test_the_jit_checks_fixed_shapes_and_strides(driver):
    fixed = ps.fields("w: [9, 12]", layout="f")
    kernel = jitted(ps.Assignment(fixed.center, 1))
    with pytest.raises(kiln.ArgumentError, match=r"strides \(12, 1\), but its field has \(1, 9\)"):
        kernel(w=kiln.Buffer(SHAPE, "float64"))
    with pytest.raises(kiln.ArgumentError, match=r"shape \(9, 13\), but its field has \(9, 12\)"):
        kernel(w=Strided(np.zeros((9, 13), order="F")))
    kernel(w=Strided(np.zeros(SHAPE, order="F")), unused=None)
    assert driver.launches() == 1


def test_the_jit_sends_pointers_sizes_strides_and_scalars_to_the_current_stream(driver):
    kernel = jitted(to_v(sp.Symbol("a") * u[1, 0]))
    values = {"u": Strided(np.zeros(SHAPE, order="F")), "v": Strided(np.zeros(SHAPE))}
    expected = {"a": struct.pack("d", 0.25)}
    for name, strides in (("u", (1, 9)), ("v", (12, 1))):
        address = values[name].__cuda_array_interface__["data"][0]
        expected[f"_data_{name}"] = struct.pack("5q", address, *SHAPE, *strides)
        for axis in range(2):
            expected[f"_size_{name}_{axis}"] = struct.pack("q", SHAPE[axis])
            expected[f"_stride_{name}_{axis}"] = struct.pack("q", strides[axis])
    sent = [expected[parameter.name] for parameter in kernel.parameters]
    with kiln.Stream() as stream:
        received = driver.received([*map(len, sent)], lambda: kernel(**values, a=sp.Rational(1, 4)))
    assert received == b"".join(sent)
    assert driver.last_stream() == stream.handle


def test_the_grid_follows_the_shape_and_the_block_size(monkeypatch):
    sent = []
    monkeypatch.setattr(kiln, "launch", lambda _, config, *rest: sent.append(config))
    kernel = jitted(to_v(1))
    for rows, block in ((4, (32, 2, 1)), (6, None), (6, (64, 1, 1))):
        if block:
            kernel.launch_config.fit_block_size(block)
        kernel(v=kiln.Buffer((rows, 128), "float64"))
    assert sent == [
        kiln.LaunchConfig((4, 2), (32, 2)),
        kiln.LaunchConfig((4, 3), (32, 2)),
        kiln.LaunchConfig((2, 6), (64, 1)),
    ]


def test_the_jit_launches_nothing_for_no_cells(driver):
    jitted(to_v(u[40, 0]))(**on_device(arrays("u v", (2, 5))))
    assert driver.launches() == 0


def test_the_jit_takes_what_a_stencil_cannot(driver, capfd):
    values = on_device(arrays("u v"))
    jitted(random_numbers())(**values)
    assert "compiled by nvcc" not in capfd.readouterr().err
    sums = {name: kiln.Buffer(1, "float64") for name in reduced(np.ones(SHAPE))}
    jitted(reductions())(**values, **sums)
    half = ps.fields("half_: float16[2D]")
    jitted(ps.Assignment(half.center, sp.Symbol("a")), default_dtype="float16")(
        half_=kiln.Buffer(SHAPE, "float16"), a=2
    )
    jitted(to_v(listed[0]("value")), index_field=listed)(**values, listed=kiln.Buffer(5, RECORD))
    packed = ps.Field.create_generic("packed", 1, "float64", field_type=ps.FieldType.BUFFER)
    jitted(ps.Assignment(packed.center, u.center))(**values, packed=kiln.Buffer(108, "float64"))
    assert driver.launches() == 5
    assert capfd.readouterr().err == ""


def test_the_jit_refuses_a_kernel_for_the_cpu():
    with pytest.raises(JitError, match="needs the target CUDA"):
        ps.create_kernel(to_v(1), target=ps.Target.CPU, jit=KilnJit()).compile()
