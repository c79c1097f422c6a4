"""Only `inference` knows the kinds of model. Everything else reads what they declare."""

import ast
from pathlib import Path

import pytest

import emgdecomp
from emgdecomp.inference.kinds import SHIPPED, model_class

PACKAGE = Path(emgdecomp.__file__).parent
READERS = sorted(
    path.relative_to(PACKAGE).as_posix()
    for layer in ("cli", "pipeline", "report", "simulation", "posterior")
    for path in (PACKAGE / layer).rglob("*.py")
    if not (layer == "report" and "dstarm" in path.stem)
)
HOMES = tuple(f"emgdecomp.inference.{m.removesuffix('.settings')}" for m, _ in SHIPPED.values())
# `mean` is also a column of every table.
NAMES = {*SHIPPED, *(name for kind in SHIPPED for name in model_class(kind).declared())} - {"mean"}


def mentions(source):
    nodes = list(ast.walk(ast.parse(source)))
    # Matplotlib calls a triangle "v".
    markers = [
        each
        for node in nodes
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "MARKERS"
        for each in ast.walk(node)
    ]
    for node in nodes:
        if isinstance(node, ast.Constant) and node.value in NAMES and node not in markers:
            yield node.lineno, node.value
        elif isinstance(node, ast.ImportFrom):
            for name in (f"{node.module}.{alias.name}" for alias in node.names):
                if name.startswith(HOMES):
                    yield node.lineno, name


def test_nothing_outside_inference_names_a_kind_or_a_parameter():
    found = {name: [*mentions((PACKAGE / name).read_text("utf-8"))] for name in READERS}
    assert {name: lines for name, lines in found.items() if lines} == {}


@pytest.mark.parametrize(
    "source",
    ['kind == "lmm"', 'x.isin(["t", "st"])', "from emgdecomp.inference.families import ddm"],
)
def test_a_mention_is_noticed(source):
    assert list(mentions(source))
