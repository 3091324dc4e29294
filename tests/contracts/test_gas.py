import json
from dataclasses import replace
from itertools import count, islice
from pathlib import Path

import pytest

from benchmarks.measure_ring_gas import agree
from isletguard.ledger import ring_gas, ring_gas_record
from isletguard.ledger.chain import gas
from isletguard.ledger.chain.accounts import new_account
from isletguard.ledger.crypto import ring
from isletguard.ledger.incidents.encryption import Incident
from isletguard.ledger.incidents.signing import write_report
from isletguard.ledger.registry import Record, countersign
from isletguard.ledger.rewards import costs
from isletguard.ledger.rewards.notes import YEAR_S, RewardTerms
from tests.ledger.world import new_wallet

SNAPSHOT = Path(__file__).with_name("gas_snapshot.json")


def claims_on_a_new_pool(world, size):
    world.run_id, wallet = ring_gas.typical_run_id(world.pools), new_wallet()
    world.pools.fund(world.provider, world.run_id, 0, [wallet.meta_address] * size, RewardTerms(size))
    return wallet.claims(world.pools.history(), world.relayer.address)


@pytest.mark.parametrize(("size", "ceiling"), [(16, 110_000), (64, 130_000)])
def test_each_batch_stays_under_its_ceiling_and_its_fees(world, size, ceiling):
    check_batches(world, size, ceiling)


@pytest.mark.slow
def test_each_batch_of_the_largest_pool_does_too(embedded_world):
    check_batches(embedded_world, 256, 190_000)


def check_batches(world, size, ceiling):
    for batch in world.relayer.split(claims_on_a_new_pool(world, size)):
        receipt = world.relayer.send(batch)
        assert receipt.gas_used <= ceiling * len(batch.claims)
        assert batch.gas_limit <= 6_721_975 and receipt.gas_used * gas.PAPER_GAS_PRICE_WEI < batch.fees_wei


def test_each_record_after_a_runs_first_stays_under_its_ceiling(world):
    rounds = [("estimator", 0), ("estimator", 1), ("classifier", 0), ("classifier", 20), ("detector", 0)]
    first, *others = (
        world.registry.record(world.provider, Record(world.run_id, *each, b"m" * 32, b"r" * 32)).gas_used
        for each in rounds
    )
    assert first <= 50_000 and max(others) <= 35_000


def test_gas_equals_the_snapshot(embedded_world):
    world = embedded_world
    for round_ in (0, 1):
        world.registry.record(world.provider, Record(world.run_id, "estimator", round_, b"m" * 32, b"r" * 32))
    named = {
        f"deploy {name}": r for name, r in zip(world.deployment.contracts, world.deploy_receipts, strict=True)
    }
    for size in (2, 5, 16):
        claims = claims_on_a_new_pool(world, size)
        named[f"fund {size}"] = world.provider.receipts()[-1]
        named[f"one claim of {size}"] = world.relayer.relay(claims[0])
    # Tags that meet in the contract's hash table cost a few dozen gas more, by chance.
    claims, slots = [], set()
    while len(slots) < 2:
        claims = claims_on_a_new_pool(world, 2)
        slots = {claim.signature.image_x // 2 % 4 for claim in claims}
    named["batch of 2"] = world.relayer.send(*world.relayer.split(claims))
    world.fund(16, index=1)
    world.skip(YEAR_S + 1)
    world.pools.refund(world.provider, world.run_id, 1)

    # Members whose first base candidate is a point, since each further one costs gas.
    world.enrol(0)
    scope = world.incidents.epoch().scope
    members = list(
        islice((w for _ in count() if not ring.base_attempt(scope, (w := new_wallet()).member_key)), 8)
    )
    for member in members:
        world.incidents.members.add(world.provider, member.member_key)
    report = write_report(world.incidents, members[0], Incident("kind", "description"))
    named["file_report 8"] = world.incidents.relay(world.relayer.sender, report, world.store.put)
    world.incidents.members.exclude(world.provider, members[0].member_key)
    named |= {r.operation: r for r in world.provider.receipts() if r.operation not in ("deploy", "fund_pool")}
    helper = new_account()
    for round_, name in enumerate(("first countersigned record", "countersigned record")):
        record = Record(b"p" * 16, "estimator", round_, b"m" * 32, b"r" * 32)
        signature = countersign(helper, world.deployment, record)
        named[name] = world.registry.record(world.provider, record, signature)

    # Priced as if no byte of calldata were zero, which takes chance out of the figures.
    measured = {
        name: r.gas_used + 12 * world.chain.transaction(r.hash).data.count(0) for name, r in named.items()
    }
    snapshot = json.dumps({"format": 1, "gas": measured}, indent=1) + "\n"
    assert snapshot == SNAPSHOT.read_text(), f"If the change is meant, {SNAPSHOT.name} becomes:\n{snapshot}"


def test_claim_gas_by_ring_size():
    small, large = ring_gas.measure([2, 4])
    assert (small.ring_size, small.claims.count, large.claims.count) == (2, 2, 4)
    assert (
        large.claims.max_gas
        < small.claims.min_gas
        < small.alone_gas
        < large.alone_gas
        < costs.claim_gas_limit(4)
    )
    assert small.fund_gas < large.fund_gas
    shipped = ring_gas_record.load()
    assert [each.ring_size for each in shipped] == list(ring_gas.RING_SIZES)
    assert agree(shipped[0], small) and agree(shipped[1], large)
    assert not agree(replace(small, fund_gas=small.fund_gas + 2000), small)


def test_gas_by_operation():
    receipts = [
        gas.Receipt(name, "0x", used, 2, 1) for name, used in (("deploy", 900), ("claim", 10), ("claim", 20))
    ]
    assert gas.by_operation(receipts)[1] == gas.OperationGas("claim", 2, 10, 15, 20, 30, 20, 40, 60)
    assert gas.running_gas(receipts) == 30
