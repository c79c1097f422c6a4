"""What users say about a table's columns, levels and missing values, and how we ask for it."""

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Self

import pandas as pd
from pydantic import BeforeValidator, Field, field_validator

from emgdecomp.errors import InputError, suggest
from emgdecomp.progress import notice
from emgdecomp.settings import Level, Levels, Settings, undotted, validate
from emgdecomp.tables import cell_at, find_column, read_rows

EVERY_COLUMN = "*"
MODEL_FILE = "model file, under [table]"

type Answer = tuple[str, dict[str, dict[str, Any]]]
"""A condition, such as "'id' names the participant", and the keys of a mapping that say so."""


class TableMapping(Settings):
    """How to read a table whose columns, levels or missing values have names of their own."""

    columns: Annotated[dict[str, Level], BeforeValidator(undotted)] = Field(default_factory=dict)
    """Each new name, with the table's own name for that column, as in participant = "subID". An
    empty name says that the table has no such column."""
    levels: dict[str, Annotated[dict[Level, Level], BeforeValidator(undotted)]] = Field(
        default_factory=dict
    )
    """For a column, what each of its values stands for, as in response = { f = "left" }."""
    missing: dict[str, Levels] = Field(default_factory=dict)
    """For a column, the values that mark a missing one, as in rt = [-1, "1200.."]. An empty list
    says that it has none. A list in place of this table applies to every column."""

    @field_validator(
        "missing", mode="before", json_schema_input_type=dict[str, Levels] | list[Level]
    )
    @classmethod
    def _by_column(cls, given: Any) -> Any:
        return undotted(given) if isinstance(given, Mapping) else {EVERY_COLUMN: given}

    @property
    def is_empty(self) -> bool:
        return not (self.columns or self.levels or self.missing)

    def updated(self, **keys: Any) -> "TableMapping":
        """This mapping, extended by the arguments of a function. They win where the two differ."""
        given = {key: value for key, value in keys.items() if value is not None}
        more = validate(TableMapping, given, "The table's mapping")
        return TableMapping(
            columns=self.columns | more.columns,
            levels=self.levels
            | {name: self.levels.get(name, {}) | own for name, own in more.levels.items()},
            missing=self.missing
            | {
                name: tuple(dict.fromkeys(self.missing.get(name, ()) + own))
                for name, own in more.missing.items()
            },
        )

    def without(self, used: "TableMapping") -> "TableMapping":
        """What this mapping says beyond one that a table has already been read with."""
        return TableMapping(
            columns={new: own for new, own in self.columns.items() if used.columns.get(new) != own},
            levels={
                name: more
                for name, own in self.levels.items()
                if (more := dict(own.items() - used.levels.get(name, {}).items()))
            },
            missing={
                name: codes
                for name, own in self.missing.items()
                if (codes := tuple(set(own) - set(used.missing.get(name, ()))))
            },
        )


def parse_options(
    columns: Sequence[str], levels: Sequence[str], missing: Sequence[str]
) -> dict[str, Any]:
    """The keys of a mapping, from the options `--column`, `--level` and `--missing`."""

    def parts(option: str, text: str, pattern: str, example: str) -> tuple[str, ...]:
        if not (found := re.fullmatch(pattern, text, re.DOTALL)):
            raise InputError(f"{option} {text} cannot be read. Write it like {option} {example}.")
        return found.groups()

    keys: dict[str, Any] = {"columns": {}, "levels": {}, "missing": {}}
    for text in columns:
        new, own = parts("--column", text, r"(.+?)=(.*)", "participant=subID")
        if keys["columns"].setdefault(new, own) != own:
            raise InputError(f"--column gives two columns for '{new}'. Keep one.")
    for text in levels:
        name, own, new = parts("--level", text, r"(.+?):(.*)=(.*)", "response:f=left")
        keys["levels"].setdefault(name, {})[own] = new
    for text in missing:
        name, code = parts("--missing", text, r"(?:(.+?)=)?(.*)", "rt=-1")
        keys["missing"].setdefault(name or EVERY_COLUMN, []).extend(filter(None, [code]))
    return keys


@dataclass(frozen=True)
class Reading:
    """One table on its way in: what the user has said about it, and a way to ask for more."""

    source: str
    mapping: TableMapping
    place: str = MODEL_FILE
    """Where a line of the mapping goes."""
    origins: dict[str, str] = field(default_factory=dict)
    """The table's own name for each column that has a new one."""
    is_second: bool = False
    """Whether the table has been read before, so that its values need no asking about."""

    def own_column(self, table: pd.DataFrame, new: str) -> str | None:
        """The column that the user has given the name `new`, if any."""
        if not (own := self.mapping.columns.get(new)):
            return None
        if found := find_column(table, [own]):
            return found
        raise InputError(
            f"{self.source} has no column '{own}' to read as '{new}'. "
            + suggest(own, table.columns[:40])
        )

    def applied(
        self, table: pd.DataFrame, recognised: Mapping[str, str] | None = None
    ) -> tuple[pd.DataFrame, Self]:
        """The table with its new names and values, and this reading in terms of those names.

        `recognised` holds, as `columns` does, the names that need no mapping.
        """
        origins = dict(recognised or {})
        for new in self.mapping.columns:
            if own := self.own_column(table, new):
                if own in origins.values():
                    raise InputError(
                        f"{self.source}: the column '{own}' is given two names. Keep one of them."
                    )
                origins[new] = own
        for new in self.mapping.columns:
            if new in table and new not in origins.values():
                origins[spare := spare_name(table, f"original_{new}")] = new
                notice(f"{self.source}: its own column '{new}' is kept as '{spare}'.")
        names = {own: new for new, own in origins.items()}
        renamed = table.rename(columns=names)

        def column(name: str) -> str:
            own = find_column(table, [name])
            if found := find_column(renamed, [name]) or (own and names[own]):
                return found
            raise InputError(
                f"{self.source} has no column '{name}', whose levels or missing values are given. "
                + suggest(name, renamed.columns[:40])
            )

        levels: dict[str, dict[str, str]] = {}
        missing: dict[str, tuple[str, ...]] = {}
        for name, meanings in self.mapping.levels.items():
            levels.setdefault(column(name), {}).update(meanings)
        for name, codes in self.mapping.missing.items():
            key = name if name == EVERY_COLUMN else column(name)
            missing[key] = missing.get(key, ()) + codes
        mapping = self.mapping.model_copy(update={"levels": levels, "missing": missing})
        reading = replace(self, mapping=mapping, origins=origins)
        for name in map(str, renamed.columns):
            renamed[name] = reading._recoded(renamed[name])
        return renamed, reading

    def is_vouched_for(self, column: pd.Series) -> pd.Series:
        """Whether the user has said that a cell is a real value, and no code for a missing one."""
        name = str(column.name)
        everything = self.is_second or () in map(self.mapping.missing.get, (name, EVERY_COLUMN))
        return column.isin(self.mapping.levels.get(name, {}).values()) | everything

    def shown(self, column: pd.Series) -> pd.Series:
        """The column under the name that the user knows it by."""
        return column.rename(self.origins.get(str(column.name), column.name))

    def at(self, wrong: pd.Series, column: pd.Series) -> str:
        """The place and the content of the first cell at which `wrong` holds."""
        return cell_at(wrong, self.shown(column), self.source)

    def ask(self, question: str, *answers: Answer) -> InputError:
        """A refusal that gives, for each possible answer, the line to add."""
        lines = [question]
        for condition, keys in answers:
            # An entry takes the place of an earlier one for its column, so it repeats that one.
            whole = self.mapping.updated(**keys)
            entries = {key: {name: getattr(whole, key)[name] for name in keys[key]} for key in keys}
            if "missing" in entries and EVERY_COLUMN in whole.missing:
                entries["missing"][EVERY_COLUMN] = whole.missing[EVERY_COLUMN]
            forms = {self.place: _toml_lines(entries)}
            if self.place == MODEL_FILE:
                arguments = (f"{key}={_inline(entries[key], ': ')}" for key in entries)
                forms["command line"] = [" ".join(_options(keys))]
                forms["Python"] = [", ".join(arguments)]
            lines.append(f"If {condition}, add:")
            width = max(map(len, forms)) + 2
            for place, texts in forms.items():
                lines += [f"  {place + ':':{width}}{text}" for text in texts]
        return InputError("\n".join(lines))

    def _recoded(self, column: pd.Series) -> pd.Series:
        name = str(column.name)
        meanings, codes = self.mapping.levels.get(name, {}), self.mapping.missing.get(name)
        # Participants 01 and 1 are two people, and one may be called NA.
        is_name = name == "participant"
        if codes != () and not is_name:
            codes = (codes or ()) + self.mapping.missing.get(EVERY_COLUMN, ())
        if not meanings and not codes:
            return column
        key = str if is_name else _plain
        loose = {key(own): new for own, new in meanings.items()}
        values = {value: key(value) for value in column.unique()}
        others = [value for value in values if value not in meanings and values[value] not in loose]
        for own in meanings:
            unused = own not in values and key(own) not in values.values()
            if unused and (len(others) == len(values) or get_close_matches(own, others, 1, 0.7)):
                raise InputError(
                    f"{self.source}: the column '{self.shown(column).name}' has no level '{own}'. "
                    + suggest(own, others[:40])
                )
        new = {value: meanings.get(value, loose.get(values[value], value)) for value in values}
        for code in codes or ():
            low, high = _bounds(code)
            plain = key(code)
            for value in others:
                same = values[value]
                if same == plain or (isinstance(same, float) and low <= same <= high):
                    new[value] = ""
        return column.map(new).astype("str")


def read_keyed(
    path: Path, mapping: TableMapping, names: list[str], section: str
) -> tuple[pd.DataFrame, Reading]:
    """A table that a study file names under `section`, with its key column called `names[0]`."""
    key = names[0]
    table = read_rows(path, [*names, *filter(None, mapping.columns.values())])
    reading = Reading(str(path), mapping, f"study file, under [{section}]")
    found = None if key in mapping.columns else find_column(table, names)
    table, reading = reading.applied(table, {key: found} if found else {})
    if key not in table:
        likely = max(map(str, table.columns), key=lambda name: table[name].nunique())
        raise reading.ask(
            f"{path} has no column '{key}'.", (f"'{likely}' is that", {"columns": {key: likely}})
        )
    return table, reading


def spare_name(table: pd.DataFrame, name: str) -> str:
    """`name`, made longer until no column has it."""
    return spare_name(table, f"{name}_") if name in table else name


def _plain(value: str) -> str | float:
    """What 1, 1.0 and 1,0 have in common, or Left and left."""
    with suppress(ValueError):
        if math.isfinite(number := float(value.replace(",", ".").replace("\u2212", "-"))):
            return number
    return value.casefold()


def _bounds(code: str) -> tuple[float, float]:
    """Of a range such as "1200.." or "-9..0". Those of any other code enclose nothing."""
    low, dots, high = code.partition("..")
    with suppress(ValueError):
        if dots and (low or high):
            return float(low or "-inf"), float(high or "inf")
    return math.inf, -math.inf


def _inline(value: Any, equals: str) -> str:
    """A value as TOML writes it, with `equals` " = ", or as Python does, with ": "."""
    if not isinstance(value, Mapping):
        return json.dumps(value, ensure_ascii=False)
    key = _toml_key if "=" in equals else lambda name: _inline(name, equals)
    return "{" + ", ".join(key(k) + equals + _inline(v, equals) for k, v in value.items()) + "}"


def _toml_key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _inline(name, "=")


def _toml_lines(entries: Mapping[str, Mapping[str, Any]]) -> list[str]:
    return [
        f"{key}.{_toml_key(name)} = {_inline(value, ' = ')}"
        for key, own in entries.items()
        for name, value in own.items()
    ]


def _options(keys: Mapping[str, Mapping[str, Any]]) -> Iterable[str]:
    given = [("--column", f"{new}={own}") for new, own in keys.get("columns", {}).items()]
    for name, meanings in keys.get("levels", {}).items():
        given += [("--level", f"{name}:{own}={new}") for own, new in meanings.items()]
    for name, codes in keys.get("missing", {}).items():
        given += [("--missing", f"{name}={code}") for code in codes or [""]]
    for option, text in given:
        # Every shell, Windows' too, takes double quotes.
        yield f"{option} {text if re.fullmatch(r'[\w=:./+-]+', text) else _inline(text, '=')}"
