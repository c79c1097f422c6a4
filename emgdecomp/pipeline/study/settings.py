"""The study file: where the recordings are, what their triggers mean, and what to fit."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import Field, PrivateAttr, field_serializer, field_validator, model_validator

from emgdecomp.errors import InputError, suggest
from emgdecomp.files import shipped
from emgdecomp.mapping import TableMapping, read_keyed
from emgdecomp.onsets.settings import DetectionSettings
from emgdecomp.pipeline.execution.settings import ClusterSettings
from emgdecomp.pipeline.study.variants import MAX_VARIANTS, Variant, with_shipped
from emgdecomp.posterior.questions.settings import (
    Correlation,
    Question,
    Reliability,
    WrittenHypothesis,
)
from emgdecomp.recordings.settings import (
    RecordingSettings,
    ResponseSettings,
    StimulusSettings,
    code_text,
    without_root,
)
from emgdecomp.settings import Levels, Settings, as_list, read_toml, validate
from emgdecomp.tables import find_column, refuse_rows
from emgdecomp.trials.columns import FLAGS, SIZES
from emgdecomp.trials.levels import one_spelling
from emgdecomp.trials.settings import ExclusionSettings, SummarySettings

VERSION = 1
LEADING_COLUMNS = ["participant", "trial"]
TRAILING_COLUMNS = [
    *["stimulus", "response", "correct", "rt", "pmt", "mt", "n_bursts", "excluded", "doubt"],
    *["burst_pattern", "first_onset", "correction_time", *FLAGS, *SIZES],
    *["automatic_pmt", "reviewed", "changed", "reviewer", "rejected", "run", "sample", "code"],
]
RESERVED = {
    *LEADING_COLUMNS,
    *TRAILING_COLUMNS,
    *["trigger", "rate", "recording", "problem", "onset_problem", "time", "end"],
    *["n", "on", "bin", "accuracy", "ewma", "cutoff", "verdict"],
} - {"stimulus"}
"""Columns of our own, whose names no factor can have."""


class ParticipantSettings(TableMapping):
    """What differs between participants. `columns`, `levels` and `missing` apply to `table`."""

    table: Path | None = None
    """A table with a `participant` column, and a column for each factor or covariate. In a BIDS
    data set, `participants.tsv` by default."""

    @field_serializer("table", when_used="json-unless-none")
    def _shown(self, table: Path) -> str:
        return without_root(table)


class Analysis(Settings):
    """One model, fitted to each of some outcomes."""

    model: str = Field(min_length=1)
    """A model file, or the name of one that is shipped."""
    outcomes: Levels = Field(("rt", "pmt"), min_length=1)
    """The columns of `trials.csv` to fit."""
    hypotheses: dict[str, WrittenHypothesis] = Field(default_factory=dict)
    """Contrasts to estimate and test, by name."""
    correlations: dict[str, Correlation] = Field(default_factory=dict)
    """Participants' values to relate to a score, by name."""
    reliabilities: dict[str, Reliability] = Field(default_factory=dict)
    """Participants' values to relate between sessions, by name."""

    def questions(self) -> dict[str, Question]:
        """All three kinds, by their keys in the study file."""
        tables = "hypotheses", "correlations", "reliabilities"
        return {f"{key}.{name}": x for key in tables for name, x in getattr(self, key).items()}

    @field_serializer("model", when_used="json")
    def _shown(self, model: str) -> str:
        return without_root(model)

    @field_validator("outcomes")
    @classmethod
    def _each_once(cls, outcomes: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(_as_folder_name(name).lower() for name in outcomes))


class Factor(Settings):
    """What a factor's numbers mean."""

    unit: str
    """For figures. With "mean contrast percent", the report compares `t` with latency in V1."""


class Study(Settings):
    """A study file."""

    version: int = Field(VERSION, ge=1, le=VERSION)
    """The format of this file."""
    title: str = ""
    """The study's name in the report. By default that of the file, or of study.toml's folder."""
    recordings: RecordingSettings = RecordingSettings()
    responses: dict[str, ResponseSettings]
    """The two responses, by name."""
    stimuli: StimulusSettings
    participants: ParticipantSettings = ParticipantSettings()
    detection: DetectionSettings = DetectionSettings()
    exclusions: ExclusionSettings = ExclusionSettings()
    summaries: SummarySettings = SummarySettings()
    factors: dict[str, Factor] = Field(default_factory=dict)
    """Units of numeric factors, by column."""
    analyses: dict[str, Analysis] = Field(default_factory=dict)
    """The fits, by name."""
    variants: dict[str, Variant] = Field(default_factory=dict, max_length=MAX_VARIANTS)
    """Other choices under which the analyses are repeated, by name."""
    seed: int = Field(0, ge=0, lt=2**32)
    """Seeds every fit."""
    cluster: ClusterSettings = ClusterSettings()

    _folder: Path = PrivateAttr(default_factory=Path.cwd)

    @property
    def folder(self) -> Path:
        """Where relative paths start, and where `corrections/` is kept."""
        return self._folder

    @property
    def channels(self) -> dict[str, tuple[str, ...]]:
        return {hand: response.emg for hand, response in self.responses.items()}

    def channels_of(self, participant: str) -> dict[str, tuple[str, ...]]:
        swapped = participant in self.recordings.swapped
        return (self.with_hands_swapped() if swapped else self).channels

    def with_hands_swapped(self) -> "Study":
        (first, one), (second, other) = self.responses.items()
        responses = {
            first: one.model_copy(update=other.model_dump(include={"emg", "marker_channel"})),
            second: other.model_copy(update=one.model_dump(include={"emg", "marker_channel"})),
        }
        return self.model_copy(update={"responses": responses})

    def under(self, name: str) -> "Study":
        """With a variant's exclusions and detection. Marker files leave nothing to detect."""
        variant = self.variants[name]
        changed: dict[str, Any] = {"exclusions": variant.exclusions_from(self.exclusions)}
        if not self.recordings.markers:
            changed["detection"] = variant.detection_from(self.detection)
        return self.model_copy(update=changed)

    def with_variants(self, names: Iterable[str]) -> "Study":
        """With those shipped variants after its own."""
        try:
            added = with_shipped([name for name in as_list(names) if name not in self.variants])
        except ValueError as error:
            raise InputError(f"The variant {error}") from None
        new = {name: Variant(**keys) for name, keys in added.items() if name not in self.variants}
        return self.model_copy(update={"variants": self.variants | new})

    @field_validator("variants", mode="before", json_schema_input_type=dict[str, Variant] | Levels)
    @classmethod
    def _shipped_filled_in(cls, given: Any) -> Any:
        return with_shipped(given)

    @field_validator("analyses", "variants")
    @classmethod
    def _fit_for_folders(cls, named: dict[str, Any]) -> dict[str, Any]:
        if len({_as_folder_name(name).lower() for name in named}) < len(named):
            raise ValueError("two names differ only in letter case. Rename one.")
        return named

    @model_validator(mode="after")
    def _two_responses(self) -> Self:
        if len({name.lower() for name in self.responses if name.strip()}) != 2:
            raise ValueError("give two responses, such as [responses.left] and [responses.right].")
        first, second = self.responses.values()
        if set(first.emg) == set(second.emg):
            raise ValueError("both responses have the same 'emg'. Give each its own channels.")
        if shared := set(first.code) & set(second.code):
            raise ValueError(f"both responses have the code {shared.pop()}. Give each its own.")
        return self


type StudySource = Study | Path | str | Mapping[str, Any]


def locate(study: StudySource, out: Path | str | None = None) -> tuple[Study, Path]:
    """Read a study, and find its results folder.

    Parameters
    ----------
    study
        A study file, a shipped study's name, a dictionary of a file's keys, or a `Study`.
    out
        The results folder; by default ``results`` beside the study file.

    Returns
    -------
    tuple of Study and pathlib.Path
        The checked settings, and the folder's absolute path. It need not exist yet.
    """
    study = load_study(study)
    return study, Path(out).absolute() if out is not None else study.folder / "results"


def load_study(source: StudySource) -> Study:
    """Read and check a study's settings, without opening a recording.

    Parameters
    ----------
    source
        A study file, a shipped study's name, or a dictionary of a file's keys. Paths start from
        the file's folder in the first case, and from the current folder in the others.

    Returns
    -------
    Study
        Every setting, with its default where none was given. Times are in seconds.
    """
    if isinstance(source, Study):
        return source
    if isinstance(source, Mapping):
        return _resolved(source, Path.cwd(), Path.cwd(), "The study")
    path = Path(source).absolute()
    if path.exists() or str(source) != Path(source).stem:
        name = path.parent.name if path.stem == "study" else path.stem
        return _resolved({"title": name} | read_toml(path), path.parent, path.parent, str(source))
    studies = {file.stem: file for file in shipped("pipelines").glob("*.toml")}
    if path.name not in studies:
        raise InputError(
            f"There is no file {source}, nor a shipped study of that name. "
            + suggest(path.name, sorted(studies))
        )
    path = studies[path.name]
    return _resolved({"title": path.stem} | read_toml(path), Path.cwd(), path.parent, str(path))


def _resolved(given: Mapping[str, Any], folder: Path, beside: Path, source: str) -> Study:
    if isinstance(given.get("version"), int) and given["version"] > VERSION:
        raise InputError(
            f"{source} has format version {given['version']}, and this emgdecomp reads up to "
            f"{VERSION}. Update emgdecomp."
        )
    study = validate(Study, given, source)
    table = study.participants.table and folder / study.participants.table.expanduser()
    bids_table = folder / (study.recordings.files or "") / "participants.tsv"
    if not table and study.recordings.files and bids_table.is_file():
        table = bids_table
    stimuli = study.stimuli
    for name, has_table in ("participants", table), ("stimuli", stimuli.table):
        if not has_table and not getattr(study, name).is_empty:
            raise InputError(
                f"{source}, {name}: 'columns', 'levels' and 'missing' say how to read a table, "
                "but none is named. Add 'table', or remove them."
            )
    if stimuli.table:
        path = beside / Path(stimuli.table).expanduser()
        stimuli = stimuli.model_copy(update={"codes": _read_codes(path, stimuli), "table": None})
    where = str(path) if study.stimuli.table else f"{source}, stimuli.codes"
    stimuli = stimuli.model_copy(update={"codes": _checked_codes(stimuli, study, where)})
    participants = study.participants.model_copy(update={"table": table})
    study = study.model_copy(update={"stimuli": stimuli, "participants": participants})
    _check_factors(study, source)
    study._folder = folder
    return study


def _read_codes(path: Path, stimuli: StimulusSettings) -> dict[str, dict[str, str]]:
    table, reading = read_keyed(path, stimuli, ["code"], "stimuli")
    codes = table.pop("code").map(code_text)
    if codes.empty:
        raise InputError(f"{path} has a header but no codes. Add a row for each stimulus code.")
    refuse_rows(codes == "", codes, path, "is no code. Fill it in, or delete the row.")
    table = table.rename(columns={find_column(table, ["stimulus"]): "stimulus"})
    table = table.apply(one_spelling, reading=reading)
    conflicting = codes.duplicated() & ~table.assign(code=codes).duplicated()
    refuse_rows(conflicting, codes, path, "is already given above, with other levels. Keep one.")
    return {code: table.loc[row].to_dict() for row, code in codes.items()}


def _checked_codes(
    stimuli: StimulusSettings, study: Study, where: str
) -> dict[str, dict[str, str]]:
    """The codes, with each `stimulus` spelled as its response is."""
    hands = {name.lower(): name for name in study.responses}
    taken = {
        code: f"the response '{n}'" for n, each in study.responses.items() for code in each.code
    }
    taken |= dict.fromkeys(stimuli.ignore, "'stimuli.ignore'")
    from_logs = study.recordings.logs and not any("stimulus" in c for c in stimuli.codes.values())
    checked = {}
    for code, levels in stimuli.codes.items():
        if code in taken:
            raise InputError(f"{where}: {code} is also the code of {taken[code]}. Correct one.")
        for name in stimuli.factors if from_logs else ["stimulus", *stimuli.factors]:
            if name not in levels:
                raise InputError(
                    f"{where}: code {code} has no '{name}'. Give every code the same keys, among "
                    "them 'stimulus', the name of the correct response. If a table has it in "
                    'another column, add under [stimuli]: columns.stimulus = "NAME"'
                )
        checked[code] = dict(levels)
        if not from_logs:
            if levels["stimulus"].lower() not in hands:
                raise InputError(
                    f"{where}: the stimulus '{levels['stimulus']}' of code {code} names no "
                    f"response. {suggest(levels['stimulus'], study.responses)}"
                )
            checked[code]["stimulus"] = hands[levels["stimulus"].lower()]
    return checked


def _check_factors(study: Study, source: str) -> None:
    factors = [*study.stimuli.factors, *(study.recordings.log_columns or ())]
    for name in factors:
        if name.lower() in RESERVED or factors.count(name) > 1:
            raise InputError(
                f"{source}: the results already use the name '{name}'. Rename the factor."
            )
    _check_exclusions(study, source)
    for name, variant in study.variants.items():
        _check_exclusions(study.under(name), place := f"{source}, variants.{name}")
        for analysis in set(variant.analyses) - set(study.analyses):
            hint = suggest(analysis, study.analyses)
            raise InputError(f"{place}.analyses: the study has no analysis '{analysis}'. {hint}")
    for hand, response in study.responses.items():
        if (force := response.force) and force.by and isinstance(force.threshold, dict):
            key = f"{source}, responses.{hand}.force"
            if force.by not in study.stimuli.factors:
                hint = suggest(force.by, study.stimuli.factors)
                raise InputError(f"{key}.by: '{force.by}' is no factor of the codes. {hint}")
            levels = {levels[force.by] for levels in study.stimuli.codes.values()}
            if lacking := sorted(levels - force.threshold.keys()):
                raise InputError(f"{key}.threshold: there is none for '{lacking[0]}'. Add it.")


def _check_exclusions(study: Study, source: str) -> None:
    """Catch a misspelled factor or level before any recording is read."""
    guesses, factors = study.exclusions.fast_guesses, study.stimuli.factors
    if guesses and not study.recordings.logs and not study.participants.table:
        for name in set(guesses.by) - {*factors, "stimulus", "response", "run", "session"}:
            raise InputError(
                f"{source}, exclusions.fast_guesses.by: '{name}' is no factor. "
                + suggest(name, factors)
            )
    for rule in study.exclusions.trials:
        for name in rule.where.keys() & factors:
            levels = sorted({levels[name] for levels in study.stimuli.codes.values()})
            for level in rule.where[name]:
                if level.lower() not in map(str.lower, levels):
                    raise InputError(
                        f"{source}, exclusions.trials: no code has the {name} '{level}'. "
                        + suggest(level, levels)
                    )


def _as_folder_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w .+-]{0,79}", name):
        raise ValueError(f"{name!r} names a folder. Use letters, digits, - and _ in it.")
    return name
