"""The `simulate` command, which writes the trace of one simulated person."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Option

from isletguard.commands import options
from isletguard.commands.output import name_of, reserve_output, write_csv
from isletguard.display.terminal import print_json


def simulate(
    out: options.OutCsv,
    patient: Annotated[
        str,
        Option(
            metavar="NAME",
            help="The virtual patient: adult, adolescent or child, followed by #001 to #010.",
            rich_help_panel=options.SIMULATION,
        ),
    ] = "adult#001",
    days: Annotated[
        int | None,
        Option(
            metavar="D",
            min=1,
            max=365,
            help="Number of days, starting at midnight.",
            show_default="3",
            rich_help_panel=options.SIMULATION,
        ),
    ] = None,
    attack: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="An attack, such as bias_up, overdose or module:callable. It lasts four hours from noon "
            "of the last day, but insidious and nocturnal can strike at any time that day. Repeat it "
            "for overlapping attacks.",
            rich_help_panel=options.SIMULATION,
        ),
    ] = None,
    controller: options.ControllerName = None,
    inputs: Annotated[
        Path | None,
        Option(
            metavar="CSV",
            help="Use no controller, and follow this schedule of food and insulin.",
            rich_help_panel=options.SIMULATION,
        ),
    ] = None,
    seed: options.Seed = None,
    config: options.Config = None,
    assignments: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Simulate one patient, with or without an attack.

    The result is a trace: a CSV file with a row for every five minutes.
    """
    from isletguard.run.config import parse_assignments, read_settings

    settings = read_settings(config, 0, parse_assignments(assignments or ()), seed=seed)
    reserve_output(out, as_json)

    from isletguard.pipeline.simulating import simulate_person

    # What a user's own part prints must not end up in the JSON.
    with redirect_stdout(sys.stderr):
        rows = simulate_person(settings, patient, days, attack or (), controller, inputs)
    write_csv(out, rows)
    if as_json:
        print_json({"file": str(out), "rows": len(rows), "columns": list(rows)})
    else:
        print(f"Wrote {len(rows):,} rows to {name_of(out)}.")
