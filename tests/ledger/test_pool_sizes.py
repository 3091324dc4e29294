"""Pools grow with the federation, unless their size is given or a stopped run has its own."""

import pytest

from isletguard.core.errors import InputError
from isletguard.onchain.access import ChainAccess
from isletguard.pipeline.launching import RunRequest, load_stopped_run
from isletguard.run.plan import RunPlan
from isletguard.run.settings import Settings


@pytest.mark.parametrize(
    ("clients", "size"), [(5, 16), (63, 16), (64, 64), (255, 64), (256, 256), (1000, 256)]
)
def test_a_pool_has_a_device_for_each_note(clients, size):
    for rewards in ({}, {"rewards": {"note_ether": 0.1}}):
        settings = Settings.model_validate({"clients": clients} | rewards)
        assert settings.rewards.terms().pool_size == size
        assert Settings.model_validate_json(settings.model_dump_json()) == settings
    assert Settings.model_validate({"clients": clients, "rewards": {"pool_size": 16}}).rewards.pool_size == 16


def test_a_stopped_run_keeps_its_pool_size(tmp_path):
    begun = Settings.model_validate({"clients": 100, "rewards": {"pool_size": 16, "note_ether": 0.1}})
    folder, config = RunPlan(settings=begun).begin(tmp_path / "run"), tmp_path / "run.toml"

    def resumed(text):
        config.write_text(f"clients = 100\n{text}")
        return load_stopped_run(RunRequest(folder.root, config, {}, 0, True, ChainAccess()))[0].settings

    assert resumed("") == resumed("rewards.note_ether = 0.1") == begun
    for change in ("rewards.note_ether = 0.2", "rewards.note_ether = 0.1\nrewards.pool_size = 64"):
        with pytest.raises(InputError, match="another rewards"):
            resumed(change)
