"""Copies of run folders, and changes to them."""

import json
import shutil

from tests.isletguard.commands import isletguard


def moved(run, tmp_path):
    return shutil.copytree(run, tmp_path / "moved")


def public_part(run, tmp_path):
    """What an outsider is handed."""
    shutil.copytree(run / "public", tmp_path / "handed/public")
    shutil.copy(run / "summary.json", tmp_path / "handed")
    return tmp_path / "handed"


def summary_of(run):
    return json.loads((run / "summary.json").read_text())


def change_json(path, change):
    fields = json.loads(path.read_text())
    change(fields)
    path.write_text(json.dumps(fields, indent=1))


def change_byte(path, offset, mask=1):
    content = bytearray(path.read_bytes())
    content[offset] ^= mask
    path.write_bytes(content)


def passed_audit(run, *arguments):
    verdict = isletguard("audit", run, "--json", *arguments)
    assert verdict.status == 0, verdict.out + verdict.err
    assert (verdict.json()["ok"], verdict.json()["failures"]) == (True, [])
    return verdict.json()


def failures(run, *arguments):
    result = isletguard("audit", run, "--json", *arguments)
    verdict = json.loads(result.out)
    assert (result.status, verdict["ok"]) == (1, False)
    return verdict["failures"]
