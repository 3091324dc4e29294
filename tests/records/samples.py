"""Small files of our own making, in the formats that people have."""

import json

import numpy as np
import pandas as pd

from isletguard.records import ReadOptions, read_person

NAN = np.nan
DAY = pd.Timestamp("2026-03-14")
AZT1D = "EventDateTime,BolusType,Basal,TotalBolusInsulinDelivered,CarbSize,CGM"
CLARITY = (
    "Index,Timestamp (YYYY-MM-DDThh:mm:ss),Event Type,Event Subtype,Patient Info,Device Info,"
    "Source Device ID,Glucose Value (mg/dL),Insulin Value (u),Carb Value (grams),Duration (hh:mm:ss),"
    "Glucose Rate of Change (mg/dL/min),Transmitter Time (Long Integer),Transmitter ID"
)


def at(minutes, spelling="%Y-%m-%dT%H:%M:%S"):
    return (DAY + pd.Timedelta(seconds=round(60 * minutes))).strftime(spelling)


def utc(minutes):
    return at(minutes) + ".000Z"


def save(folder, content):
    """Text as a CSV, and anything else as JSON."""
    is_text = isinstance(content, str)
    path = folder / f"{len(list(folder.iterdir()))}.{'csv' if is_text else 'json'}"
    path.write_text(content if is_text else json.dumps(content), encoding="utf-8")
    return path


def read(folder, *contents, **options):
    return read_person([save(folder, content) for content in contents], ReadOptions.parse(**options))


def lines(*rows):
    return "\n".join(rows) + "\n"


def same(values, expected):
    np.testing.assert_allclose(values, expected, atol=1e-5)


def text(person):
    return "".join(person.trace_lines())


def entries(minutes):
    """Nightscout's, newest first."""
    epoch_ms = DAY.value // 10**6
    return [{"type": "sgv", "sgv": 100, "date": epoch_ms + 60_000 * each} for each in reversed(minutes)]


def treatment(minute, kind, **fields):
    return {"eventType": kind, "created_at": utc(minute), **fields}


def schedule(rates, zone="UTC"):
    return {"timezone": zone, "basal": [{"time": time, "value": rate} for time, rate in rates.items()]}


def profile(start_minute=-1440, **schedules):
    default = next(iter(schedules))
    return {"startDate": utc(start_minute), "defaultProfile": default, "store": schedules, "units": "mmol"}
