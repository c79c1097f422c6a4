"""Schemas for editors and other programs, made from the code that checks the input."""

import json
from pathlib import Path
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from emgdecomp.files import replacing
from emgdecomp.inference.kinds import SHIPPED, model_class
from emgdecomp.pipeline.planning.settings import PlanDesign
from emgdecomp.pipeline.study.settings import Study
from emgdecomp.trials.schemas import SCHEMAS

DIALECT = {"$schema": GenerateJsonSchema.schema_dialect}
FIELD_TYPES = {"i": "integer", "f": "number", "b": "boolean"}


def write_schemas(folder: Path | str) -> list[Path]:
    """Write the schemas of study, model and design files and of tables, for other programs.

    Parameters
    ----------
    folder
        Where they go.

    Returns
    -------
    list of pathlib.Path
        A JSON Schema of each settings file, and a Frictionless Table Schema of each table.
    """
    schemas = {"study": DIALECT | Study.model_json_schema(), "model": DIALECT | _model_schema()}
    schemas["design"] = DIALECT | PlanDesign.model_json_schema()
    schemas |= {name: _table_schema(table) for name, table in SCHEMAS.items()}
    paths = [Path(folder) / f"{name}.schema.json" for name in schemas]
    for path, schema in zip(paths, schemas.values(), strict=True):
        with replacing(path) as partial:
            partial.write_text(json.dumps(schema, indent=2) + "\n", encoding="utf-8", newline="\n")
    return paths


def _model_schema() -> dict[str, Any]:
    classes = [model_class(kind) for kind in SHIPPED]
    references, schema = models_json_schema([(each, "validation") for each in classes])
    for each in classes:
        own = schema["$defs"][each.__name__]
        own["required"] = ["kind", *own["required"]]
        formulas = own["properties"]["formulas"]
        one = formulas["additionalProperties"]
        # A list holds alternatives, and makes the file a set of models.
        value = {"anyOf": [*one["anyOf"], {"type": "array", "items": one, "minItems": 1}]}
        formulas["properties"] = dict.fromkeys(each.formula_keys(), value)
        formulas["additionalProperties"] = False
        formulas["required"] = [n for n, p in each.formula_keys().items() if p.left_out is None]
    return {"title": "A model file", "oneOf": list(references.values()), **schema}


def _table_schema(table: Any) -> dict[str, Any]:
    fields = []
    for name, column in table.columns.items():
        constraints = {"required": column.required and not column.nullable and name != "excluded"}
        for check in column.checks:
            bounds = (
                ("minLength", "maxLength") if "length" in check.name else ("minimum", "maximum")
            )
            for bound, key in zip(bounds, ("min_value", "max_value"), strict=True):
                if check.statistics.get(key) is not None:
                    constraints[bound] = check.statistics[key]
        kind = FIELD_TYPES.get(column.dtype.type.kind, "string")
        fields.append(
            {
                "name": name,
                "type": kind,
                "description": column.description,
                "constraints": constraints,
            }
        )
    return {
        "title": table.title,
        "description": table.description,
        "fieldsMatch": "partial",
        "fields": fields,
    }
