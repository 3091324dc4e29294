"""Draws what the ledger costs in gas."""

from collections.abc import Sequence
from functools import lru_cache

from isletguard.display.chart import BLUE, GREY, HALF_IN, ORANGE, Chart, drawing
from isletguard.ledger.chain.gas import PAPER_GAS, SEMAPHORE_GAS, TORNADO_GAS, by_operation
from isletguard.ledger.ring_gas import RingGas
from isletguard.report.run_tables import receipts
from isletguard.run.summary import Summary


def gas_by_operation(summary: Summary) -> Chart:
    """Draw each operation's total gas over the run."""
    chart = Chart("Total gas by operation")
    rows = by_operation(receipts(summary))[::-1]
    totals = [row.total_gas for row in rows]
    with drawing(chart, 0.2 + 0.25 * len(rows), HALF_IN) as figure:
        axes = figure.subplots()
        bars = axes.barh([row.operation for row in rows], totals, 0.7, color=BLUE)
        axes.bar_label(bars, fmt="{:,.0f}", padding=3)
        axes.set(xticks=[], xlim=(0, 1.45 * max(totals)))
        axes.tick_params(length=0)
        axes.spines.bottom.set_visible(False)
    return chart


def gas_by_ring_size(rings: Sequence[RingGas]) -> Chart:
    """Draw a claim's mean gas against its ring size, beside published figures."""
    return _ring_chart(tuple(ring.ring_size for ring in rings), tuple(ring.claims.mean_gas for ring in rings))


@lru_cache(maxsize=1)
def _ring_chart(sizes: tuple[int, ...], mean_gas: tuple[float, ...]) -> Chart:
    """Draw it once for all reports that a process writes."""
    chart = Chart(
        "Gas of a claim by the size of its ring",
        "The curve is not from this run. It was measured with the same contract, and comes with IsletGuard.",
    )
    with drawing(chart, 3.4, HALF_IN) as figure:
        axes = figure.subplots()
        axes.plot(sizes, mean_gas, "o-", color=BLUE, label="IsletGuard, a claim in a batch")
        axes.axhline(TORNADO_GAS, color=ORANGE, linestyle="-.", label="Tornado, a withdrawal")
        axes.axhline(SEMAPHORE_GAS, color=ORANGE, linestyle="--", label="Semaphore, without payout")
        axes.axhline(
            PAPER_GAS["PET1"][1], color=GREY, linestyle=":", label="The paper, a patient's transaction (PET1)"
        )
        axes.set_xscale("log", base=2)
        axes.set_xticks(sizes, list(map(str, sizes)))
        axes.set(xlabel="Ring size", ylabel="Gas", ylim=(0, 1.1 * TORNADO_GAS))
        axes.yaxis.set_major_formatter("{x:,.0f}")
        figure.legend(loc="outside lower center")
    return chart
