"""Small exports of our own making, in the layouts of pumps' and data sets' files."""

import zipfile

import numpy as np

from isletguard.records import ReadOptions, read_person
from tests.records.samples import at, lines

CARELINK = {
    "meter": "BG Reading (mg/dL)",
    "rate": "Basal Rate (U/h)",
    "temporary": "Temp Basal Amount",
    "temporary_type": "Temp Basal Type",
    "temporary_for": "Temp Basal Duration (h:mm:ss)",
    "type": "Bolus Type",
    "selected": "Bolus Volume Selected (U)",
    "delivered": "Bolus Volume Delivered (U)",
    "lasting": "Bolus Duration (h:mm:ss)",
    "prime": "Prime Volume Delivered (U)",
    "suspend": "Suspend",
    "estimate": "BWZ Estimate (U)",
    "carbs": "BWZ Carb Input (grams)",
    "typed": "BWZ BG/SG Input (mg/dL)",
    "status": "BWZ Status",
    "calibration": "Sensor Calibration BG (mg/dL)",
    "glucose": "Sensor Glucose (mg/dL)",
    "marker": "Event Marker",
    "number": "Bolus Number",
    "source": "Bolus Source",
    "exception": "Sensor Exception",
    "new_time": "New Device Time",
}
PARADIGM_HEADER = (
    "Index,Date,Time,Timestamp,New Device Time,BG Reading (mg/dL),Linked BG Meter ID,"
    "Temp Basal Amount (U/h),Temp Basal Type,Temp Basal Duration (hh:mm:ss),Bolus Type,"
    "Bolus Volume Selected (U),Bolus Volume Delivered (U),Programmed Bolus Duration (hh:mm:ss),"
    "Prime Type,Prime Volume Delivered (U),Suspend,Rewind,BWZ Estimate (U),"
    "BWZ Target High BG (mg/dL),BWZ Target Low BG (mg/dL),BWZ Carb Ratio (grams),"
    "BWZ Insulin Sensitivity (mg/dL),BWZ Carb Input (grams),BWZ BG Input (mg/dL),"
    "BWZ Correction Estimate (U),BWZ Food Estimate (U),BWZ Active Insulin (U),Alarm,"
    "Sensor Calibration BG (mg/dL),Sensor Glucose (mg/dL),ISIG Value,Daily Insulin Total (U),"
    "Raw-Type,Raw-Values,Raw-ID,Raw-Upload ID,Raw-Seq Num,Raw-Device Type"
)
PARADIGM = PARADIGM_HEADER.split(",")
PARADIGM_PLACES = {
    **{"meter": 5, "temporary": 7, "temporary_for": 9, "selected": 11, "delivered": 12, "lasting": 13},
    **{"prime": 15, "carbs": 23, "calibration": 29, "glucose": 30, "total": 32, "details": 34},
}
GLOOKO = {
    "cgm": "Timestamp,CGM Glucose Value (mg/dl),Serial Number",
    "bg": "Timestamp,Glucose Value (mg/dl),Manual Reading,Serial Number",
    "cgm_carbs": "Timestamp,Carbs (g)",
    "alarms": "Timestamp,Alarm/Event,Serial Number",
    "Insulin data/bolus": "Timestamp,Insulin Type,Blood Glucose Input (mg/dl),Carbs Input (g),Carbs Ratio,"
    "Insulin Delivered (U),Initial Delivery (U),Extended Delivery (U),Serial Number",
    "Insulin data/basal": "Timestamp,Insulin Type,Duration (minutes),Percentage (%),Rate,"
    "Insulin Delivered (U),Serial Number",
    "Insulin data/insulin": "Timestamp,Total Bolus (U),Total Insulin (U),Total Basal (U),Serial Number",
    "Manual data/food": "Timestamp,Name,Carbs (g),Fat,Protein,Calories,Serving Quantity,Number of Servings",
    "Manual data/manual_insulin": "Timestamp,Name,Value,Insulin Type",
    "Manual data/medication": "Timestamp,Name,Value,Medication Type",
    "Manual data/exercise": "Timestamp,Name,Intensity,Duration (minutes),Calories Burned",
    "Manual data/notes": "Timestamp,Value",
}
TANDEM = {
    "CGM": "Device Type,Serial Number,Description,Event Date Time,Readings (mg/dL)",
    "BG": "Device Type,Serial Number,Description,Event Date Time,BG (mg/dL),Note",
    "Basal-doses": "Device Type,Serial Number,Event Date Time,Commanded Basal Dose (units of insulin)",
    "Bolus": "Type,Bolus Type,BG (mg/dL),Serial Number,Completion Date Time,Insulin Delivered,Food Delivered,"
    "Correction Delivered,Bolex Start Date Time,Bolex Completion Date Time,Bolex Insulin Delivered,"
    "Standard Percent,Duration (mins),Carb Size,Target BG (mg/dL),Correction Factor,Carb Ratio",
    "Hourly-basal-delivery": "Serial Number,Event Date," + ",".join(f"{hour:02}" for hour in range(24)),
}
TIMELINE_BOLUSES = (
    "Type,Description,BG,IOB,BolusRequestID,CompletionDateTime,InsulinDelivered,FoodDelivered,"
    "BolexStartDateTime,BolexCompletionDateTime,BolexInsulinDelivered,EventDateTime,Duration,CarbSize,Note"
)
HOUR = range(0, 60, 5)


def _cell(value, separator):
    text = str(value)
    if separator == ";" and isinstance(value, float):
        return text.replace(".", ",")
    return f'"{text}"' if separator in text else text


def carelink(*pump, totals=(), sensor=None, separator=";", columns=CARELINK):
    """Each row is a minute and its cells, given oldest first and written newest first."""
    text = [
        separator.join(["Last Name", "First Name", "Patient ID", "Device", "MiniMed 780G MMT-1886"]),
        separator.join(['"Quill"', '"Robin"', '""', '"Serial Number"', "NG1234567H"]),
    ]
    sensor = [(minute, {"glucose": 100 + minute}) for minute in HOUR] if sensor is None else sensor
    for kind, tail, rows in (
        ("Pump", "------- ", pump),
        ("Pump", "Aggregated Auto Insulin Data", totals),
        ("Sensor", "------- ", sensor),
    ):
        text += ["", separator.join(["-------", "MiniMed 780G MMT-1886", kind, "NG1234567H", tail])]
        text.append(separator.join(["Index", "Date", "Time", *columns.values()]))
        for minute, cells in reversed(rows):
            row = [float(len(text)), at(minute, "%Y/%m/%d"), at(minute, "%H:%M:%S")]
            row += [cells.get(name, "") for name in columns]
            text.append(separator.join(_cell(value, separator) for value in row))
    return "\ufeff" + "\r\n".join(text) + "\r\n"


def paradigm(*events, names=PARADIGM, separator=",", day="%m/%d/%y", glucose=100):
    """Each event is a minute, a raw type and its cells."""
    text = ["Medtronic Diabetes CareLink Personal Data Export File (v1.0.1)", f"Name{separator}Robin Quill"]
    text.append(separator.join(names))
    readings = [(minute, "GlucoseSensorData", {"glucose": glucose}) for minute in HOUR]
    for minute, kind, cells in sorted([*readings, *events], key=lambda event: event[0]):
        row = [len(text), at(minute, day), at(minute, "%H:%M:%S"), at(minute, day + " %H:%M:%S"), *[""] * 35]
        row[33] = kind
        for name, value in cells.items():
            row[PARADIGM_PLACES[name]] = value
        text.append(separator.join(_cell(value, separator) for value in row))
    return lines(*text)


def glooko(
    headers=GLOOKO, title="Name:Robin Quill,Date Range:2026-03-14 - 2026-03-15", day="%Y-%m-%d", **rows
):
    """Return the files by name. Each row is a minute and the rest of its line."""
    rows.setdefault("cgm", [(minute, f"{100 + minute}.0,SN1") for minute in HOUR])
    return {
        f"{name}_data_1.csv": "\ufeff"
        + lines(
            title,
            header,
            *(
                f"{at(minute, day + ' %H:%M')},{rest}"
                for minute, rest in reversed(rows.get(name.rpartition("/")[2], []))
            ),
        )
        for name, header in headers.items()
    }


def tandem(**rows):
    """Return the files of Tandem Source by name. `rows` are keyed by a file's first word."""
    rows.setdefault("CGM", [f"\u2066t:slim X2\u2069,77,EGV,{at(minute)},{100 + minute}" for minute in HOUR])
    return {
        f"RobinQuill_77_15Mar2026_0900-{name}.csv": lines(header, *rows.get(name.partition("-")[0], []))
        for name, header in TANDEM.items()
    }


def timeline(readings=(), basal=(), boluses=()):
    return lines(
        "Tandem Diabetes Care Inc.",
        "t:connect Therapy Timeline Data Export",
        "Patient Name, Robin Quill",
        "Patient DOB, 1/2/1980",
        "",
        "DeviceType,SerialNumber,Description,EventDateTime,Readings (CGM / BGM)",
        *(
            f'"t:slim X2 Insulin Pump","77","{kind}","{at(minute)}","{value}",'
            for minute, kind, value in [*((minute, "EGV", 100 + minute) for minute in HOUR), *readings]
        ),
        "",
        "Type,EventID,EventDateTime,IOB",
        f'"IOB","81","{at(10)}","4.61",',
        "",
        *(["Type,EventDateTime,BasalRate"] if basal else []),
        *(f'"Basal","{at(minute)}","{rate}",' for minute, rate in basal),
        "",
        TIMELINE_BOLUSES,
        *boluses,
    )


def stamp(minute):
    """OhioT1DM's time, on a day that would also exist with the month first."""
    return at(minute - 11 * 1440, "%d-%m-%Y %H:%M:%S").replace("03-03-", "05-04-")


def ohio(person=901, minutes=HOUR, **lists):
    lists = {"glucose_level": [{"ts": stamp(each), "value": 100 + each} for each in minutes], **lists}
    text = [f'<patient id="{person}" weight="99" insulin_type="Novalog">']
    for tag, events in lists.items():
        attributes = (" ".join(f'{name}="{value}"' for name, value in event.items()) for event in events)
        text += [f"<{tag}>", *(f"<event {each}/>" for each in attributes), f"</{tag}>"]
    return lines(*text, "</patient>")


def entries_csv(values, separator=","):
    epoch_ms = np.datetime64(at(0), "ms").astype(int)
    rows = (
        (
            f'"{at(5 * row)}.000Z"',
            str(epoch_ms + 300_000 * row),
            str(value),
            '"Flat"' if value else "",
            '"xDrip"',
        )
        for row, value in enumerate(values)
    )
    return "\r\n".join(map(separator.join, reversed(list(rows))))


def exporter(*treatments, entries=(), spelling='"%m/%d/%Y","%I:%M:%S %p"'):
    entries = [*((minute, 100 + minute, "sgv") for minute in HOUR), *entries]
    return lines(
        "# CGM ENTRIES",
        "Date,Time,Glucose (mg/dL),Type,Device,Trend,ID",
        *(f'{at(minute, spelling)},"{value}","{kind}","","4","e{minute}"' for minute, value, kind in entries),
        "",
        "# TREATMENTS (Insulin, Carbs, Exercise)",
        "Date,Time,Event Type,Insulin (U),Carbs (g),Notes,ID",
        *(f'{at(minute, spelling)},{rest},"t{minute}"' for minute, rest in treatments),
    )


def read_zip(folder, files, **options):
    with zipfile.ZipFile(folder / "export.zip", "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return read_person([folder / "export.zip"], ReadOptions.parse(**options))


def totals(person):
    """Return the totals of basal, boluses, carbohydrate and any long-acting insulin."""
    return [None if each.amount is None else round(each.amount, 4) for each in person.account.totals]


def by_minute(person, column):
    """Return a column's values that are neither unknown nor zero, by the minute of their step."""
    values = person.columns[column]
    return {5 * int(step): round(values[step], 4) for step in np.flatnonzero(np.nan_to_num(values))}
