"""Times `isletguard import` on ten years of synthetic data in the commonest formats."""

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

from benchmarks.markdown_tables import print_markdown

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


def trace(days: int) -> Files:
    lines = (f"{at:%FT%T}+02:00,{mg_dl},{mg_dl / 2000},0,0" for _, at, mg_dl in rows(days))
    return {"trace.csv": table("time,glucose_mg_dl,basal_u,bolus_u,carbs_g", lines)}


def carelink(days: int) -> Files:
    """Make the file of a pump in manual mode, with the export's 54 columns."""
    named = {
        **{0: "Index", 1: "Date", 2: "Time", 7: "Basal Rate (U/h)", 12: "Bolus Volume Selected (U)"},
        **{13: "Bolus Volume Delivered (U)", 27: "BWZ Carb Input (grams)", 34: "Sensor Glucose (mg/dL)"},
        **{35: "ISIG Value", 37: "Bolus Number"},
    }
    header = ";".join(named.get(index, f"Other {index}") for index in range(54))

    def line(row: int, at: datetime, cells: dict[int, object]) -> str:
        return f"{row},00000;{at:%Y/%m/%d;%T};" + ";".join(
            str(cells.get(index, "")) for index in range(3, 54)
        )

    def lines() -> Iterator[str]:
        for row, at, mg_dl in rows(days, 60):
            yield line(row, at, {7: f"0,{mg_dl}"})
            if row % 4 == 0:
                yield line(row, at, {27: "45,00"})
                yield line(row, at, {12: "4,5", 37: row % 255})
                yield line(row, at + timedelta(minutes=2), {12: "4,5", 13: "4,5", 37: row % 255})
        yield f"\n-------;MiniMed 640G;Sensor;NG0000000H;-------\n{header}"
        yield from (line(row, at, {34: mg_dl, 35: f"24,{row % 100}"}) for row, at, mg_dl in rows(days))

    return {"carelink.csv": table(header, lines())}


def glooko(days: int) -> Files:
    """Make the files of a closed loop, with a basal rate after every reading."""
    title = "Name:Example,Date Range:2015-01-01 - 2025-01-01\nTimestamp,"
    bolus = (
        "Insulin Type,Blood Glucose Input (mg/dl),Carbs Input (g),Carbs Ratio,Insulin Delivered (U),"
        "Initial Delivery (U),Extended Delivery (U),Serial Number"
    )
    basal = "Insulin Type,Duration (minutes),Percentage (%),Rate,Insulin Delivered (U),Serial Number"
    return {
        "cgm_data_1.csv": table(
            title + "CGM Glucose Value (mg/dl),Serial Number",
            (f"{at:%F %R},{mg_dl}.0,1002717" for _, at, mg_dl in rows(days)),
        ),
        "basal_data_1.csv": table(
            title + basal, (f"{at:%F %R},Scheduled,5,,{mg_dl / 200},,1002717" for _, at, mg_dl in rows(days))
        ),
        "bolus_data_1.csv": table(
            title + bolus, (f"{at:%F %R},Normal,0.0,45.0,10.0,4.5,,,1002717" for _, at, _ in rows(days, 240))
        ),
    }


FORMATS: dict[str, Callable[[int], Files]] = {
    "Nightscout": nightscout,
    "Tidepool": tidepool,
    "Dexcom Clarity": clarity,
    "LibreView": libreview,
    "CareLink": carelink,
    "Glooko": glooko,
    "Trace": trace,
}


def measure(name: str, days: int) -> list[str]:
    """Write one format's files, import them in a new process, and return the table's row."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for file_name, parts in FORMATS[name](days).items():
            with (folder / file_name).open("w") as file:
                file.writelines(parts)
        size_mb = sum(path.stat().st_size for path in folder.iterdir()) / 1e6
        command = [sys.executable, "-m", "isletguard", "import", "--json"]
        started = time.perf_counter()
        with subprocess.Popen([*command, folder, "--out", folder / "out"], stdout=subprocess.PIPE) as process:
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - started
            if status or not process.stdout:
                sys.exit(f"the import of {name} failed")
            readings = json.load(process.stdout)["readings"]
    peak_mb = usage.ru_maxrss / 1e6 * (1 if sys.platform == "darwin" else 1024)
    return [name, f"{size_mb:,.0f}", f"{readings:,}", f"{seconds:.1f}", f"{peak_mb:,.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=3653)
    parser.add_argument("--only", nargs="+", choices=FORMATS, default=list(FORMATS))
    arguments = parser.parse_args()
    header = ["Format", "Input, MB", "Readings", "Seconds", "Peak memory, MB"]
    print_markdown("import", header, [measure(name, arguments.days) for name in arguments.only])


if __name__ == "__main__":
    main()
