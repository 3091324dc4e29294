"""Answers whether a run's detector protects, always beside a baseline."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from isletguard.analyses.evaluate.results import Evaluation
from isletguard.analyses.guard.results import GuardEvaluation
from isletguard.analyses.threats.results import LoopThreats
from isletguard.core.values import Value
from isletguard.report.detector_warning import ADVICE, ALMOST_NOTHING, detector_warning
from isletguard.report.opening_answer import OpeningAnswer
from isletguard.run.summary import Alerts, Episodes, Quality, Summary

_MOST = 0.9
_REAL_MONITOR = "fallback+finger-sticks"
_SETTINGS = {
    "simulation": "On simulated patients outside the run",
    "records": "On real people's records with injected attacks",
    "oref0": "Under OpenAPS's controller",
    "traces": "On labelled traces",
    "experiment": "With the attack or controller of your choice",
}
# The baselines of an evaluation that have no trained classifier.
_PLAIN_BASELINES = ("thresholds", "cusum", "three_rules", "behaviour_rules", "random")


@dataclass(frozen=True)
class _BesideBaseline:
    """Holds the alerts of the detector and of a baseline on the same attacks."""

    ours: Alerts
    baseline: Alerts
    attacks: int

    @property
    def baseline_wins(self) -> bool:
        return self.baseline.episode_recall >= self.ours.episode_recall

    def verdict(self) -> str:
        """Return the sentences that say whether the detector protects, and whether the baseline does too."""
        ours, theirs = self.ours.episode_recall, self.baseline.episode_recall
        more_alerts = round(self.ours.false_alerts_per_day, 2) - round(self.baseline.false_alerts_per_day, 2)
        baseline = f"A simpler method, the baseline, caught {theirs:.0%}"
        if ours < ALMOST_NOTHING:
            return f"Hardly. {baseline}."
        if self.baseline_wins:
            if more_alerts < 0:
                return f"{baseline}, but with more false alerts."
            return f"It adds nothing here. {baseline}."
        if ours - theirs < 2 * math.sqrt((ours * (1 - ours) + theirs * (1 - theirs)) / self.attacks):
            return f"{baseline}, and the difference may be chance."
        extent = "Against most of these attacks" if ours >= _MOST else "In part"
        return f"{extent}. {baseline}{', with fewer false alerts' * (more_alerts > 0)}."


def detection_answer(summary: Summary, results: Mapping[str, Value | None]) -> OpeningAnswer:
    """Answer from the run's own test, and from any evaluations and search for attacks that it keeps."""
    evaluations = {name: each for name in _SETTINGS if isinstance(each := results.get(name), Evaluation)}
    outside = {name: pair for name, each in evaluations.items() if (pair := _of_evaluation(each))}
    pairs = [*([_of_run(summary.episodes)] if summary.episodes else []), *outside.values()]
    own = _own_test(summary)
    further = [
        f"{_SETTINGS[name]}, the detector caught {_alerts(pair.ours)}, and the best simple baseline "
        f"{_alerts(pair.baseline)}."
        for name, pair in outside.items()
    ]
    if isinstance(threats := results.get("threats"), LoopThreats):
        further.append(
            "An attacker who searched for a way past the detector drove simulated patients' blood glucose as "
            f"low as {threats.lowest_mg_dl:.0f} and as high as {threats.highest_mg_dl:.0f} mg/dL unnoticed."
        )

    def answer(figure: str, verdict: str, is_warning: bool = False) -> OpeningAnswer:
        reasons = {"Detection": own, "Further tests": further, "Harm": [_harm(evaluations)]}
        return OpeningAnswer("Does the detector protect?", figure, verdict, reasons, is_warning)

    if warning := detector_warning(summary):
        own.append(ADVICE)
        return answer("Not reliably", f"Do not rely on it. {warning.sentence}", is_warning=True)
    if pairs:
        first, *others = pairs
        verdict = first.verdict()
        if not first.baseline_wins and any(each.baseline_wins for each in others):
            verdict += " In a further test, a baseline caught at least as many."
        is_weak = first.baseline_wins or first.ours.episode_recall < ALMOST_NOTHING
        return answer(f"{first.ours.episode_recall:.0%} of attacks caught", verdict, is_weak)
    if classifier := summary.classifier:
        is_beaten = classifier.baselines["threshold"].f1 >= classifier.f1
        verdict = "Attacks that last were not tested. " + (
            "On single values, it is no better than a simple baseline."
            if is_beaten
            else "On single values, it beats a simple baseline."
        )
        return answer(f"{classifier.recall:.0%} of altered values caught", verdict, is_beaten)
    if summary.differential_privacy:
        return answer("Not measured", "For privacy, the devices reported no test results.")
    return answer("Not shown here", "The figures may describe only one or two real people.")


def _of_run(episodes: Episodes) -> _BesideBaseline:
    return _BesideBaseline(episodes, episodes.baselines["threshold"], episodes.count)


def _of_evaluation(evaluation: Evaluation) -> _BesideBaseline | None:
    """Pair the detector with the plain baseline that caught most, if both have their figures."""
    plain = {name: each for name, each in evaluation.baselines.items() if name in _PLAIN_BASELINES}
    alerts = {
        name: Alerts(episode_recall=each.episode_recall, false_alerts_per_day=each.false_alerts_per_day)
        for name, each in ({"ours": evaluation} | plain).items()
        if each.episode_recall is not None and each.false_alerts_per_day is not None
    }
    if not ((ours := alerts.pop("ours", None)) and alerts):
        return None
    best = max(alerts.values(), key=lambda each: each.episode_recall)
    return _BesideBaseline(ours, best, evaluation.episodes)


def _alerts(alerts: Alerts) -> str:
    return f"{alerts.episode_recall:.0%} with {alerts.false_alerts_per_day:.2f} false alerts a day"


def _own_test(summary: Summary) -> list[str]:
    """Return the sentences on the test that the devices made on their own later data."""
    if (classifier := summary.classifier) is None:
        if summary.differential_privacy:
            return [
                "With few people, the noise added for privacy can keep a detector from learning anything."
            ]
        return ["The results of the run's own test are only in the provider's report."]
    tested, devices = summary.config.policy.test_devices, summary.config.clients
    whose = "the run's own devices" if tested == devices else f"{tested:,} of the {devices:,} devices"
    if (episodes := summary.episodes) is None:
        return [
            f"This run trained the design of the paper that IsletGuard implements, which looks for single "
            f"altered values. On later data of {whose}, the detector flagged {_steps(classifier)}. A "
            f"baseline of fixed thresholds flagged {_steps(classifier.baselines['threshold'])}."
        ]
    kind = "written into later records of" if summary.data == "records" else "on later days of"
    sentences = [
        f"The test had {episodes.count:,} four-hour attacks {kind} {whose}. The detector caught "
        f"{_alerts(episodes)}. The baseline, a set of fixed thresholds, caught "
        f"{_alerts(episodes.baselines['threshold'])}."
    ]
    recalls = classifier.recall_by_attack.values()
    if faint := sum(each < ALMOST_NOTHING for each in recalls):
        sentences.append(
            f"In {faint} of the {len(recalls)} kinds of attack, the detector flagged under a fifth of the "
            "attacked readings."
        )
    if summary.data == "records":
        sentences.append("Attacks that are written into records can be easier to catch than real ones.")
    return sentences


def _steps(quality: Quality) -> str:
    return f"{quality.recall:.1%} of the altered values and {1 - quality.benign_recall:.1%} of the others"


def _harm(evaluations: Mapping[str, Evaluation]) -> str:
    """Return the sentences on the harm averted, from the first evaluation that measured it."""
    for name, evaluation in evaluations.items():
        if guard := evaluation.guard:
            if guard.averted is None:
                return f"{_SETTINGS[name]}, no attack caused harm, so there was none to avert."
            if guard.has_too_few_hazards:
                return f"{_SETTINGS[name]}, the attacks did harm too rarely to tell how much is averted."
            return f"{_SETTINGS[name]}, a simulated person responded to the alerts. {_shares_averted(guard)}"
    return (
        "How much harm the alerts avert was not measured. `isletguard evaluate RUN` measures it on simulated "
        "patients, where RUN is the run's folder."
    )


def _shares_averted(guard: GuardEvaluation) -> str:
    """Return the sentences on what the real monitor, the default guard and the sensor's alarms avert."""
    harm = "of the dangerous glucose lows and highs that attacks caused"
    simulated = "With countermeasures that exist only in the simulator, such as a limit on insulin"
    if monitor := guard.comparisons.get(_REAL_MONITOR):
        ours = (
            f"With the monitor's alerts and meter checks, that averted {_averted(monitor.averted)} {harm}. "
            f"{simulated}, it averted {_averted(guard.averted)}."
        )
    else:
        ours = (
            f"{simulated}, that averted {_averted(guard.averted)} {harm}. `evaluate --guard {_REAL_MONITOR}` "
            "measures the monitor without them."
        )
    alarms = guard.comparisons["sensor_alarms"]
    return (
        f"{ours} Responding to the sensor's own alarms averted {_averted(alarms.averted)}, with "
        f"{alarms.false_alerts_per_day:.2f} alarms on an ordinary day."
    )


def _averted(share: float | None) -> str:
    return f"{share:.0%}" if share and share > 0 else "none"
