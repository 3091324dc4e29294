"""isletguard simulate"""

from pathlib import Path
from typing import Annotated

from typer import Option

from isletguard.commands import options


def simulate(
    out: options.OutCsv,
    patient: Annotated[
        str, Option(metavar="NAME", help="adult, adolescent or child, #001 to #010.")
    ] = "adult#001",
    days: Annotated[int, Option(metavar="D", min=1, max=365, help="Days to simulate.")] = 3,
    inputs: Annotated[
        Path | None, Option(metavar="CSV", help="Run open loop on this schedule instead.")
    ] = None,
    seed: options.Seed = None,
    config: options.Config = None,
) -> None:
    """Write the trace of one simulated artificial pancreas."""
    from isletguard.commands.output import check_new_file, write_csv
    from isletguard.settings import read_settings

    settings = read_settings(config, seed=seed)
    check_new_file(out)

    from clients.loop import start_loop
    from clients.schedule import follow_schedule
    from clients.traces import trace_frame

    if inputs:
        write_csv(out, follow_schedule(patient, inputs))
        return
    loop = start_loop([patient], settings.conditions, days, settings.seed, "simulate")
    loop.advance()
    write_csv(out, trace_frame(loop.seen[0], {"true_glucose_mg_dl": loop.blood_mg_dl[0].round(1)}))
