"""Readings at a sensor's limit, finger-sticks, amounts that cannot be known, and what was not read."""

from dataclasses import replace

import numpy as np
import pytest

from isletguard.core.errors import InputError
from isletguard.core.signals import Signals
from isletguard.records import merging, unread
from isletguard.records.grid import Grid
from isletguard.records.import_report import ImportCounts
from isletguard.records.recording import Entries, Recording, UnknownAmounts
from isletguard.records.traces import read_trace, trace_frame
from tests.records.samples import NAN, at, lines, read, same, save, text

HEADER = "time,glucose_mg_dl,out_of_range,meter_mg_dl"


def test_limits_and_finger_sticks_pass_through_a_trace_and_are_no_gap(tmp_path):
    cells = ["50,,", ",low,", ",LOW,48", "Low,,", "39,low,", ",high,", "390,,"]
    person = read(tmp_path, lines(HEADER, *(f"{at(5 * step)},{row}" for step, row in enumerate(cells))))
    report = person.account
    assert (report.readings, report.low, report.high, report.finger_sticks) == (2, 4, 1, 1)
    assert (report.gaps.count, report.left_out) == (0, {})
    assert text(person).splitlines()[3] == f"{at(10)},,,,,low,48"
    simulated = trace_frame(person.signals).to_csv(index=False)
    for signals in (
        person.signals,
        *(read_trace(save(tmp_path, each)).signals for each in (text(person), simulated)),
    ):
        same(signals.glucose_mg_dl, [50, NAN, NAN, NAN, NAN, NAN, 390])
        same(signals.out_of_range, [NAN, -1, -1, -1, -1, 1, NAN])
        same(signals.meter_mg_dl, [NAN, NAN, 48, NAN, NAN, NAN, NAN])


@pytest.mark.parametrize(
    ("cells", "cause"), [(",lowish,", "neither low nor high"), ("40,low,", "beside a value")]
)
def test_a_strict_trace_refuses_an_unclear_limit(tmp_path, cells, cause):
    with pytest.raises(InputError, match=cause):
        read_trace(save(tmp_path, lines(HEADER, f"{at(0)},{cells}")))


def test_signals_and_traces_do_without_the_optional_channels():
    signals = Signals(*np.ones((10, 3)))
    same([signals.out_of_range, signals.meter_mg_dl], np.full((2, 3), NAN))
    assert not {"out_of_range", "meter_mg_dl"} & set(trace_frame(signals))


def test_low_agrees_with_the_least_value_but_not_with_a_higher_one(tmp_path):
    rows = [f"{at(0)},Low", f"{at(0)},Low", f"{at(5)},40", f"{at(4.9)},Low", f"{at(10)},Low", f"{at(10)},90"]
    person = read(tmp_path, lines("t,g", *rows), columns=["time=t", "glucose=g"])
    same(person.signals.out_of_range[[0, 2]], [-1, NAN])
    assert person.account.left_out["different values at one time"] == 2


def test_unknown_basal_has_its_reason_unless_another_format_supplies_it():
    rate = Entries.over(np.array([0.0]), np.array([1200.0]), 1.2)
    automatic = UnknownAmounts("basal_u", "only totals", Entries.over(np.array([300.0]), np.array([900.0])))
    pump = Recording(False, basal_u_per_h=rate, unknown=(automatic,))
    for recordings, basal_u, notes in (
        ([pump], [0.1, NAN, NAN, 0.1], {"basal is unknown in 2 steps: only totals"}),
        ([pump, replace(pump, unknown=())], [0.1] * 4, set()),
    ):
        counts = ImportCounts()
        same(merging.merge(recordings, Grid(0, 4), (0, 1200), counts)["basal_u"], basal_u)
        assert counts.notes == notes


def test_a_misnamed_column_of_a_trace_is_named_without_personal_words(tmp_path):
    report = read(tmp_path, lines("time,glucose_mg_dl,Bolus,Kim Doe's carbs", f"{at(0)},100,1,20")).account
    assert report.not_read == ("column 3 (bolus)", "column 4 (... carbs)")
    assert "Not read     column 3 (bolus)" in str(report)


@pytest.mark.parametrize(
    ("name", "shown", "holds_data"),
    [
        ("TotalBolusInsulinDelivered", "total bolus insulin delivered", True),
        ("KimDoe_123456_2026-CGM", "... cgm", True),
        ("\x1b[31m=cmd()", "...", False),
    ],
)
def test_safe_names(name, shown, holds_data):
    assert (unread.safe_name(name), unread.holds_data(name)) == (shown, holds_data)
