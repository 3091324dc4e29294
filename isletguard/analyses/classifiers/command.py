"""Defines the command `isletguard classifiers`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from isletguard.analyses.classifiers import names
from isletguard.commands import options
from isletguard.commands.results import Output
from isletguard.core.errors import InputError

_NAMES = ", ".join(names.NAMES)
_FILES = "Labelled files instead of a run"


def classifiers(
    words: Annotated[
        list[str] | None,
        Argument(
            metavar="[RUN]", help="Compare on the input windows of this run's classifier.", show_default=False
        ),
    ] = None,
    train: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="The training data: a labelled CSV, or NSL-KDD's training file.",
            rich_help_panel=_FILES,
        ),
    ] = None,
    test: Annotated[
        Path | None,
        Option(metavar="FILE", help="The test data.", show_default="30% of --train", rich_help_panel=_FILES),
    ] = None,
    only: Annotated[
        list[str] | None,
        Option(
            metavar="NAME...",
            help=f"Compare only these classifiers: {_NAMES}, and on a run also {names.BILSTM_RETRAINED}.",
            show_default="all",
        ),
    ] = None,
    label: Annotated[
        str | None,
        Option(
            metavar="COLUMN",
            help="The column of labels.",
            show_default="label or class",
            rich_help_panel=_FILES,
        ),
    ] = None,
    normal: Annotated[
        list[str] | None,
        Option(
            metavar="LABEL",
            help="A label that means no attack. Repeatable.",
            show_default="normal, benign, 0, false, no",
            rich_help_panel=_FILES,
        ),
    ] = None,
    ignore: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN",
            help="A column to leave out of the features. Repeatable.",
            rich_help_panel=_FILES,
        ),
    ] = None,
    categorical: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN",
            help="A column whose numbers are categories, such as ports. Repeatable.",
            rich_help_panel=_FILES,
        ),
    ] = None,
    sample: Annotated[
        int | None,
        Option(
            metavar="N",
            min=20,
            help="Train on this many rows, drawn at random.",
            show_default="all; 5000 for a run",
        ),
    ] = None,
    seed: options.Seed = None,
    out: options.OutPage = None,
    as_json: options.Json = False,
) -> None:
    """Compare sixteen classifiers on a run's data or on your own.

    Fifteen are those of Ahmad and Shah, and hybrid is IsletGuard's own.
    """
    run, asked = _run_and_names(words or [], only or [], on_files=train is not None)
    if run and (test or label or normal or ignore or categorical):
        raise InputError("--test, --label, --normal, --ignore and --categorical are for files, not for a run")
    output = Output.of(run, out, as_json)

    from isletguard.analyses.classifiers import pipeline
    from isletguard.analyses.classifiers.reading import Columns
    from isletguard.analyses.classifiers.view import ANALYSIS

    if output.run:
        comparison = pipeline.on_run(output.run, asked, sample, seed or 0)
    else:
        assert train
        columns = Columns(label, normal or (), ignore or (), categorical or ())
        comparison = pipeline.on_files(train, test, columns, asked, sample, seed or 0)
    output.deliver(ANALYSIS, comparison)


def _run_and_names(words: list[str], only: list[str], on_files: bool) -> tuple[Path | None, list[str]]:
    """Sort the arguments into the run folder and the names of classifiers.

    Click has no option that takes any number of values, so the later names of --only are arguments.
    """
    if on_files:
        if words and not only:
            raise InputError(f"unexpected argument {words[0]!r}; give a run or --train, not both")
        return None, only + words
    runs = [word for word in words if not only or names.spelled(word) not in names.NAMES_ON_A_RUN]
    if not runs:
        raise InputError("give a run folder, or --train FILE and --test FILE")
    run = next((word for word in runs if Path(word).is_dir()), runs[0])
    others = [word for word in words if word != run]
    if others and not only:
        raise InputError(f"unexpected argument {others[0]!r}; names of classifiers follow --only")
    return Path(run), only + others
