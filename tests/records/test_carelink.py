import numpy as np
import pytest

from isletguard.core.errors import InputError
from tests.records.export_samples import CARELINK, HOUR, PARADIGM, by_minute, carelink, paradigm, totals
from tests.records.samples import NAN, read, same

MANUAL = (
    (0, {"rate": 1.2}),
    (5, {"carbs": 55.0, "estimate": 5, "typed": 190, "status": "Delivered"}),
    (5, {"type": "Dual (normal part)", "selected": 3.0, "number": 7}),
    (5, {"type": "Dual (square part)", "selected": 2.0, "lasting": "01:00:00", "number": 7}),
    (7, {"type": "Dual (normal part)", "selected": 3.0, "delivered": 3.0, "number": 7}),
    (
        25,
        {"type": "Dual (square part)", "selected": 2.0, "delivered": 0.6, "lasting": "0:15:00", "number": 7},
    ),
    (30, {"rate": 0}),
    (30, {"suspend": "USER_SUSPEND"}),
    (38, {"prime": 0.7}),
    (40, {"rate": 0.6}),
    (40, {"suspend": "NORMAL_PUMPING"}),
    (41, {"meter": 201}),
    (52, {"calibration": 201}),
)


def rates(person):
    return 12 * person.columns["basal_u"]


@pytest.mark.parametrize("separator", ";,")
def test_manual_mode(tmp_path, separator):
    person = read(tmp_path, carelink(*MANUAL, separator=separator))
    same(person.columns["glucose_mg_dl"], [100 + minute for minute in HOUR])
    same(rates(person), [1.2] * 6 + [0, 0] + [0.6] * 4)
    assert by_minute(person, "bolus_u") == {5: 3, 10: 0.2, 15: 0.2, 20: 0.2}
    assert by_minute(person, "carbs_g") == {5: 55}
    assert by_minute(person, "meter_mg_dl") == {45: 201}
    assert not person.account.not_read


def test_a_daily_total_is_no_bolus_and_leaves_its_day_unknown(tmp_path):
    total = {"type": "Normal", "selected": 7.315, "delivered": 7.315, "source": "CLOSED_LOOP_AUTO_INSULIN"}
    pump = [
        (-30, {"rate": 0.6}),
        (0, {"rate": 0.9}),
        (20, {"delivered": 4, "source": "CLOSED_LOOP_FOOD_BOLUS"}),
    ]
    person = read(tmp_path, carelink(*pump, totals=[(0, total)]))
    same(rates(person), [0.6] * 6 + [NAN] * 12)
    assert totals(person)[1] == 4
    assert "7.315 U in 1 day" in person.account.not_read[0]
    assert "basal is unknown in 12 steps: in SmartGuard" in person.account.notes[0]


def test_the_schedule_of_an_automatic_day_does_not_hold_into_the_next(tmp_path):
    total = (-1440, {"delivered": 20.0, "source": "CLOSED_LOOP_AUTO_INSULIN"})
    assert totals(read(tmp_path, carelink((-60, {"rate": 0.7}), totals=[total])))[0] is None


def test_micro_boluses_are_basal(tmp_path):
    micro = [(each, {"delivered": 0.125, "source": "CLOSED_LOOP_MICRO_BOLUS"}) for each in (10, 15, 30)]
    person = read(tmp_path, carelink((0, {"rate": 0.6}), *micro, (45, {"rate": 1.2})))
    same(rates(person), [0.6, 0.6, 1.5, 1.5, 0, 0, 1.5, 0, 0, 1.2, 1.2, 1.2])
    assert totals(person)[1] == 0


@pytest.mark.parametrize("logged", [[(10, {"rate": 1.2})], [(10, {"rate": 0.8})], []])
def test_a_percentage_counts_once_whether_or_not_the_logged_rate_includes_it(tmp_path, logged):
    temporary = (10, {"temporary": 150, "temporary_type": "Percent", "temporary_for": "0:30:00"})
    person = read(tmp_path, carelink((0, {"rate": 0.8}), temporary, temporary, *logged, (40, {"rate": 0.8})))
    same(rates(person), [0.8] * 2 + [1.2] * 6 + [0.8] * 4)


def test_rates_that_the_pump_does_not_log(tmp_path):
    pump = [
        (0, {"rate": 2.0}),
        (0, {"rate": 0.6}),
        (10, {"temporary": 1.8, "temporary_type": "Rate", "temporary_for": "0:10:00"}),
        (30, {"suspend": "ALARM_SUSPEND"}),
        (45, {"suspend": "NORMAL_PUMPING"}),
    ]
    same(rates(read(tmp_path, carelink(*pump))), [0.6, 0.6, 1.8, 1.8, 0.6, 0.6, 0, 0, 0, 0.6, 0.6, 0.6])


def test_what_may_not_have_happened_is_unknown(tmp_path):
    pump = [
        (0, {"carbs": 30.0, "status": "Not Delivered"}),
        (10, {"carbs": 35.0, "status": "Delivered"}),
        (10, {"selected": 2.0, "delivered": 2.0, "number": 1}),
        (55, {"selected": 4.0, "number": 2}),
    ]
    person = read(tmp_path, carelink(*pump))
    assert totals(person)[1:] == [2, 35]
    assert np.isnan([person.columns["carbs_g"][0], person.columns["bolus_u"][-1]]).all()
    assert "not delivered" in person.account.not_read[0]


def test_mmol_l_exchanges_and_the_layout_with_one_row_for_a_bolus(tmp_path):
    columns = {name: text.replace("mg/dL", "mmol/L") for name, text in CARELINK.items()}
    columns |= {"carbs": "BWZ Carb Input (exchanges)", "lasting": "Programmed Bolus Duration (h:mm:ss)"}
    pump = [
        (0, {"carbs": 4.5, "meter": 10.0}),
        (0, {"selected": 2.0, "delivered": 1.0, "lasting": "0:20:00"}),
    ]
    sensor = [
        (0, {"glucose": 5.0}),
        (5, {"exception": "SENSOR_READING_LOW"}),
        (10, {"exception": "SENSOR_ERROR"}),
    ]
    person = read(tmp_path, carelink(*pump, sensor=sensor, columns=columns))
    same(person.columns["glucose_mg_dl"], [90.1, NAN])
    same(person.columns["out_of_range"], [NAN, -1])
    assert by_minute(person, "meter_mg_dl") == {0: 180.2}
    assert by_minute(person, "bolus_u") == {0: 0.5, 5: 0.5}
    assert totals(person)[2] is None
    assert person.account.not_read == ("CareLink's carbohydrate in exchanges",)


def test_guardian_connect_has_meals_but_does_not_say_which_insulin(tmp_path):
    markers = ["Insulin: 27,00", "Insulin: 27,00", "Meal: 60,00grams", "Meal: 60,00grams", "Exercise"]
    person = read(tmp_path, carelink(*((10, {"marker": each}) for each in markers)))
    assert totals(person) == [None, None, 60]
    assert person.account.left_out["insulin of an unknown kind"] == 1
    assert "insulin markers" in person.account.not_read[0]


def test_exports_joined_end_to_end_with_other_columns(tmp_path):
    later = [(minute + 60, {"glucose": 99}) for minute in HOUR]
    columns = {**dict(reversed(CARELINK.items())), "new": "Pen Insulin (U)"}
    person = read(
        tmp_path, carelink(*MANUAL) + carelink((70, {"delivered": 1.5}), sensor=later, columns=columns)
    )
    assert (person.account.readings, totals(person)[1]) == (24, 5.1)
    assert person.account.not_read == ("column 26 (... insulin u)",)


def test_broken_files_are_refused_by_line(tmp_path):
    with pytest.raises(InputError, match="line 6: duration 'soon' is not a duration"):
        read(tmp_path, carelink((0, {"delivered": 1, "lasting": "soon"})))
    with pytest.raises(InputError, match="line 6: 26 cells, but the header has 25"):
        read(tmp_path, carelink((0, {"new_time": "x"})).replace(";x", ";x;y"))
    with pytest.raises(InputError, match="broken quotes"):
        read(tmp_path, carelink((0, {"marker": '"open'})))


PARADIGM_EVENTS = (
    (0, "BasalProfileStart", {"details": "PATTERN_NAME=standard, RATE=1.2, START_TIME=0"}),
    (0, "CurrentBasalProfile", {"details": "RATE=9.9"}),
    (0, "ResultDailyTotal", {"total": 31.2}),
    (5, "BolusWizardBolusEstimate", {"carbs": 40}),
    (5, "BolusNormal", {"selected": 3.6, "delivered": 3.6}),
    (10, "BolusSquare", {"selected": 2.0, "delivered": 0.5, "lasting": "00:40:00"}),
    (10, "ChangeTempBasalPercent", {"temporary": 50, "temporary_for": "02:00:00"}),
    (20, "ChangeTempBasalPercent", {"temporary": 0, "temporary_for": "00:00:00"}),
    (25, "ChangeTempBasal", {"temporary": 2.4, "temporary_for": "00:10:00"}),
    (29, "CalBGForPH", {"calibration": 150}),
    (40, "ChangeSuspendEnable", {"details": "ENABLE=user_suspend, PRE_ENABLE=normal_pumping"}),
    (45, "Prime", {"prime": 0.5}),
    (50, "ChangeSuspendState", {"details": "STATE=auto_resume_complete, PRESTATE=user_suspend"}),
    (60, "GlucoseSensorDataHigh", {"glucose": 400}),
    (65, "GlucoseSensorDataOther", {"glucose": 390}),
)


@pytest.mark.parametrize("translated", [False, True])
def test_paradigm(tmp_path, translated):
    text = paradigm(*PARADIGM_EVENTS)
    if translated:
        names = [f"Spalte {index} {name[name.find('(') :]}" for index, name in enumerate(PARADIGM)]
        text = paradigm(*PARADIGM_EVENTS, names=names, separator=";", day="%d.%m.%y").replace("=1.2", "=1,2")
    person = read(tmp_path, text)
    same(person.columns["glucose_mg_dl"], [100] * 12 + [NAN, 390])
    same(rates(person), [1.2, 1.2, 0.6, 0.6, 1.2, 2.4, 2.4, 1.2, 0, 0, 1.2, 1.2, 1.2, 1.2])
    assert by_minute(person, "bolus_u") == {5: 3.6, 10: 0.25, 15: 0.25}
    assert (totals(person)[2], person.account.high, by_minute(person, "meter_mg_dl")) == (40, 1, {30: 150})
    assert person.account.not_read == ("CareLink's daily totals of insulin",)


def test_an_early_paradigm_logs_no_basal(tmp_path):
    meal = (5, "JournalEntryMealMarker", {"details": "CARB_INPUT=25, CARB_UNITS=grams"})
    person = read(tmp_path, paradigm(meal, (9, "BolusNormal", {"delivered": 1})))
    assert totals(person) == [None, 1, 25]
    assert "does not log the scheduled rates" in person.account.notes[0]


def test_a_row_can_hold_a_reading_and_an_event(tmp_path):
    person = read(
        tmp_path, carelink(sensor=[(0, {"glucose": 99, "calibration": 120}), (5, {"glucose": 101})])
    )
    assert (person.account.readings, person.account.finger_sticks) == (2, 1)
