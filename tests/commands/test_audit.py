import random
from dataclasses import asdict

import pytest

from isletguard.audit.figures import check_figures
from isletguard.fl import network
from isletguard.ledger.chain.connection import Chain
from isletguard.ledger.crypto import triptych_reference
from isletguard.ledger.registry import Record, Registry
from isletguard.ledger.rewards.allocation import anonymity
from isletguard.ledger.rewards.pools import RewardPools
from isletguard.onchain.access import ChainAccess
from isletguard.onchain.session import locked_session
from isletguard.run.folder import RunFolder
from isletguard.run.summary import Summary
from isletguard.server import aggregation
from tests.commands.folders import (
    change_byte,
    change_json,
    failures,
    moved,
    passed_audit,
    public_part,
    summary_of,
)
from tests.commands.invoke import isletguard, python, small_run


@pytest.fixture
def run(unclaimed_run, tmp_path):
    return moved(unclaimed_run, tmp_path)


def failed_rounds(run):
    return {(each["tier"], each["round"]) for each in failures(run)}


def results(verdict):
    return {check["name"]: check["result"] for check in verdict["checks"]}


@pytest.mark.slow
def test_a_later_process_makes_every_check_without_tensorflow(finished_run):
    done = python(
        "-X", "importtime", "-c", "from isletguard.cli import main; main()", "audit", finished_run, "--json"
    )
    assert set(results(done.json()).values()) == {"passed"}
    assert "consistency only" in " ".join(done.json()["limits"])
    modules = {line.rpartition("|")[2].strip() for line in done.err.splitlines()}
    assert "web3" in modules
    assert not modules & {"tensorflow", "keras"}


def test_the_public_part_is_enough_and_is_left_as_it_was(run, tmp_path):
    handed = public_part(run, tmp_path)
    before = {path: path.read_bytes() for path in handed.rglob("*") if path.is_file()}
    outcome = results(passed_audit(handed))
    assert outcome.pop("evidence") == outcome.pop("pay") == "not made"
    assert set(outcome.values()) == {"passed"}
    assert before == {path: path.read_bytes() for path in handed.rglob("*") if path.is_file()}


def test_a_changed_model_is_named(run):
    change_byte(run / summary_of(run)["rounds"][1]["model_file"], -1)
    assert failed_rounds(run) == {("classifier", 1)}
    told = isletguard("audit", run)
    assert told.status == 1
    assert "classifier round 1:" in told.out


@pytest.mark.parametrize("name", ["detector.json", "estimator.tflite", "classifier.tflite"])
def test_a_changed_exported_file_is_named(run, name):
    path = run / "public/detector" / name
    change_byte(path, path.stat().st_size // 2)
    assert failed_rounds(run) == {("detector", 0)}


@pytest.mark.parametrize("field", ["samples", "salt", "update_sha256", "name", "round"])
def test_changed_evidence_is_named(run, field):
    path = run / "provider/evidence/estimator-001/round.json"
    text = path.read_text()
    line_end = text.index("\n", text.index(f'"{field}"'))
    change_byte(path, len(text[:line_end].rstrip('",')) - 1)
    assert failed_rounds(run) == {("estimator", 1)}


def test_changed_missing_and_extra_updates_are_named(run):
    evidence = run / "provider/evidence"
    change_byte(evidence / "estimator-001/device-0002.safetensors", -2)
    (evidence / "classifier-001").rename(evidence / "classifier-007")
    assert failed_rounds(run) == {("estimator", 1), ("classifier", 1), ("classifier", 7)}


def raise_total(summary):
    summary["rewards"]["paid_wei"] = "1"


@pytest.mark.parametrize(
    ("change", "failed_round", "cause"),
    [
        (lambda s: s["rounds"].pop(), ("classifier", 1), "lists it 0 times"),
        (lambda s: s["rounds"].append(s["rounds"][0]), ("estimator", 1), "lists it 2 times"),
        (lambda s: s["rounds"].append(s["rounds"][0] | {"round": 2}), ("estimator", 2), "no record"),
        (lambda s: s["rounds"][0].update(model_sha256="00" * 32), ("estimator", 1), "hash is not"),
        (lambda s: s["rounds"][0].update(tx=s["rounds"][1]["tx"]), ("estimator", 1), "another transaction"),
        (lambda s: s["rounds"][0].update(model_cid=s["rounds"][1]["model_cid"]), ("estimator", 1), "CID"),
        (lambda s: s["rounds"][0].update(model_file="../other"), ("estimator", 1), "another file"),
        (lambda s: s["rounds"][0].update(refused=1), ("estimator", 1), "accepted and refused"),
        (lambda s: s["detector"].update(threshold=123.0), ("detector", 0), "threshold"),
        (lambda s: s["transactions"][5].update(gas_used=1), ("estimator", 1), "transactions differ"),
        (lambda s: s["transactions"].pop(), (None, None), "transactions differ"),
        (lambda s: s.update(gas_per_update=1.0), (None, None), "gas_per_update"),
        (raise_total, (None, None), "rewards.paid_wei"),
        (lambda s: s["rewards"]["pools"][0].update(claimed=16), (None, None), "rewards.pools"),
        (lambda s: s["config"].update(clients=4), ("estimator", 1), "of 4 devices"),
        (lambda s: s["rounds"][0].update(validation_f1=0.5), ("estimator", 1), "have an F1"),
        (lambda s: s["classifier"].update(recall=0.123), (None, None), "classifier.recall"),
        (lambda s: s["classifier"]["before_export"].update(f1=0.123), (None, None), "before_export.f1"),
        (lambda s: s["rewards"]["pools"][0].update(devices=4), (None, None), "stated anonymity"),
        (lambda s: s["rewards"]["pools"][0].update(largest_share=0.25), (None, None), "stated anonymity"),
        (lambda s: s["rewards"]["pools"][0].update(effective_devices=3.1), (None, None), "stated anonymity"),
        (lambda s: s.update(run_id="00" * 16), ("estimator", 0), "no record"),
        (lambda s: s.update(rounds=7), (None, None), "damaged"),
    ],
)
def test_the_summary_is_not_believed(run, change, failed_round, cause):
    change_json(run / "summary.json", change)
    assert any(
        (each["tier"], each["round"]) == failed_round and cause in each["reason"] for each in failures(run)
    )


def test_the_audit_says_what_a_changed_summary_gets_past_it(run):
    change_json(run / "summary.json", lambda s: s["estimator"].update(rmse_mg_dl=0.1))
    (limit,) = (each for each in passed_audit(run)["limits"] if each.startswith("Not proven"))
    assert "quality figures" in limit and "timings" in limit


def test_every_real_sharing_of_a_pool_passes(unclaimed_run):
    summary, generator = Summary.load(RunFolder(unclaimed_run)), random.Random(0)
    for size in range(2, 65):
        cover = anonymity(generator.choices(range(3), [generator.random() for _ in range(3)], k=size))
        pool = summary.rewards.pools[0].model_copy(update=asdict(cover))
        rewards = summary.rewards.model_copy(update={"pools": (pool,)})
        assert list(check_figures(summary.model_copy(update={"rewards": rewards}))) == []


def test_a_round_that_only_the_chain_has_is_named(run):
    record = Record(bytes.fromhex(summary_of(run)["run_id"]), "estimator", 9, b"m" * 32, b"r" * 32)
    with locked_session(run, ChainAccess()) as session:
        Registry(session.chain, session.deployment).record(session.provider(), record)
    assert ("estimator", 9) in failed_rounds(run)


@pytest.mark.parametrize(
    "change",
    [
        lambda d: d.update(first_block=5),
        lambda d: d.update(provider=d["contracts"]["RewardPools"]),
        lambda d: d["contracts"].update(RoundRegistry=d["contracts"]["RewardPools"]),
    ],
)
def test_the_deployment_is_not_believed(run, change):
    change_json(run / "public/deployment.json", change)
    assert failures(run)[0]["check"] == "code"


def test_a_changed_record_in_the_chain_file_is_named(run):
    path = run / "public/chain.jsonl"
    change_byte(path, path.read_text().index(summary_of(run)["rounds"][1]["model_sha256"]))
    assert [(each["check"], each["tier"], each["round"]) for each in failures(run)[:2]] == [
        ("chain", None, None),
        ("rounds", "classifier", 1),
    ]


def test_any_changed_byte_of_the_chain_file_fails(run):
    path, generator = run / "public/chain.jsonl", random.Random(0)
    content = path.read_bytes()
    report_content = content.rindex(b"a", 0, content.rindex(b'"hash"'))
    changes = [(0, 1), (15, 1), (content.index(b"}") - 1, 1), (report_content, 32), (-1, 1), (-1, 42)]
    for offset, mask in changes + [(generator.randrange(len(content)), 1 << bit) for bit in range(8)]:
        path.write_bytes(content)
        change_byte(path, offset, mask)
        assert failures(run)[0]["check"] == "chain", (offset, mask)


def test_a_missing_chain_fails(run):
    (run / "public/chain.jsonl").unlink()
    assert "Cannot read" in failures(run)[0]["reason"]


@pytest.mark.slow
def test_a_provider_that_records_another_mean_is_caught_by_its_evidence(tmp_path, monkeypatch):
    with monkeypatch.context() as cheating:
        cheating.setattr(aggregation, "aggregate", lambda _, updates, __: updates[0].weights)
        small_run(tmp_path / "run", "--rounds", 1, "--clients", 2, "--no-claim")
    assert [(each["check"], each["tier"]) for each in failures(tmp_path / "run")] == [
        ("evidence", tier) for tier in network.Tier
    ]
    assert passed_audit(public_part(tmp_path / "run", tmp_path))


def test_each_claim_goes_to_the_reference_verifier(finished_run, monkeypatch):
    monkeypatch.setattr(triptych_reference, "verify", lambda *_: False)
    assert [each["check"] for each in failures(finished_run)] == ["signatures"] * 16


def test_a_claim_through_another_contract_is_told_and_spoils_nothing(finished_run, monkeypatch):
    monkeypatch.setattr(RewardPools, "signature_of", lambda *_: None)
    assert sum("another contract" in limit for limit in passed_audit(finished_run)["limits"]) == 16


def test_a_contract_short_of_ether_fails(run, monkeypatch):
    monkeypatch.setattr(Chain, "balance_wei", lambda *_: 1)
    assert [each["check"] for each in failures(run)] == ["funds"]


def test_what_is_no_run_is_bad_input(tmp_path):
    assert "not a finished run" in isletguard("audit", tmp_path).refusal()
