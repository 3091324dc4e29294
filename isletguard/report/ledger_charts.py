"""Draws what the ledger costs in gas."""

from collections.abc import Sequence
from functools import lru_cache

from isletguard.display.chart import BLUE, GREY, ORANGE, Chart, drawing
from isletguard.ledger.chain.gas import PAPER_GAS, SEMAPHORE_GAS, TORNADO_GAS, by_operation
from isletguard.ledger.ring_gas import RingGas
from isletguard.report.gas_tables import OTHERS_NOTE, SHIPPED_NOTE
from isletguard.report.run_tables import receipts
from isletguard.run.summary import Summary


def gas_by_operation(summary: Summary) -> Chart:
    """Draw each operation's mean gas, and its total over the run."""
    chart = Chart("Gas by operation, from the receipts.")
    rows = by_operation(receipts(summary))[::-1]
    totals: dict[str, list[float]] = {
        "Mean of one transaction": [row.mean_gas for row in rows],
        "Whole run": [row.total_gas for row in rows],
    }
    with drawing(chart, 2.2) as figure:
        for axes, (title, gas) in zip(figure.subplots(1, 2, sharey=True), totals.items(), strict=True):
            axes.bar_label(
                axes.barh([row.operation for row in rows], gas, color=BLUE), fmt="{:,.0f}", padding=3
            )
            axes.set(title=title, xticks=[], xlim=(0, 1.25 * max(gas)))
            axes.spines.bottom.set_visible(False)
    return chart


def gas_by_ring_size(rings: Sequence[RingGas]) -> Chart:
    """Draw a claim's mean gas against its ring size, beside published figures."""
    return _ring_chart(tuple(ring.ring_size for ring in rings), tuple(ring.claims.mean_gas for ring in rings))


@lru_cache(maxsize=1)
def _ring_chart(sizes: tuple[int, ...], mean_gas: tuple[float, ...]) -> Chart:
    """Draw it once for all reports that a process writes."""
    chart = Chart(f"Mean gas of a claim by the size of its ring. {SHIPPED_NOTE} {OTHERS_NOTE}")
    with drawing(chart, 2.8) as figure:
        axes = figure.subplots()
        axes.plot(sizes, mean_gas, "o-", color=BLUE, label="A claim")
        axes.axhline(TORNADO_GAS, color=ORANGE, linestyle="-.", label="Tornado, a withdrawal")
        axes.axhline(SEMAPHORE_GAS, color=ORANGE, linestyle="--", label="Semaphore, without payout")
        axes.axhline(PAPER_GAS["PET1"][1], color=GREY, linestyle=":", label="PET1 of the paper's Table VIII")
        axes.set_xscale("log", base=2)
        axes.set_xticks(sizes, list(map(str, sizes)))
        axes.set(xlabel="Ring size", ylabel="Gas", ylim=(0, 1.1 * TORNADO_GAS))
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return chart
