"""Names and describes the built-in attacks in plain words, for charts and pages."""

from collections.abc import Iterable

from isletguard.display.table import Table

# By the name in commands and JSON: a chart's label, and what the attacker does.
_ATTACKS = {
    "bias_up": ("Readings raised", "A constant is added to each glucose reading."),
    "bias_down": ("Readings lowered", "A constant is subtracted from each glucose reading."),
    "drift_up": ("Slow drift upward", "The readings move gradually above the true glucose."),
    "drift_down": ("Slow drift downward", "The readings move gradually below the true glucose."),
    "held": ("Readings held", "The readings stay at their last level, with normal sensor noise."),
    "replay": ("Readings replayed", "An earlier stretch of readings is played again."),
    "spikes": ("Spikes in readings", "About one reading in eight jumps up or down."),
    "dropped": ("Readings dropped", "Some readings never reach the controller."),
    "overdose": ("Overdose", "The pump delivers too much basal (background) insulin, and reports it."),
    "underdelivery": ("Under-delivery", "The pump delivers too little basal insulin, and reports it."),
    "stop": ("Pump stopped", "The pump delivers no insulin, and reports it."),
    "overdose_concealed": ("Concealed overdose", "The pump overdoses, but reports the commanded dose."),
    "underdelivery_concealed": (
        "Concealed under-delivery",
        "The pump delivers too little, but reports the commanded dose.",
    ),
    "stop_concealed": ("Concealed pump stop", "The pump delivers nothing, but reports the commanded dose."),
    "false_bolus": ("False bolus", "The pump gives a single large dose that nobody asked for."),
    "false_meal": ("False meal", "The controller doses for a meal that is never eaten."),
    "delayed": ("Readings delayed", "The readings reach the controller late."),
    "reckless": ("Reckless attacker", "The pump breaks the dosing rules at every reading."),
    "random": ("Random attacker", "The pump breaks the dosing rules at random readings."),
    "insidious": ("Insidious attacker", "The pump breaks the dosing rules at extreme glucose only."),
    "nocturnal": ("Nocturnal attacker", "The pump breaks the dosing rules at extreme glucose at night."),
    # Injected into records.
    "sudden_bias": ("Sudden bias", "A constant is suddenly added to the readings, or subtracted."),
    "ramped_bias": ("Gradual bias", "A constant is added or subtracted, building up over an hour."),
    "exact_held": ("Held exactly", "One reading is repeated unchanged."),
    "noisy_held": ("Held, with noise", "One reading is repeated, with simulated sensor noise."),
    "exact_replay": ("Replayed exactly", "The readings of the day before are played again."),
    "noisy_replay": ("Replayed, with noise", "Earlier readings are played again, with simulated noise."),
    # The six values that the paper's attack alters.
    "glucose": ("Glucose reading", "One glucose reading is changed by 10 to 50%."),
    "dose": ("Insulin dose", "One reported dose is changed by 10 to 50%."),
    "reservoir": ("Reservoir level", "One reported level of the pump's insulin is changed by 10 to 50%."),
    "sensor_delay": ("Delay of a reading", "The delay of one sensor message is changed by 10 to 50%."),
    "command_delay": ("Delay of a command", "The delay of one command is changed by 10 to 50%."),
    "status_delay": ("Delay of a pump status", "The delay of one status message is changed by 10 to 50%."),
}
_GROUPS = {
    "sensor": "All sensor attacks",
    "reported": "All reported pump attacks",
    "concealed": "All concealed pump attacks",
    "command": "All attacks on messages",
    "crude": "All crude forgeries",
    "careful": "All careful forgeries",
}


def attack_label(name: str) -> str:
    """Return a built-in attack's label. Any other name is its own label."""
    return _ATTACKS[name][0] if name in _ATTACKS else name


def group_label(name: str) -> str:
    """Return the label of a group of attacks."""
    return _GROUPS.get(name, f"All {name} attacks")


def attack_descriptions(names: Iterable[str]) -> list[Table]:
    """Tabulate what the built-in attacks among these do. The list is empty if there are none."""
    rows = [(*_ATTACKS[name], name) for name in names if name in _ATTACKS]
    header = ("Attack", "What happens", "Name in commands and JSON")
    return [Table("What each attack does", header, rows)] if rows else []
