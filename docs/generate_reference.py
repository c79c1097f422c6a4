"""Write the manual's reference from the code: `python docs/generate_reference.py`."""

import inspect
import json
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import docstring_parser
from cyclopts import App

import emgdecomp
from emgdecomp.cli.commands import app
from emgdecomp.files import shipped
from emgdecomp.inference.kinds import SHIPPED, model_class
from emgdecomp.inference.parameters import Parameter
from emgdecomp.inference.settings import ModelFile
from emgdecomp.pipeline.planning.settings import PlanDesign
from emgdecomp.pipeline.study.settings import Study

type Schema = Mapping[str, Any]

DOCS = Path(__file__).parent
BANNER = "<!-- Made from the code by docs/generate_reference.py. Edit the code, and run that. -->"
TYPES = {
    "string": "text",
    "number": "a number",
    "integer": "a whole number",
    "boolean": "`true`, `false`",
    "array": "a list",
    "object": "a table",
}
BOUNDS = {
    "minimum": "of at least",
    "exclusiveMinimum": "above",
    "maximum": "at most",
    "exclusiveMaximum": "below",
}


def pages() -> dict[str, str]:
    """The text of each generated page, by its file's name."""
    parts = {
        "commands.md": commands(),
        "study-keys.md": study_keys(),
        "model-keys.md": model_keys(),
        "design-keys.md": design_keys(),
        "functions.md": functions(),
    }
    return {name: "\n\n".join(filter(None, [*each, BANNER])) + "\n" for name, each in parts.items()}


def prose(text: str | None) -> str:
    """A docstring's paragraph as one line of Markdown."""
    return " ".join((text or "").replace("``", "`").split())


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cell.replace('|', r'\|') for cell in row)} |" for row in rows]
    head = [f"| {' | '.join(headings)} |", "|---" * len(headings) + "|"]
    return "\n".join([*head, *lines]) if lines else ""


def commands() -> Iterator[str]:
    yield "# Commands"
    yield (
        "`emgdecomp COMMAND --help` prints the same. [Run a study](running.md) explains the exit "
        "status, and each command has a [function](functions.md) that does its work."
    )
    yield from _commands_of(app, "emgdecomp")


def _commands_of(group: App, prefix: str) -> Iterator[str]:
    for name in (name for name in group if not name.startswith("-")):
        command = group[name]
        if command.default_command is None:
            yield from _commands_of(command, f"{prefix} {name}")
            continue
        usage, rows = [prefix, name], []
        for argument in command.assemble_argument_collection(parse_docstring=True):
            field = argument.field_info
            shown = field.name.upper() if field.is_positional_only else argument.names[0]
            if not argument.required:
                usage += [f"[{shown}]"] * field.is_positional_only
            elif field.is_positional_only:
                usage.append(shown + "..." * (argument.token_count()[1]))
            else:
                usage.append(f"{shown} {field.name.upper()}")
            default = "Required" if argument.required else _shown_default(field.default)
            meaning = prose(argument.parameter.help)
            if choices := argument.get_choices():
                meaning += f" One of {', '.join(f'`{each}`' for each in choices)}."
            rows.append([f"`{shown}`", default, meaning])
        yield f"## {prefix} {name}".replace("emgdecomp ", "")
        yield f"```text\n{' '.join(usage)}\n```"
        yield from _description(command.default_command)
        yield table(["Argument", "Default", "Meaning"], rows)


def _shown_default(value: Any) -> str:
    return "" if value is None or value is False or value == () else f"`{value}`"


def _description(thing: Any) -> Iterator[str]:
    described = docstring_parser.parse(inspect.getdoc(thing) or "")
    yield from map(prose, re.split(r"\n\n+", described.description or ""))


def study_keys() -> Iterator[str]:
    yield "# Keys of a study file"
    yield (
        "[Write a study file](study.md) has an example. Times are in seconds, and `NAME` stands "
        "for a name that you choose. Where a key takes a list, a single value is usually enough."
    )
    schema = Study.model_json_schema()
    yield "## Top level"
    yield from _key_tables(schema, schema["$defs"], "", {})


def design_keys() -> Iterator[str]:
    yield "# Keys of a design file"
    yield "[Plan a study](planning.md) has an example, and says how to write the `truth`."
    schema = PlanDesign.model_json_schema()
    cluster = "Where the work runs, as [in a study file](study-keys.md#cluster)."
    schema["properties"]["cluster"] = {"type": "object", "description": cluster}
    yield "## Top level"
    yield from _key_tables(schema, schema["$defs"], "", {})


def _key_tables(
    schema: Schema, definitions: Schema, path: str, seen: dict[str, str], depth: int = 2
) -> Iterator[str]:
    """A table of settings, then each table inside it. One that was shown before is linked to."""
    rows, inner = [], []
    for key, field in schema["properties"].items():
        meaning = prose(field.get("description"))
        options = list(_options(field, definitions))
        takes = _takes(options)
        if nested := _nested(field):
            name, named_levels = nested
            if name not in seen:
                seen[name] = f"{path}{key}{'.NAME' * named_levels}"
                inner.append(name)
            anchor = re.sub(r"[^\w-]", "", seen[name].lower())
            meaning = f"{meaning} See [`{seen[name]}`](#{anchor}).".strip()
        is_required = key in schema.get("required", ())
        rows.append([f"`{key}`", takes, "Required" if is_required else _toml(field), meaning])
    yield table(["Key", "Takes", "Default", "Meaning"], rows)
    for name in inner:
        yield f"{'#' * depth} `[{seen[name]}]`"
        yield from map(prose, definitions[name].get("description", "").split("\n\n"))
        yield from _key_tables(definitions[name], definitions, f"{seen[name]}.", seen, 3)


def _nested(field: Schema) -> tuple[str, int] | None:
    """The table of settings that a key holds, and under how many levels of names."""
    for option in field.get("anyOf", [field]):
        if "$ref" in option:
            return option["$ref"].rpartition("/")[2], 0
        for key, is_named in ("items", False), ("additionalProperties", True):
            if isinstance(option.get(key), Mapping) and (found := _nested(option[key])):
                return found[0], found[1] + is_named
    return None


def _options(field: Schema, definitions: Schema) -> Iterator[Schema]:
    if "anyOf" in field:
        for option in field["anyOf"]:
            yield from _options(option, definitions)
    elif "$ref" in field:
        yield definitions[field["$ref"].rpartition("/")[2]]
    elif field.get("type") != "null":
        yield field


def _takes(options: list[Schema]) -> str:
    types = {option.get("type") for option in options}
    # A name or a level may be typed as a number or a truth value, but it is text.
    as_text = {"number", "boolean"} if {"string", "number", "boolean"} <= types else set()
    said = []
    for option in options:
        if values := option.get("enum", [option["const"]] if "const" in option else []):
            said += [f"`{json.dumps(value)}`" for value in values]
        elif "type" in option and option["type"] not in as_text:
            bounds = [
                f"{word} {option[key]:,.10g}" for key, word in BOUNDS.items() if key in option
            ]
            said.append(f"{TYPES[option['type']]} {' and '.join(bounds)}".strip())
    *others, last = dict.fromkeys(", ".join(said).split(", "))
    return f"{', '.join(others)} or {last}" if others else last


def _toml(field: Schema) -> str:
    default = field.get("default")
    is_empty = default in (None, "", []) or isinstance(default, Mapping)
    return "" if is_empty else f"`{json.dumps(default)}`"


def model_keys() -> Iterator[str]:
    yield "# Keys of a model file"
    yield (
        "[Write a model](models.md) has an example, and explains the columns "
        "[Link](models.md#links) and [Prior, Spread and Effect](models.md#priors). Times "
        "are in seconds. `Normal` and `Gamma` take a mean and a standard deviation."
    )
    schemas = {kind: model_class(kind).model_json_schema() for kind in SHIPPED}
    common, seen = ModelFile.model_json_schema(), {}
    common["properties"]["kind"] |= {"enum": list(SHIPPED), "description": "The kind of model."}
    yield "## Every kind"
    yield from _key_tables(common, common["$defs"], "", seen, 3)
    sampled = [schemas[kind] for kind in SHIPPED if model_class(kind).is_posterior]
    shared = {
        key: field
        for key, field in sampled[0]["properties"].items()
        if key not in common["properties"] and all(key in each["properties"] for each in sampled)
    }
    yield "## Every Bayesian kind"
    yield from _key_tables({"properties": shared}, sampled[0]["$defs"], "", seen, 3)
    earlier: dict[str, str] = {}
    paths = sorted(shipped("models").glob("*.toml"), key=lambda path: path.stem)
    files = {path.stem: tomllib.loads(path.read_text(encoding="utf-8")) for path in paths}
    for kind, schema in schemas.items():
        yield f"## `{kind}`"
        yield prose(schema["description"])
        if names := [f"`{name}`" for name, text in files.items() if text["kind"] == kind]:
            yield f"Shipped in `models/`, to name or to copy: {', '.join(names)}."
        yield _parameter_table(model_class(kind))
        own = {k: v for k, v in schema["properties"].items() if k not in common["properties"]}
        own = {key: field for key, field in own.items() if key not in shared}
        origins = {key: earlier.setdefault(json.dumps([key, own[key]]), kind) for key in own}
        for origin in dict.fromkeys(origin for origin in origins.values() if origin != kind):
            keys = ", ".join(f"`{key}`" for key in own if origins[key] == origin)
            yield f"As in [`{origin}`](#{origin}): {keys}."
        new = {key: field for key, field in own.items() if origins[key] == kind}
        yield from _key_tables({"properties": new}, schema["$defs"], "", seen, 3)


def _parameter_table(kind: type[ModelFile]) -> str:
    headings = ["Parameter", "Meaning", "If left out", "Link"]
    headings += ["Prior", "Spread", "Effect"] * kind.is_posterior
    rows = [_parameter_row(each) for each in kind.formula_keys().values()]
    return table(headings, [row[: len(headings)] for row in rows])


def _parameter_row(parameter: Parameter) -> list[str]:
    prior = parameter.prior
    if unlinked := parameter.unlinked:
        plain = f", or {unlinked.prior} without `truncation`" if unlinked.prior_in_windows else ""
        prior += f"; without a link, {unlinked.prior_in_windows or unlinked.prior}{plain}"
    left_out = "Required" if parameter.left_out is None else f"`{json.dumps(parameter.left_out)}`"
    link = parameter.link.replace("identity", "none")
    sizes = [f"{parameter.spread:g}", f"{parameter.effect:g}"]
    return [f"`{parameter.name}`", parameter.meaning, left_out, link, prior, *sizes]


def functions() -> Iterator[str]:
    yield "# Functions and classes"
    yield (
        "Each of these is `emgdecomp.NAME`. [Models and fits in Python](python.md) shows them at "
        "work. Times are in seconds."
    )
    for name in sorted(emgdecomp.__all__, key=lambda name: (name.lower(), name)):
        thing = getattr(emgdecomp, name)
        if inspect.ismodule(thing):
            for inner in sorted(thing.__all__):
                yield from _entry(f"{name}.{inner}", getattr(thing, inner), "##")
        else:
            yield from _entry(name, thing, "##")


def _entry(name: str, thing: Any, level: str) -> Iterator[str]:
    is_class = inspect.isclass(thing)
    described = docstring_parser.parse(inspect.getdoc(thing) or "")
    yield f"{level} `{name}`{' (class)' * is_class}"
    if not is_class or any(each.args[0] == "param" for each in described.params):
        yield f"```text\n{name}{_signature(thing)}\n```"
    yield from _description(thing)
    for role, heading in ("param", "Argument"), ("attribute", "Attribute"):
        rows = [(p.arg_name, p.description) for p in described.params if p.args[0] == role]
        if is_class and role == "attribute":
            rows += _members(thing, property | cached_property, inspect.getdoc)
        yield table([heading, "Meaning"], [[f"`{key}`", prose(text)] for key, text in rows])
    if returned := described.returns:
        yield f"Returns `{returned.type_name}`. {prose(returned.description)}"
    if is_class:
        for key, method in _members(thing, type(_entry), lambda method: method):
            yield from _entry(f"{name}.{key}", method, "###")


def _members(owner: type, kind: Any, take: Any) -> list[tuple[str, Any]]:
    """A class's own documented members. Those of families and parameters serve the package."""
    if issubclass(owner, ModelFile | Parameter):
        return []
    return [
        (key, take(member))
        for key, member in vars(owner).items()
        if isinstance(member, kind) and not key.startswith("_") and member.__doc__
    ]


def _signature(thing: Any) -> str:
    given = inspect.signature(thing).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in given if each.name != "self"]
    return str(inspect.Signature(bare))


if __name__ == "__main__":
    for file, text in pages().items():
        (DOCS / file).write_text(text, encoding="utf-8", newline="\n")
