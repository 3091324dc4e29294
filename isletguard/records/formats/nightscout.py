"""Reads Nightscout's entries, treatments and profiles.

They follow what its care portal, Loop, Trio, AndroidAPS, OpenAPS, xDrip, Juggluco and tconnectsync upload.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from isletguard.core.signals import Floats
from isletguard.records import cells, repeats
from isletguard.records.coverage import Span
from isletguard.records.formats import nightscout_treatments
from isletguard.records.formats.nightscout_insulin import PumpCommands
from isletguard.records.formats.nightscout_profiles import read_profiles
from isletguard.records.import_report import ImportCounts, SkipReason
from isletguard.records.json_files import JsonRecords, read_records
from isletguard.records.options import ReadOptions
from isletguard.records.recording import LOW, Entries, Recording
from isletguard.records.traces import NUMBER_LIMITS

NAME = "Nightscout"
RECOGNISED_BY = ("sgv", "mbg", "eventType", "created_at", "store")
_FIELDS = (
    *("sgv", "mbg", "device", "dateString", "isValid", "store", "defaultProfile", "startDate"),
    *nightscout_treatments.FIELDS,
)
_ENTRIES, _TREATMENTS, _PROFILES, _DELETED = range(4)
_MAX_ERROR_CODE = 12
_XDRIP_ERROR = 38
# OpenAPS can file a dose and its meal under both the calculator's time and the pump's.
_SAME_BOLUS_S = 5
_SAME_MEAL_S = 30


def recognises(first: JsonRecords, options: ReadOptions) -> bool:
    """Return whether any record has a field of a Nightscout entry, treatment or profile."""
    return any(any(first.values(field)) for field in RECOGNISED_BY)


def read(first: JsonRecords, options: ReadOptions, counts: ImportCounts) -> tuple[Recording, PumpCommands]:
    """Read a file's readings, boluses and meals, and what the pump was told to do.

    The recording has no basal yet: `completed` adds it, from the pump commands of all of the person's files.
    """
    recordings, pump_commands = [], []
    for documents in read_records(first.path, _FIELDS):
        kinds = np.array(list(map(_collection, documents.records)), np.int8)
        counts.skip(SkipReason.DELETED, kinds == _DELETED)
        treatments, commands = nightscout_treatments.read(documents.rows(kinds == _TREATMENTS), counts)
        recordings += [treatments, _entries(documents.rows(kinds == _ENTRIES), counts)]
        profiles = read_profiles(documents.rows(kinds == _PROFILES), counts)
        pump_commands.append(replace(commands, profiles=profiles))
    return Recording.joined(recordings), PumpCommands.joined(pump_commands)


def completed(
    recording: Recording, commands: PumpCommands, sensed: Span, zone: str | None, counts: ImportCounts
) -> Recording:
    """Return the recording of all of a person's files, with each dose and meal once, and with basal."""
    recording = replace(
        recording,
        bolus_u=repeats.filed_once(recording.bolus_u, _SAME_BOLUS_S, counts),
        carbs_g=repeats.filed_once(recording.carbs_g, _SAME_MEAL_S, counts),
    )
    return commands.with_basal(recording, sensed, zone, counts)


def sensor_mg_dl(sgv: Floats, counts: ImportCounts) -> Floats:
    """Return `sgv` as glucose, `LOW` or `HIGH`, and NaN for a sensor's error codes.

    `sgv` is in mg/dL, whatever unit the profile shows it in. A Libre's real values go below 39.
    """
    sgv = cells.without(sgv, (sgv >= 0) & (sgv <= _MAX_ERROR_CODE), SkipReason.ERROR_CODE, counts)
    below_any_range = (sgv > _MAX_ERROR_CODE) & (sgv < NUMBER_LIMITS["glucose_mg_dl"][0])
    return cells.with_limits(cells.to_mg_dl(np.where(below_any_range, LOW, sgv), False, counts))


def _collection(document: Any) -> int:
    """Return which of Nightscout's collections a document is from. Any other counts among the entries."""
    if document.isValid is False:
        return _DELETED
    if document.sgv is not None:
        return _ENTRIES
    if document.store is not None:
        return _PROFILES
    # The list of foods has carbohydrate too, which nobody has eaten.
    if (
        document.eventType
        or document.insulin
        or (document.carbs and document.type not in ("food", "quickpick"))
    ):
        return _TREATMENTS
    return _ENTRIES


def _entries(entries: JsonRecords, counts: ImportCounts) -> Recording:
    """Return the sensor's readings and the finger-sticks."""
    sgv = entries.numbers("sgv")
    others = entries.rows(np.isnan(sgv))
    mbg = others.numbers("mbg")
    counts.skip(SkipReason.OTHER_KIND, np.isnan(mbg))
    if any(others.rows(np.isnan(mbg)).values("glucose")):
        counts.not_read.add("entries with glucose but no sgv")
    failed = sgv == _XDRIP_ERROR
    failed[failed] = ["xdrip" in device for device in entries.rows(failed).words("device")]
    mg_dl = sensor_mg_dl(cells.without(sgv, failed, SkipReason.ERROR_CODE, counts), counts)
    sensed, tested = _timed(entries, mg_dl, counts), _timed(others, mbg, counts)
    return Recording(
        zoned=True,
        unit="mg/dL" if len(sensed) else None,
        glucose_mg_dl=sensed,
        meter_mg_dl=cells.meter_readings(tested.start_s, tested.value, False, counts),
    )


def _timed(entries: JsonRecords, values: Floats, counts: ImportCounts) -> Entries:
    usable = ~np.isnan(values)
    time_s = entries.rows(usable).seconds("date", "dateString", "mills")
    counts.skip(SkipReason.NO_TIME, np.isnan(time_s))
    return Entries.at(time_s, values[usable])[~np.isnan(time_s)]
