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


def _table(*names: str, help: str, **more: Any) -> Any:
    return Option(*names, help=f"Table: {help}.", **more)


def _run(help: str, **more: Any) -> Any:
    return Option(help=f"Run: {help}.", **more)


def threats(
    source: Annotated[
        Path | None,
        Argument(
            metavar="[CSV | RUN]",
            help="A labelled table of readings, or a run folder. By default, simulated dosing decisions.",
            show_default=False,
        ),
    ] = None,
    max_change: Annotated[
        float, Option(metavar="FRACTION", help="The most that a reading changes, as a share of it.")
    ] = 0.2,
    label: Annotated[str | None, _table(metavar="COLUMN", help="the column of decisions")] = None,
    ignore: Annotated[list[str] | None, _table(metavar="COLUMN", help="no sensor. Repeatable")] = None,
    row: Annotated[
        int | None, _table(metavar="N", min=0, help="attack this row alone, counting from 0")
    ] = None,
    rows: Annotated[
        int | None, _table(metavar="N", min=1, help="rows of each label to attack", show_default="10")
    ] = None,
    sensor: Annotated[
        list[str] | None, _table(metavar="NAME", help="a reachable sensor. Repeatable", show_default="all")
    ] = None,
    max_sensors: Annotated[
        int | None, _table(metavar="K", min=1, help="the most that are altered at once", show_default="all")
    ] = None,
    target: Annotated[
        str | None, _table(metavar="LABEL", help="the decision to bring about", show_default="any wrong one")
    ] = None,
    model: Annotated[DecisionKind | None, _table(help="the decision model", show_default="tree")] = None,
    anomaly: Annotated[AnomalyKind | None, _table(help="the anomaly model", show_default="dbscan")] = None,
    accept: Annotated[
        float | None,
        _table(metavar="SHARE", help="of normal rows, for the hulls to aim at", show_default="0.96"),
    ] = None,
    compare: Annotated[
        bool | None, _table(help="attack all three decision models", show_default="without --row")
    ] = None,
    timeout: Annotated[
        float | None, _table(metavar="SECONDS", help="for each question to the solver", show_default="10")
    ] = None,
    patients: Annotated[
        int | None, _run("simulated patients outside it", metavar="N", min=1, max=100, show_default="6")
    ] = None,
    hours: Annotated[
        int | None, _run("the length of an attack", metavar="H", min=1, max=24, show_default="4")
    ] = None,
    generations: Annotated[
        int | None, _run("how long to search", metavar="N", min=0, max=1000, show_default="10")
    ] = None,
    conditions: Annotated[
        Literal["everyday", "laboratory"] | None,
        _run("the patients' lives and sensors", show_default="its own"),
    ] = None,
    guard: Annotated[
        str | None, _run("the countermeasures to search against", metavar="A+B", show_default="default")
    ] = None,
    no_guard: Annotated[
        bool | None, Option("--no-guard", help="Run: search only for harm that goes unflagged.")
    ] = None,
    seed: options.Seed = None,
    out: options.OutPage = None,
    as_json: options.Json = False,
) -> None:
    """Find false readings that bring about a wrong decision unnoticed, or prove that there are none."""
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
