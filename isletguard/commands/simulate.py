"""The `simulate` command, which writes the trace of one simulated person."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from isletguard.commands import options
from isletguard.commands.output import name_of, reserve_output, write_csv
from isletguard.core.errors import InputError
from isletguard.display.progress import working
from isletguard.display.terminal import print_json, say

if TYPE_CHECKING:
    import pandas as pd

_DEFAULT_DAYS = 3


ControllerName = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="proportional, rules (Al-Hamadi's), oref0 (OpenAPS's), or your own as module:callable.",
        show_default="proportional",
    ),
]


def simulate(
    out: options.OutCsv,
    patient: Annotated[
        str, Option(metavar="NAME", help="adult, adolescent or child, #001 to #010.")
    ] = "adult#001",
    days: Annotated[
        int | None,
        Option(metavar="D", min=1, max=365, help="From midnight.", show_default=str(_DEFAULT_DAYS)),
    ] = None,
    attack: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="Attack for four hours from noon of the last day, as in bias_up or module:callable. "
            "Repeat it for attacks that overlap. Insidious and nocturnal lie in wait all that day.",
        ),
    ] = None,
    controller: ControllerName = None,
    inputs: Annotated[
        Path | None, Option(metavar="CSV", help="Run open loop on this schedule instead.")
    ] = None,
    seed: options.Seed = None,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Write the trace of one simulated artificial pancreas."""
    from isletguard.run.config import read_settings
    from isletguard.simulator.scenarios import last_day_scenarios

    settings = read_settings(config, seed=seed)
    if inputs and (attack or days or settings.scenarios or controller not in (None, "proportional")):
        raise InputError("--inputs follows a schedule with no controller, so it takes no days and no attack")
    reserve_output(out, as_json)
    days = days or _DEFAULT_DAYS
    scenarios = [*settings.scenarios, *last_day_scenarios(attack or (), days)]

    from isletguard.simulator.controller_choice import controller_named
    from isletguard.simulator.schedule import follow_schedule
    from isletguard.simulator.trace import simulate_trace, without_effect

    if inputs:
        with working("simulate"):
            schedule = follow_schedule(patient, inputs)
        _write(out, schedule, as_json)
        return
    chosen = controller_named(controller)
    with working("simulate"):
        trace = simulate_trace(patient, settings.conditions, days, settings.seed, scenarios, chosen)
    _write(out, trace, as_json)
    for scenario in without_effect(trace, scenarios):
        say(
            f"The {scenario.kind} attacker from minute {scenario.onset_min} never struck, so no step is "
            "labelled for it. Try another --seed, or a patient with wider swings such as child#008."
        )


def _write(out: Path, rows: "pd.DataFrame", as_json: bool) -> None:
    write_csv(out, rows)
    if as_json:
        print_json({"file": str(out), "rows": len(rows), "columns": list(rows)})
    else:
        print(f"Wrote {len(rows):,} rows to {name_of(out)}.")
