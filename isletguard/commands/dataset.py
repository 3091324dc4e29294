"""The `dataset` command, which writes labelled traces of many simulated people."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Option

from isletguard.commands import options
from isletguard.commands.output import is_standard_output
from isletguard.core.errors import InputError


def dataset(
    out: Annotated[Path, Option(metavar="FOLDER", help="A new or empty folder for the data set.")],
    patients: Annotated[
        int,
        Option(
            metavar="N",
            help="Number of patients. Beyond 30, they include variations of the 30 virtual patients.",
            rich_help_panel=options.SIMULATION,
        ),
    ] = 30,
    days: Annotated[
        int,
        Option(metavar="D", help="Days for each patient, from 3 to 365.", rich_help_panel=options.SIMULATION),
    ] = 30,
    attack: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="An attack to include, such as bias_up or module:callable. Repeat it for several, and "
            "write A+B for two at once.",
            show_default="the standard attacks",
            rich_help_panel=options.SIMULATION,
        ),
    ] = None,
    controller: options.ControllerName = None,
    seed: options.Seed = None,
    config: options.Config = None,
    assignments: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Write a labelled data set of simulated patients and attacks.

    It is split by patient into training, validation and test sets.
    """
    from isletguard.pipeline.simulating import simulate_dataset
    from isletguard.run.config import parse_assignments, read_settings

    if is_standard_output(out):
        raise InputError("a data set is a folder, which standard output cannot take; name a new one")
    settings = read_settings(config, 0, parse_assignments(assignments or ()), seed=seed)
    # What a user's own part prints must not end up in the JSON.
    with redirect_stdout(sys.stderr):
        manifest = simulate_dataset(settings, out, patients, days, attack or (), controller)
    if as_json:
        print(manifest.model_dump_json(indent=1))
    else:
        splits = ", ".join(f"{len(files):,} {split}" for split, files in manifest.files.items())
        print(f"Wrote {patients:,} traces ({splits}) with {manifest.episodes:,} episodes to {out}.")
