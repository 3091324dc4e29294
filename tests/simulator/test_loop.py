import numpy as np
import pytest

from isletguard.core.signals import CHANNELS
from isletguard.simulator.actions import PersonActions
from isletguard.simulator.conditions import EVERYDAY
from isletguard.simulator.loop import RESERVOIR_U, start_loop
from isletguard.simulator.patients import cohort, patient_name
from isletguard.simulator.perturbation import Perturbation
from isletguard.simulator.physiology import PatientModel

EVERYONE = [patient_name(index) for index in range(30)]


@pytest.fixture(scope="module")
def loop():
    loop = start_loop(EVERYONE, EVERYDAY, 6, 0, "test")
    loop.advance()
    return loop


def test_patients_past_the_thirtieth_are_varied_and_all_start_at_rest():
    patients = cohort([patient_name(index) for index in range(90)])
    assert len(set(patients.vmx * patients.bw)) == 90
    model = PatientModel(patients)
    start = model.blood_mg_dl
    for _ in range(240):
        model.step(patients.basal_u / 5)
    np.testing.assert_allclose(model.blood_mg_dl, start, atol=0.5)


def test_everyday_life_is_as_hard_as_real_records(loop):
    assert 0.65 <= np.mean((loop.blood_mg_dl >= 70) & (loop.blood_mg_dl <= 180)) <= 0.85
    assert 5 <= np.sqrt(np.nanmean(np.diff(loop.seen.glucose_mg_dl) ** 2)) <= 7
    assert 0 < np.isnan(loop.seen.glucose_mg_dl).mean() < 0.05


def test_the_reservoir_falls_by_each_dose_and_is_refilled(loop):
    seen = loop.seen
    before = np.where(seen.refilled[:, 1:] == 1, RESERVOIR_U, seen.reservoir_u[:, :-1])
    np.testing.assert_allclose(before - seen.reservoir_u[:, 1:], seen.dose_u[:, 1:], atol=1e-6)
    assert seen.refilled.any()
    assert seen.reservoir_u.min() > 0


def test_the_controller_suspends_when_low_and_gives_more_when_high(loop):
    multiple = loop.seen.basal_u / loop.therapy.basal_u[:, None]
    assert multiple[loop.seen.glucose_mg_dl < 70].max() == 0
    assert multiple[loop.seen.glucose_mg_dl > 250].min() > 2


def test_a_person_lives_the_same_days_in_any_company(loop):
    alone = start_loop([EVERYONE[7]], EVERYDAY, 6, 0, "test")
    alone.advance(300)
    for name in CHANNELS:
        np.testing.assert_array_equal(getattr(alone.seen, name)[0, :300], getattr(loop.seen, name)[7, :300])


def test_an_undisturbed_branch_repeats_its_trunk(loop):
    rows, starts = np.array([3, 3, 20]), np.array([150, 700, 1001])
    branch = loop.branch(rows, starts, before=40, after=48)
    branch.blood_mg_dl[:, 40:] = 0
    branch.advance()
    for blood, row, start in zip(branch.blood_mg_dl, rows, starts, strict=True):
        np.testing.assert_allclose(blood, loop.blood_mg_dl[row, start - 40 : start + 48])


def test_no_attack_reaches_the_doses_of_a_person_who_is_off_the_pump(loop):
    branch = loop.branch(np.array([0, 0]), np.array([400, 400]), before=36, after=24)
    for row in (0, 1):
        branch.perturb(row, 24, Perturbation(delivered_share=0, concealed=1, false_carbs_g=30))
    branch.advance(actions=PersonActions(off_pump=np.array([False, True]), correction_u=0.1))
    announced_g = branch.disturbances.announced_g[1, 36:]
    by_pen_u = branch.therapy.basal_u[1] + announced_g / branch.therapy.carbs_g_per_u[1] + 0.1
    assert not branch.delivered_u[0, 36:].any()
    np.testing.assert_allclose(branch.delivered_u[1, 36:], by_pen_u, atol=0.001)
    np.testing.assert_allclose(branch.seen.dose_u[1, 36:], by_pen_u, atol=0.001)
