"""Formats the findings of `isletguard threats` as tables of text."""

from collections.abc import Sequence
from dataclasses import replace

from isletguard.analyses.threats.results import (
    Bound,
    FoundAttack,
    GoalCounts,
    GoalVerdict,
    GuardedThreats,
    LoopThreats,
    Threats,
)
from isletguard.core.signals import STEP_MIN
from isletguard.display.table import Table

MODELS = {"tree": "Decision tree", "logistic": "Logistic regression", "network": "ReLU network"}
_ANOMALY_MODELS = {"dbscan": "DBSCAN", "kmeans": "k-means"}
_UNDECIDED = {"timeout": "the solver ran out of time", "rounding": "an attack fails only by rounding"}
_ACCEPTED = "Hulls accept"
_MAX_LINES = 15


def threat_tables(result: Threats | LoopThreats) -> list[Table]:
    """Return the tables of either kind of result, leaving out the formal analysis's empty ones."""
    if isinstance(result, LoopThreats):
        return loop_tables(result)
    tables = [
        models_table(result),
        verdicts_table(result),
        attacks_table(result),
        resiliency_table(result),
        grid_table(result),
        sensors_table(result),
        protection_table(result),
        comparison_table(result),
    ]
    return [table for table in tables if table.rows]


def models_table(result: Threats) -> Table:
    """Tabulate how well the fitted models do on held-out rows."""
    rows = [
        (
            each.name,
            f"{each.rows:,}",
            f"{each.held_out_rows:,}",
            f"{each.accepted_share:.1%}",
            f"{each.others_accepted_share:.1%}",
        )
        for each in result.labels
    ]
    note = (
        f"Of held-out rows the model decides {result.accuracy:.1%} rightly (the commonest label: "
        f"{result.majority_accuracy:.1%}), and the hulls accept {result.accepted_share:.1%}. {result.scope} "
        f'Below, "{_ACCEPTED}" is of the target\'s held-out rows: the lower it is, the less a proof says.'
    )
    title = f"{MODELS[result.model]} with {_ANOMALY_MODELS[result.anomaly_model]} hulls"
    return Table(title, ("Label", "Rows", "Held out", f"{_ACCEPTED}: its own", "other labels'"), rows, note)


def _verdict(verdict: GoalVerdict) -> str:
    if verdict.status in _UNDECIDED:
        return f"undecided: {_UNDECIDED[verdict.status]}"
    return "attack found" if verdict.status == "attack" else "none exists"


def verdicts_table(result: Threats) -> Table:
    """Tabulate the goals' verdicts. Rows with the same labels and verdict share a line."""
    groups: dict[tuple[str, ...], list[int]] = {}
    for each in result.verdicts:
        groups.setdefault(
            (each.source, each.target, _verdict(each), f"{each.accepted_share:.1%}"), []
        ).append(each.row)
    rows = [
        (*key[:3], f"row {rows[0]}" if len(rows) == 1 else f"{len(rows):,} rows", key[3])
        for key, rows in sorted(groups.items())
    ]
    attacker = result.attacker
    title = (
        f"Verdicts: up to {attacker.max_sensors} of {len(attacker.reachable)} reachable sensors, "
        f"each changed by up to {limit(attacker.max_change)}"
    )
    return Table(title, ("Decision", "Target", "Verdict", "For", _ACCEPTED), rows)


def attacks_table(result: Threats) -> Table:
    """Tabulate the smallest attack for each pair of labels."""
    firsts: dict[tuple[str, str], FoundAttack] = {}
    for attack in result.attacks:
        firsts.setdefault((attack.source, attack.target), attack)
    shown, rows = list(firsts.values())[:_MAX_LINES], []
    for attack in shown:
        lead = (f"{attack.row}{'' if attack.minimal else ' *'}", attack.source, attack.target)
        for index, name in enumerate(attack.sensors):
            true, forged = attack.true_values[name], attack.values[name]
            change = f"{(forged - true) / abs(true):+.2%}"
            accepted = "" if index else f"{attack.accepted_share:.1%}"
            rows.append(
                (*(("",) * 3 if index else lead), name, _exact(true), _exact(forged), change, accepted)
            )
    note = "Each was replayed through the fitted models with these very values."
    if len(shown) < len(result.attacks):
        note += f" These are the smallest by pair of labels; --json lists all {len(result.attacks):,}."
    if not all(attack.minimal for attack in shown):
        note += " * A smaller one may exist."
    header = ("Row", "Decision", "Target", "Sensor", "True", "Forged", "Change", _ACCEPTED)
    return Table("Attacks with the fewest sensors, then the smallest change", header, rows, note)


def resilience(bound: Bound | None) -> str:
    """Format a bound as the k of k-resiliency, or as the range that is left open."""
    if bound is None:
        return ""
    if bound.status == "none":
        return "no attack"
    if bound.attack_sensors is None:
        return f"undecided past {bound.safe_sensors}"
    if bound.attack_sensors - 1 > bound.safe_sensors:
        return f"{bound.safe_sensors} to {bound.attack_sensors - 1}"
    return str(bound.safe_sensors)


def resiliency_table(result: Threats) -> Table:
    """Tabulate the k-resiliency of each pair of labels."""
    general = any(each.of_any_reading for each in result.resiliency)
    rows = [
        (
            each.source,
            "any wrong label" if each.target is None else each.target,
            f"{each.rows:,}",
            resilience(each.of_rows),
            *([resilience(each.of_any_reading)] if general else []),
            f"{each.accepted_share:.1%}",
        )
        for each in result.resiliency
    ]
    note = "k-resilient: proved that altering k sensors is not enough. At 0, one is."
    if general:
        note += " Any reading is every one that the models would pass with that decision, in the data or not."
    any_reading = ["k for any reading"] if general else []
    header = ("Decision", "Target", "Rows", "k for these rows", *any_reading, _ACCEPTED)
    return Table("Resiliency", header, rows, note)


def _at_least(proved: int, undecided: int) -> str:
    return f"{proved:,}" + (f" (+{undecided:,}?)" if undecided else "")


def _attacks(count: GoalCounts) -> str:
    return _at_least(count.attacks, count.undecided)


def _goals_note(counts: Sequence[GoalCounts]) -> str:
    if not counts:
        return ""
    note = f"Goals, each a row and a target: {counts[0].attacks + counts[0].none + counts[0].undecided:,}."
    return note + (" (+N?) are undecided." if any(each.undecided for each in counts) else "")


def grid_table(result: Threats) -> Table:
    """Tabulate the goals reached, by number of sensors and limit on change."""
    changes = sorted({cell.max_change for cell in result.grid})
    rows = [
        (str(sensors), *(_attacks(cell) for cell in result.grid if cell.max_sensors == sensors))
        for sensors in sorted({cell.max_sensors for cell in result.grid if result.attacks})
    ]
    header = ("Most sensors", *(f"Up to {limit(change)}" for change in changes))
    return Table("Goals reached, by the attacker's means", header, rows, _goals_note(result.grid))


def sensors_table(result: Threats) -> Table:
    """Tabulate how often each sensor is used and needed."""
    rows = [
        (each.name, f"{each.used:,}", _at_least(each.needed, each.undecided))
        for each in result.sensor_use
        if each.used
    ]
    note = (
        "Needed: proved that the goal is out of reach without this sensor. No smallest attack uses another."
    )
    return Table("Sensors", ("Sensor", "In smallest attacks", "Needed"), rows, note)


def protection_table(result: Threats) -> Table:
    """Tabulate the goals still reached as each sensor is protected."""
    rows = [(f"{index}. {each.sensor}", _attacks(each)) for index, each in enumerate(result.protection, 1)]
    note = f"With none protected: {len(result.attacks):,}. The order is greedy; each count is solved for."
    return Table("Protect these first", ("Sensor, with those above it", "Goals still reached"), rows, note)


def comparison_table(result: Threats) -> Table:
    """Tabulate the attacks and proofs for each decision model."""
    rows = [
        (
            MODELS[each.model],
            f"{each.accuracy:.1%}",
            *(f"{count:,}" for count in (each.attacks, each.one_sensor_attacks, each.none, each.undecided)),
        )
        for each in result.comparison
    ]
    header = ("Model", "Accuracy", "Attacks found", "with one sensor", "None exists", "Undecided")
    note = "Behind the same hulls, for the goals whose row all three decide alike."
    return Table("Decision models compared", header, rows, note)


def loop_tables(result: LoopThreats) -> list[Table]:
    """Tabulate the lowest and the highest glucose that each patient reached unnoticed."""
    header = (
        "Patient",
        "Without an attack",
        "With a step or ramp",
        "With the worst attack found",
        "Reached after, min",
        "Flagged after, min",
        "Worst tried, flagged or not",
    )
    tables = []
    for harm, word, worst in (
        ("low", "Lowest", result.lowest_mg_dl),
        ("high", "Highest", result.highest_mg_dl),
    ):
        rows = [
            (
                each.patient,
                *(f"{mg_dl:.0f}" for mg_dl in (each.no_attack_mg_dl, each.plain_mg_dl, each.worst_mg_dl)),
                str((len(each.changes) - 1) * STEP_MIN),
                "never" if each.flagged_after_min is None else str(each.flagged_after_min),
                f"{each.no_detector_mg_dl:.0f}",
            )
            for each in result.attacks
            if each.harm == harm
        ]
        tables.append(Table(f"{word} blood glucose reached unnoticed: {worst:.0f} mg/dL", header, rows))
    note = (
        "Glucose is in mg/dL. These figures come from a search, so they are a lower bound on the harm that "
        f"can go unnoticed. The search tried {result.candidates:,} manipulations of the sensor, of up to "
        f"{limit(result.max_change)} for {result.hours} h, against the {result.design} design in "
        f"{result.conditions} conditions. Without an attack, the detector flags "
        f"{result.attack_free_flagged_share:.2%} of steps."
    )
    return [tables[0], replace(tables[1], note=note), *(_guard_tables(result.guard) if result.guard else ())]


def _guard_tables(result: GuardedThreats) -> list[Table]:
    """Tabulate the worst glucose that a guard leaves for each patient, beside the worst without it."""
    header = (
        "Patient",
        "Without an attack",
        "Attack, no guard",
        "Attack, with the guard",
        "Minutes of hazard",
        "Start of the attack",
        "Prepared attack",
        "First alert after, min",
        "Finger-sticks asked",
    )
    tables = []
    for harm, word, worst, unguarded in (
        ("low", "Lowest", result.lowest_mg_dl, result.no_guard_lowest_mg_dl),
        ("high", "Highest", result.highest_mg_dl, result.no_guard_highest_mg_dl),
    ):
        rows = [
            (
                each.patient,
                *(f"{mg_dl:.0f}" for mg_dl in (each.no_attack_mg_dl, each.no_guard_mg_dl, each.worst_mg_dl)),
                f"{each.hazard_min} ({each.no_guard_hazard_min})",
                f"{each.onset_min // 60 % 24:02}:00",
                "yes" if each.prepared else "no",
                "never" if each.alert_after_min is None else str(each.alert_after_min),
                str(each.checks),
            )
            for each in result.attacks
            if each.harm == harm
        ]
        title = f"{word} blood glucose under the guard: {worst:.0f} mg/dL, and {unguarded:.0f} without it"
        tables.append(Table(title, header, rows))
    note = (
        f"The guard is {' + '.join(result.countermeasures)}, with a simulated person who responds. "
        f"The search tried {result.candidates:,} manipulations against it, on a later day. The figures cover "
        "the attack and four hours more. A hazard is blood glucose below 54 or above 250 mg/dL, and brackets "
        "hold its minutes without a guard. In a prepared attack, the sensor is already off two days earlier, "
        "by as much as finger-sticks tolerate."
    )
    return [tables[0], replace(tables[1], note=note)]


def limit(share: float) -> str:
    """Format a limit on change as a percentage."""
    return f"{100 * share:.4g}%"


def _exact(value: float) -> str:
    return repr(value).removesuffix(".0")
