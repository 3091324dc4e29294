"""Defines the command `isletguard reproduce`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from isletguard.commands import options

_EXPERIMENTS = "The experiments"


def _game(metavar: str, meaning: str, default: str) -> Any:
    return Option(
        metavar=metavar,
        help=meaning,
        show_default=default,
        rich_help_panel="The game between devices and adversaries",
    )


def reproduce(
    seeds: Annotated[
        int,
        Option(
            metavar="N",
            min=1,
            max=20,
            help="Number of seeds to repeat the experiments with, counting up from --seed.",
            rich_help_panel=_EXPERIMENTS,
        ),
    ] = 3,
    seed: options.Seed = None,
    rounds: options.Rounds = None,
    config: options.Config = None,
    out: Annotated[
        Path | None,
        Option(
            metavar="FOLDER",
            callback=options.not_standard_output,
            help="A new or empty folder for the results.",
            show_default="runs/paper-TIME",
        ),
    ] = None,
    train: Annotated[
        bool,
        Option(
            help="Repeat the experiments, which takes minutes. With --no-train, only the game is solved.",
            rich_help_panel=_EXPERIMENTS,
        ),
    ] = True,
    sensitivity: Annotated[
        bool,
        Option(
            help="Also test how the results depend on the sensor's noise and the network's jitter.",
            rich_help_panel=_EXPERIMENTS,
        ),
    ] = True,
    change_rate: Annotated[
        float | None, _game("RATE", "Mean number of a device's state changes in an interval.", "5")
    ] = None,
    prediction_rate: Annotated[
        float | None, _game("RATE", "Number of states that adversaries predict in an interval.", "12")
    ] = None,
    honest: Annotated[int | None, _game("N", "Number of honest devices.", "5")] = None,
    adversaries: Annotated[int | None, _game("N", "Number of adversaries.", "1")] = None,
    states: Annotated[int | None, _game("N", "Number of states that a device has.", "20")] = None,
    transitions: Annotated[
        int | None, _game("N", "Number of transitions between those states.", "40")
    ] = None,
    weight_change: Annotated[
        float | None, _game("SIZE", "Size of a device's change of weights, which scales its gain.", "1")
    ] = None,
    traced_change: Annotated[
        float | None,
        _game("SIZE", "Size of the change that an adversary traces, which scales its gain.", "1"),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Repeat the experiments of Rahmadika et al., and compare.

    It repeats the experiments of Rahmadika et al., and solves their game between
    devices and adversaries.
    """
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
