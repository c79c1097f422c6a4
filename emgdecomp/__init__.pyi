from . import wfpt as wfpt
from .errors import InputError as InputError
from .inference.families.choices import ChoiceFamily as ChoiceFamily
from .inference.families.family import Family as Family
from .inference.families.family import Observed as Observed
from .inference.kinds import register_family as register_family
from .inference.parameters import Parameter as Parameter
from .pipeline.demo import demo as demo
from .pipeline.describe import describe as describe
from .pipeline.export_markers import export_markers as export_markers
from .pipeline.figures import figures as figures
from .pipeline.run import run as run
from .pipeline.schemas import write_schemas as write_schemas
from .pipeline.simulate import simulate as simulate
from .pipeline.simulate import simulate_study as simulate_study
from .pipeline.steps.comparisons import compare as compare
from .pipeline.steps.decompose import decompose as decompose
from .pipeline.steps.fits import fit as fit
from .pipeline.study.draft import init as init
from .pipeline.study.settings import load_study as load_study
from .pipeline.study.settings import locate as locate
from .posterior.store import read_fit as read_fit
from .review.commands import agreement as agreement
from .review.commands import corrections as corrections
from .review.server import serve as serve
from .trials.table import load_trials as load_trials

__version__: str
