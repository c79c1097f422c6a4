"""Each command calls one public function and prints what it returns.

Nothing heavy is imported until a command runs, so that `--help` answers at once.
"""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import App, Parameter

import emgdecomp

if TYPE_CHECKING:
    from emgdecomp.cli import show
else:

    class _ImportedOnUse:
        """A lazy module would wake when pydantic looks through all modules, amid other imports."""

        def __getattr__(self, name: str) -> object:
            return getattr(import_module("emgdecomp.cli.show"), name)

    show = _ImportedOnUse()

app = App(
    name="emgdecomp",
    help=emgdecomp.__doc__,
    help_format="plaintext",
    help_epilogue="Exit status: 0 done; 2 bad input; 3 a fit did not converge or a part failed.",
    version=emgdecomp.__version__,
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
simulate = App(name="simulate", help="Simulate trials or recordings from known parameters.")

MARKED = 3

Study = Annotated[Path, Parameter(help="A study file, or the name of one that is shipped.")]
Out = Annotated[
    Path | None, Parameter(help="Results folder; by default results/ beside the study file.")
]
Jobs = Annotated[int | None, Parameter(help="How many cores to use; by default all.")]
Variants = Annotated[
    tuple[str, ...],
    Parameter(
        help="A shipped variant to add to the study's own, such as wider-priors; usual for all.",
        show_default=False,
    ),
]
Table = Annotated[Path, Parameter(help="A trial table: CSV, TSV or xlsx.")]
Columns = Annotated[
    tuple[str, ...],
    Parameter(
        help="NAME=COLUMN reads a column of the table under another name, as in participant=subID "
        "or error=Err. Repeat the option for each.",
        show_default=False,
    ),
]
Levels = Annotated[
    tuple[str, ...],
    Parameter(help="COLUMN:VALUE=MEANING, as in response:f=left.", show_default=False),
]
Missing = Annotated[
    tuple[str, ...],
    Parameter(
        help="COLUMN=VALUE marks missing values, as in rt=-1; VALUE alone, in every column.",
        show_default=False,
    ),
]
Seed = Annotated[int, Parameter(help="The same seed gives the same numbers.")]
Parameters = Annotated[
    Path | None,
    Parameter(
        help="A table with a row per condition: its factors, v, a, t, and optionally z, sv, sz, "
        "st, a motor time mt, and spreads such as v_sd or, of an effect, t_force_sd. By default "
        "the demo's; simon names that of a Simon task."
    ),
]
Participants = Annotated[int, Parameter(help="How many, unless the parameters name them.")]
Trials = Annotated[int, Parameter(help="How many for each participant.")]


@app.command(sort_key=1)
def demo(folder: Path = Path("emgdecomp-demo"), /, *, jobs: Jobs = None) -> int:
    """Simulate a small study as BDF files, analyse it, and show the truth beside the estimates.

    Args:
        folder: Where the recordings, the study file and the results go.
    """
    done = emgdecomp.demo(folder, jobs=jobs)
    show.run(done.run, recovery=done.recovery)
    return 0 if done.run.ok else MARKED


@app.command(sort_key=2)
def init(recording: list[Path], /, *, out: Path = Path("study.toml")) -> None:
    """Write a commented study file from the channels and trigger codes in recordings.

    Args:
        recording: Recordings, or the folder that holds them.
        out: The study file to write.
    """
    written = emgdecomp.init(recording, out)
    show.line(f"Wrote {written}. Check it, then: emgdecomp run {written}")


@app.command(sort_key=3)
def run(
    study: Study,
    /,
    *,
    out: Out = None,
    until: Literal["trials", "fits"] | None = None,
    variant: Variants = (),
    jobs: Jobs = None,
) -> int:
    """Go from recordings to trials, fits and the report, redoing only what is out of date.

    Args:
        until: Stop once the trial tables, or the fits and their comparisons, are written.
    """
    done = emgdecomp.run(study, out, until=until, jobs=jobs, variants=variant)
    show.run(done)
    return 0 if done.ok else MARKED


@app.command(sort_key=4)
def review(
    study: Study,
    /,
    *,
    out: Out = None,
    port: int | None = None,
    no_browser: Annotated[bool, Parameter(show_default=False)] = False,
    reviewer: Annotated[str | None, Parameter(name="--as")] = None,
    independent: Annotated[bool, Parameter(show_default=False)] = False,
) -> None:
    """Inspect and correct onsets in the browser.

    Args:
        port: Port to listen on, for instance for an SSH tunnel.
        no_browser: Only print the address to open.
        reviewer: Your name in the log of corrections; by default your login name.
        independent: Give a second opinion: you see nobody's marks, and `run` ignores yours.
    """
    emgdecomp.serve(study, out, port, not no_browser, reviewer, independent)


@app.command(sort_key=5)
def describe(
    table: Table,
    /,
    *,
    out: Path | None = None,
    model: str | None = None,
    column: Columns = (),
    level: Levels = (),
    missing: Missing = (),
) -> None:
    """Show how a trial table was understood.

    Args:
        out: A CSV file for the summary of each participant.
        model: A model file, to read the table as a fit of that model would.
    """
    from emgdecomp.mapping import parse_options

    mapping = parse_options(column, level, missing)
    for frame in emgdecomp.describe(table, out, model=model, **mapping):
        show.table(frame)


@app.command(sort_key=6)
def fit(
    table: Table,
    /,
    *,
    model: str,
    out: Path,
    outcome: str | None = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    column: Columns = (),
    level: Levels = (),
    missing: Missing = (),
) -> int:
    """Fit one model to one trial table.

    Args:
        model: A model file, or the name of one that is shipped.
        out: The folder to write the fit to.
        outcome: The column to fit, such as pmt or partial_error; by default rt, or accuracy.
    """
    from emgdecomp.mapping import parse_options

    mapping = parse_options(column, level, missing)
    fitted = emgdecomp.fit(table, model, out, outcome=outcome, seed=seed, jobs=jobs, **mapping)
    show.fit(out)
    show.unreliable([out])
    show.line(f"The fit is in {out}")
    return 0 if fitted.converged else MARKED


@app.command(sort_key=7)
def compare(fit: list[Path], /, *, out: Path) -> int:
    """Set one model's effects on several outcomes side by side, or rank models of the same trials.

    Fits of one model to one outcome, on any trials, also get variant_effects.csv and its figure.

    Args:
        fit: Two or more folders written by `fit` or `run`.
        out: The folder to write the table to.
    """
    compared = emgdecomp.compare(fit, out)
    show.comparison(compared.table, compared.note, fit)
    if compared.variants is not None:
        from emgdecomp.cli.show_follow_ups import changes

        changes(compared.variants)
    show.unreliable(fit)
    show.line(f"The whole table is {out / 'comparison.csv'}")
    return 0 if compared.table["converged"].all() else MARKED


@app.command(sort_key=8)
def plan(
    design: Path, /, *, out: Path, fits: Literal["quick", "full"] | None = None, jobs: Jobs = None
) -> int:
    """Simulate and fit many studies of each size, for their power, precision and recovery.

    Args:
        design: A design file.
        out: The folder to write to. Studies that it has already are kept.
        fits: Approximate each posterior, or sample it; by default as the design says.
    """
    planned = emgdecomp.plan(design, out, fits=fits, jobs=jobs)
    show.table(planned.overview)
    for line in [*planned.cautions, f"The curves are in {planned.page}"]:
        show.line(line)
    return MARKED if planned.cautions else 0


app.command(simulate)
simulate.sort_key = 8


@simulate.command(name="trials")
def simulate_trials(
    parameters: Parameters = None,
    /,
    *,
    out: Path,
    participants: Participants = 8,
    trials: Trials = 400,
    seed: Seed = 0,
) -> None:
    """Write a trial table, and each participant's true parameters beside it.

    Args:
        out: The CSV file to write.
    """
    made = emgdecomp.simulate(parameters, out, participants=participants, trials=trials, seed=seed)
    show.line(f"Wrote {len(made.trials):,} trials to {out}")


@simulate.command(name="recordings")
def simulate_recordings(
    parameters: Parameters = None,
    /,
    *,
    out: Path,
    participants: Participants = 8,
    trials: Trials = 400,
    seed: Seed = 0,
    quality: Literal["clean", "noisy", "tonic"] = "clean",
    jobs: Jobs = None,
) -> None:
    """Write BDF recordings with known onsets, a study file for them, and the truth.

    Args:
        out: The folder to write.
        quality: What lies under the bursts: little, mains hum and noise, or a tense muscle.
    """
    study = emgdecomp.simulate_study(
        parameters,
        out,
        participants=participants,
        trials=trials,
        seed=seed,
        quality=quality,
        jobs=jobs,
    )
    show.line(f"Wrote the recordings. To analyse them: emgdecomp run {study}")


@app.command(sort_key=9)
def report(study: Study, /, *, out: Out = None, variant: Variants = (), jobs: Jobs = None) -> int:
    """Write the report from the trials and whichever fits are current, without fitting."""
    done = emgdecomp.run(study, out, fitting=False, jobs=jobs, variants=variant)
    show.run(done)
    return 0 if done.ok else MARKED


@app.command(sort_key=10)
def corrections(
    study: Study,
    /,
    *,
    out: Out = None,
    carry_over: str | None = None,
    set_aside: str | None = None,
) -> None:
    """Count the reviewed trials, or settle the corrections of a recording that has changed.

    Args:
        carry_over: A participant whose new recording is the same signal, saved again.
        set_aside: A participant whose earlier corrections no longer apply.
    """
    show.table(emgdecomp.corrections(study, out, carry_over, set_aside))


@app.command(sort_key=11)
def agreement(study: Study, /, *, out: Out = None) -> None:
    """Show how well people who marked the same trials agree."""
    show.table(emgdecomp.agreement(study, out))


@app.command(sort_key=12)
def export(
    study: Study,
    folder: Path,
    /,
    *,
    format: Literal["brainvision", "myonset", "mne"] = "brainvision",
    out: Out = None,
) -> None:
    """Write the corrected onsets as marker files for another program.

    Args:
        folder: Where the marker files go.
        format: The program that is to read them.
    """
    written = emgdecomp.export_markers(study, folder, format, out)
    show.line(f"Wrote {len(written)} marker files to {folder}")


@app.command(sort_key=13)
def schemas(folder: Path, /) -> None:
    """Write the schemas of study files, model files and tables, for an editor's completion.

    Args:
        folder: Where they go.
    """
    show.line(f"Wrote {len(emgdecomp.write_schemas(folder))} schemas to {folder}")
