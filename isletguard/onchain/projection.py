"""Projects a run's gas from its numbers of devices and rounds, before anything is sent."""

from dataclasses import dataclass

from isletguard.fl.network import Tier
from isletguard.ledger import ring_gas, ring_gas_record
from isletguard.ledger.rewards.allocation import pool_count
from isletguard.run.settings import Settings

# Measured on the embedded chain, and checked against it by the tests.
DEPLOYMENT_GAS = 4_390_000
FIRST_RECORD_GAS, RECORD_GAS = 48_700, 31_600


@dataclass(frozen=True)
class RunGas:
    """The gas of a run's parts, and the ether in its notes."""

    clients: int
    rounds: int
    pool_size: int
    notes: int
    deployment_gas: int
    records_gas: int
    funding_gas: int
    claims_gas: int
    rewards_wei: int
    updates: int

    @property
    def run_gas(self) -> int:
        """All but the deployment, which runs can share."""
        return self.records_gas + self.funding_gas + self.claims_gas


def project(settings: Settings) -> RunGas:
    """Project a run in which every device takes part, and each pool is claimed whole in the fewest batches.

    A pool size that the shipped measurement lacks is measured now.
    """
    size = settings.rewards.pool_size
    shipped = [ring for ring in ring_gas_record.load() if ring.ring_size == size]
    (ring,) = shipped or ring_gas.measure([size])
    pools, trained = pool_count(settings.clients, size), len(Tier) * settings.rounds
    return RunGas(
        clients=settings.clients,
        rounds=settings.rounds,
        pool_size=size,
        notes=pools * size,
        deployment_gas=DEPLOYMENT_GAS,
        # Besides the trained rounds, each tier's initial model and the detector are recorded.
        records_gas=FIRST_RECORD_GAS + (trained + len(Tier)) * RECORD_GAS,
        # The commitments to the terms and to the allocation are two records under an id of their own.
        funding_gas=FIRST_RECORD_GAS + RECORD_GAS + pools * ring.fund_gas,
        claims_gas=pools * ring.claims.total_gas,
        rewards_wei=pools * size * settings.rewards.note_wei,
        updates=trained * settings.policy.asked,
    )
