"""Finds the faults that make a run's detector useless, for the terminal and the report to warn of."""

from dataclasses import dataclass

from isletguard.run.summary import Summary

# Alerts at random catch up to about half this share of four-hour episodes.
ALMOST_NOTHING = 0.2
# That is over 50 flags on each ordinary day. A trained detector flags a few percent at most.
_TOO_MANY_FLAGS = 0.2
ADVICE = "Train with more data or more rounds, and look for refused or hostile devices."


@dataclass(frozen=True)
class DetectorWarning:
    """Holds a fault as a clause for a title, and as a sentence with its figure."""

    clause: str
    sentence: str


def detector_warning(summary: Summary) -> DetectorWarning | None:
    """Return a warning if the detector flags too much, or if its classifier catches almost nothing."""
    if (classifier := summary.classifier) is None:
        return None
    # This comes first, because a detector that is always flagging raises no new alert for an attack.
    if classifier.confusion.false_alarms and (flagged := 1 - classifier.benign_recall) >= _TOO_MANY_FLAGS:
        return DetectorWarning(
            f"the detector flags {'nearly everything' if flagged >= 0.8 else 'far too much'}",
            f"The detector flagged {flagged:.0%} of the readings that were not under attack.",
        )
    recall, attacks = classifier.recall, "altered values"
    if episodes := summary.episodes:
        recall, attacks = episodes.baselines.get("classifier", episodes).episode_recall, "attacks"
    if recall >= ALMOST_NOTHING:
        return None
    return DetectorWarning(
        "the trained classifier catches almost nothing",
        f"The detector's trained model caught only {recall:.0%} of the {attacks}.",
    )
