import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isletguard.analyses.readiness.forecast import ReliabilityGoal, forecast
from isletguard.analyses.readiness.logs import LogOptions, read_judgements, read_log
from isletguard.core.errors import InputError


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "log.csv"

    def write(text):
        path.write_bytes(text.encode())
        return path

    return write


@pytest.mark.parametrize(
    ("text", "reading"),
    [
        ("time\n1.5\n6\n30\n", LogOptions()),
        ("\ufeffErrors of the pump\r\n\r\n Time (h) \r\n30\r\n\r\n6\r\n1,5\r\n", LogOptions()),
        ("id;TIME\na;1,5\nb;30\nc;6\n", LogOptions()),
        ("FN,FT\n1,1.5\n2,6\n3,30\n", LogOptions(column="ft")),
        ("time\n1001.5\n1006\n1030\n", LogOptions(start="1000")),
        ("time\n2026-03-01T00:00\n2026-03-01T01:30\n2026-03-01T06:00\n2026-03-02T06:00\n", LogOptions()),
        (
            "time\n01/03/2026 01:30\n01/03/2026 06:00\n02/03/2026 06:00\n",
            LogOptions(start="2026-03-01", dates="dmy"),
        ),
    ],
)
def test_times_as_people_save_them(write, text, reading):
    history = read_log(write(text), reading).history
    assert (*history.times, history.end) == pytest.approx([1.5, 6, 30, 30])


def test_counts_keep_their_intervals_and_exposures_in_any_order(write):
    log = read_log(write("time,failures,tested\n30,1,50\n10,8,100\n15,4,200\n"), LogOptions())
    assert log.per_event
    assert (log.history.edges.tolist(), log.history.rates.tolist()) == ([0, 10, 15, 30], [0.08, 0.02, 0.02])
    daily = read_log(write("time,count\n2026-03-01,48\n2026-03-02,24\n"), LogOptions())
    assert (daily.history.rates.tolist(), daily.time_unit, len(daily.remarks)) == ([2, 1], "hour", 1)


@pytest.mark.parametrize(
    ("text", "reading", "cause"),
    [
        ("when\n1\n2\n3\n", LogOptions(), "no column time"),
        ("time\n", LogOptions(), "no rows"),
        ("time\n1\n2\n", LogOptions(), "2 of the 3"),
        ("time\n1\nsoon\n3\n", LogOptions(), "line 3: time 'soon' is not a number"),
        ("time\n1\n-2\n3\n", LogOptions(), "line 3: time '-2' is before the start"),
        ("time\n1\ninf\n3\n", LogOptions(), "line 3: time 'inf' is not between"),
        ("time\n1\n2\n3\n", LogOptions(end="2.5"), "line 4: time '3' is after `end=`"),
        ("time\n1\n2\n3\n", LogOptions(end="later"), "`end=` 'later' must be a number"),
        ("id,time\na,1\nb,\nc,3\nd,4\n", LogOptions(), "line 3: time '' is not a time"),
        ("time\n4\n4\n4\n", LogOptions(), "the same time"),
        ("time\n1780000000\n1780000900\n1780090000\n", LogOptions(), "far from 0; say with `start=`"),
        ("time,count\n0,3\n1,2\n", LogOptions(), "line 2: time '0' ends an interval of no length"),
        ("time,count\n1,3\n2,2.5\n", LogOptions(), "line 3: count '2.5' is not a whole number"),
        ("time,count,tested\n1,3,9\n2,12,9\n", LogOptions(), "more than the events tested"),
    ],
)
def test_bad_logs_are_named(write, text, reading, cause):
    with pytest.raises(InputError, match=cause):
        read_log(write(text), reading)


def test_judgements_may_differ_in_length_and_spelling(write):
    good, bad = read_judgements(write("Bad;Good\n0;TRUE\n1;0\n;1\n"), 2)
    assert (good.tolist(), bad.tolist()) == ([True, False, True], [False, True])
    with pytest.raises(InputError, match=r"line 3: bad '0\.4' is neither"):
        read_judgements(write("good,bad\n1,0\n1,0.4\n"), 2)
    with pytest.raises(InputError, match="needs 3"):
        read_judgements(write("good,bad\n1,0\n1,0\n"), 3)


NUMBERS = st.one_of(st.integers(0, 50), st.floats(0, 1e14), st.sampled_from([1e-300, 1e-9, 10**9]))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(derandomize=True, deadline=None, max_examples=30)
@given(
    header=st.sampled_from(["time,note", "time,count"]),
    rows=st.lists(st.tuples(NUMBERS, st.integers(0, 10**9)), min_size=2, max_size=8),
)
def test_any_log_is_refused_or_gets_a_finite_forecast(write, header, rows):
    try:
        log = read_log(write("\n".join([header, *(f"{time},{count}" for time, count in rows)])), LogOptions())
    except InputError:
        return
    result = forecast(log.history, ReliabilityGoal(0.01))
    assert result.misclassifications == (sum(count for _, count in rows) if "count" in header else len(rows))
    assert np.isfinite([result.lambda0, result.theta, result.rate]).all()
