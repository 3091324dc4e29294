"""Defines the command `isletguard reproduce`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from isletguard.commands import options


def _game(metavar: str, meaning: str, default: str) -> Any:
    return Option(metavar=metavar, help=f"Game: {meaning}.", show_default=default)


def reproduce(
    seeds: Annotated[int, Option(metavar="N", min=1, max=20, help="How many seeds, from --seed on.")] = 3,
    seed: options.Seed = None,
    rounds: options.Rounds = None,
    config: options.Config = None,
    out: Annotated[
        Path | None,
        Option(
            metavar="FOLDER",
            callback=options.not_standard_output,
            help="A new or empty folder.",
            show_default="runs/paper-TIME",
        ),
    ] = None,
    train: Annotated[
        bool, Option(help="Repeat the experiments, which takes minutes, or only the game.")
    ] = True,
    sensitivity: Annotated[bool, Option(help="Also try other sensors and jitter.")] = True,
    change_rate: Annotated[float | None, _game("RATE", "state changes in an interval", "5")] = None,
    prediction_rate: Annotated[float | None, _game("RATE", "states predicted in an interval", "12")] = None,
    honest: Annotated[int | None, _game("N", "honest devices", "5")] = None,
    adversaries: Annotated[int | None, _game("N", "adversaries", "1")] = None,
    states: Annotated[int | None, _game("N", "a device's states", "20")] = None,
    transitions: Annotated[int | None, _game("N", "transitions between them", "40")] = None,
    weight_change: Annotated[float | None, _game("SIZE", "a device's change of weights", "1")] = None,
    traced_change: Annotated[float | None, _game("SIZE", "an adversary's change of weights", "1")] = None,
    as_json: options.Json = False,
) -> None:
    """Repeat the main paper's experiments and its game, and show our figures beside its own."""
    from isletguard.analyses.reproduce import pipeline
    from isletguard.analyses.reproduce.view import ANALYSIS
    from isletguard.commands.results import show
    from isletguard.display.progress import StageTimer

    experiments = pipeline.read_config(config, seed, seeds, rounds, sensitivity)
    game = pipeline.read_game(
        change_rate=change_rate,
        prediction_rate=prediction_rate,
        honest=honest,
        adversaries=adversaries,
        states=states,
        transitions=transitions,
        weight_change=weight_change,
        traced_change=traced_change,
    )
    folder = pipeline.ReproductionFolder.create(out)
    reproduction = pipeline.reproduce(experiments if train else None, game, StageTimer())
    folder.write_results(reproduction)
    folder.write_page(ANALYSIS.page(reproduction))
    show(reproduction, ANALYSIS.tables(reproduction), as_json, page=folder.page)
