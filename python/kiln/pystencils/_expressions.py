"""Prints pystencils' typed expressions in Kiln's notation."""

import math
from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple, NoReturn

import numpy as np
from pystencils.backend import functions
from pystencils.backend.ast import expressions as nodes
from pystencils.backend.emission import emit_ir

from kiln._errors import ArgumentError


class Level(IntEnum):
    """How tightly an operator binds."""

    CHOICE = 0
    OR = 1
    AND = 2
    COMPARISON = 3
    SUM = 4
    PRODUCT = 5
    UNARY = 6
    ATOM = 7


class Text(NamedTuple):
    text: str
    level: Level = Level.ATOM

    def at(self, level: int) -> str:
        """As an operand that must bind at least so tightly."""
        return self.text if self.level >= level else f"({self.text})"


_OPERATORS: dict[type, tuple[str, Level]] = {
    nodes.PsOr: ("||", Level.OR),
    nodes.PsAnd: ("&&", Level.AND),
    nodes.PsEq: ("==", Level.COMPARISON),
    nodes.PsNe: ("!=", Level.COMPARISON),
    nodes.PsLt: ("<", Level.COMPARISON),
    nodes.PsLe: ("<=", Level.COMPARISON),
    nodes.PsGt: (">", Level.COMPARISON),
    nodes.PsGe: (">=", Level.COMPARISON),
    nodes.PsAdd: ("+", Level.SUM),
    nodes.PsSub: ("-", Level.SUM),
    nodes.PsMul: ("*", Level.PRODUCT),
    nodes.PsDiv: ("/", Level.PRODUCT),
}
# Those that both spell alike, and two of pystencils' fast approximations.
_FUNCTIONS = {
    **{name: name for name in ("exp", "log", "sqrt", "pow", "abs", "floor", "ceil", "min", "max")},
    **{name: name for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{name: name for name in ("asin", "acos", "atan", "atan2")},
    **{"sqrt_rn": "sqrt", "rsqrt_rn": "rsqrt"},
}
_CONSTANTS = {"pi": math.pi, "e": math.e, "pos_infinity": math.inf, "neg_infinity": -math.inf}
_MISSING: dict[type, str] = {
    nodes.PsIntDiv: "integer division",
    nodes.PsIntOpTrait: "bit operators",
    nodes.PsSubscript: "arrays of values",
    nodes.PsArrayInitList: "arrays of values",
    nodes.PsMemAcc: "pointers",
    nodes.PsAddressOf: "pointers",
    nodes.PsLookup: "records",
}


def refuse(what: Any, reason: str) -> NoReturn:
    """`what` is a name, or a node of pystencils' tree."""
    text = what if isinstance(what, str) else emit_ir(what).strip().partition("\n")[0]
    text = text if len(text) <= 80 else f"{text[:77]}..."
    raise ArgumentError(f"cannot translate {text}: {reason}; KilnJit runs pystencils' own kernel")


def dtype_of(node: nodes.PsExpression) -> np.dtype[Any]:
    dtype = node.get_dtype().numpy_dtype
    if dtype is None or dtype.kind not in "biuf":
        refuse(node, f"a Stencil has no values of the type {node.get_dtype()}")
    return dtype


def number(value: Any) -> Text:
    """Any bool, integer or float but NaN."""
    if math.isinf(value):
        return Text("1/0" if value > 0 else "-1/0", Level.PRODUCT)
    # The shortest digits that give the value back in its own type.
    text = str(int(value)) if isinstance(value, np.bool_) else str(value)
    return Text(text, Level.UNARY if text.startswith("-") else Level.ATOM)


class Printer:
    """`leaf` prints symbols and the reads of fields. `real` is the type of Kiln's arithmetic."""

    def __init__(self, real: np.dtype[Any], leaf: Callable[[nodes.PsExpression], Text]) -> None:
        self._real = real
        self._leaf = leaf

    def __call__(self, node: nodes.PsExpression) -> Text:
        if isinstance(node, nodes.PsRem):
            return self._remainder(node)
        for kind, feature in _MISSING.items():
            if isinstance(node, kind):
                refuse(node, f"a Stencil has no {feature}")
        if isinstance(node, nodes.PsCall):
            return self._call(node)
        self._check_type(node)
        match node:
            case nodes.PsSymbolExpr() | nodes.PsBufferAcc():
                return self._leaf(node)
            case nodes.PsConstantExpr():
                if abs(int(node.constant.value) if dtype_of(node).kind in "iu" else 0) > 2**53:
                    refuse(node, "a Stencil's whole numbers end at 2^53")
                return number(node.constant.value)
            case nodes.PsCast():
                return self._cast(node)
            case nodes.PsNeg() | nodes.PsNot():
                sign = "-" if isinstance(node, nodes.PsNeg) else "!"
                return Text(sign + self(node.operand).at(Level.ATOM), Level.UNARY)
            case nodes.PsTernary():
                parts = node.condition, node.case_then, node.case_else
                condition, then, otherwise = (self(part).at(Level.OR) for part in parts)
                return Text(f"{condition} ? {then} : {otherwise}", Level.CHOICE)
            case nodes.PsBinOp() if type(node) in _OPERATORS:
                return self._binary(*_OPERATORS[type(node)], node.operand1, node.operand2)
        refuse(node, f"a Stencil has nothing like {type(node).__name__}")

    def _check_type(self, node: nodes.PsExpression) -> None:
        dtype = dtype_of(node)
        if dtype.kind == "f" and dtype != self._real:
            refuse(node, f"it is {dtype}, but this Stencil's arithmetic is all in {self._real}")
        if dtype.kind in "iu" and isinstance(node, nodes.PsNumericOpTrait):
            if isinstance(node, nodes.PsDiv):
                refuse(node, "a Stencil has no integer division")
            if dtype.kind == "u" or dtype.itemsize < 4:
                refuse(node, f"{dtype} wraps around, and a Stencil's integers do not")

    def _binary(
        self, sign: str, level: Level, left: nodes.PsExpression, right: nodes.PsExpression
    ) -> Text:
        first = self(left).at(level + 1 if level == Level.COMPARISON else level)
        return Text(f"{first} {sign} {self(right).at(level + 1)}", level)

    def _remainder(self, node: nodes.PsRem) -> Text:
        """C's has the sign of the dividend, and Kiln's that of the divisor."""
        dividend, divisor = self(node.operand1), self(node.operand2)
        magnitude = f"abs({dividend.text}) % abs({divisor.text})"
        return Text(f"({dividend.at(Level.SUM)} < 0 ? -1 : 1) * ({magnitude})", Level.PRODUCT)

    def _call(self, node: nodes.PsCall) -> Text:
        function = node.function
        if isinstance(function, functions.PsRngEngineFunction):
            refuse(node, "a Stencil has no random numbers")
        self._check_type(node)
        if isinstance(function, functions.PsConstantFunction):
            return number(_CONSTANTS[function.func.value])
        if function.name == "dividef":
            return self._binary("/", Level.PRODUCT, *node.args)
        if function.name not in _FUNCTIONS:
            refuse(node, f"a Stencil has no function {function.name}")
        arguments = ", ".join(self(argument).text for argument in node.args)
        return Text(f"{_FUNCTIONS[function.name]}({arguments})")

    def _cast(self, node: nodes.PsCast) -> Text:
        source, target = dtype_of(node.operand), dtype_of(node)
        if source.kind == target.kind == "f" and isinstance(node.operand, nodes.PsSymbolExpr):
            return self._leaf(node.operand)  # A scalar of either type reaches Kiln as a double.
        operand = self(node.operand)
        if target.kind == "b":
            return Text(f"{operand.at(Level.SUM)} != 0", Level.COMPARISON)
        if target.kind == "f" and source.kind != "f":
            # Only a division ends Kiln's exact arithmetic, whose products could overflow.
            return Text(f"{operand.at(Level.PRODUCT)} / 1", Level.PRODUCT)
        if not np.can_cast(source, target):
            refuse(node, f"a Stencil has no cast from {source} to {target}")
        return operand
