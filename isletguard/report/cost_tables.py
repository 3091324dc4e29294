"""Prices a deployment and a run, at a gas price and a currency rate that the user gives."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from isletguard.core.errors import InputError
from isletguard.display.table import Table, counted, ether
from isletguard.ledger.chain.gas import PAPER_GAS_PRICE_WEI, Receipt
from isletguard.onchain.projection import DEPLOYMENT_GAS, project
from isletguard.report.run_tables import receipts
from isletguard.run.settings import Settings
from isletguard.run.summary import Summary

_MAX_GWEI, _MAX_RATE = 10**6, 10**12
_OPERATIONS = {
    "deployment": ("deploy",),
    "records": ("record_round",),
    "funding": ("commit_pay", "fund_pool"),
    "claims": ("claim",),
    "refunds": ("refund",),
}
_LABELS = {
    "deployment": "Deployment, once for all runs",
    "records": "Records of the rounds",
    "funding": "Committing and funding the rewards",
    "claims": "Claims",
    "refunds": "Refunds",
    "run": "The run's total",
    "total": "Deployment and run",
    "rewards": "Rewards themselves",
}
_REWARDS_NOTE = "A separate relayer pays for the claims, and takes its fees out of the rewards."


@dataclass(frozen=True)
class Prices:
    """The price of gas in gwei, and that of one ether in a currency. IsletGuard looks neither up."""

    gas_price: float | None = None
    rate: float | None = None
    currency: str | None = None

    def __post_init__(self) -> None:
        if self.gas_price is not None and not 0 <= self.gas_price <= _MAX_GWEI:
            raise InputError(
                f"`gas_price=` is in gwei, from 0 to {_MAX_GWEI:,}, and cannot be {self.gas_price:g}"
            )
        if self.rate is not None and not 0 < self.rate <= _MAX_RATE:
            raise InputError(f"`rate=` is the price of one ether, such as 2500, and cannot be {self.rate:g}")
        if self.currency is not None and self.rate is None:
            raise InputError("`currency=` needs `rate=`, the price of one ether in it")

    def gas_price_wei(self, default_wei: int) -> int:
        return default_wei if self.gas_price is None else round(self.gas_price * 10**9)

    def in_currency(self, amount_wei: int) -> float | None:
        return None if self.rate is None else amount_wei * self.rate / 10**18


@dataclass(frozen=True)
class CostRow:
    """What one part costs. The rewards themselves take no gas."""

    item: str
    gas: int | None
    wei: int


@dataclass(frozen=True)
class Costs:
    """What a deployment or a run costs, by its parts."""

    title: str
    rows: Sequence[CostRow]
    prices: Prices
    note: str
    basis: dict[str, Any]
    """What the figures assume, for JSON."""

    def table(self) -> Table:
        """Tabulate the costs, with a column for the currency if there is a rate."""
        header, rate = ["Part", "Gas", "Ether"], self.prices.rate
        rows = [
            [_LABELS[row.item], "" if row.gas is None else f"{row.gas:,}", ether(row.wei)]
            for row in self.rows
        ]
        if rate is not None:
            header.append(f"{self.prices.currency or 'Money'}, at {rate:,.10g} an ether")
            for cells, row in zip(rows, self.rows, strict=True):
                cells.append(_money(row.wei * rate / 10**18))
        return Table(self.title, header, rows, self.note)

    def fields(self) -> dict[str, Any]:
        """Return the costs for JSON, each part under its name."""
        parts = {
            row.item: {"gas": row.gas, "ether": row.wei / 10**18, "money": self.prices.in_currency(row.wei)}
            for row in self.rows
        }
        return self.basis | {"rate": self.prices.rate, "currency": self.prices.currency} | parts


def projected_settings(
    clients: int | None, rounds: int | None, pool_size: int | None, like: Settings | None = None
) -> Settings:
    """Return the settings to project: those given, and else those of the run `like`, or the defaults.

    With another number of devices, the pool size is the one that `run` would choose.
    """
    base = like or Settings()
    if pool_size is None and like and clients in (None, like.clients):
        pool_size = like.rewards.pool_size
    fields = {
        "clients": base.clients if clients is None else clients,
        "rounds": base.rounds if rounds is None else rounds,
        "reward": base.reward,
        "rewards": {"note_ether": base.rewards.note_ether}
        | ({} if pool_size is None else {"pool_size": pool_size}),
    }
    try:
        return Settings.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        if (name := fault["loc"][-1]) == "rewards":
            raise InputError(fault["msg"].removeprefix("Value error, ")) from None
        raise InputError(f"`{name}=` cannot be {fault['input']}: {fault['msg'].lower()}") from None


def projected_costs(
    settings: Settings, prices: Prices, default_price_wei: int = PAPER_GAS_PRICE_WEI
) -> Costs:
    """Price a run that has not been made, and a deployment for it."""
    gas, price_wei = project(settings), prices.gas_price_wei(default_price_wei)
    parts = {
        "deployment": gas.deployment_gas,
        "records": gas.records_gas,
        "funding": gas.funding_gas,
        "claims": gas.claims_gas,
    }
    rows = [CostRow(item, each, each * price_wei) for item, each in parts.items()]
    rounds = f"{counted(gas.rounds, 'round')} a tier"
    note = (
        f"At {_gwei(price_wei)}, with {gas.notes:,} notes in pools of {gas.pool_size}, each claimed whole. "
        f"{_REWARDS_NOTE} That is {gas.run_gas / gas.updates:,.0f} gas for each update at {rounds}, "
        "deployment aside; it falls with more rounds. Chains that price gas otherwise than Ethereum from "
        "Berlin to Osaka will differ."
    )
    basis = {"clients": gas.clients, "rounds": gas.rounds, "pool_size": gas.pool_size, "notes": gas.notes}
    title = f"Projected cost for {counted(gas.clients, 'device')} and {rounds}"
    return Costs(title, _with_totals(rows, gas.rewards_wei), prices, note, basis | _price(price_wei))


def run_costs(summary: Summary, prices: Prices) -> Costs:
    """Price a run from its receipts: as they were paid, unless there is a gas price."""
    sent, complete = receipts(summary), summary.rewards.are_claimed
    rows = [
        _row(item, own, prices)
        for item, operations in _OPERATIONS.items()
        if (own := [each for each in sent if each.operation in operations])
    ]
    notes = [_priced_how(prices), _REWARDS_NOTE]
    if not summary.ledger.deployed_by_run:
        price_wei = prices.gas_price_wei(sent[0].gas_price_wei if sent else PAPER_GAS_PRICE_WEI)
        rows.insert(0, CostRow("deployment", DEPLOYMENT_GAS, DEPLOYMENT_GAS * price_wei))
        notes.append("The run shares a deployment, so that row is a projection.")
    if not complete:
        notes.append("Not all notes are claimed, and the totals lack those claims.")
    basis = {"complete": complete, "deployment_is_projected": not summary.ledger.deployed_by_run}
    rewards_wei = int(summary.rewards.funded_wei) - int(summary.rewards.refunded_wei)
    title = "What this run cost" if complete else "What this run has cost so far"
    return Costs(title, _with_totals(rows, rewards_wei), prices, " ".join(notes), basis | _given(prices))


def deployment_costs(sent: Iterable[Receipt], prices: Prices) -> Costs:
    """Price a deployment from its receipts: as they were paid, unless there is a gas price."""
    rows = [_row("deployment", list(sent), prices)]
    return Costs("What this deployment cost", rows, prices, _priced_how(prices), _given(prices))


def _row(item: str, sent: Sequence[Receipt], prices: Prices) -> CostRow:
    wei = sum(each.gas_used * prices.gas_price_wei(each.gas_price_wei) for each in sent)
    return CostRow(item, sum(each.gas_used for each in sent), wei)


def _with_totals(rows: Sequence[CostRow], rewards_wei: int) -> list[CostRow]:
    """Add the sums to rows of which the first is the deployment's."""
    sums = (
        CostRow(item, sum(row.gas or 0 for row in parts), sum(row.wei for row in parts))
        for item, parts in (("run", rows[1:]), ("total", rows))
    )
    return [*rows, *sums, CostRow("rewards", None, rewards_wei)]


def _priced_how(prices: Prices) -> str:
    return "At the gas prices paid." if prices.gas_price is None else f"At {_gwei(prices.gas_price_wei(0))}."


def _given(prices: Prices) -> dict[str, Any]:
    return {"gas_price_gwei": prices.gas_price}


def _price(price_wei: int) -> dict[str, Any]:
    return {"gas_price_gwei": price_wei / 10**9}


def _gwei(price_wei: int) -> str:
    return f"{price_wei / 10**9:,.6g} gwei"


def _money(amount: float) -> str:
    """Format an amount with two decimals, or with as many as show two digits of a small one."""
    decimals = max(2, 1 - math.floor(math.log10(amount))) if amount else 2
    return f"{amount:,.{decimals}f}"
