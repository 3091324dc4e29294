"""Defines `isletguard detect`, which runs the exported detector over a trace."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from isletguard.commands import options, reading
from isletguard.core.errors import InputError

BaselineFiles = Annotated[
    list[Path] | None,
    Option(
        metavar="FILE", help="Attack-free history of the same person, ideally five to seven days. Repeatable."
    ),
]


def detect(
    run: options.Run,
    files: reading.Files,
    out: options.OutCsv,
    baseline: BaselineFiles = None,
    page: Annotated[
        Path | None,
        Option(metavar="HTML", help="Also plot the trace and its alerts in this new HTML file."),
    ] = None,
    dates: reading.Dates = None,
    unit: reading.Unit = None,
    zone: reading.Zone = None,
    columns: reading.Columns = None,
    person_name: reading.PersonName = None,
    as_json: options.Json = False,
) -> None:
    """Check one person's recorded data for attacks.

    It runs the monitor over a trace or over exports, prints the alerts, and
    writes a verdict for every five minutes.
    """
    from isletguard.commands.output import check_new_file, reserve_output, write_csv, write_output
    from isletguard.display.progress import StageTimer, working
    from isletguard.display.terminal import print_json, printable, say
    from isletguard.monitor import load_detector
    from isletguard.monitor.batch import judge_person
    from isletguard.monitor.page import trace_page
    from isletguard.records import ReadOptions, read_person

    reserve_output(out, as_json)
    if page:
        check_new_file(page)
        if page.resolve() == out.resolve():
            raise InputError("--page and --out name the same file")
    read_options = ReadOptions.parse(dates, unit, zone, columns, person_name)
    with working("read"):
        person = read_person(files, read_options)
        history = read_person(baseline, read_options.for_baseline()) if baseline else None
    detector = load_detector(run)
    for what, read in (("Input", person), ("Baseline", history)):
        for reason, count in read.account.left_out.items() if read else ():
            say(f"{what}: left out {count:,}: {reason}")
        for unread in read.account.not_read if read else ():
            say(f"{what}: not read: {unread}")
        for note in read.account.notes if read else ():
            say(f"{what}: {note}")
    rows, remarks = judge_person(detector, person, history, StageTimer())
    write_csv(out, rows)
    if page:
        title = printable(", ".join(file.name for file in files))
        write_output(page, [trace_page(title, person, rows, remarks).encode()])

    alerts = rows[rows.alert == 1].sort_values("time")[["time", "signal", "reason", "check"]]
    drifts = sorted(rows.time[rows.drift == 1])
    counts = {status: int(count) for status, count in rows.status.value_counts().items()}
    checks = rows[rows.check == 1].sort_values("time")[["time", "reason"]]
    missing = person.steps_without_a_row
    if as_json:
        found = {"rows": counts, "steps_without_a_row": missing, "alerts": alerts.to_dict("records")}
        accounts = {"input": asdict(person.account), "baseline": asdict(history.account) if history else None}
        print_json(
            found | {"checks": checks.to_dict("records"), "drifts": drifts, "remarks": remarks} | accounts
        )
        return
    for row in rows[(rows.alert == 1) | (rows.check == 1)].sort_values("time").itertuples():
        what = f"alert: {row.signal}" if row.alert else "doubt"
        print(f"{row.time}  {what}: {row.reason}{'; check with a finger-stick' if row.check else ''}")
    statuses = ", ".join(f"{count} {status}" for status, count in counts.items())
    print(f"Alerts: {len(alerts)}. Rows: {statuses}.")
    if len(checks):
        print(f"Finger-sticks asked for: {len(checks)}.")
    for remark in remarks:
        print(remark)
    if drifts:
        print(
            f"Drift: the model no longer fits this person, as found at {', '.join(drifts)}. If no attack "
            "is the cause, give a --baseline from the days since the change."
        )
    if missing:
        print(f"Gaps: {missing} five-minute steps have no row, and glucose was not checked in them.")
