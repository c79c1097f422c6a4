import json
import tomllib
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from emgdecomp.cli import main

ROOT = Path(__file__).parents[2]


def accepts(schema, text):
    stored = json.loads((ROOT / f"data_schemas/{schema}.schema.json").read_bytes())
    Draft202012Validator.check_schema(stored)
    return Draft202012Validator(stored).is_valid(tomllib.loads(text))


def test_the_committed_schemas_are_current(tmp_path):
    assert main(["schemas", str(tmp_path)]) == 0
    made, committed = (
        {path.name: json.loads(path.read_bytes()) for path in folder.glob("*.json")}
        for folder in (tmp_path, ROOT / "data_schemas")
    )
    assert made == committed, "run: emgdecomp schemas data_schemas"


@pytest.mark.parametrize(("schema", "folder"), [("study", "pipelines"), ("model", "models")])
def test_every_shipped_file_meets_its_schema_and_a_stray_key_does_not(schema, folder):
    for path in (ROOT / folder).glob("*.toml"):
        text = path.read_text(encoding="utf-8")
        assert accepts(schema, text), path
        assert not accepts(schema, f"stray = 1\n{text}"), path


def test_the_reference_examples_meet_the_schemas(shared):
    for path in (shared / "examples").glob("*.toml"):
        text = path.read_text(encoding="utf-8")
        assert accepts("model" if "[formulas]" in text else "study", text), path


def test_a_parameter_of_another_kind_of_model_is_marked():
    assert accepts("model", 'kind = "lmm"\n[formulas]\nmean = "1"')
    assert not accepts("model", 'kind = "lmm"\n[formulas]\nmean = "1"\nv = "1"')
