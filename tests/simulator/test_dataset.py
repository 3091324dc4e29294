from collections import Counter

import numpy as np
import pandas as pd
import pytest

from isletguard.analyses.evaluate.cases import labelled_case
from isletguard.core.errors import InputError, PluginError
from isletguard.simulator.attacks import KINDS
from isletguard.simulator.dataset import _plan, export_dataset


def test_labels_episodes_and_true_values_agree_and_evaluate_reads_them(tmp_path):
    manifest = export_dataset(tmp_path, patients=3, days=3, attacks=["stop_concealed+dropped"])
    episodes = pd.read_csv(tmp_path / "episodes.csv")
    assert manifest.episodes == len(episodes) == 3
    assert manifest.files == {each.split: [each.file] for each in episodes.itertuples()}
    for episode in episodes.itertuples():
        trace = pd.read_csv(tmp_path / episode.file)
        attacked = trace.time.between(episode.first_time, episode.last_time)
        assert attacked.sum() == 48
        assert attacked.equals(trace.attack == "stop_concealed+dropped")
        assert attacked.equals(trace.episode == 1)
        assert trace.basal_u[attacked].any()
        np.testing.assert_allclose(trace.true_insulin_u, (trace.basal_u + trace.bolus_u) * ~attacked)
        case = labelled_case(tmp_path / episode.file)
        assert case.watched.attack_episodes.onsets.tolist() == [attacked.idxmax()]
    with pytest.raises(InputError, match="already exists"):
        export_dataset(tmp_path, patients=3, days=3)


def test_no_patient_or_variation_of_one_is_in_two_splits_and_each_split_meets_all_kinds_alike():
    attacks = [[name] for name in KINDS]
    planned = list(_plan(100, 12, attacks, seed=0))
    assert len({each.patient for each in planned}) == 100
    assert len({(each.patient.partition("+")[0], each.split) for each in planned}) == 30
    for split in ("train", "validation", "test"):
        kinds = Counter(parts[0].kind for each in planned if each.split == split for parts in each.episodes)
        assert set(kinds) == set(KINDS)
        assert max(kinds.values()) - min(kinds.values()) <= 1
    assert planned == list(_plan(100, 12, attacks, seed=0)) != list(_plan(100, 12, attacks, seed=1))


def test_a_refused_or_failed_export_leaves_nothing(tmp_path):
    with pytest.raises(InputError, match="at most 20,000 days"):
        export_dataset(tmp_path / "large", patients=1000, days=365)
    with pytest.raises(PluginError):
        export_dataset(tmp_path / "failed", patients=1, days=3, controller=lambda now: -1)
    assert not list(tmp_path.iterdir())
