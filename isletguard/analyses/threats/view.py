"""Lays out the findings of `isletguard threats`, and defines its `Analysis`."""

from isletguard.analyses.analysis import Analysis
from isletguard.analyses.threats import charts, tables
from isletguard.analyses.threats.results import LoopThreats, Threats
from isletguard.display.page import Part, Section, analysis_page

_SEARCH = (
    "An attacker who knows the detector can shape an attack to pass it. This search forges the glucose "
    "sensor's readings for simulated patients, and looks for the lowest and the highest blood glucose that "
    "it can cause before the detector flags anything. A step changes the readings at once, and a "
    "ramp gradually. A **hazard** is blood glucose below 54 or above 250 mg/dL."
)
_GUARD = (
    "A second search attacks the **guard**, which is the detector together with countermeasures and a "
    "simulated person who responds to alerts. A **finger-stick** is a test of blood glucose with a meter."
)
_FORMAL = (
    "A **decision model** assigns a label to each row. **Hulls** enclose the normal readings of each label, "
    "and a reading outside them raises an alarm. A **goal** is one row and one wrong label, the **target**, "
    "that the attacker wants for it. A solver finds false readings that reach the goal inside the hulls, or "
    "proves that there are none. **Held-out** rows were kept out of fitting."
)


def parts(result: LoopThreats) -> list[Part]:
    """Return the explanation, the tables and the charts of a search in the closed loop."""
    lowest, highest, *guarded = tables.loop_tables(result)
    unnoticed: list[Part] = [_SEARCH, lowest, highest, *charts.loop_charts(result)]
    return [*unnoticed, _GUARD, *guarded] if guarded else unnoticed


def page(result: Threats | LoopThreats) -> str:
    """Return either kind of result as an HTML page of its own."""
    return _loop_page(result) if isinstance(result, LoopThreats) else _formal_page(result)


def _loop_page(result: LoopThreats) -> str:
    return analysis_page(
        "The worst attacks found",
        "This page shows the most harmful attacks on a glucose sensor that a run's detector did not stop.",
        [Section("Results of the search", parts(result))],
    )


def _formal_page(result: Threats) -> str:
    about = (
        "This page shows which false readings change a model's decision without raising an alarm. The data "
        f"have {result.rows:,} rows of {len(result.sensors)} sensors."
    )
    sections = [Section("Models", [_FORMAL, tables.models_table(result)])]
    if result.verdicts:
        sections.append(Section("Verdicts", [tables.verdicts_table(result)]))
    if result.attacks:
        protection = [tables.protection_table(result), tables.sensors_table(result)]
        sections += [
            Section("Attacks", [tables.attacks_table(result), charts.hulls_chart(result)]),
            Section("What the attacker needs", [tables.grid_table(result), charts.grid_chart(result)]),
            Section("What to protect", [*protection, charts.sensors_chart(result)]),
        ]
    if result.resiliency:
        sections.append(
            Section(
                "Resiliency by pair of labels",
                [tables.resiliency_table(result), charts.resiliency_chart(result)],
            )
        )
    if result.comparison:
        sections.append(
            Section("Other models", [tables.comparison_table(result), charts.comparison_chart(result)])
        )
    return analysis_page("Formal threat analysis", " ".join([about, *result.notes]), sections)


ANALYSIS: Analysis[Threats | LoopThreats, LoopThreats] = Analysis(
    name="threats",
    title="The worst attacks found",
    command="threats RUN",
    result_type=LoopThreats,
    tables=tables.threat_tables,
    parts=parts,
    page=page,
)
