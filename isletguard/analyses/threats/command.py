"""Defines the command `isletguard threats`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from isletguard.analyses.threats.config import FormalAnalysisConfig, LoopSearchConfig
from isletguard.analyses.threats.results import AnomalyKind, DecisionKind
from isletguard.commands import options
from isletguard.commands.results import Output
from isletguard.core.errors import InputError
from isletguard.display.terminal import printable

# The options whose field in FormalAnalysisConfig has another name.
_FIELDS = {"sensor": "reachable", "anomaly": "anomaly_model", "timeout": "timeout_s"}
_TABLE = "For a table: its columns and the attacker"
_MODELS = "For a table: the models and the solver"
_RUN = "For a run"


def threats(
    source: Annotated[
        Path | None,
        Argument(
            metavar="[CSV | RUN]",
            help="A labelled table of readings, or a run's folder. The default is a table of simulated "
            "dosing decisions.",
            show_default=False,
        ),
    ] = None,
    max_change: Annotated[
        float,
        Option(
            metavar="FRACTION",
            help="The largest change that the attacker can make, as a fraction of the reading.",
        ),
    ] = 0.2,
    label: Annotated[
        str | None,
        Option(metavar="COLUMN", help="The column that holds the decisions.", rich_help_panel=_TABLE),
    ] = None,
    ignore: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="A column that is not a sensor. Repeatable.", rich_help_panel=_TABLE),
    ] = None,
    row: Annotated[
        int | None,
        Option(metavar="N", min=0, help="Attack only this row, counting from 0.", rich_help_panel=_TABLE),
    ] = None,
    rows: Annotated[
        int | None,
        Option(
            metavar="N",
            min=1,
            help="Number of rows to attack for each label.",
            show_default="10",
            rich_help_panel=_TABLE,
        ),
    ] = None,
    sensor: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="A sensor that the attacker can alter. Repeatable.",
            show_default="all",
            rich_help_panel=_TABLE,
        ),
    ] = None,
    max_sensors: Annotated[
        int | None,
        Option(
            metavar="K",
            min=1,
            help="The most sensors that the attacker alters at once.",
            show_default="all",
            rich_help_panel=_TABLE,
        ),
    ] = None,
    target: Annotated[
        str | None,
        Option(
            metavar="LABEL",
            help="The decision that the attacker wants.",
            show_default="any wrong one",
            rich_help_panel=_TABLE,
        ),
    ] = None,
    model: Annotated[
        DecisionKind | None,
        Option(
            help="The decision model: tree, logistic or network.",
            show_default="tree",
            metavar="NAME",
            rich_help_panel=_MODELS,
        ),
    ] = None,
    anomaly: Annotated[
        AnomalyKind | None,
        Option(
            help="The clustering behind the anomaly model: dbscan or kmeans.",
            show_default="dbscan",
            metavar="NAME",
            rich_help_panel=_MODELS,
        ),
    ] = None,
    accept: Annotated[
        float | None,
        Option(
            metavar="SHARE",
            help="The share of normal rows that the anomaly model should accept.",
            show_default="0.96",
            rich_help_panel=_MODELS,
        ),
    ] = None,
    compare: Annotated[
        bool | None,
        Option(
            help="Attack all three decision models.",
            show_default="on, unless --row is given",
            rich_help_panel=_MODELS,
        ),
    ] = None,
    timeout: Annotated[
        float | None,
        Option(
            metavar="SECONDS",
            help="The time limit for each query to the solver.",
            show_default="10",
            rich_help_panel=_MODELS,
        ),
    ] = None,
    patients: Annotated[
        int | None,
        Option(
            metavar="N",
            min=1,
            max=100,
            show_default="6",
            help="Number of simulated patients, taken from outside the run.",
            rich_help_panel=_RUN,
        ),
    ] = None,
    hours: Annotated[
        int | None,
        Option(
            metavar="H",
            min=1,
            max=24,
            show_default="4",
            help="The length of an attack.",
            rich_help_panel=_RUN,
        ),
    ] = None,
    generations: Annotated[
        int | None,
        Option(
            metavar="N",
            min=0,
            max=1000,
            show_default="10",
            help="Generations of the search. More can find worse attacks.",
            rich_help_panel=_RUN,
        ),
    ] = None,
    conditions: Annotated[
        Literal["everyday", "laboratory"] | None,
        Option(
            show_default="as in the run",
            help="The patients' days and sensors: everyday or laboratory.",
            metavar="NAME",
            rich_help_panel=_RUN,
        ),
    ] = None,
    guard: Annotated[
        str | None,
        Option(
            metavar="A+B",
            show_default="the default guard",
            help="The countermeasures that the attacker faces.",
            rich_help_panel=_RUN,
        ),
    ] = None,
    no_guard: Annotated[
        bool | None,
        Option(
            "--no-guard",
            help="Skip the search against countermeasures, and find only harm that is not flagged.",
            rich_help_panel=_RUN,
        ),
    ] = None,
    seed: options.Seed = None,
    out: options.OutPage = None,
    as_json: options.Json = False,
) -> None:
    """Search for false readings that cause harm without an alert.

    Given a table, a solver finds readings that cause a wrong decision unnoticed,
    or proves that none exist. Given a run, the command searches the simulated
    closed loop, which finds attacks but proves nothing.
    """
    is_run = source is not None and source.is_dir()
    columns = _given(label=label, ignore=ignore)
    attacker = _given(row=row, rows=rows, sensor=sensor, max_sensors=max_sensors, target=target)
    models = _given(model=model, anomaly=anomaly, accept=accept, compare=compare, timeout=timeout)
    cohort = _given(patients=patients, conditions=conditions, guard=guard, no_guard=no_guard)
    search = _given(hours=hours, generations=generations)
    if misplaced := list(columns | attacker | models if is_run else cohort | search):
        kind = "a table, not a run" if is_run else "a run folder"
        raise InputError(f"--{misplaced[0].replace('_', '-')} is for {kind}")
    if guard is not None and no_guard:
        raise InputError("give --guard or --no-guard, not both")
    shared = _given(max_change=max_change, seed=seed or 0)
    formal = {_FIELDS.get(name, name): value for name, value in (attacker | models).items()}
    config = LoopSearchConfig(**shared, **search) if is_run else FormalAnalysisConfig(**shared, **formal)
    if source is not None and not source.exists():
        raise InputError(f"cannot read {source}: there is no such file or run folder")
    output = Output.of(source if is_run else None, out, as_json)

    from isletguard.analyses.threats import pipeline
    from isletguard.analyses.threats.view import ANALYSIS

    if isinstance(config, LoopSearchConfig):
        assert output.run
        chosen = None if no_guard else "default" if guard is None else guard
        output.deliver(ANALYSIS, pipeline.search_run(output.run, patients, conditions, config, chosen))
        return
    result = pipeline.analyse_table(source, label, ignore or (), config)
    if not as_json:
        for note in result.notes:
            print(printable(note))
    output.deliver(ANALYSIS, result)


def _given(**values: object) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
