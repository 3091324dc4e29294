"""Times `isletguard import` on ten years of made-up data in each format, and prints a Markdown table."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from math import sin
from pathlib import Path
from random import Random

START = datetime(2015, 1, 1, 0, 1, 47, tzinfo=UTC)
Rows = Iterator[tuple[int, datetime, int]]
Files = dict[str, Iterable[str]]


def rows(days: int, step_min: int = 5) -> Rows:
    """Yield each row's number, time and glucose."""
    random = Random(0)
    for row in range(days * 1440 // step_min):
        mg_dl = round(140 + 60 * sin(row / 37) + random.gauss(0, 3))
        yield row, START + timedelta(minutes=step_min * row), mg_dl


def listed(records: Iterable[dict[str, object]]) -> Iterator[str]:
    """Yield the text of a JSON list in pieces."""
    yield "["
    for index, record in enumerate(records):
        yield ("," if index else "") + json.dumps(record, separators=(",", ":"))
    yield "]"


def table(header: str, lines: Iterable[str]) -> Iterator[str]:
    """Yield the lines of a CSV file."""
    yield header + "\n"
    yield from (line + "\n" for line in lines)


def nightscout(days: int) -> Files:
    """Make the files of a closed loop, with a temporary basal after every reading."""

    def entries() -> Iterator[dict[str, object]]:
        for row, at, mg_dl in rows(days):
            text = f"{at:%FT%T}.000Z"
            times = {"date": int(at.timestamp() * 1000), "dateString": text, "sysTime": text, "utcOffset": 0}
            yield {
                "_id": f"{row:024x}",
                "type": "sgv",
                "sgv": mg_dl,
                "direction": "Flat",
                "device": "G6",
            } | times

    def treatments() -> Iterator[dict[str, object]]:
        for row, at, mg_dl in rows(days):
            text, rate = f"{at + timedelta(seconds=9):%FT%T}.000Z", mg_dl // 10 / 20
            shared = {"_id": f"{row:024x}", "created_at": text, "enteredBy": "loop://phone", "utcOffset": 0}
            yield shared | {"eventType": "Temp Basal", "rate": rate, "absolute": rate, "duration": 30}
            if row % 12 == 0:
                yield shared | {"eventType": "Meal Bolus", "insulin": 1.2, "carbs": None if row % 96 else 45}

    schedule = {
        "timezone": "Europe/Berlin",
        "basal": [{"time": f"{hour}:00", "value": 0.8} for hour in range(24)],
    }
    profiles: Iterator[dict[str, object]] = (
        {"startDate": f"{START + timedelta(day):%FT%T}Z", "defaultProfile": "a", "store": {"a": schedule}}
        for day in range(days)
    )
    return {
        "entries.json": listed(entries()),
        "treatments.json": listed(treatments()),
        "p.json": listed(profiles),
    }


def tidepool(days: int) -> Files:
    """Make the file of a closed loop, with an automated basal after every reading."""

    def records() -> Iterator[dict[str, object]]:
        for row, at, mg_dl in rows(days):
            shared = {
                "time": f"{at:%FT%T}.000Z",
                "deviceTime": f"{at:%FT%T}",
                "timezoneOffset": 0,
                "deviceId": "tandemCIQ1002717",
                "id": f"{row:032x}",
                "uploadId": f"{row // 9000:032x}",
                "payload": {"logIndices": [row]},
            }
            yield shared | {"type": "cbg", "units": "mmol/L", "value": round(mg_dl / 18.01559, 5)}
            yield shared | {
                "type": "basal",
                "deliveryType": "automated",
                "rate": mg_dl / 200,
                "duration": 300000,
            }
            if row % 96 == 0:
                yield shared | {"type": "bolus", "subType": "normal", "normal": 4.5}
                yield shared | {"type": "wizard", "carbInput": 45}

    return {"tidepool.json": listed(records())}


def clarity(days: int) -> Files:
    header = (
        "Index,Timestamp (YYYY-MM-DDThh:mm:ss),Event Type,Event Subtype,Patient Info,Device Info,"
        "Source Device ID,Glucose Value (mg/dL),Insulin Value (u),Carb Value (grams),Duration (hh:mm:ss),"
        "Glucose Rate of Change (mg/dL/min),Transmitter Time (Long Integer),Transmitter ID"
    )
    lines = (
        f"{row},{at:%FT%T},EGV,,,,iOS G6,{mg_dl},,,,,{row % 26000 * 300},8AAAAA"
        for row, at, mg_dl in rows(days)
    )
    return {"clarity.csv": table(header, lines)}


def libreview(days: int) -> Files:
    header = "Device,Serial Number,Device Timestamp,Record Type,Historic Glucose mg/dL,Scan Glucose mg/dL"
    lines = (
        f"FreeStyle Libre 3,{0:036},{at:%m-%d-%Y %I:%M %p},0,{mg_dl}{',' * 14}" for _, at, mg_dl in rows(days)
    )
    return {"libreview.csv": table(header + "".join(f",Other {index}" for index in range(13)), lines)}


def simglucose(days: int) -> Files:
    lines = (
        f"{at:%F %T},{mg_dl + sin(row)},{mg_dl - sin(row)},{15.0 if row % 160 == 0 else 0.0},"
        f"{0.02 + (1.5 if row % 160 == 1 else 0)},0.0,{2 + sin(row)},{2 + sin(row)}"
        for row, at, mg_dl in rows(days, 3)
    )
    return {"simglucose.csv": table("Time,BG,CGM,CHO,insulin,LBGI,HBGI,Risk", lines)}


def azt1d(days: int) -> Files:
    lines = (
        f"{at:%F %T},{row // 12 % 900 / 500},{',' if row % 96 else '4.5,45'},{mg_dl}"
        for row, at, mg_dl in rows(days)
    )
    return {"azt1d.csv": table("EventDateTime,Basal,TotalBolusInsulinDelivered,CarbSize,CGM", lines)}


def trace(days: int) -> Files:
    lines = (f"{at:%FT%T}+02:00,{mg_dl},{mg_dl / 2000},0,0" for _, at, mg_dl in rows(days))
    return {"trace.csv": table("time,glucose_mg_dl,basal_u,bolus_u,carbs_g", lines)}


FORMATS: dict[str, Callable[[int], Files]] = {
    make.__name__: make for make in (nightscout, tidepool, clarity, libreview, simglucose, azt1d, trace)
}


def measure(name: str, days: int, folder: Path) -> str:
    """Write one format's files, import them in a new process, and return the table's row."""
    for file_name, parts in FORMATS[name](days).items():
        with (folder / file_name).open("w") as file:
            file.writelines(parts)
    size_mb = sum(path.stat().st_size for path in folder.iterdir()) / 1e6
    command = [sys.executable, "-c", "from isletguard.cli import main; main()", "import", "--json"]
    started = time.perf_counter()
    with subprocess.Popen([*command, folder, "--out", folder / "out"], stdout=subprocess.PIPE) as process:
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status or not process.stdout:
            sys.exit(f"the import of {name} failed")
        readings = json.load(process.stdout)["readings"]
    peak_mb = usage.ru_maxrss / 1e6 * (1 if sys.platform == "darwin" else 1024)
    cpu_s = usage.ru_utime + usage.ru_stime
    return f"| {name} | {size_mb:,.0f} | {readings:,} | {seconds:.1f} | {cpu_s:.1f} | {peak_mb:,.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=3653)
    parser.add_argument("--only", nargs="+", choices=FORMATS, default=list(FORMATS))
    arguments = parser.parse_args()
    print(
        "| Format | Input, MB | Readings | Seconds | Processor seconds | Peak memory, MB |\n"
        + "|---" * 6
        + "|"
    )
    for name in arguments.only:
        with tempfile.TemporaryDirectory() as folder:
            print(measure(name, arguments.days, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
