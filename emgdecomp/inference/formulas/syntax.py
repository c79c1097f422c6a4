"""A formula's text as a tree, by R's rules of precedence. Nothing in the text is ever executed."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from emgdecomp.errors import InputError, suggest

CATEGORICAL_FUNCTIONS = ("C", "S")
FUNCTIONS = (*CATEGORICAL_FUNCTIONS, "center", "scale", "log", "sqrt", "I")
PRECEDENCE = {"|": 1, "||": 1, "+": 2, "-": 2, "*": 3, "/": 3, "%in%": 4, ":": 5, "**": 7}
SIGN = 6
"""The precedence of a leading minus: -x**2 is -(x**2)."""
TOKEN = re.compile(
    r"(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)|(?P<column>[^\W\d][\w.]*|`[^`]+`)"
    r"|(?P<symbol>\*\*|\|\||%in%|\S)"
)
EXAMPLE = 'Write it like "1 + sat + (1 + sat | participant)".'


@dataclass(frozen=True)
class Node:
    kind: str
    """"number", "column", "call" or "operator"."""
    text: str
    parts: tuple["Node", ...] = ()

    def walk(self) -> Iterator["Node"]:
        yield self
        for part in self.parts:
            yield from part.walk()

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(node.text for node in self.walk() if node.kind == "column"))

    def written(self, brackets: bool = True) -> str:
        """As the names of coefficients spell it."""
        parts = [
            f"({part.written()})"
            if brackets and self._binds_first(place)
            else part.written(brackets)
            for place, part in enumerate(self.parts)
        ]
        if self.kind == "call":
            return f"{self.text}({parts[0]})"
        return f" {self.text} ".join(parts) if len(parts) == 2 else self.text + "".join(parts)

    def _binds_first(self, place: int) -> bool:
        """Whether that part could be misread without brackets."""
        part = self.parts[place]
        if self.kind != "operator" or part.kind != "operator":
            return False
        if len(part.parts) == 1:
            return self.text == "**" and place == 0
        if len(self.parts) == 1 or self.text == "**":
            return True
        return PRECEDENCE[part.text] < PRECEDENCE[self.text] + place


def parse(text: str, signs_first: bool = False) -> Node:
    """With `signs_first`, -x**2 is (-x)**2 and powers go left to right, as in version 1 fits."""
    parser = _Parser(text, signs_first)
    tree = parser.expression()
    parser.expect("")
    return tree


class _Parser:
    def __init__(self, text: str, signs_first: bool) -> None:
        found = TOKEN.finditer(" ".join(text.split()))
        self.tokens = deque((str(t.lastgroup), "**" if t[0] == "^" else t[0]) for t in found)
        self.tokens.append(("end", ""))
        self.signs_first = signs_first
        if ("symbol", "~") in self.tokens:
            raise InputError("write only what follows the '~'.")

    def expression(self, above: int = 0) -> Node:
        """Goes on for as long as operators bind more tightly than `above`."""
        left = self._operand()
        while (strength := PRECEDENCE.get(operator := self.tokens[0][1], 0)) > above:
            self.tokens.popleft()
            from_right = operator == "**" and not self.signs_first
            left = Node("operator", operator, (left, self.expression(strength - from_right)))
        return left

    def expect(self, closing: str) -> None:
        kind, text = self.tokens.popleft()
        if text == closing:
            return
        if kind == "end":
            raise InputError(f"a '{closing}' is missing. Add it.")
        if text == ",":
            raise InputError("each function takes exactly one argument. Remove the others.")
        hint = EXAMPLE if kind == "symbol" and text != "(" else "Is an operator missing?"
        raise InputError(f"'{text}' is out of place. {hint}")

    def _operand(self) -> Node:
        kind, text = self.tokens.popleft()
        if kind == "number":
            return Node(kind, str(float(text)))
        if kind == "column" and self.tokens[0][1] != "(":
            return Node(kind, text.strip("`"))
        if kind == "column":
            if text not in FUNCTIONS:
                raise InputError(f"it may not call '{text}'. {suggest(text, FUNCTIONS)}")
            return Node("call", text, (self._operand(),))
        if text in ("(", "{"):
            inside = self.expression()
            self.expect(")" if text == "(" else "}")
            return inside if text == "(" else Node("call", "I", (inside,))
        if text in ("+", "-"):
            signed = self._operand() if self.signs_first else self.expression(SIGN)
            return Node("operator", text, (signed,))
        place = f"'{text}' stands" if text else "it ends"
        raise InputError(f"{place} where a term should be. {EXAMPLE}")
