"""A first study file, from the channels and trigger codes of some recordings."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from string import digits

from emgdecomp.errors import InputError
from emgdecomp.files import replacing
from emgdecomp.pipeline.study.settings import VERSION
from emgdecomp.recordings import bids
from emgdecomp.recordings.formats import open_recording
from emgdecomp.recordings.survey import Survey, survey
from emgdecomp.trials.table import natural_order

_SUFFIXES = (".bdf", ".edf", ".vhdr", ".fif", ".set", ".cnt", ".gdf")
_RUN_WORD = re.compile(r"(?i)(run|block|bloc|part)[-_ ]?$")
_SESSION_WORD = re.compile(r"(?i)(?<![a-z])(ses|sess|session|day|visit)[-_ ]?$")
_MOST_SURVEYED = 3


def init(recordings: Iterable[Path | str], out: Path | str = "study.toml") -> Path:
    """Write a commented study file from the channels and trigger codes in recordings.

    Parameters
    ----------
    recordings
        Files, folders of them, or the root of a BIDS data set.
    out
        The study file to write. It must not exist yet.

    Returns
    -------
    pathlib.Path
        The study file. Its lines marked CHECK need your decision.
    """
    out = Path(out)
    if out.exists():
        raise InputError(f"{out} exists already. Choose another name with --out.")
    paths, location = _locate([Path(path).absolute() for path in recordings], out.absolute().parent)
    spread = paths[:: max(len(paths) // _MOST_SURVEYED, 1)][:_MOST_SURVEYED]
    found = survey([open_recording(path) for path in spread])
    lines = [
        f"# Drafted from {', '.join(_comment(path.name) for path in spread)}.",
        "# Settle each line marked CHECK, then: emgdecomp run THIS-FILE --until trials",
        f"version = {VERSION}",
        '# title = "My study"  # heads the report',
        "",
        "[recordings]",
        *location,
        '# logs = "logs/{participant}.csv"  # factors from PsychoPy or E-Prime',
        "",
        *_responses(found),
        *_stimuli(found),
        "[exclusions]",
        *_exclusions(found),
        '# participants = { NAME = "why" }',
        '# trials = [{ numbers = "1-20", reason = "practice" }]',
        "",
        "[analyses.basic]",
        'model = "basic"  # the name of a shipped model, or a model file',
        'outcomes = ["rt", "pmt"]',
    ]
    with replacing(out) as partial:
        partial.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return out


def _locate(given: list[Path], folder: Path) -> tuple[list[Path], list[str]]:
    """The recordings, and the lines that find them from `folder`."""
    if len(given) == 1 and (tasks := bids.tasks(given[0])):
        found = bids.recordings(given[0], tasks[0])
        lines = [f"files = {_quoted(_relative(given[0], folder))}", f"task = {_quoted(tasks[0])}"]
        lines[1] += f"  # CHECK: there are {', '.join(tasks)}" if len(tasks) > 1 else ""
        return sorted(path for own in found.values() for path in own.values()), lines
    paths = []
    for path in given:
        if path.is_dir():
            inside = [file for file in path.rglob("[!.]*") if file.suffix.lower() in _SUFFIXES]
            kinds = Counter(file.suffix.lower() for file in inside)
            commonest = max(_SUFFIXES, key=kinds.__getitem__)
            paths += [file for file in inside if file.suffix.lower() == commonest]
        else:
            # The shell of Windows leaves wildcards as they were typed.
            paths += [path] if path.exists() else list(path.parent.glob(path.name)) or [path]
    if not paths:
        raise InputError(
            f"There is no recording ({', '.join(_SUFFIXES)}) in {', '.join(map(str, given))}. "
            "Name the files, or their folder."
        )
    paths = sorted(set(paths), key=lambda path: natural_order(str(path)))
    pattern, participants = _pattern([_relative(path, folder) for path in paths])
    return paths, [f"files = {_quoted(pattern)}  # CHECK: finds {_comment(participants)}"]


def _pattern(paths: list[str]) -> tuple[str, str]:
    """The words that differ between the paths are the participant, the session and the run."""
    words = [re.split(r"([/_. -])", path) for path in paths]
    columns = list(zip(*words, strict=False))
    varying = [at for at, column in enumerate(columns) if len(set(column)) > 1]
    template = list(words[0])
    if not varying or len(set(map(len, words))) > 1:
        folder, slash, name = paths[0].rpartition("/")
        stems = [Path(path).stem for path in paths]
        return f"{folder}{slash}{{participant}}{Path(name).suffix}", _some(stems)
    runs, sessions = (
        [at for at in varying if word.search("".join(template[:at]) + template[at].rstrip(digits))]
        for word in (_RUN_WORD, _SESSION_WORD)
    )
    sessions = sessions or [
        at for at in varying if at not in runs and _SESSION_WORD.search("".join(template[:at]))
    ]
    others = [at for at in varying if at not in runs + sessions]
    if not others:
        # One participant: the file's first word names them.
        others = [len(template) - template[::-1].index("/") if "/" in template else 0]
    who = columns[others[0]]
    for at in others:
        template[at] = "{participant}" if columns[at] == who else "*"
    for at in sessions:
        template[at] = "{session}" if columns[at] == columns[sessions[0]] else "*"
    if len(set(zip(who, *(columns[at] for at in sessions), strict=True))) < len(who):
        runs = runs or [at for at in others if template[at] == "*"]
    for at in runs:
        template[at] = "*"
    if runs:
        joined = not any("{" in word for word in template[runs[0] : runs[-1]])
        template[runs[0] if joined else runs[-1] : runs[-1] + 1] = ["{run}"]
    return "".join(template), _some(list(dict.fromkeys(who)))


def _responses(found: Survey) -> list[str]:
    lines = [f"# Channels: {_comment(_some(found.channels, 100))}"]
    for hand, response in zip(("left", "right"), found.responses, strict=True):
        lines.append(f"[responses.{hand}]  # CHECK which hand this is")
        if response.code:
            lines.append(f"code = {_code(response.code)}  # {found.counts[response.code]} times")
        else:
            lines.append("# CHECK: no response trigger was recognised. Give one of these:")
            lines += ["# code = 100", '# force = { channel = "Erg1", threshold = 5000 }']
        evidence = f"{response.rise:.0f} times its resting size before this response"
        remark = evidence if response.rise > 2 else "CHECK: only a guess from the names"
        lines += [f"emg = {json.dumps(list(response.emg), ensure_ascii=False)}  # {remark}", ""]
    return lines


def _stimuli(found: Survey) -> list[str]:
    lines = [
        "[stimuli]",
        '# delay = 0.02  # seconds from trigger to screen; or photodiode = "CHANNEL"',
        "",
        "# `stimulus` is the correct response. CHECK each: it is guessed from the commoner answer.",
        '# Replace any "?". Add factors to every code, as in { stimulus = "left", cue = "A" }.',
        "[stimuli.codes]",
    ]
    for code, answers in found.stimuli.items():
        hand = _commoner(*answers)
        block = f', block = "{found.blocks[code]}"' if found.blocks else ""
        lines.append(
            f'{_code(code)} = {{ stimulus = "{hand}"{block} }}  '
            f"# {found.counts[code]} times; answered left {answers[0]}, right {answers[1]}"
        )
    used = {*found.stimuli, *(response.code for response in found.responses)}
    others = [f"{code} ({n}×)" for code, n in found.counts.items() if code not in used]
    if others:
        lines.append(f"# Other codes: {_comment(_some(others, 60))}")
    return [*lines, ""]


def _commoner(left: int, right: int) -> str:
    """The commoner answer; or "?", which `run` refuses, where chance could have made it so."""
    unanimous = left + right >= 3 and not (left and right)
    if unanimous or abs(left - right) > 3 * (left + right) ** 0.5:
        return "left" if left > right else "right"
    return "?"


def _exclusions(found: Survey) -> list[str]:
    by = '["block"]' if found.blocks else "[]"
    paper = [
        "# The three rules of Weindel et al. To follow them, use these lines instead:",
        "# max_rt = 1.5",
        "# multiple_bursts = true",
        f'# fast_guesses = {{ on = "pmt", by = {by}, weight = 0.01, threshold = 0.55 }}',
    ]
    if not found.blocks:
        return ["fast_guesses = { by = [] }  # name any blocked factor in `by`", *paper]
    ordered = sorted(found.stimuli, key=found.blocks.__getitem__)
    sets = [_some(list(codes)) for _, codes in groupby(ordered, found.blocks.__getitem__)]
    return [
        f"# CHECK: these codes come in separate blocks: {_comment(' | '.join(sets))}.",
        "# Rename `block` and its levels, here and above, after what differs between them.",
        f"fast_guesses = {{ by = {by} }}",
        *paper,
    ]


def _relative(path: Path, folder: Path) -> str:
    same_drive = path.anchor == folder.anchor
    return Path(os.path.relpath(path, folder) if same_drive else path).as_posix()


def _some(names: list[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _code(code: str) -> str:
    return code if code.isascii() and code.isdigit() else _quoted(code)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _comment(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
