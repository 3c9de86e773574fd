"""Assignments that kiln.pystencils must translate, with arguments on the host."""

from dataclasses import dataclass, field

import lbmpy
import numpy as np
import pystencils as ps
import sympy as sp
from pystencils.grids import TensorField
from pystencils.sympyextensions import tcast
from pystencils.sympyextensions.integer_functions import int_rem
from sympy.codegen.ast import AddAugmentedAssignment

CASES = {}
SHAPE = (9, 12)


@dataclass
class Case:
    assignments: object
    values: dict
    options: dict = field(default_factory=dict)

    def on(self, convert):
        """The arguments, with a copy of each array."""
        return {
            name: convert(value.copy("K")) if isinstance(value, np.ndarray) else value
            for name, value in self.values.items()
        }

    def check(self, ours, theirs):
        """Both are all the arguments after a step, on the host."""
        changed = False
        for name, before in self.values.items():
            if isinstance(before, np.ndarray):
                tolerance = 1e-5 if before.dtype == np.float32 else 1e-12
                np.testing.assert_allclose(
                    ours[name], theirs[name], tolerance, tolerance * abs(before).max(), err_msg=name
                )
                changed |= (theirs[name] != before).any()
        assert changed


def case(function):
    CASES[function.__name__] = function
    return function


def arrays(names, shape=SHAPE, dtype="float64"):
    random = np.random.default_rng([*names.encode(), *shape])
    return {name: random.uniform(0.1, 0.9, shape).astype(dtype) for name in names.split()}


def one_sided(**options):
    u, v = ps.fields("u, v: [2D]")
    return Case([ps.Assignment(v.center, u[2, 0] - u[0, 1] / 3)], arrays("u v"), options)


CASES["inferred_ghost_layers"] = one_sided
CASES["given_ghost_layers"] = lambda: one_sided(ghost_layers=[(0, 3), (4, 1)])
CASES["slice"] = lambda: one_sided(iteration_slice=ps.make_slice[-5:-2, 3])


@case
def functions():
    u, v = ps.fields("u, v(22): [2D]")
    x, y, a = u.center, u[1, 0], sp.Symbol("a")
    unary = [sp.exp, sp.log, sp.sin, sp.cos, sp.tan, sp.sinh, sp.cosh, sp.tanh, sp.asin, sp.acos]
    values = [function(x) for function in (*unary, sp.atan, sp.sqrt)]
    values += [sp.Abs(x - y), sp.floor(9 * x), sp.ceiling(-9 * x), sp.atan2(x, -y), x**y]
    values += [sp.Min(x, y, a) - sp.Max(x, y), sp.pi * x - sp.E, -((x - y) ** 2) / (a - y) ** 3]
    values += [x ** sp.Rational(-3, 2) + x**11, x - (y - a) * (x + 1e-7) / (x * y)]
    assignments = [ps.Assignment(v(index), value) for index, value in enumerate(values)]
    return Case(assignments, arrays("u") | arrays("v", (*SHAPE, 22)) | {"a": 1.25})


@case
def choices():
    u, v = ps.fields("u, v: float32[2D]")
    mask = ps.fields("mask: uint8[2D]")
    x, y, flag = u.center, u[0, 1], ps.TypedSymbol("flag", "bool")
    inner = sp.Piecewise((1, x < y), (-y, True))
    value = sp.Piecewise(
        (inner, sp.Eq(mask.center, 1)),
        (2 * inner + x, sp.And(sp.Or(x > 0.7, y <= 0.3), sp.Ne(mask[1, 0], 0))),
        (sp.Min(x, sp.oo) + tcast(mask.center, "float32"), sp.Not(flag)),
        (sp.Max(-x, -sp.oo), True),
    )
    flags = np.random.default_rng(0).integers(0, 3, SHAPE, "uint8")
    return Case(
        [ps.Assignment(flag, x >= 0.5), ps.Assignment(v.center, value)],
        arrays("u v", dtype="float32") | {"mask": flags},
        {"default_dtype": "float32"},
    )


@case
def coordinates():
    u = ps.fields("u: [3D]")
    shift = ps.TypedSymbol("shift", "int64")
    x, y, z, size = (tcast(each, "float64") for each in (ps.x_, ps.y_, ps.z_, u.shape[1]))
    value = x / size + 10 * y - z / 2 + tcast(int_rem(ps.z_ - shift, 3), "float64")
    return Case(
        [ps.Assignment(u.center, value)], arrays("u", (4, 5, 9)) | {"shift": 5}, {"ghost_layers": 1}
    )


@case
def in_place():
    f, g = ps.fields("f(3), g: [1D]")
    old = sp.Symbol("old")
    assignments = [
        ps.Assignment(old, f(0)),
        ps.Assignment(f(0), f[1](2) - f(0)),
        ps.Assignment(f(1), old + 2 * f(0) + f[-1](2)),
        AddAugmentedAssignment(g.center, f(1)),
    ]
    return Case(ps.AssignmentCollection(assignments[1:], assignments[:1]), _f_and_g())


def _f_and_g():
    return arrays("f", (20, 3)) | arrays("g", (20,))


@case
def odd_names():
    f, g = ps.fields("f(3), g: [1D]")
    like_a_field, keyword = sp.symbols("f lambda")
    assignments = [
        ps.Assignment(like_a_field, f(0) * keyword),
        ps.Assignment(g.center, like_a_field + f[1](2) * sp.Symbol("index")),
    ]
    return Case(assignments, _f_and_g() | {"lambda": 3.0, "index": 0.5})


@case
def several_indices():
    t, s = ps.fields("t(2, 3), s(2, 2): [2D]")
    assignments = [
        ps.Assignment(s(i, j), t[1, 0](i, j) - 2 * t(j, 2)) for i in range(2) for j in range(2)
    ]
    return Case(assignments, arrays("t", (*SHAPE, 2, 3)) | arrays("s", (*SHAPE, 2, 2)))


@case
def tensor_fields():
    u, v = TensorField("u", 2, ghost_layers=2), TensorField("v", 2, (2,), ghost_layers=1)
    weight = TensorField("weight", 2)

    @ps.flow.block
    def update(_eq):
        slope = sp.Symbol("slope")
        _eq.let[slope] = u[2, 0]() - u[0, -1]()
        _eq.store[v(0)] = slope * weight()
        _eq.store[v(1)] = slope + tcast(ps.y_, "float64")

    return Case(update, arrays("u", (10, 11)) | arrays("v", (8, 9, 2)) | arrays("weight", (6, 7)))


def lattice_boltzmann(lattice, method, dtype):
    stencil = lbmpy.LBStencil(lattice)
    src, dst = ps.fields(f"src({stencil.Q}), dst({stencil.Q}): {dtype}[3D]", layout="fzyx")
    rule = lbmpy.create_lb_update_rule(
        lbm_config=lbmpy.LBMConfig(
            stencil=stencil, method=method, relaxation_rate=sp.Symbol("omega"), compressible=True
        ),
        lbm_optimisation=lbmpy.LBMOptimisation(symbolic_field=src, symbolic_temporary_field=dst),
    )
    values = {
        name: 0.05 * f.T for name, f in arrays("src dst", (stencil.Q, 6, 7, 37), dtype).items()
    }
    return Case(rule, values | {"omega": 1.7}, {"default_dtype": dtype})


CASES["d3q19"] = lambda: lattice_boltzmann("D3Q19", lbmpy.Method.SRT, "float32")
CASES["cumulant_d3q27"] = lambda: lattice_boltzmann("D3Q27", lbmpy.Method.CUMULANT, "float64")


def convolution(weights):
    """As scipy.ndimage.convolve, for weights of odd sizes."""
    u, v = ps.fields("u, v: [2D]")
    rows, columns = (size // 2 for size in weights.shape)
    terms = [weight * u[rows - i, columns - j] for (i, j), weight in np.ndenumerate(weights)]
    return ps.Assignment(v.center, sum(terms))


def reductions():
    u = ps.fields("u: [2D]")
    total, debt, least, most = (
        ps.TypedSymbol(name, "float64") for name in ("total", "debt", "least", "most")
    )
    return [
        ps.AddReductionAssignment(total, u[1, 0] + u.center),
        ps.SubReductionAssignment(debt, u.center - 1),
        ps.MinReductionAssignment(least, u.center),
        ps.MaxReductionAssignment(most, u.center),
    ]


def reduced(u):
    inner = u[1:-1, 1:-1]
    total, debt = (u[2:, 1:-1] + inner).sum(), (1 - inner).sum()
    return {"total": total, "debt": debt, "least": inner.min(), "most": inner.max()}
