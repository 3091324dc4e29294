import json
from dataclasses import replace
from itertools import count, islice
from pathlib import Path

from benchmarks.measure_ring_gas import agree
from isletguard.ledger import ring_gas, ring_gas_record
from isletguard.ledger.chain import gas
from isletguard.ledger.crypto import ring
from isletguard.ledger.incidents.encryption import Incident
from isletguard.ledger.incidents.signing import write_report
from isletguard.ledger.registry import Record
from isletguard.ledger.rewards.notes import YEAR_S, RewardTerms, claim_gas_limit
from tests.ledger.world import new_wallet

SNAPSHOT = Path(__file__).with_name("gas_snapshot.json")


def claim_all(world, size, index=0):
    return [world.relayer.relay(note.claim(world.relayer.address)) for note in world.fund(size, index)]


def test_a_default_run_stays_under_its_ceilings(world):
    record = world.registry.record(
        world.provider, Record(world.run_id, "classifier", 20, b"m" * 32, b"r" * 32)
    )
    claims = claim_all(world, 16)
    assert record.gas_used <= 50_000
    assert max(claim.gas_used for claim in claims) < gas.SEMAPHORE_GAS
    assert max(claim.gas_used for claim in claims) * gas.PAPER_GAS_PRICE_WEI < RewardTerms().fee_wei
    # Five devices make 200 updates in two tiers of 20 rounds, which take 44 records.
    assert gas.running_gas([*world.provider.receipts(), *[record] * 43, *claims]) / 200 <= 45_000
    assert max(claim.gas_used for claim in claim_all(world, 5, index=1)) <= 185_000


def test_gas_equals_the_snapshot(embedded_world):
    world = embedded_world
    world.registry.record(world.provider, Record(world.run_id, "estimator", 1, b"m" * 32, b"r" * 32))
    named = {
        f"deploy {name}": r for name, r in zip(world.deployment.contracts, world.deploy_receipts, strict=True)
    }
    for size in (2, 5, 16):
        first, *_, last = claim_all(world, size, index=size)
        named |= {
            f"fund {size}": world.provider.receipts()[-1],
            f"first claim {size}": first,
            f"last claim {size}": last,
        }
    world.fund(16)
    world.skip(YEAR_S + 1)
    world.pools.refund(world.provider, world.run_id, 0)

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

    # Priced as if no byte of calldata were zero, which takes chance out of the figures.
    measured = {
        name: r.gas_used + 12 * world.chain.transaction(r.hash).data.count(0) for name, r in named.items()
    }
    snapshot = json.dumps({"format": 1, "gas": measured}, indent=1) + "\n"
    assert snapshot == SNAPSHOT.read_text(), f"If the change is meant, {SNAPSHOT.name} becomes:\n{snapshot}"


def test_claim_gas_by_ring_size():
    small, large = ring_gas.measure([2, 4])
    assert (small.ring_size, small.claims.count, large.claims.count) == (2, 2, 4)
    assert small.claims.max_gas < large.claims.min_gas < large.claims.max_gas < claim_gas_limit(4)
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
