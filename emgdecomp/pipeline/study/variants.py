"""The `[variants]` of a study file: other choices under which its analyses are repeated."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field, field_serializer

from emgdecomp.errors import suggest
from emgdecomp.files import shipped
from emgdecomp.inference.formulas.priors import ParameterPriors
from emgdecomp.inference.model_files import parse_model
from emgdecomp.inference.settings import ModelFile
from emgdecomp.onsets.settings import DetectionSettings
from emgdecomp.settings import Levels, Settings, as_list, read_toml
from emgdecomp.trials.settings import ExclusionSettings

MAIN = "main"
"""What the tables call the study as its file has it."""
USUAL = "usual"
MAX_VARIANTS = 50


class Variant(Settings):
    """What differs from the study. A shipped variant's name is enough, or `usual` for them all."""

    exclusions: ExclusionSettings | None = None
    """The keys of `[exclusions]` that differ. `max_rt = false` lifts the limit."""
    detection: DetectionSettings | None = None
    """The keys of `[detection]` that differ."""
    corrections: bool = True
    """Whether the onsets that were corrected in the review count."""
    prior_width: float = Field(1.0, ge=0.1, le=10)
    """What the width of every prior is multiplied by."""
    priors: dict[str, ParameterPriors] = Field(default_factory=dict)
    """The keys of the models' `[priors]` that differ, for each model that has the parameter."""
    analyses: Levels = ()
    """Which analyses to repeat; by default all."""

    @field_serializer("exclusions", "detection")
    def _only_what_differs(self, given: Settings | None) -> dict[str, Any] | None:
        return given.model_dump(mode="json", exclude_unset=True) if given else None

    def exclusions_from(self, own: ExclusionSettings) -> ExclusionSettings:
        """The factors by which guesses are filtered belong to the design, so they carry over."""
        changed = _updated(own, self.exclusions)
        guesses = changed.fast_guesses
        if guesses and own.fast_guesses and "by" not in guesses.model_fields_set:
            guesses = guesses.model_copy(update={"by": own.fast_guesses.by})
        return changed.model_copy(update={"fast_guesses": guesses})

    def detection_from(self, own: DetectionSettings) -> DetectionSettings:
        return _updated(own, self.detection)

    def model_from(self, own: ModelFile, source: str) -> ModelFile:
        """A kind of model that has no priors stays as it is."""
        if not own.is_posterior or (self.prior_width == 1 and not self.priors):
            return own
        keys = own.model_dump(exclude_unset=True)
        keys["prior_width"] = keys.get("prior_width", 1.0) * self.prior_width
        for name in filter(own.free_formulas().__contains__, self.priors):
            before = keys.setdefault("priors", {}).get(name, {})
            given = self.priors[name].model_dump(exclude_unset=True)
            terms = before.get("terms", {}) | given.get("terms", {})
            keys["priors"][name] = before | given | {"terms": terms}
        return parse_model(keys | {"kind": own.kind}, source)


def with_shipped(given: Any) -> Any:
    """The tables of `[variants]`, with the shipped ones filled in. A list of names will do too."""
    if isinstance(given := as_list(given), list | tuple):
        given = {str(name): {} for name in given}
    if not isinstance(given, Mapping) or not given:
        return given
    ours = read_toml(shipped("pipelines") / "variants" / f"{USUAL}.toml")
    tables: dict[str, Any] = {}
    for name, keys in given.items():
        if not isinstance(keys, Mapping):
            tables[name] = keys
        elif name == USUAL:
            tables |= {each: _merged(ours[each], keys) for each in ours if each not in given}
        elif name in ours or keys.keys() - {"analyses"}:
            tables[name] = _merged(ours.get(name, {}), keys)
        else:
            raise ValueError(
                f"'{name}' changes nothing, and no shipped variant has that name. "
                + suggest(name, [USUAL, *ours])
            )
    if MAIN in map(str.lower, tables):
        raise ValueError(f"the results call the study itself '{MAIN}'. Rename that variant.")
    return tables


def _merged(shipped_keys: Mapping[str, Any], keys: Mapping[str, Any]) -> dict[str, Any]:
    tables = [name for name in shipped_keys if isinstance(shipped_keys[name], dict)]
    both = [name for name in tables if isinstance(keys.get(name), Mapping)]
    return {**shipped_keys, **keys} | {name: {**shipped_keys[name], **keys[name]} for name in both}


def _updated[S: Settings](own: S, changes: S | None) -> S:
    names = changes.model_fields_set if changes else ()
    return own.model_copy(update={name: getattr(changes, name) for name in names})
