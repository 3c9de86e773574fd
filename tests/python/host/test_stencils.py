import copy
import json
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

import kiln
from scheme_references import SCHEMES

DATA = Path(__file__).parents[2] / "data"
TEXT = "flux = u[0,1] - u[1,0]\nv[0,0] = flux - flux[-1,-1]"
RULES: dict[str, Any] = {"u": "odd", "flux": ["wrap", kiln.AxisBoundary("constant", "nearest")]}
PLAN = kiln.LoopPlan("fused", 1, kiln.Tiling((4, 1, 1), (32, 1, 1), 2))


def with_every_option() -> kiln.Stencil:
    stencil = kiln.Stencil(TEXT, boundary="odd", boundary_value=2.5, boundaries=RULES)
    return stencil.with_options(plan=PLAN, placements={"flux": "on_chip"}, allocate=False)


def additions_of(stencil: kiln.Stencil) -> Any:
    """What its pickle holds of the options for stages."""
    return stencil.__reduce__()[1][5]


def test_a_stencil_shows_its_intermediates_program_and_schedule() -> None:
    stencil = kiln.Stencil(TEXT)
    assert stencil.intermediates == ["flux"]
    assert "flux" in stencil.ir()
    assert "flux" in stencil.schedule("float64")
    assert stencil.schedule() != stencil.ir() == stencil.ir("float32") != stencil.ir("float64")


def test_a_rule_by_name_is_a_string_an_axis_or_a_list(tmp_path: Path) -> None:
    def source(rule: Any) -> str:
        return kiln.Stencil(TEXT, boundary="wrap", boundaries={"u": rule}).source()

    assert source("odd") == source(kiln.AxisBoundary("odd")) == source(("odd", "odd"))
    assert source("odd") != source("reflect") != source(["odd", "reflect"])

    (path := tmp_path / "flux.stencil").write_text(TEXT)
    read = kiln.Stencil.from_file(path, boundary="wrap", boundaries={"u": "odd"}, name="a")
    given = kiln.Stencil(TEXT, boundary="wrap", boundaries={"u": "odd"}, name="a")
    assert read.source() == given.source()


@pytest.mark.parametrize(
    "duplicate",
    [
        copy.copy,
        copy.deepcopy,
        lambda stencil: stencil.with_options(),
        lambda stencil: pickle.loads(pickle.dumps(stencil)),
        lambda _: pickle.loads((DATA / "stencil_v2.pickle").read_bytes()),
    ],
    ids=["copy", "deepcopy", "with_options", "pickle", "golden pickle"],
)
def test_a_duplicate_keeps_the_options(duplicate: Callable[[kiln.Stencil], kiln.Stencil]) -> None:
    stencil = duplicate(with_every_option())
    assert stencil.source() == with_every_option().source()
    assert additions_of(stencil) == {
        "boundaries": {
            b"u": [("odd", "odd", 2.5, 2.5)],
            b"flux": [("wrap", "wrap", 2.5, 2.5), ("constant", "nearest", 2.5, 2.5)],
        },
        "plan": ("fused", 1, ((4, 1, 1), (32, 1, 1), 2)),
        "placements": {b"flux": "on_chip"},
        "allocate": False,
    }


def test_options_are_replaced_one_by_one() -> None:
    changed = with_every_option().with_options(plan=kiln.LoopPlan(), placements={}, allocate=True)
    additions = additions_of(pickle.loads(pickle.dumps(changed)))
    assert (list(additions), additions["plan"]) == (["boundaries", "plan"], ("sweeps", 1, None))


def test_a_pickle_that_needs_no_newer_option_is_as_the_first_release_made_it() -> None:
    golden = (DATA / "stencil_v1.pickle").read_bytes()
    assert pickle.dumps(pickle.loads(golden), protocol=4) == golden


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"boundaries": ["odd"]}, "boundaries must be a mapping"),
        ({"boundaries": {1: "odd"}}, "a name in boundaries cannot be 1"),
        ({"boundaries": {"u": "even"}}, "boundary of u is 'even', but must be one of ghost.*odd"),
        ({"boundaries": {"u": 1}}, "AxisBoundary"),
        ({"boundaries": {"absent": "odd"}}, "absent"),
    ],
)
def test_bad_rules_are_named(options: dict[str, Any], message: str) -> None:
    with pytest.raises(kiln.ArgumentError, match=message):
        kiln.Stencil(TEXT, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"plan": "fused"}, "LoopPlan"),
        ({"placements": "stored"}, "placements must be a mapping"),
        ({"placements": {"flux": "kept"}}, "of flux is 'kept'.*recomputed, on_chip, stored"),
        ({"spares": 1}, "list of arrays"),
        ({"spares": [1]}, "a spare"),
    ],
)
def test_bad_options_are_named(options: dict[str, Any], message: str) -> None:
    with pytest.raises(kiln.ArgumentError, match=message):
        kiln.Stencil(TEXT).with_options(**options)


def test_a_warning_reaches_the_log_handler() -> None:
    levels: list[str] = []
    kiln.set_log_handler(lambda level, message: levels.append(level))
    try:
        kiln.Stencil("v[0] = 0 < u[0] < 1")
    finally:
        kiln.set_log_handler(None)
    assert levels == ["warning"]


def test_each_scheme_has_the_names_of_its_reference() -> None:
    for scheme in SCHEMES.values():
        stencil = kiln.Stencil(scheme.text)
        assert set(stencil.fields) == set(scheme.ranges)
        assert set(stencil.outputs) == set(scheme.written)
        assert set(stencil.scalars) == set(scheme.scalars)


def test_the_stored_cases_are_of_the_present_schemes() -> None:
    cases = map(json.loads, (DATA / "scheme_cases.jsonl").read_text().splitlines())
    texts = {name: scheme.text for name, scheme in SCHEMES.items()}
    assert {case["name"]: case["text"] for case in cases} == texts, "run make_scheme_cases.py"
