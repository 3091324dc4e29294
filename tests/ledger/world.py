"""A deployment with its parties, and ways to reach the contracts past the library's own checks."""

import secrets
from contextlib import contextmanager
from pathlib import Path

import pytest
from web3 import HTTPProvider

from isletguard.ledger.chain.accounts import new_account
from isletguard.ledger.chain.artifact import Artifact, artifact
from isletguard.ledger.chain.connection import Chain
from isletguard.ledger.chain.contract import Contract
from isletguard.ledger.chain.deployment import CONTRACTS, Deployment, deploy, new_run_id
from isletguard.ledger.chain.sender import Call, Sender
from isletguard.ledger.crypto.stealth import StealthKeys
from isletguard.ledger.errors import RevertError
from isletguard.ledger.incidents.encryption import ReportKey
from isletguard.ledger.incidents.reports import EPOCH_S, Incidents
from isletguard.ledger.ipfs.store import ContentStore
from isletguard.ledger.registry import Registry
from isletguard.ledger.relay.relayer import Relayer
from isletguard.ledger.rewards.notes import Claim, RewardTerms
from isletguard.ledger.rewards.pools import RewardPools
from isletguard.ledger.rewards.wallet import Wallet
from tests.contracts.verifiers import best_encoding


def new_wallet():
    return Wallet(StealthKeys.generate())


def new_address():
    return new_account().address


def rpc(url, method, *params):
    answer = HTTPProvider(url).make_request(method, list(params))
    assert "error" not in answer, answer
    return answer["result"]


@contextmanager
def refused(name):
    """The contract itself must refuse, with this error."""
    with pytest.raises(RevertError) as caught:
        yield
    assert caught.value.name == name


def deploy_version_1(provider):
    """As 0.2.0 did."""
    calls = (Call("deploy", None, artifact(name, 1).bytecode, 2_000_000) for name in CONTRACTS)
    receipts = list(map(provider.send, calls))
    deployment = Deployment(
        chain_id=provider.chain.chain_id,
        provider=provider.address,
        first_block=receipts[0].block,
        contracts={name: each.contract_address for name, each in zip(CONTRACTS, receipts, strict=True)},
        transactions=tuple(each.hash for each in receipts),
    )
    return deployment, receipts


class World:
    def __init__(self, folder, url=None, chain=None, version=2, account=None):
        self.folder, self.url = folder, url
        self.chain = chain or (Chain.connect(url) if url else Chain.embedded())
        self.provider_account = account or new_account()
        self.provider = Sender(self.chain, self.provider_account, folder / "provider")
        self.deployment, self.deploy_receipts = (deploy_version_1 if version == 1 else deploy)(self.provider)
        self.registry = Registry(self.chain, self.deployment)
        self.pools = RewardPools(self.chain, self.deployment)
        self.incidents = Incidents(self.chain, self.deployment)
        self.relayer = Relayer(self.pools, self.new_sender())
        self.store = ContentStore(folder / "store")
        self.run_id = new_run_id()

    def new_sender(self, account=None):
        """With an empty journal, so that whatever it repeats reaches the contract."""
        return Sender(self.chain, account or new_account(), self.folder / secrets.token_hex(8))

    def skip(self, seconds):
        if self.url:
            rpc(self.url, "evm_increaseTime", seconds)
            rpc(self.url, "evm_mine")
        else:
            self.chain.wait(seconds)

    def next_epoch(self):
        self.skip(EPOCH_S - self.chain.now() % EPOCH_S + 60)

    def fund(self, size=3, index=0, **terms):
        """A pool with one note each for new wallets. Returns the notes, as their owners see them."""
        wallets = [new_wallet() for _ in range(size)]
        payees = [wallet.meta_address for wallet in wallets]
        self.pools.fund(self.provider, self.run_id, index, payees, RewardTerms(pool_size=size, **terms))
        history = self.pools.history()
        return [note for wallet in wallets for note in wallet.scan(history)]

    def enrol(self, count):
        """Members, with the report key published, early in an epoch."""
        self.report_key = ReportKey.load_or_create(self.folder / "report-key.json")
        self.incidents.publish_key(self.provider, self.report_key)
        wallets = [new_wallet() for _ in range(count)]
        for wallet in wallets:
            self.incidents.members.add(self.provider, wallet.member_key)
        self.next_epoch()
        return wallets

    def sign(self, note, recipient):
        return note.pool.sign(note.secret, recipient, self.relayer.address).signature

    def claim(self, pool, recipient, signature, sender=None):
        return self.claim_batch(pool, [Claim(pool.name.id, recipient, signature)], sender)

    def claim_batch(self, pool, claims, sender=None):
        sender = sender or self.relayer.sender
        arguments = claim_arguments(pool, claims, sender.address)
        return self.pools.contract.send(
            sender, "claim", "claim", arguments, gas=2_000_000, intent=secrets.token_bytes()
        )

    def deploy(self, name):
        """One of the tests' own contracts."""
        path = Path(__file__).parents[1] / "contracts" / "artifacts" / f"{name}.json"
        built = Artifact.parse(name, path.read_text())
        receipt = self.new_sender().send(Call("deploy", None, built.bytecode, gas=3_000_000))
        return Contract(self.chain, built, receipt.contract_address)

    def deploy_payee(self):
        return self.deploy("Payee")


def claim_arguments(pool, claims, relayer):
    signed = [(pool.statement(each.recipient, relayer, each.fee_wei), each.signature) for each in claims]
    return pool.name.id, pool.keys, *best_encoding(signed), bytes(32)
