"""Writes the sections of a report that every run has. Each term is explained where it first stands."""

from collections.abc import Mapping
from pathlib import Path

from isletguard.analyses.attack_labels import attack_descriptions
from isletguard.display.page import Details, Part, Section
from isletguard.display.table import counted
from isletguard.ledger import ring_gas_record
from isletguard.report import detection_charts, gas_tables, ledger_charts, record_tables, run_tables
from isletguard.report.training_charts import learning_curves
from isletguard.run.summary import ClassifierSummary, Summary

# Longer tables are folded away.
_MOST_ROWS = 12
_DETECTOR = (
    "The detector watches a glucose sensor and an insulin pump, and judges one **step** every five minutes. "
    "It has two **tiers**, which are small neural networks. The **estimator** forecasts the next glucose "
    "readings. The **classifier** reads the errors of those forecasts and the pump's signals, and **flags** "
    "the steps that look attacked. Flags that lie close together become one **alert**. The detector never "
    "doses insulin."
)
_EPISODES = (
    "An **episode** is one attack, which lasts four hours. It is **caught** if the detector raises a new "
    "alert during it. A **false alert** is one on a day without an attack. A **baseline** is a simpler "
    "method that is tested on the same data; here it sets a fixed threshold on the same errors."
)
_CLASSIFIER_ALONE = (
    " The trained detector adds fixed checks and a personal threshold to its classifier, so the table also "
    "shows the classifier alone."
)
_SINGLE_VALUES = (
    "This run follows the design of Rahmadika et al., the paper that IsletGuard implements. Its attack "
    "alters one value in a step by 10 to 50%. A **baseline** is a simpler method that is tested on the same "
    "data; here it sets a fixed threshold on each error."
)
_SCORES = (
    "**Accuracy** is the share of steps that were classified correctly. **Precision** is the share of "
    "flagged steps that were attacked, and **recall** the share of attacked steps that were flagged. **F1** "
    "is the harmonic mean of precision and recall. The **exported** models are those that a device runs. "
    "They compute with 8-bit integers (int8), whereas training uses floating-point numbers."
)
_REWARD_RULES = {
    "samples": "in proportion to the number of samples on which it trained",
    "equal": "in proportion to the number of its accepted updates",
    "leave-one-out": "by how much worse the model would have been without it",
    "shapley": "by its Shapley value, which is its mean contribution to the model over all orders of joining",
}
_REFUSALS = {
    "malformed": "has the wrong form, or a proof that fails",
    "untrained": "hardly changes the model",
    "free-riding": "shows no sign of training",
    "size": "changes the model far more than the others",
    "direction": "disagrees with the others or with the device's last update",
    "loss": "makes a far worse model than the others",
    "contrary": "works against the others in a tier's first round",
    "reference": "disagrees with the change that reference data give in the first round",
    "barred": "comes from a device that was refused as contrary before",
}
_FORECAST = (
    "**RMSE** is the root mean square error of the estimator's forecast, in milligrams of glucose per "
    "decilitre (mg/dL). Lower is better. One baseline repeats the last reading, and the other is a linear "
    "model fitted on each device."
)


def detection(summary: Summary, example: Path) -> Section:
    """Return the section on the run's own test, with the example trace if the run has one."""
    parts: list[Part] = [_DETECTOR]
    trace = [detection_charts.example_trace(example, summary)] if example.exists() else []
    if (classifier := summary.classifier) is None:
        return Section("Detection of attacks", [*parts, *trace])
    forecast, main = run_tables.quality_tables(summary)
    counts = run_tables.confusion_table(classifier)
    if summary.episodes:
        parts += [_EPISODES + _CLASSIFIER_ALONE * ("classifier" in summary.episodes.baselines), main]
        steps: list[Part] = [_SCORES, run_tables.detection_table(classifier), counts]
    else:
        parts += [_SINGLE_VALUES, _SCORES, main]
        steps = [counts]
    parts += [
        *_by_attack(classifier, summary.episodes is not None),
        *trace,
        Details("Results for single steps", steps),
    ]
    return Section("Detection of attacks", [*parts, Details("The glucose forecast", [_FORECAST, forecast])])


def _by_attack(classifier: ClassifierSummary, lasting: bool) -> list[Part]:
    if not (recalls := classifier.recall_by_attack):
        return []
    return [
        detection_charts.recall_by_attack(recalls, lasting),
        Details("The kinds of attack", attack_descriptions(sorted(recalls))),
    ]


def ledger(summary: Summary) -> Section:
    """Return the section on gas."""
    introduction = (
        "Each **transaction** on the ledger uses gas, and its sender pays for that gas in ether. Training "
        "goes in **rounds**, and the ledger records a hash of each round's model, so that an audit would "
        "notice a model that was changed later. The ledger also holds the rewards."
    )
    if summary.ledger.embedded:
        introduction += (
            " This run used the test chain that is built into IsletGuard. The provider could write such a "
            "chain anew, so it shows only that the run's files agree with each other."
        )
    operations = (
        "The operation `deploy` installs a contract. `commit_pay` fixes the terms of pay, and later the "
        "allocation. `record_round` records one model. `fund_pool` pays in a **pool**, which is a set of "
        "notes. `claim` pays out a batch of notes, and `refund` returns unclaimed notes to the provider."
    )
    rings = (
        "A claim proves that its sender owns one note of a pool, without showing which. The notes among "
        "which it hides are its **ring**. Semaphore and Tornado are other Ethereum systems that hide a user "
        "in a set. The paper is that of Rahmadika et al., which IsletGuard implements. A gwei is a "
        "billionth of an ether."
    )
    others: list[Part] = [
        rings,
        gas_tables.paper_table(),
        ledger_charts.gas_by_ring_size(ring_gas_record.load()),
        gas_tables.OTHERS_NOTE,
    ]
    return Section(
        "Cost of the ledger",
        [
            introduction,
            operations,
            run_tables.gas_table(summary),
            ledger_charts.gas_by_operation(summary),
            Details("Gas beside the paper and other systems", others),
        ],
    )


def rewards(summary: Summary) -> Section:
    """Return the section on who was paid, and on how well a claim hides its sender."""
    rule = _REWARD_RULES.get(str(summary.config.reward), "by a rule of your own")
    pay = (
        f"The run's **reward rule** gives each device notes {rule}. A device's **wallet** finds its notes "
        "on the ledger, checks their number, and signs a **claim** for each. The relayer submits the "
        "claims, pays their gas, and keeps a fee. A **window** is the short period in which it submits a "
        "pool's claims in random order."
    )
    anonymity = (
        "A claim hides among the devices that own notes in its pool. More notes of one device add no "
        "anonymity. The provider's best guess is the device with most notes, and the last column gives the "
        "chance that this guess is right. The relayer sees who hands in each claim, so it must not tell the "
        "provider."
    )
    parts: list[Part] = [pay, run_tables.rewards_table(summary)]
    for table in run_tables.device_tables(summary):
        is_long = len(table.rows) > _MOST_ROWS
        parts.append(Details(f"All {len(table.rows):,} devices", [table]) if is_long else table)
    pools = run_tables.anonymity_table(summary)
    return Section("Rewards", [*parts, Details("How anonymous a claim is", [anonymity, pools])])


def training(summary: Summary) -> Section:
    """Return the section on the rounds, the devices' updates and the time that the run took."""
    config, asked = summary.config, summary.config.policy.asked
    who = "every device" if asked == config.clients else f"{asked:,} of the {config.clients:,} devices"
    parts: list[Part] = [
        f"The estimator was trained first and then the classifier, for {counted(config.rounds, 'round')} "
        f"each. In a round, the provider asks {who} to train the current model on local data and to send "
        "back an update. A **strategy** then combines the updates into the next model; `fedavg` takes their "
        "weighted mean. **Screening** refuses updates that are malformed or stand out from the others, and a "
        "refused update earns nothing.",
        run_tables.conduct_table(summary),
    ]
    refused = {reason for group in summary.conduct.values() for reason in group.refused}
    if reasons := [
        f"An update with the reason `{name}` {text}." for name, text in _REFUSALS.items() if name in refused
    ]:
        parts.append(" ".join(reasons))
    if budget := run_tables.privacy_tables(summary):
        parts += [
            "With **differential privacy**, replacing all of one person's data changes the probability of "
            "any outcome of the run by at most a factor of exp(epsilon), plus delta. This holds as long as "
            "the provider or the helper is honest, and each person's data are on one device only.",
            *budget,
        ]
    if any(each.validation_loss is not None for each in summary.rounds):
        parts += learning_curves(summary)
    return Section("Training", [*parts, Details("How long the run took", [run_tables.time_table(summary)])])


def further_analyses(commands: Mapping[str, str]) -> Section:
    """Return the section that lists the analyses not yet made, given as commands by their titles."""
    text = "Each of these commands adds a section to this report. RUN stands for the run's folder."
    lines = [f"{title}: `isletguard {command}`" for title, command in commands.items()]
    return Section("Not measured yet", [text, *lines] if lines else [])


def record(summary: Summary) -> Section:
    """Return the section with the identifiers that an auditor needs."""
    text = (
        "`isletguard audit RUN` checks the run's folder against the ledger. A **CID** is the hash by which a "
        "file is named in IPFS, a public file network."
    )
    return Section(
        "Record for an audit",
        [
            text,
            Details("The run, its detector and its contracts", [record_tables.identifiers_table(summary)]),
            Details("Each round's model", [record_tables.models_table(summary)]),
            Details("Each transaction", [record_tables.transactions_table(summary)]),
        ],
    )
