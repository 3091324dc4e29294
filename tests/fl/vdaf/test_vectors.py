"""The test vectors of draft-irtf-cfrg-vdaf."""

import json

import pytest

from isletguard.fl.vdaf.circuits import Histogram, SumVec
from isletguard.fl.vdaf.errors import InvalidReportError
from isletguard.fl.vdaf.field import FIELD64, FIELD128
from isletguard.fl.vdaf.prio3 import AlgorithmId, Prio3
from isletguard.fl.vdaf.xof import Xof

NAMES = [
    "Prio3Histogram_0",
    "Prio3Histogram_1",
    "Prio3Histogram_bad_helper_jr_blind",
    "Prio3Histogram_bad_leader_jr_blind",
    "Prio3Histogram_bad_public_share",
    "Prio3Histogram_bad_verifier_message",
    "Prio3SumVecWithMultiproof_0",
    "Prio3SumVec_0",
]


def load(shared, name):
    return json.loads((shared / "vectors" / "vdaf" / f"{name}.json").read_text())


def vdaf_of(name, vector):
    length, chunk, shares = vector["length"], vector["chunk_length"], vector["shares"]
    if "Histogram" in name:
        return Prio3(AlgorithmId.HISTOGRAM, Histogram(FIELD128, length, chunk), 1, shares)
    maxima = [vector["max_measurement"]] * length
    if "Multiproof" in name:
        return Prio3(AlgorithmId.SUM_VEC_MULTIPROOF, SumVec(FIELD64, maxima, chunk), 3, shares)
    return Prio3(AlgorithmId.SUM_VEC, SumVec(FIELD128, maxima, chunk), 1, shares)


def test_xof(shared):
    vector = load(shared, "XofTurboShake128")
    arguments = [bytes.fromhex(vector[key]) for key in ("seed", "dst", "binder")]
    assert Xof(*arguments).next().hex() == vector["derived_seed"]
    expanded = Xof(*arguments).next_vec(FIELD128, vector["length"])
    assert FIELD128.encode(expanded).hex() == vector["expanded_vec_field128"]


@pytest.mark.parametrize("name", NAMES)
def test_prio3(shared, name):
    vector = load(shared, name)
    vdaf, raw = vdaf_of(name, vector), bytes.fromhex
    field, ctx, states, outputs = vdaf.field, raw(vector["ctx"]), {}, {}

    def perform(operation, report_index=0, aggregator_id=0, **_):
        report, key = vector["reports"][report_index], (report_index, aggregator_id)
        nonce = raw(report["nonce"])
        match operation:
            case "shard":
                public, shares, _ = vdaf.shard(ctx, report["measurement"], nonce, raw(report["rand"]))
                assert public.hex() == report["public_share"]
                assert [share.hex() for share in shares] == report["input_shares"]
            case "verify_init":
                shares = raw(report["public_share"]), raw(report["input_shares"][aggregator_id])
                states[key], share = vdaf.verify_init(
                    raw(vector["verify_key"]), ctx, aggregator_id, nonce, *shares
                )
                assert share.hex() == report["verifier_shares"][0][aggregator_id]
            case "verifier_shares_to_message":
                message = vdaf.verifier_shares_to_message(ctx, [*map(raw, report["verifier_shares"][0])])
                assert message.hex() == report["verifier_messages"][0]
            case "verify_next":
                outputs[key] = vdaf.verify_next(states[key], raw(report["verifier_messages"][0])).values
                assert field.encode(outputs[key]).hex() == report["out_shares"][aggregator_id]
            case "aggregate":
                total = field.sum([outputs[index, aggregator_id] for index in range(len(vector["reports"]))])
                assert field.encode(total).hex() == vector["agg_shares"][aggregator_id]
            case _:
                assert operation == "unshard"
                shares = [field.decode(raw(share), vdaf.output_length) for share in vector["agg_shares"]]
                assert vdaf.unshard(shares) == vector["agg_result"]

    assert all(step["success"] for step in vector["operations"]) == ("bad" not in name)
    for step in vector["operations"]:
        if step["success"]:
            perform(**step)
        else:
            with pytest.raises(InvalidReportError):
                perform(**step)
