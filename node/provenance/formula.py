"""`period = 2 * pi * sqrt(length / g)`: arithmetic on columns of numbers, and nothing else.

A formula may be a peer's. Python's parser reads it, but only the nodes named here mean anything, and none is executed.
"""

import ast
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dag.errors import Invalid

Column = NDArray[np.float64]
Values = Mapping[str, Column | float]

MAX_FORMULA = 400  # characters, which bounds its depth too
NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,39}")

_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "sqrt": np.sqrt,
    "exp": np.exp,
    "ln": np.log,
    "log10": np.log10,
    "abs": np.abs,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "tanh": np.tanh,
    "radians": np.radians,
}
_WORD = re.compile(r"(?<![\w.])[A-Za-z_]\w*")
_ALPHABET = re.compile(r"[A-Za-z0-9_.+*/^() -]+")


class Formula:
    def __init__(self, text: str) -> None:
        if len(text) > MAX_FORMULA:
            raise Invalid(f"a formula holds at most {MAX_FORMULA} characters")
        self.text = text
        self.output, _, right = (part.strip() for part in text.partition("="))
        if not NAME.fullmatch(self.output) or not _ALPHABET.fullmatch(right):
            raise Invalid("a formula is written like `y = a * x^2 + b`, in ASCII")
        self.names: list[str] = []  # that it reads, in order
        try:  # each name is marked, since `lambda` is a wavelength here
            self._tree = ast.parse(_WORD.sub(r"_\g<0>", right).replace("^", "**"), mode="eval").body
        except (SyntaxError, MemoryError):
            raise Invalid("the formula is malformed: check its brackets, and write each `*`") from None
        self._compute = self._compile(self._tree)
        if self.output in self.names:
            raise Invalid(f"the formula has `{self.output}` on both sides")

    def __call__(self, values: Values) -> Column:
        """Where the formula has no value, the answer is not finite."""
        with np.errstate(all="ignore"):
            return np.asarray(self._compute(values), dtype=np.float64)

    def means(self, other: "Formula") -> bool:
        """Whether they differ only in spaces and needless brackets."""
        return (self.output, ast.dump(self._tree)) == (other.output, ast.dump(other._tree))

    def _compile(self, node: ast.expr) -> Callable[[Values], Any]:
        match node:
            case ast.Constant(int() | float() as number):
                constant = float(str(number))  # a huge integer is infinite, not an error
                return lambda _: constant
            case ast.Name("_pi"):
                return lambda _: np.pi
            case ast.Name(marked) if NAME.fullmatch(name := marked[1:]):
                if name not in self.names:
                    self.names.append(name)
                return lambda values: values[name]
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                function, operands = _OPERATORS[type(op)], [left, right]
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                function, operands = _OPERATORS[type(op)], [operand]
            case ast.Call(ast.Name(marked), [operand], []) if marked[1:] in _FUNCTIONS:
                function, operands = _FUNCTIONS[marked[1:]], [operand]
            case _:
                raise Invalid(f"a formula may use numbers, names, + - * / ^, pi and {', '.join(_FUNCTIONS)}")
        parts = list(map(self._compile, operands))
        return lambda values: function(*[part(values) for part in parts])
