"""isletguard simulate"""

from pathlib import Path
from typing import Annotated

from typer import Option

from fl.values import InputError
from isletguard.commands import options

_DEFAULT_DAYS = 3
_ATTACK_HOUR = 12


def simulate(
    out: options.OutCsv,
    patient: Annotated[
        str, Option(metavar="NAME", help="adult, adolescent or child, #001 to #010.")
    ] = "adult#001",
    days: Annotated[int | None, Option(metavar="D", min=1, max=365, show_default=str(_DEFAULT_DAYS))] = None,
    attack: Annotated[
        str | None,
        Option(metavar="NAME", help="Attack for four hours from noon of the last day, as in bias_up."),
    ] = None,
    inputs: Annotated[
        Path | None, Option(metavar="CSV", help="Run open loop on this schedule instead.")
    ] = None,
    seed: options.Seed = None,
    config: options.Config = None,
) -> None:
    """Write the trace of one simulated artificial pancreas."""
    from clients.attacks import kind_named
    from clients.scenarios import Scenario
    from isletguard.commands.output import check_new_file, write_csv
    from isletguard.settings import read_settings

    settings = read_settings(config, seed=seed)
    if inputs and (attack or days or settings.scenarios):
        raise InputError("--inputs follows a schedule with no controller, so it takes no days and no attack")
    days, scenarios = days or _DEFAULT_DAYS, list(settings.scenarios)
    if attack is not None:
        kind = attack.lower().replace("-", "_")
        kind_named(kind)
        scenarios.append(Scenario(kind=kind, onset_min=60 * (24 * (days - 1) + _ATTACK_HOUR)))
    check_new_file(out)

    from clients.episodes import live_through
    from clients.loop import start_loop
    from clients.schedule import follow_schedule
    from clients.traces import trace_frame
    from fl.seeds import stream

    if inputs:
        write_csv(out, follow_schedule(patient, inputs))
        return
    loop = start_loop([patient], settings.conditions, days, settings.seed, "simulate")
    labels = live_through(loop, scenarios, stream(settings.seed, "attacks"))
    write_csv(
        out, trace_frame(loop.seen[0], {"true_glucose_mg_dl": loop.blood_mg_dl[0].round(1), "attack": labels})
    )
