"""Settings by key, from a file, the command line and Python, and the patients that they choose."""

from collections import Counter

import pytest

from isletguard.clients.population import for_episodes
from isletguard.core.errors import InputError
from isletguard.fl.network import Tier
from isletguard.run.config import parse_assignments, read_settings, repeated_settings
from isletguard.run.patients import assignments, other_patients, run_patients
from isletguard.run.settings import Settings
from isletguard.simulator.patients import patient_name


def assigned(*texts, config=None):
    return read_settings(config, 0, parse_assignments(texts))


def test_file_text_and_keywords_give_the_same_settings(tmp_path):
    (file := tmp_path / "run.toml").write_text(
        "patients = ['child#001', 'adult#002']\nrewards.pool_size = 8\ndetector.learning_rate = 0.5"
    )
    expected = read_settings(file)
    assert assigned("patients=Child#001, adult#002", "rewards.pool_size=8", "learning-rate=.5") == expected
    assert (
        read_settings(None, patients=expected.patients, rewards={"pool_size": 8}, learning_rate=0.5)
        == expected
    )
    assert (expected.clients, expected.detector.schedule(Tier.CLASSIFIER).learning_rate) == (2, 0.5)
    assert assigned("note_ether=1", config=file).rewards.pool_size == 8


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("participation", "KEY=VALUE"),
        ("participation=0", "the setting participation cannot be 0"),
        ("batch_size=true", "the setting detector.batch_size cannot be true"),
        ("epochs=2", "did you mean detector.local_epochs"),
        ("rounds.x=2", "rounds cannot be"),
        ("patients=bob", "no patient is called 'bob'"),
        ("patients=child#001,child#001", "repeated"),
        ("patients=child,adult#001", "not both"),
        ("participation=0.4 strategy=median", "needs 3 devices .* participation gives a round 2"),
        ("participation=0.4 quorum=3", "the quorum is 3"),
        ("test_devices=2", "from the quorum of 3 to the run's 5 devices, not 2"),
        ("test_devices=6", "from the quorum of 3 to the run's 5 devices, not 6"),
        ("test_devices=4 private=true", "tests on every member"),
        ("design=paper attack_alpha=1", "the design paper lacks"),
        ("poison=os:getcwd", "how many devices"),
    ],
)
def test_a_bad_setting_is_named(text, cause):
    with pytest.raises(InputError, match=cause):
        assigned(*text.split())


def test_a_resumed_run_takes_its_settings_again_but_no_others():
    begun = read_settings(None, clients=10, poisoned=6, poison=len, pool_size=8, design="paper")
    stored = Settings.model_validate_json(begun.model_dump_json())
    assert not repeated_settings(stored, None, {"poisoned": 6, "pool_size": 8}).poison.is_loaded
    assert repeated_settings(stored, None, {"poison": "builtins:len"}).poison.target is len
    for change in ({"poison": max}, {"design": "episodes"}, {"rewards": {"pool_size": 4}}, {"batch_size": 8}):
        with pytest.raises(InputError, match="begun with another"):
            repeated_settings(stored, None, change)


def test_a_resumed_run_can_be_given_more_time():
    stored = read_settings(None, records=3, timeout_s=100)
    assert repeated_settings(stored, None, {}).policy.timeout_s == 100
    assert repeated_settings(stored, None, {"timeout_s": 900}) == read_settings(None, 3, timeout_s=900)
    for bad in (0, True, "long"):
        with pytest.raises(InputError, match="the setting timeout_s cannot be"):
            repeated_settings(stored, None, {"timeout_s": bad})


def test_patients_are_chosen_by_group_and_by_seed():
    assert run_patients(Settings(clients=40)) == [patient_name(index) for index in range(40)]
    first, again, second = (
        run_patients(Settings(clients=12, patients="child", vary_patients=True, seed=seed))
        for seed in (1, 1, 2)
    )
    assert first == again and set(first) != set(second) and first[:5] != second[:5]
    assert len(set(first)) == 12 and all(name.startswith("child") for name in first)
    assert next(other_patients(["adult#001", "child#001"])) == "adolescent#001"


@pytest.mark.slow
def test_a_small_alpha_makes_sizes_and_attacks_unequal():
    settings = Settings(clients=3, data_alpha=0.3, attack_alpha=0.01, patients="adolescent")
    devices = list(for_episodes(dict.fromkeys(range(3), 0.05), settings.conditions, 0, assignments(settings)))
    days = [each.profile.training_days for each in devices]
    assert max(days) - min(days) > 8 and devices[1].profile.patient == "adolescent#002"
    for each in devices:
        episodes = each.attack_episodes
        trained = Counter(episodes.kinds[episodes.onsets < each.profile.validation_from_step])
        assert max(trained.values()) > trained.total() / 2
        assert len(set(episodes.kinds[episodes.onsets >= each.profile.test_from_step])) > 5
