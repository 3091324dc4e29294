import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isletguard.core.errors import InputError
from isletguard.records import table_files
from isletguard.records.traces import read_trace
from isletguard.simulator.schedule import follow_schedule

TIMES = pd.date_range("2026-03-12 23:50", periods=4, freq="5min")
GLUCOSE = [101.5, np.nan, 110.0, 99.25]
SPELLINGS = ["%Y-%m-%dT%H:%M:%S", "%Y/%m/%d %H:%M", "%d.%m.%Y %H:%M", "%m/%d/%y %I:%M %p", "%d %b %Y %H:%M"]


def saved(folder, text):
    path = folder / "trace.csv"
    path.write_text(text, newline="")
    return path


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    separator=st.sampled_from(",;\t"),
    decimal_comma=st.booleans(),
    spelling=st.sampled_from(SPELLINGS),
    case=st.sampled_from([str.lower, str.upper, str.title]),
    title=st.sampled_from(["", "\ufeff", "My export, March\n\n"]),
    ending=st.sampled_from(["\n", "\r\n", "\n\n"]),
    order=st.permutations(range(4)),
)
def test_every_way_of_saving_reads_alike(
    tmp_path_factory, separator, decimal_comma, spelling, case, title, ending, order
):
    frame = pd.DataFrame({"time": TIMES.strftime(spelling), "glucose_mg_dl": GLUCOSE}).iloc[order]
    text = frame.rename(columns=case).to_csv(
        index=False, sep=separator, decimal="," if decimal_comma else ".", lineterminator=ending
    )
    trace = read_trace(saved(tmp_path_factory.mktemp("saved"), title + text))
    np.testing.assert_array_equal(trace.signals.glucose_mg_dl, GLUCOSE)
    assert list(trace.times) == list(TIMES[order])
    assert np.isnan(trace.signals.basal_u).all()


def test_missing_rows_are_gaps_and_a_repeated_row_counts_once(tmp_path):
    rows = "time,glucose_mg_dl,bolus_u\n" + 2 * "2026-01-01T00:00,100,2\n" + "2026-01-01T00:15:20,90,0\n"
    np.testing.assert_array_equal(read_trace(saved(tmp_path, rows)).signals.bolus_u, [2, np.nan, np.nan, 0])


def test_a_change_of_clock_with_offsets_is_no_gap(tmp_path):
    rows = "time,glucose_mg_dl\n2026-03-29T01:55+01:00,100\n2026-03-29T03:00+02:00,101\n"
    assert read_trace(saved(tmp_path, rows)).signals.glucose_mg_dl.tolist() == [100, 101]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("", "no rows"),
        ("2026-01-01T00:00,high", "line 2: glucose_mg_dl 'high' is not a number"),
        ("2026-01-01T00:00,5.5", "'5.5' is not between 20 and 1000"),
        ("2026-01-01T00:00,inf", "is not between"),
        ("2026-01-01T00:00,100,5", "3 cells, but the header has 2"),
        ('2026-01-01T00:00,"101,500"', "decimal or a thousands comma"),
        ("2026-01-01T00:00,100\nnow,100", "line 3: time 'now' is not a time"),
        ("03/04/2026 10:00,100", "the day or the month first"),
        ("2026-01-01T00:00,100\n2026-01-01T00:00,120", "another glucose_mg_dl"),
        ("2026-01-01T00:00,100\n2026-01-01T00:05Z,120", "UTC offset"),
        ("2026-01-01T00:00,100\n2204-01-01T00:00,120", "limit of 3700 days"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, rows, cause):
    with pytest.raises(InputError, match=cause):
        read_trace(saved(tmp_path, f"time,glucose_mg_dl\n{rows}"))


def test_a_missing_column_and_an_oversized_file_are_named(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="no column glucose_mg_dl"):
        read_trace(saved(tmp_path, "time;sugar\n2026-01-01;100\n"))
    monkeypatch.setattr(table_files, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="larger than the limit"):
        read_trace(tmp_path / "trace.csv")


@pytest.mark.parametrize(("rows", "cause"), [("0,0,0\n2,0,0", "minute 2 follows 0"), ("0,,0", "is empty")])
def test_a_schedule_has_no_holes(tmp_path, rows, cause):
    with pytest.raises(InputError, match=cause):
        follow_schedule("adult#001", saved(tmp_path, f"minute,carbs_announced_g,insulin_u_per_min\n{rows}"))
