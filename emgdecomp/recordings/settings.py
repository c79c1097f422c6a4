"""The `[recordings]`, `[responses]` and `[stimuli]` tables of a study file."""

import re
from collections import Counter
from pathlib import PurePosixPath, PureWindowsPath
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_serializer, field_validator, model_validator

from emgdecomp.mapping import TableMapping
from emgdecomp.settings import Level, Levels, Settings, as_level, as_list


def code_text(value: Any) -> Any:
    """One spelling for each trigger code: 22, "022" and "22.0" are "22"; "R  1" is "R1"."""
    text = as_level(value)
    if isinstance(text, str) and (found := re.fullmatch(r"([SR]?) *0*(\d+)(?:\.0*)?", text)):
        return found[1] + found[2]
    return text


def without_root(path: object) -> str:
    """A path as the report lists it. Results are shared, so an absolute one keeps only its end."""
    given = PureWindowsPath(str(path))
    if not given.root:
        return str(path)
    varying = [at for at, part in enumerate(given.parts) if "{" in part]
    return str(PurePosixPath("…", *given.parts[min(varying, default=-1) :]))


Code = Annotated[str, BeforeValidator(code_text, json_schema_input_type=str | int)]
Codes = Annotated[
    tuple[Code, ...], BeforeValidator(as_list, json_schema_input_type=Code | list[Code])
]


class RecordingSettings(Settings):
    """Where the input is. Paths are relative to the study file."""

    files: str | None = None
    """Pattern with `{participant}` and optionally `{session}`, `{run}` and `*`; or a BIDS root."""
    task: str | None = None
    """The BIDS task to read, where the data set has several."""
    device: str | None = None
    """The BIDS `recording-` label to read, where several devices have the EMG channels."""
    triggers: str | None = None
    """The trigger channel. By default it is found by its name or type, or annotations are used."""
    swapped: Levels = ()
    """Participants whose hands were plugged into each other's EMG channels."""
    markers: str | None = None
    """Onsets marked elsewhere, as a pattern. Enough alone; with `files`, they replace detection."""
    onset_marker: str | None = None
    """Description of an onset in `markers`, if it is neither `EMG_Onset` nor `onset`."""
    logs: str | None = None
    """Per-trial logs of the experiment program, as a pattern."""
    log_columns: dict[str, str] | None = None
    """Factors to take from the logs, as name = "column". By default, every column."""
    log_code: str | None = None
    """The log's column of stimulus codes. By default it is found by its values."""
    log_rt: str | Literal[False] | None = None
    """The log's column of response times, or `false` to pair rows by their codes alone. By default
    it is found by its name."""

    @field_serializer("files", "markers", "logs", when_used="json-unless-none")
    def _shown(self, pattern: str) -> str:
        return without_root(pattern)

    @model_validator(mode="after")
    def _patterns(self) -> Self:
        for key in ("markers", "logs"):
            pattern = getattr(self, key)
            if pattern is not None and "{participant}" not in pattern:
                raise ValueError(f"'{key}' must have {{participant}} where the name stands.")
        return self


class ForceSettings(Settings):
    """A force channel. With a threshold, the response is the moment at which it is passed."""

    channel: str
    """The force channel."""
    threshold: float | dict[str, float] | None = None
    """Distance from the channel's resting level, in microvolts or else the channel's own unit;
    negative if pressing lowers it. With `by`, one for each level."""
    by: str | None = None
    """The factor in `stimuli` on which the threshold depends."""

    @model_validator(mode="after")
    def _thresholds(self) -> Self:
        given = self.threshold
        if isinstance(given, dict) != (self.by is not None):
            raise ValueError("give one 'threshold', or one for each level and the factor as 'by'.")
        if 0 in (given.values() if isinstance(given, dict) else [given]):
            raise ValueError("a threshold of 0 is the resting level. Give the distance from it.")
        return self


class ResponseSettings(Settings):
    """One of the two responses."""

    code: Codes = ()
    """Its trigger code, or several."""
    emg: Levels = Field(min_length=1, max_length=2)
    """Its EMG channel, or a pair of which the second is subtracted from the first."""
    force: ForceSettings | None = None
    """Drawn in review. With a threshold it takes the place of `code`, where there is no trigger."""
    marker_channel: Level | None = None
    """Its channel in `recordings.markers`, if that is neither its name nor an `emg` channel."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.code) == bool(self.force and self.force.threshold):
            raise ValueError("give either 'code' or 'force' with a threshold.")
        return self


class StimulusSettings(TableMapping):
    """What each stimulus trigger means. `columns`, `levels` and `missing` apply to `table`."""

    codes: dict[Code, dict[str, Level]] = Field(default_factory=dict)
    """Each code's `stimulus` (the name of the correct response) and factors."""
    table: str | None = None
    """The same as a table with a `code` column."""
    ignore: Codes = ()
    """Codes of stimuli that are no trials, such as those of practice."""
    repeated: Literal["first", "last"] = "first"
    """Which trigger marks the stimulus, where its code is sent again before the response."""
    delay: float = Field(0.0, ge=-0.2, le=0.2)
    """Seconds from the trigger to the stimulus on the screen."""
    photodiode: str | None = None
    """The channel that shows the stimulus appear. It takes the place of `delay`."""

    @property
    def factors(self) -> list[str]:
        names = dict.fromkeys(name for levels in self.codes.values() for name in levels)
        return [name for name in names if name != "stimulus"]

    @field_validator("codes", mode="before")
    @classmethod
    def _each_once(cls, given: Any) -> Any:
        codes = [code_text(code) for code in given] if isinstance(given, dict) else []
        if twice := [code for code, count in Counter(codes).items() if count > 1]:
            raise ValueError(f"the code {twice[0]} is given twice. Keep one.")
        return given

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.codes) == bool(self.table):
            raise ValueError("give either 'codes' or 'table'.")
        if self.delay and self.photodiode:
            raise ValueError("both 'delay' and 'photodiode' are given. Keep one of them.")
        return self
