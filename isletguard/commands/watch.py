"""Defines `isletguard watch`, which runs the exported detector on a live feed."""

import math
import os
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

from typer import Option

from isletguard.commands import options, reading
from isletguard.commands.detect import BaselineFiles
from isletguard.core.errors import InputError

_NIGHTSCOUT = "Nightscout"


def watch(
    run: options.Run,
    baseline: BaselineFiles = None,
    state: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Save the monitor's state in this file, and continue from it after a restart.",
        ),
    ] = None,
    nightscout: Annotated[
        str | None,
        Option(
            metavar="URL",
            help="Read this site instead of standard input. Put its access token in "
            "ISLETGUARD_NIGHTSCOUT_TOKEN.",
            rich_help_panel=_NIGHTSCOUT,
        ),
    ] = None,
    interval_s: Annotated[
        float,
        Option(
            "--interval",
            metavar="SECONDS",
            min=0.1,
            max=90,
            help="Time between polls of the site.",
            rich_help_panel=_NIGHTSCOUT,
        ),
    ] = 30,
    dates: reading.Dates = None,
    unit: reading.Unit = None,
    zone: reading.Zone = None,
    columns: reading.Columns = None,
    person_name: reading.PersonName = None,
    as_json: options.Json = False,
) -> None:
    """Check one person's live data for attacks.

    It reads JSON lines from standard input, or polls a Nightscout site. For every
    five minutes it prints a JSON line with the columns of `detect`, with or
    without --json.
    """
    from isletguard.display.terminal import say
    from isletguard.monitor.live_start import start_watcher
    from isletguard.monitor.live_state import StateFile
    from isletguard.monitor.nightscout_api import NightscoutSite
    from isletguard.records import ReadOptions

    if math.isnan(interval_s):
        raise InputError("--interval must be a number")
    read_options = ReadOptions.parse(dates, unit, zone, columns, person_name)
    with ExitStack() as held:
        site = (
            None
            if nightscout is None
            else held.enter_context(closing(NightscoutSite(nightscout, os.environ)))
        )
        file = held.enter_context(StateFile.opened(state)) if state else None
        start_watcher(run, baseline or [], read_options, file, site, sys.stdout, say, interval_s).follow()
