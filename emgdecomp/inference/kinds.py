"""The kinds of model that a model file can name."""

from importlib import import_module

from emgdecomp.inference.settings import ModelFile

SHIPPED = {
    "ddm": ("families.ddm", "Ddm"),
    "dmc": ("families.dmc", "Dmc"),
    "collapsing": ("families.dmc.moving", "Collapsing"),
    "dual-threshold": ("families.motor", "DualThreshold"),
    "independent-motor": ("families.motor", "IndependentMotor"),
    "dstarm": ("dstarm.settings", "DstarmModel"),
    "lmm": ("families.mixed", "Lmm"),
    "glmm": ("families.mixed", "Glmm"),
}
SIMULATED = "ddm"
"""The kind from which studies are simulated."""
SIMULATED_WITH = {"amplitude": "dmc"}
"""The kind that takes its place where a table of parameters has that column."""
_registered: dict[str, type[ModelFile]] = {}


def register_family[F: ModelFile](family: type[F]) -> type[F]:
    """Make a family of your own known by its `kind`, in this process and its workers.

    Parameters
    ----------
    family
        A subclass of `Family` or `ChoiceFamily`. Its `kind` is what model files name.

    Returns
    -------
    type
        The same class, so that this can be a decorator.
    """
    kind = family.model_fields["kind"].default
    if not isinstance(kind, str) or kind in SHIPPED:
        raise ValueError(f'{family.__name__} needs a kind of its own, as in `kind: str = "mine"`.')
    _registered[kind] = family
    return family


def registered_families() -> list[type[ModelFile]]:
    return list(_registered.values())


def known_kinds() -> list[str]:
    return [*SHIPPED, *_registered]


def model_class(kind: str) -> type[ModelFile]:
    if kind in _registered:
        return _registered[kind]
    module, name = SHIPPED[kind]
    return getattr(import_module(f"emgdecomp.inference.{module}"), name)
