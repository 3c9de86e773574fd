"""Finds the fastest variant of any kernel."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, SupportsIndex

from kiln._errors import ArgumentError, Error
from kiln._kiln import Kernel, LaunchConfig, Program, Stream, launch, tune_kernel
from kiln._protocols import StreamLike
from kiln._service import CompileService
from kiln._values import Trial

_Variant = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class TuneSpace:
    """The variants to try: every combination of the choices, starting with their first values."""

    macros: Mapping[str, Iterable[object]] = field(default_factory=dict)
    template_arguments: Mapping[str, Iterable[object]] = field(default_factory=dict)
    """In the template's order."""
    launch: Mapping[str, Iterable[object]] = field(default_factory=dict)
    """Choices that affect only the launch, such as a block's size."""
    allows: Callable[[_Variant], object] | None = None
    """Says whether to try a variant. By default all are tried."""


@dataclass(frozen=True)
class Tuned:
    """The fastest variant. `trials` has the fastest first, and is empty for a stored winner."""

    variant: _Variant
    kernel: Kernel
    time_ms: float
    trials: list[Trial]


class _Spellings:
    """Converts choices to the integers and strings that the C++ tuner takes, and back again."""

    def __init__(self) -> None:
        self._values: dict[tuple[str, int | str], object] = {}

    def add(self, choices: Mapping[str, Iterable[object]]) -> list[tuple[str, list[int | str]]]:
        if not isinstance(choices, Mapping):
            raise ArgumentError(f"a space takes lists of values by name, but has {choices!r}")
        return [(name, self._add_values(name, values)) for name, values in choices.items()]

    def restore(self, variant: Mapping[str, int | str]) -> _Variant:
        return {name: self._values[name, spelling] for name, spelling in variant.items()}

    def _add_values(self, name: str, values: Iterable[object]) -> list[int | str]:
        if isinstance(values, str | bytes) or not isinstance(values, Iterable):
            raise ArgumentError(f"{name} needs a list of values, but has {values!r}")
        spelled = {self._spell(value): value for value in values}
        self._values.update({(name, spelling): value for spelling, value in spelled.items()})
        return list(spelled)

    @staticmethod
    def _spell(value: object) -> int | str:
        if isinstance(value, bool):
            return str(value).lower()
        if isinstance(value, SupportsIndex) and abs(number := value.__index__()) < 2**63:
            return number
        return str(value)


def tune(
    stream: StreamLike | None,
    program: Program,
    kernel: str,
    space: TuneSpace,
    config: LaunchConfig | Callable[[_Variant], LaunchConfig] | None = None,
    *arguments: object,
    run: Callable[[Stream, Kernel, _Variant], object] | None = None,
    in_place: Sequence[object] | None = None,
    size: int = 0,
    budget: float = 60,
    check: Callable[[], object] | None = None,
    retune: bool = False,
    directory: str | os.PathLike[str] | None = None,
    service: CompileService | None = None,
) -> Tuned:
    """Finds the fastest variant of a kernel, or the one stored for this device, source and size.

    A variant is a dict. It is launched with `config`, or `config(variant)`, and the arguments; or
    else `run(stream, kernel, variant)` does the work. Each run finds the arrays of `in_place` as
    they were, and so does the caller: by default those are all that the arguments hold.

    `check()` is called after a variant's first run, and a false result rules it out. No variant
    starts after `budget` seconds. Sizes that round to the same power of two share a winner.
    """
    if not isinstance(space, TuneSpace):
        raise ArgumentError(f"the space must be a kiln.TuneSpace, but is {space!r}")
    if (config is None) == (run is None):
        raise ArgumentError("tune takes either a config and the kernel's arguments, or run=")
    if not isinstance(in_place, list | tuple | None):
        raise ArgumentError("in_place must be a list of arrays")
    spellings = _Spellings()

    def run_or_explain(on: Stream, candidate: Kernel, spelled: Mapping[str, int | str]) -> str:
        variant = spellings.restore(spelled)
        try:
            if run is not None:
                run(on, candidate, variant)
            elif config is not None:
                launch(on, config(variant) if callable(config) else config, candidate, *arguments)
        except Error as error:
            return str(error) or repr(error)
        return ""

    variant, winner, time_ms, trials = tune_kernel(
        stream,
        program,
        kernel,
        spellings.add(space.macros),
        spellings.add(space.template_arguments),
        spellings.add(space.launch),
        lambda each: space.allows is None or bool(space.allows(spellings.restore(each))),
        run_or_explain,
        arguments if in_place is None else tuple(in_place),
        in_place is not None,
        size,
        budget,
        check,
        retune,
        directory,
        service,
    )
    trials = [replace(trial, variant=spellings.restore(trial.variant)) for trial in trials]
    return Tuned(spellings.restore(variant), winner, time_ms, trials)
