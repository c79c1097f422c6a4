"""The generated pages say what the code says today."""

import re
import runpy
from pathlib import Path

import pytest

import emgdecomp
from emgdecomp.cli.commands import app
from emgdecomp.inference.kinds import SHIPPED, model_class
from emgdecomp.pipeline.execution.settings import ClusterSettings
from emgdecomp.pipeline.planning.settings import PlanDesign
from emgdecomp.pipeline.study.settings import Study

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(scope="module")
def pages():
    return runpy.run_path(str(DOCS / "generate_reference.py"))["pages"]()


def keys_of(settings):
    schema = settings.model_json_schema()
    return {
        key for each in [schema, *schema["$defs"].values()] for key in each.get("properties", ())
    }


def test_the_pages_are_current(pages):
    stale = [name for name, text in pages.items() if (DOCS / name).read_text("utf-8") != text]
    assert not stale, "Run: python docs/generate_reference.py"


def test_every_key_has_a_row_that_explains_it(pages):
    model_keys = set().union(*(keys_of(model_class(kind)) for kind in SHIPPED))
    design_keys = keys_of(PlanDesign) - keys_of(ClusterSettings)
    files = {"study": keys_of(Study), "model": model_keys, "design": design_keys}
    for name, keys in files.items():
        assert keys <= set(re.findall(r"(?m)^\| `(\w+)` \|.*[^|]{9} \|$", pages[f"{name}-keys.md"]))


def test_every_command_and_public_name_has_an_entry(pages):
    commands = {name for name in app if not name.startswith("-")}
    assert set(re.findall(r"(?m)^## (\w+)", pages["commands.md"])) == commands
    assert set(re.findall(r"(?m)^## `(\w+)", pages["functions.md"])) == set(emgdecomp.__all__)
    assert not re.search(r"(?m)\|  \|$", pages["commands.md"] + pages["functions.md"])
