"""Puts a watcher together, from a saved state or from a baseline."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TextIO

from isletguard.core.errors import InputError
from isletguard.monitor import load_detector
from isletguard.monitor.live import Feed, Watcher
from isletguard.monitor.live_lines import LineFeed
from isletguard.monitor.live_state import StateFile, WatchState
from isletguard.monitor.monitor import Monitor
from isletguard.monitor.nightscout_api import NightscoutSite
from isletguard.monitor.nightscout_feed import NightscoutFeed
from isletguard.records import ReadOptions, read_person


def _new_monitor(
    run: Path, baseline: Sequence[Path], options: ReadOptions, say: Callable[[str], None]
) -> Monitor:
    """Return a new monitor, and say what was left out of its baseline."""
    history = read_person(baseline, options.for_baseline()) if baseline else None
    for reason, count in history.account.left_out.items() if history else ():
        say(f"Baseline: left out {count:,}: {reason}")
    return Monitor(load_detector(run), history)


def start_watcher(
    run: Path,
    baseline: Sequence[Path],
    options: ReadOptions,
    file: StateFile | None,
    site: NightscoutSite | None,
    out: TextIO,
    say: Callable[[str], None],
    interval_s: float = 30,
) -> Watcher:
    """Return a watcher of the site, or else of standard input, that goes on from what `file` holds."""
    site_sha256 = hashlib.sha256(site.url.encode()).hexdigest() if site else None
    if file and (state := file.read()):
        if state.site_sha256 != site_sha256:
            raise InputError(f"{file.path} is the state of another source; give each its own `state=`")
        monitor = Monitor.from_bytes(load_detector(run), state.monitor.encode(), file.path)
        say(f"Going on from {file.path}{', with the baseline saved there' if baseline else ''}.")
        if state.last_alert:
            say(f"The last alert was at {state.last_alert}")
    else:
        monitor = _new_monitor(run, baseline, options, say)
        state = WatchState(site_sha256=site_sha256, monitor=monitor.to_bytes().decode())
        if file:
            file.commit(state, "", out)
    feed: Feed = LineFeed(options, state.lines, say)
    if site:
        # The options about tables and people are the baseline's.
        feed = NightscoutFeed(site, ReadOptions(zone=options.zone), interval_s, state.settled_s, say)
    return Watcher(monitor, state, feed, out, file, say)
