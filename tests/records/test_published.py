"""The published samples, against sums worked out here in the plainest way."""

import json

import numpy as np
import pandas as pd
import pytest

from isletguard.core.errors import InputError
from isletguard.records import ReadOptions, read_person


def imported(path):
    person = read_person([path], ReadOptions())
    return person, {name: np.nansum(values) for name, values in person.columns.items()}


@pytest.mark.parametrize("subject", [2, 4, 5, 6, 7, 10, 11, 12, 13, 14, 15])
def test_azt1d(shared, subject):
    path = shared / f"data/azt1d/Subject {subject}.csv"
    (person, totals), rows = imported(path), pd.read_csv(path, low_memory=False)
    for column, name in (("TotalBolusInsulinDelivered", "bolus_u"), ("CarbSize", "carbs_g")):
        assert totals[name] == pytest.approx(rows.drop_duplicates(["EventDateTime", column])[column].sum())
    rates = rows.drop_duplicates("EventDateTime").Basal
    assert totals["basal_u"] == pytest.approx(rates[rates < 8].sum() / 12, rel=0.01)
    assert np.isnan(person.signals.basal_u[:288]).all()
    assert person.account.readings > 0.985 * len(rates)


def test_the_folder_of_all_subjects_is_not_one_person(shared):
    with pytest.raises(InputError, match="one person's files"):
        imported(shared / "data/azt1d")


def test_clarity_and_libreview(shared):
    folder = shared / "data/exports/clarity-libreview"
    person, totals = imported(folder / "Clarity_Export_synthetic.csv")
    rows = pd.read_csv(folder / "Clarity_Export_synthetic.csv")
    insulin = rows.groupby("Event Subtype")["Insulin Value (u)"].sum()
    assert (totals["bolus_u"], totals["long_acting_u"]) == (insulin["Fast-Acting"], insulin["Long-Acting"])
    sensed = pd.to_numeric(rows[rows["Event Type"] == "EGV"]["Glucose Value (mg/dL)"], errors="coerce")
    assert totals["glucose_mg_dl"] == sensed.sum()
    libre, _ = imported(folder / "FreeStyle_Libre_3_synthetic.csv")
    assert libre.start == pd.Timestamp("1961-04-12 22:30")
    assert libre.signals.glucose_mg_dl[:4].tolist() == [98, 99, 98, 99]
    for each in (person, libre):
        assert "Gagarin" not in str(each.account) + "".join(each.trace_lines())


def test_nightscout(shared):
    person, totals = imported(shared / "data/exports/nightscout")
    assert (person.account.readings, totals["bolus_u"], totals["carbs_g"]) == (576, 19.5, 195)
    # Helsinki is three hours ahead. At 09:00 UTC a temporary basal adds 150% to 0.9 U/h.
    np.testing.assert_allclose(
        12 * person.columns["basal_u"][[0, 107, 108, 120]], [0.8, 0.9, 2.25, 0.9], 1e-5
    )


def test_tidepool(shared):
    path = shared / "data/exports/tidepool/example-from-j-jellyfish.json"
    (person, totals), rows = imported(path), pd.DataFrame(json.loads(path.read_text()))
    basal, bolus, wizard, cbg = (rows[rows.type == kind] for kind in ("basal", "bolus", "wizard", "cbg"))
    assert totals["basal_u"] == pytest.approx((basal.rate * basal.duration).sum() / 3.6e6, rel=1e-4)
    assert totals["bolus_u"] == pytest.approx(bolus.normal.sum() + bolus.extended.sum())
    assert totals["carbs_g"] == wizard.carbInput.sum()
    assert np.nanmean(person.signals.glucose_mg_dl) == pytest.approx(18.016 * cbg.value.mean(), abs=0.1)


@pytest.mark.parametrize("name", ["adult#001.csv", "sim_results.csv"])
def test_simglucose(shared, name):
    path = shared / "data/exports/simglucose" / name
    (_, totals), rows = imported(path), pd.read_csv(path)
    assert totals["basal_u"] + totals["bolus_u"] == pytest.approx(3 * rows.insulin.sum())
    assert totals["carbs_g"] == pytest.approx(3 * rows.CHO.sum())
