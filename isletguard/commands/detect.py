"""isletguard detect"""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from isletguard.commands import options


def detect(
    run: options.Run,
    trace: Annotated[Path, Argument(metavar="TRACE", help="One person's trace.", show_default=False)],
    out: options.OutCsv,
    baseline: Annotated[
        Path | None, Option(metavar="TRACE", help="Attack-free days of the same person.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Run the exported detector over a trace, a step at a time."""
    from clients.detection import watch
    from clients.traces import read_trace
    from isletguard.commands.output import check_new_file, write_csv
    from isletguard.monitor import open_monitor
    from isletguard.progress import Stages

    check_new_file(out)
    recorded, monitor = read_trace(trace), open_monitor(run, baseline)
    with Stages()("detect", len(set(recorded.steps))) as advance:
        rows = watch(monitor, recorded.signals, recorded.steps, advance)
    rows.insert(0, "time", [time.isoformat() for time in recorded.times])
    write_csv(out, rows)

    alerts = rows[rows.alert == 1].sort_values("time")[["time", "signal"]]
    counts = {status: int(count) for status, count in rows.status.value_counts().items()}
    missing = recorded.signals.steps - len(set(recorded.steps))
    if as_json:
        print(
            json.dumps({"rows": counts, "steps_without_a_row": missing, "alerts": alerts.to_dict("records")})
        )
        return
    for time, signal in alerts.itertuples(index=False):
        print(f"{time}  alert: {signal}")
    print(
        f"Alerts: {len(alerts)}. Rows: {', '.join(f'{count} {status}' for status, count in counts.items())}."
    )
    if missing:
        print(f"Gaps: {missing} five-minute steps have no row, and glucose was not checked in them.")
