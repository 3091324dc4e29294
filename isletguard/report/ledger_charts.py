"""Charts of what the ledger costs."""

from isletguard.report.drawing import BLUE, Chart, drawing
from isletguard.summary import Summary
from isletguard.tables import receipts
from ledger.gas import by_operation


def gas_by_operation(summary: Summary) -> Chart:
    chart = Chart("Gas by operation, from the receipts.")
    rows = by_operation(receipts(summary))[::-1]
    totals: dict[str, list[float]] = {
        "Mean of one transaction": [row.mean_gas for row in rows],
        "Whole run": [r.total_gas for r in rows],
    }
    with drawing(chart, 2.2) as figure:
        for axes, (title, gas) in zip(figure.subplots(1, 2, sharey=True), totals.items(), strict=True):
            axes.bar_label(
                axes.barh([row.operation for row in rows], gas, color=BLUE), fmt="{:,.0f}", padding=3
            )
            axes.set(title=title, xticks=[], xlim=(0, 1.25 * max(gas)))
            axes.spines.bottom.set_visible(False)
    return chart
