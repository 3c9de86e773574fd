"""A kiln.Stencil that updates the cells that pystencils' kernel would."""

import copy
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from pystencils import CreateKernelConfig, Target

import kiln
from kiln.pystencils import _arrays
from kiln.pystencils._translation import Limit, Translation, translate


def create_stencil(
    assignments: Any,
    config: CreateKernelConfig | None = None,
    *,
    boundary: str | Sequence[str | kiln.AxisBoundary] = "ghost",
    boundary_value: float = 0.0,
    fast_math: bool = False,
    **options: Any,
) -> "TranslatedStencil":
    """Translates what pystencils' `create_kernel` takes, such as an update rule of lbmpy.

    `config` and `options` are those of `create_kernel`. Their types, ghost layers and slice count,
    and their target and optimisations do not. The other keywords are those of `kiln.Stencil`.
    What a Stencil cannot express is an ArgumentError that names it.
    """
    config = dataclasses.replace(config or CreateKernelConfig(), **options)
    config.target = Target.GenericCPU  # Any other may look for its hardware or its libraries.
    settings = {"boundary": boundary, "boundary_value": boundary_value, "fast_math": fast_math}
    settings["name"] = config.function_name or "pystencils"
    return TranslatedStencil(translate(assignments, config), settings, {})


class TranslatedStencil(kiln.Stencil):
    """What `create_stencil` gives. It takes pystencils' names, and finds its box at each `bind`."""

    def __init__(
        self, translation: Translation, settings: dict[str, Any], options: dict[str, Any]
    ) -> None:
        """`settings` are for kiln.Stencil, and `options` for its `with_options`."""
        super().__init__(translation.text, **settings)
        self._translation = translation
        self._settings = settings
        self._options = options
        self._plain = super().with_options(**options)

    @property
    def text(self) -> str:
        """The assignments in Kiln's notation."""
        return self._translation.text

    def with_options(self, **options: Any) -> "TranslatedStencil":
        """As for any Stencil. A `box` takes the place of the ghost layers."""
        given = {name: value for name, value in options.items() if value is not None}
        return TranslatedStencil(self._translation, self._settings, self._options | given)

    def bind(self, values: Mapping[str, Any] | None = None, /, **named: Any) -> kiln.BoundStencil:
        """As for any Stencil. Each array must have the type and the shape of its field."""
        plain, arguments = self._prepare(values or {}, named)
        return plain.bind(arguments)

    def __call__(
        self, values: Mapping[str, Any] | None = None, /, **named: Any
    ) -> kiln.BoundStencil:
        """Binds, and puts one step on the current stream."""
        plain, arguments = self._prepare(values or {}, named)
        return plain(arguments)

    def __reduce__(self) -> Any:
        return TranslatedStencil, (self._translation, self._settings, self._options)

    def __copy__(self) -> "TranslatedStencil":
        return self.with_options()

    def __deepcopy__(self, memo: Any, /) -> "TranslatedStencil":
        return copy.copy(self)

    def _prepare(
        self, values: Mapping[str, Any], named: dict[str, Any]
    ) -> tuple[kiln.Stencil, dict[str, Any]]:
        """The stencil with its box, and the arguments by the text's names."""
        if self.closed:
            raise kiln.ClosedError("the Stencil is closed")
        if twice := sorted(set(values) & set(named)):
            raise kiln.ArgumentError(f"{twice[0]} is given twice")
        given = {**values, **named}
        translation = self._translation
        arguments = {
            translation.names.get(name, name): value
            for name, value in given.items()
            if name not in translation.fields
        }
        for name in translation.whole_scalars & arguments.keys():
            if arguments[name] != int(arguments[name]):
                raise kiln.ArgumentError(f"{name} is {arguments[name]}, but must be whole")

        cells = {}
        for name, field in translation.fields.items():
            array = _arrays.argument(given, name)
            shape = _arrays.checked_shape(name, array, field.dtype, field.shape)
            cells[name] = tuple(size - 2 * field.ghost_layers for size in shape[: self.rank])
            for indices, part in field.parts.items():
                arguments[part] = self._part_of(name, array, indices)
        box = self._box_of(_arrays.common_shape(cells))
        return self._plain.with_options(box=self._options.get("box", box)), arguments

    def _part_of(self, name: str, array: Any, indices: tuple[int, ...]) -> Any:
        if not indices:
            return array
        if not hasattr(array, "__getitem__"):
            raise kiln.ArgumentError(f"{name} has several indices, so its array must allow slices")
        return array[(*[slice(None)] * self.rank, *indices)]

    def _box_of(self, cells: tuple[int, ...]) -> kiln.Box:
        def place(limit: Limit, size: int) -> int:
            return limit.offset + (size if limit.from_end else 0)

        ends = [
            (place(low, size), place(high, size))
            for (low, high), size in zip(self._translation.limits, cells, strict=True)
        ]
        if any(begin >= end for begin, end in ends):
            return kiln.Box([0] * self.rank, [0] * self.rank)
        return kiln.Box(*zip(*ends, strict=True))
