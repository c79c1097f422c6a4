"""One rule for how bursts begin, for every run and participant of a study.

Gradual onsets are earlier than sudden ones. Were the rule chosen for each recording, it would
follow the size of the bursts, and so make an effect of any condition or group that presses harder.
"""

from collections.abc import Mapping
from contextlib import suppress
from itertools import islice

from emgdecomp.errors import InputError
from emgdecomp.onsets.rise import Rise, choose_rise
from emgdecomp.pipeline.cache.digests import digest
from emgdecomp.pipeline.steps.onsets import find_onsets
from emgdecomp.pipeline.study.settings import Study
from emgdecomp.pipeline.study.sources import Sources, find_participants
from emgdecomp.progress import collecting_notices

DECIDING = 5
"""The first participants decide, so that a review can open, and keep its onsets, as more arrive."""

_remembered: dict[str, Rise] = {}


def deciding(study: Study, everyone: Mapping[str, Sources]) -> dict[str, Sources]:
    """The participants whose bursts choose the rule; none if there is nothing to choose."""
    is_open = study.detection.rise == "auto" and not study.recordings.markers
    return dict(islice(everyone.items(), DECIDING * is_open))


def rise_of_study(study: Study) -> Rise | None:
    """The rule that `run` would choose, found without a results folder; None without files."""
    with collecting_notices():
        try:
            first = deciding(study, find_participants(study))
            files = [(path, path.stat().st_mtime_ns) for s in first.values() for path in s.paths]
        except (InputError, OSError):
            return None
        if not first:
            return None
        if (key := digest([study, files])) not in _remembered:
            evidence = []
            for name, sources in first.items():
                with suppress(InputError):
                    evidence += find_onsets(study, name, sources, "sudden").rise_evidence
            _remembered[key] = choose_rise(evidence)
    return _remembered[key]
