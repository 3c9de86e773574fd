"""Turns assignments into a stencil's text, and what `bind` must know of their fields.

It starts from the typed tree that pystencils' front end makes, so pystencils itself decides what
is legal, which type each value has, and which cells are updated.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from pystencils import CreateKernelConfig, Field, FieldType
from pystencils.backend.ast import PsAstNode, dfs_preorder
from pystencils.backend.ast import expressions as nodes
from pystencils.backend.ast.structural import PsAssignment, PsBlock, PsComment, PsDeclaration
from pystencils.backend.memory import PsSymbol
from pystencils.codegen import get_driver
from pystencils.codegen.properties import FieldShape
from pystencils.grids import TensorField

from kiln.pystencils._arrays import Pattern, pattern_of
from kiln.pystencils._expressions import Level, Printer, Text, dtype_of, refuse


@dataclass(frozen=True)
class FieldLayout:
    """What an array must be like, and the fields of the text that it becomes."""

    dtype: np.dtype[Any]
    shape: Pattern
    ghost_layers: int
    """Those of a TensorField, which pystencils does not count among its cells."""
    parts: dict[tuple[int, ...], str]
    """By all its indices but the last, since a Stencil has one axis of components."""


@dataclass(frozen=True)
class Limit:
    """An end of the box along an axis."""

    offset: int
    from_end: bool


@dataclass(frozen=True)
class Translation:
    text: str
    fields: dict[str, FieldLayout]
    names: dict[str, str]
    """The text's name for each scalar and reduction."""
    whole_scalars: frozenset[str]
    limits: list[tuple[Limit, Limit]]


@dataclass(frozen=True)
class _Access:
    field: str
    offsets: tuple[int, ...]
    indices: tuple[int, ...]


def translate(assignments: Any, config: CreateKernelConfig) -> Translation:
    if config.is_option_set("index_field"):
        refuse("the option index_field", "a Stencil updates a box, and no list of cells")
    driver = get_driver(config)
    body = driver.parse_kernel_body(assignments)
    return _Translator(driver._ctx, list(_statements_of(body))).translation()


def _statements_of(node: PsAstNode) -> Iterator[PsAssignment]:
    if isinstance(node, PsBlock):
        for statement in node.statements:
            yield from _statements_of(statement)
    elif isinstance(node, PsAssignment):
        yield node
    elif not isinstance(node, PsComment):
        refuse(node, "a Stencil has no branches; use Piecewise")


def _terms_of(node: nodes.PsExpression) -> Counter[PsSymbol | None] | None:
    """A sum as the count of each symbol, with its constant under None; None if it is no sum."""
    match node:
        case nodes.PsConstantExpr():
            return Counter({None: int(node.constant.value)})
        case nodes.PsSymbolExpr():
            return Counter({node.symbol: 1})
        case nodes.PsAdd() | nodes.PsSub():
            left, right = _terms_of(node.operand1), _terms_of(node.operand2)
            if left is not None and right is not None:
                (left.update if isinstance(node, nodes.PsAdd) else left.subtract)(right)
                return left
    return None


def _shape_axis(symbol: PsSymbol | None) -> int | None:
    """The axis along which the symbol is a field's size, if it is one."""
    properties = symbol.properties if symbol else ()
    return next((each.coordinate for each in properties if isinstance(each, FieldShape)), None)


class _Translator:
    def __init__(self, context: Any, statements: list[PsAssignment]) -> None:
        self._context = context
        self._statements = statements
        self._space = context.get_full_iteration_space()
        self._rank: int = self._space.rank
        self._taken: set[str] = set()
        self._symbols: dict[PsSymbol, str] = {}
        self._reductions = {
            info.local_symbol: name for name, info in context.reduction_data.items()
        }
        self._assigned: set[PsSymbol] = set()
        self._early_reads: dict[str, str] = {}

        buffers = sorted(context.buffers, key=lambda buffer: buffer.name)
        self._fields = {buffer.name: self._layout_of(buffer) for buffer in buffers}
        targets = [each.lhs for each in statements if isinstance(each.lhs, nodes.PsBufferAcc)]
        self._writes = [self._access_of(target) for target in targets]
        self._written = {access.field for access in self._writes}
        self._origin = self._find_origin()
        self._print = Printer(self._find_real_type(), self._leaf)

    def translation(self) -> Translation:
        if self._rank > 3:
            refuse(f"fields of {self._rank} axes", "a Stencil has at most 3")
        scalars = self._name_arguments()
        lines = [self._statement(statement) for statement in self._statements]
        early = [f"{name} = {read}" for read, name in self._early_reads.items()]
        return Translation(
            text="\n".join([*early, *lines]) + "\n",
            fields=self._fields,
            names={symbol.name: self._symbols[symbol] for symbol in scalars}
            | {name: self._symbols[symbol] for symbol, name in self._reductions.items()},
            whole_scalars=frozenset(
                self._symbols[symbol] for symbol, dtype in scalars.items() if dtype.kind != "f"
            ),
            limits=[self._limits_of(axis) for axis in range(self._rank)],
        )

    def _layout_of(self, buffer: Any) -> FieldLayout:
        field = self._context.find_field(buffer.name)
        if isinstance(field, TensorField):
            shape, ghost_layers = field.get_buffer_spec().shape, field.ghost_layers
        elif isinstance(field, Field) and field.field_type == FieldType.GENERIC:
            shape, ghost_layers = field.shape, 0
        else:
            kind = field.field_type.name if isinstance(field, Field) else type(field).__name__
            refuse(f"the field {field.name}", f"a Stencil has no fields of the kind {kind}")
        dtype = buffer.element_type.numpy_dtype
        if dtype is None or dtype.kind not in "biuf":
            refuse(f"the field {field.name}", "a Stencil has no records")
        return FieldLayout(dtype, pattern_of(shape), ghost_layers, {})

    def _find_origin(self) -> int:
        """Kiln's index of the cell that pystencils calls 0."""
        deciding = sorted(self._written) or list(self._fields)[:1]
        layers = {self._fields[name].ghost_layers for name in deciding}
        if len(layers) > 1:
            refuse(f"the writes to {', '.join(deciding)}", "their ghost layers differ")
        return layers.pop()

    def _find_real_type(self) -> np.dtype[Any]:
        floating = [name for name, field in self._fields.items() if field.dtype.kind == "f"]
        deciding = sorted(self._written) or floating
        real = self._fields[deciding[0]].dtype if deciding else np.dtype("float64")
        for name in (*deciding, *floating):
            dtype = self._fields[name].dtype
            if dtype not in (np.float32, np.float64):
                refuse(f"the field {name}", f"it is {dtype}, but must be float32 or float64")
            if dtype != real:
                refuse(f"the field {name}", f"it is {dtype}, but {deciding[0]} is {real}")
        return real

    def _new_name(self, wanted: str) -> str:
        name = re.sub(r"\W+", "_", wanted)
        name = name if name.isidentifier() else "_" + re.sub(r"\W", "_", name, flags=re.ASCII)
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def _name_arguments(self) -> dict[PsSymbol, np.dtype[Any]]:
        """Names what the user binds before any temporary can take a name. Gives the scalars."""
        declared = {
            each.declared_symbol for each in self._statements if isinstance(each, PsDeclaration)
        }
        known = declared | {*self._reductions, *self._space.counters}
        scalars: dict[PsSymbol, np.dtype[Any]] = {}
        parts: list[tuple[str, Any, Any]] = []
        for node in (node for each in self._statements for node in dfs_preorder(each)):
            if isinstance(node, nodes.PsBufferAcc):
                access = self._access_of(node)
                name = "_".join(map(str, (access.field, *access.indices[:-1])))
                parts.append((name, self._fields[access.field].parts, access.indices[:-1]))
            elif isinstance(node, nodes.PsSymbolExpr) and not node.symbol.properties:
                if node.symbol not in known:
                    scalars[node.symbol] = dtype_of(node)
        wanted = [(symbol.name, self._symbols, symbol) for symbol in scalars]
        wanted += [(name, self._symbols, symbol) for symbol, name in self._reductions.items()]
        # A name that needs no change keeps it.
        own = {*self._fields, *(name for name, _, _ in wanted)}
        for name, table, key in sorted(
            [*wanted, *parts], key=lambda each: not (each[0].isidentifier() and each[0] in own)
        ):
            if key not in table:
                table[key] = self._new_name(name)
        return scalars

    def _access_of(self, node: nodes.PsBufferAcc) -> _Access:
        constants = []
        for axis, index in enumerate(node.index):
            terms = _terms_of(index)
            expected = {self._space.counters[axis]: 1} if axis < self._rank else {}
            constants.append(terms.pop(None, 0) if terms else 0)
            if terms is None or dict(terms) != expected:
                refuse(node, "a Stencil's offsets and components are constants")
        field = self._fields[node.buffer.name]
        indices = tuple(constants[self._rank : len(field.shape)])
        for component, count in zip(indices, field.shape[self._rank :], strict=True):
            if component < 0 or (count is not None and component >= count):
                refuse(node, f"the field has no component {component}")
        return _Access(node.buffer.name, tuple(constants[: self._rank]), indices)

    def _limits_of(self, axis: int) -> tuple[Limit, Limit]:
        dimension = self._space.dimensions[axis]
        if _terms_of(dimension.step) != Counter({None: 1}):
            refuse("the option iteration_slice", "a Stencil's box has steps of 1")

        def limit(node: nodes.PsExpression) -> Limit:
            terms = _terms_of(node)
            offset = terms.pop(None, 0) if terms else 0
            sizes = [(_shape_axis(symbol), count) for symbol, count in (terms or {}).items()]
            if terms is None or sizes not in ([], [(axis, 1)]):
                refuse(node, "a Stencil's box lies at a constant distance from an edge")
            return Limit(offset + self._origin, bool(sizes))

        return limit(dimension.start), limit(dimension.stop)

    def _statement(self, statement: PsAssignment) -> str:
        target = statement.lhs
        if isinstance(target, nodes.PsBufferAcc):
            access = self._access_of(target)
            if any(access.offsets):
                refuse(target, "a Stencil writes no cell's neighbours; pull instead of pushing")
            return f"{self._spelling_of(access)} = {self._print(statement.rhs).text}"
        if not isinstance(target, nodes.PsSymbolExpr):
            refuse(target, "a Stencil assigns only to fields and names")
        symbol = target.symbol
        if symbol in self._reductions:
            return self._reduction(symbol, statement.rhs)
        if not isinstance(statement, PsDeclaration) and symbol not in self._assigned:
            refuse(statement, f"{symbol.name} is a parameter")
        value = self._print(statement.rhs).text
        if symbol not in self._assigned:
            self._assigned.add(symbol)
            self._symbols[symbol] = self._new_name(symbol.name)
        return f"{self._symbols[symbol]} = {value}"

    def _reduction(self, symbol: PsSymbol, update: nodes.PsExpression) -> str:
        name = self._symbols[symbol]
        match update:
            case nodes.PsAdd():
                return f"{name} += {self._print(update.operand2).text}"
            case nodes.PsSub():
                return f"{name} += -{self._print(update.operand2).at(Level.ATOM)}"
            case nodes.PsCall():
                return f"{name} {update.function.name}= {self._print(update.args[1]).text}"
        refuse(f"the reduction {name}", "a Stencil has sums, minima and maxima, but no products")

    def _leaf(self, node: nodes.PsExpression) -> Text:
        if isinstance(node, nodes.PsBufferAcc):
            return Text(self._read(node))
        assert isinstance(node, nodes.PsSymbolExpr)
        symbol = node.symbol
        if symbol in self._space.counters:
            return _less(f"index({self._space.counters.index(symbol)})", self._origin)
        if (axis := _shape_axis(symbol)) is not None and axis < self._rank:
            return _less(f"extent({axis})", 2 * self._origin)
        if symbol not in self._symbols:
            refuse(node, "a Stencil does not know how its arrays are laid out")
        return Text(self._symbols[symbol])

    def _read(self, node: nodes.PsBufferAcc) -> str:
        access = self._access_of(node)
        text = self._spelling_of(access)
        if access.field not in self._written or not any(access.offsets):
            return text
        if _Access(access.field, (0,) * self._rank, access.indices) in self._writes:
            refuse(node, "other cells write it, so pystencils' result depends on their order")
        # No statement may read the neighbours of its own field, even in another component.
        if text not in self._early_reads:
            self._early_reads[text] = self._new_name(f"{access.field}_{len(self._early_reads)}")
        return self._early_reads[text]

    def _spelling_of(self, access: _Access) -> str:
        field = self._fields[access.field]
        shift = field.ghost_layers - self._origin
        offsets = ",".join(str(offset + shift) for offset in access.offsets)
        component = f"({access.indices[-1]})" if access.indices else ""
        return f"{field.parts[access.indices[:-1]]}[{offsets}]{component}"


def _less(text: str, amount: int) -> Text:
    return Text(f"{text} - {amount}", Level.SUM) if amount else Text(text)
