"""Defines the command `isletguard classifiers`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from isletguard.analyses.classifiers import names
from isletguard.commands import options
from isletguard.commands.results import Output
from isletguard.core.errors import InputError


def classifiers(
    words: Annotated[
        list[str] | None,
        Argument(metavar="[RUN]", help="A run folder, to compare on its own windows.", show_default=False),
    ] = None,
    train: Annotated[
        Path | None, Option(metavar="FILE", help="NSL-KDD's training file, or a labelled CSV; also zipped.")
    ] = None,
    test: Annotated[
        Path | None, Option(metavar="FILE", help="The rows to score.", show_default="30% of --train")
    ] = None,
    only: Annotated[
        list[str] | None,
        Option(
            metavar="NAME...",
            help=f"Of {', '.join(names.NAMES)}; on a run also {names.BILSTM_RETRAINED}.",
            show_default="all",
        ),
    ] = None,
    label: Annotated[
        str | None, Option(metavar="COLUMN", help="The column of labels.", show_default="label or class")
    ] = None,
    normal: Annotated[
        list[str] | None,
        Option(
            metavar="LABEL", help="A label that means no attack.", show_default="normal, benign, 0, false, no"
        ),
    ] = None,
    ignore: Annotated[list[str] | None, Option(metavar="COLUMN", help="A column that is no feature.")] = None,
    categorical: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A column whose numbers are only names.")
    ] = None,
    sample: Annotated[
        int | None,
        Option(
            metavar="N", min=20, help="Train on N rows, drawn at random.", show_default="all; 5000 of a run"
        ),
    ] = None,
    seed: options.Seed = None,
    out: options.OutPage = None,
    as_json: options.Json = False,
) -> None:
    """Compare Ahmad and Shah's fifteen classifiers and one more, on labelled files or a run's windows."""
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
