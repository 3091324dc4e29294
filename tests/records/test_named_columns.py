import re
from ast import literal_eval

import numpy as np
import pytest

from isletguard.core.errors import InputError
from isletguard.display.terminal import with_flags
from isletguard.records import ReadOptions, read_person
from tests.records.samples import AZT1D, NAN, at, lines, read, same, save

SENSOR = lines("ts,BG", *(f"{at(minute)},120" for minute in range(0, 125, 5)))
RATES = ["time=ts", "glucose=BG", "basal_u_per_h=Rate"]


def rates(*changes):
    return lines("ts,Rate", *(f"{at(minute)},{rate}" for minute, rate in changes))


def basal(folder, *tables):
    return read(folder, SENSOR, *tables, columns=RATES).columns["basal_u"][:24]


def test_a_rate_that_a_loop_logs_on_change_holds_until_the_next(tmp_path):
    changes = rates((0, 0.6), (5, 1.2), (10, 2.4), (15, 0), (20, 1.2), (110, 0.6), (115, 2.4), (120, 0))
    same(basal(tmp_path, changes), [0.05, 0.1, 0.2, 0] + [0.1] * 18 + [0.05, 0.2])


@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
def test_of_two_rates_in_a_minute_the_later_stands(tmp_path, order):
    changes = [(0, 1.2), (60, 3), (60, 0.6), (120, 0.6)][::order]
    same(basal(tmp_path, rates(*changes)), [0.1] * 12 + [0.05] * 12)


def test_a_rate_holds_into_the_next_file(tmp_path):
    same(
        basal(tmp_path, rates((0, 1.2), (30, 0.6)), rates((90, 0), (120, 0))),
        [0.1] * 6 + [0.05] * 12 + [0] * 6,
    )


def test_a_rate_written_at_every_step_does_not_hold_through_missing_rows(tmp_path):
    sampled = rates(*((minute, 1.2) for minute in range(0, 120, 5) if not 30 <= minute < 60))
    same(basal(tmp_path, sampled), [0.1] * 6 + [NAN] * 6 + [0.1] * 12)


def test_a_rate_holds_for_a_day_at_most(tmp_path):
    report = read(tmp_path, SENSOR, rates((0, 1), (3000, 1)), columns=RATES).account
    assert report.totals[0].amount == pytest.approx(24, abs=1e-3)
    assert any("at most a day" in note for note in report.notes)


def test_each_file_may_name_its_time_otherwise(tmp_path):
    doses, columns = lines("given,Dose", f"{at(5)},2"), ["time=ts", "glucose=BG", "bolus_u=Dose"]
    same(read(tmp_path, SENSOR, doses, columns=[*columns, "time=given"]).columns["bolus_u"][:2], [0, 2])
    with pytest.raises(InputError, match="the bolus_u column, but no time column called ts;"):
        read(tmp_path, SENSOR, doses, columns=columns)
    with pytest.raises(InputError, match="both ts and given"):
        read(tmp_path, lines("ts,BG,given,Dose", f"{at(0)},99,{at(50)},2"), columns=[*columns, "time=given"])


def test_a_header_alone_does_not_stop_a_folder(tmp_path):
    for table in (SENSOR, "ts,Rate\n", "time,glucose_mg_dl\n", ""):
        save(tmp_path, table)
    assert read_person([tmp_path], ReadOptions.parse(columns=RATES)).account.readings == 25


def test_a_meal_with_no_time_of_day_is_not_placed_at_midnight(tmp_path):
    day = at(0, "%Y-%m-%d")
    rows = [f"{at(-5)},100,20", f"{day},110,", f"{day},NA,60", f"{at(5)},120,10"]
    person = read(tmp_path, lines("ts,BG,carbs_g", *rows), columns=RATES[:2])
    same(person.columns["glucose_mg_dl"], [100, 110, 120])
    same(person.columns["carbs_g"], [20, 0, 10])
    assert person.account.left_out == {"no readable time": 1}


def test_named_columns_win_over_a_format_though_some_are_in_another_file(tmp_path):
    azt1d = lines(AZT1D + ",Second", f"{at(0)},,1.2,3,,100,150")
    columns = ["time=EventDateTime", "time=ts", "glucose=Second", "carbs_g=Eaten"]
    person = read(tmp_path, azt1d, lines("ts,Eaten", f"{at(0)},30"), columns=columns)
    same(person.columns["glucose_mg_dl"], [150])
    assert np.isnan(person.columns["bolus_u"]).all()
    assert any("in place of the format AZT1D" in note for note in person.account.notes)
    with pytest.raises(InputError, match="the glucose column, but no time column;"):
        read(tmp_path, azt1d, columns=["glucose=Second"])


def test_unread_columns_are_named_and_the_report_has_no_name_of_a_person(tmp_path, caplog):
    table = lines("ts,BG,Bolus,Jane's Novorapid", f"{at(0)},100,2,3")
    report = read(tmp_path, table, columns=RATES[:2]).account
    assert report.not_read == ("column 3 (bolus)", "columns with no role and an unknown header: 1")
    assert "Jane's Novorapid" in caplog.text


def test_limits_of_the_sensor_and_finger_sticks(tmp_path):
    table = lines("ts,BG,Stick", f"{at(0)},Low,2.5", f"{at(5)},100,", f"{at(10)},HIGH,")
    person = read(tmp_path, table, columns=[*RATES[:2], "meter=Stick"])
    assert (person.account.readings, person.account.low, person.account.high) == (1, 1, 1)
    same(person.columns["meter_mg_dl"], [45, NAN, NAN])


def test_advice_on_columns_is_right_in_python_and_on_the_command_line(tmp_path):
    table = lines("Date,Sensor", f"{at(0)},100")
    with pytest.raises(InputError) as refusal:
        read(tmp_path, table)
    advised = literal_eval(re.search("`columns=(.*)`", str(refusal.value))[1])
    assert read(tmp_path, table, columns=advised).account.readings == 1
    assert with_flags(str(refusal.value)).endswith("as in --column time=Date --column glucose=Sensor")
    assert with_flags("`columns=` takes one") == "--column takes one"
