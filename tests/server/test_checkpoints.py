import json

import pytest

from isletguard.core.errors import StorageError
from isletguard.server.checkpoints import Checkpoints
from isletguard.server.outcome import Publication

MODEL = Publication(sha256=b"\x01\xff", cid="c", transaction="t")
# As release 0.2.0 wrote it.
STORED = {"format": "isletguard-checkpoint/1", "result": {"sha256": "01ff", "cid": "c", "transaction": "t"}}


def test_a_step_runs_once_and_is_stored_in_the_released_format(tmp_path):
    checkpoints = Checkpoints(tmp_path)
    assert checkpoints.once("step", Publication, lambda: MODEL) == MODEL
    assert checkpoints.path("step").read_text() == json.dumps(STORED, indent=1) + "\n"
    assert checkpoints.once("step", Publication, pytest.fail) == MODEL


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "is damaged"),
        ("[]", "is damaged"),
        (json.dumps({"result": STORED["result"]}), "is damaged"),
        (json.dumps(STORED | {"result": {}}), "is damaged"),
        (json.dumps({"format": "isletguard-checkpoint/2"}), "has format 'isletguard-checkpoint/2'"),
    ],
)
def test_an_unusable_checkpoint_is_refused(tmp_path, text, message):
    (tmp_path / "step.json").write_text(text)
    with pytest.raises(StorageError, match=message):
        Checkpoints(tmp_path).once("step", Publication, pytest.fail)
