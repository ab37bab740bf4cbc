"""Compiles arithmetic formulas over channels, such as `abs(eye_gap_left_mm - eye_gap_right_mm)`.

Formulas are parsed with `ast`, and only allowlisted operations are evaluated. NaN propagates through every
operation, including comparisons, so that a missing value never evaluates to false.
"""

import ast
import math
import operator
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

from hemiflow.engine.errors import SettingError, format_hint

Formula = Callable[[Sequence[float]], float]

MAX_FORMULA_CHARACTERS = 1000
MAX_FORMULA_DEPTH = 100

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Mod: operator.mod,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.And: lambda *values: all(values),
    ast.Or: lambda *values: any(values),
}
# Name: (function, arity). An arity of None means two or more arguments.
_FUNCTIONS: dict[str, tuple[Callable[..., Any], int | None]] = {
    **{
        name: (getattr(math, name), 1)
        for name in ["sqrt", "exp", "log", "sin", "cos", "tan", "degrees", "radians", "floor", "ceil"]
    },
    "abs": (abs, 1),
    "round": (round, 1),
    "atan2": (math.atan2, 2),
    "clip": (lambda value, lower_bound, upper_bound: min(max(value, lower_bound), upper_bound), 3),
    "min": (min, None),
    "max": (max, None),
    "hypot": (math.hypot, None),
    "mean": (lambda *values: sum(values) / len(values), None),
    "missing": (math.isnan, 1),
}
_CONSTANTS = {"pi": math.pi, "nan": math.nan}


def compile_formula(text: str, get_channel_index: Callable[[str], int]) -> Formula:
    """Compile `text` to a function from a row of channel values to a float, which is NaN if undefined.

    Args:
        text: The formula, in Python's expression syntax.
        get_channel_index: Returns a channel's index in the row, given its name, or raises SettingError.

    Raises:
        SettingError: If `text` is invalid, exceeds a limit, or refers to an unknown channel or function.
    """
    if len(text) > MAX_FORMULA_CHARACTERS:
        raise SettingError(f"has a formula longer than the limit of {MAX_FORMULA_CHARACTERS:,} characters.")
    try:
        tree = ast.parse(" ".join(text.split()), mode="eval")
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        raise SettingError(
            f'cannot parse the formula "{text}".', hint="Check its brackets and operators."
        ) from None

    def compile_node(node: ast.expr, depth: int = 0) -> Formula:
        def compile_children(*children: ast.expr) -> list[Formula]:
            if depth > MAX_FORMULA_DEPTH:
                raise SettingError(f"has a formula nested more than {MAX_FORMULA_DEPTH} levels deep.")
            return [compile_node(child, depth + 1) for child in children]

        match node:
            case ast.Constant(value=int() | float() as number) if abs(number) < 1e308:
                return lambda _: float(number)
            case ast.Name(id=name) if name in _CONSTANTS:
                return lambda _: _CONSTANTS[name]
            case ast.Name(id=name) | ast.Constant(value=str() as name):
                return operator.itemgetter(get_channel_index(name))
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                return _compile_operation(_OPERATORS[type(op)], compile_children(left, right))
            case ast.UnaryOp(op=unary_op, operand=operand) if type(unary_op) in _OPERATORS:
                return _compile_operation(_OPERATORS[type(unary_op)], compile_children(operand))
            case ast.BoolOp(op=boolean_op, values=values):
                return _compile_operation(_OPERATORS[type(boolean_op)], compile_children(*values))
            case ast.Compare(left=left, ops=ops, comparators=comparators) if all(
                type(op) in _OPERATORS for op in ops
            ):
                comparisons = [_OPERATORS[type(comparison)] for comparison in ops]
                return _compile_operation(
                    lambda *values: all(
                        compare(*pair) for compare, pair in zip(comparisons, pairwise(values), strict=True)
                    ),
                    compile_children(left, *comparators),
                )
            case ast.IfExp(test=condition, body=if_true, orelse=if_false):
                return _compile_conditional(*compile_children(condition, if_true, if_false))
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
                return _compile_call(name, compile_children(*arguments))
        hint = (
            "Write ** for a power." if "^" in text else "Use numbers, channels, + - * / ** and comparisons."
        )
        raise SettingError(f'cannot use "{ast.unparse(node)}" in a formula.', hint=hint)

    return compile_node(tree.body)


def _compile_operation(function: Callable[..., Any], operands: Sequence[Formula]) -> Formula:
    def evaluate_row(row: Sequence[float]) -> float:
        arguments = [operand(row) for operand in operands]
        if any(map(math.isnan, arguments)):
            return math.nan
        try:
            result = float(function(*arguments))
        except (ArithmeticError, ValueError):
            return math.nan
        return result if math.isfinite(result) else math.nan

    return evaluate_row


def _compile_conditional(condition: Formula, if_true: Formula, if_false: Formula) -> Formula:
    def evaluate_row(row: Sequence[float]) -> float:
        condition_value = condition(row)
        return math.nan if math.isnan(condition_value) else if_true(row) if condition_value else if_false(row)

    return evaluate_row


def _compile_call(name: str, arguments: Sequence[Formula]) -> Formula:
    if name not in _FUNCTIONS:
        raise SettingError(
            f'calls the unknown function "{name}" in a formula.', hint=format_hint(name, _FUNCTIONS)
        )
    function, arity = _FUNCTIONS[name]
    if len(arguments) != arity if arity else len(arguments) < 2:
        raise SettingError(
            f'calls "{name}" with {len(arguments)} arguments, but it expects {arity or "two or more"}.'
        )
    if name == "missing":
        return lambda row: float(function(arguments[0](row)))
    return _compile_operation(function, arguments)
