"""Judges the default guard beside no response, a sensor's alarms, a perfect alert and a user's choices."""

from collections.abc import Mapping

from isletguard.analyses.guard.choice import parts_given
from isletguard.analyses.guard.countermeasures import FOR_ANY_DETECTOR, AlertAtOnset
from isletguard.analyses.guard.guarded_loop import Countermeasure
from isletguard.analyses.guard.results import GuardEvaluation
from isletguard.analyses.guard.trial import NO_RESPONSE, Guard, GuardTrial
from isletguard.analyses.guard.watched_days import GuardDetector
from isletguard.core.progress import Stage

SENSOR_ALARMS = Guard(None, parts_given("sensor-alarms+fallback"))
PERFECT_ALERT = Guard(None, {"alert-at-onset": AlertAtOnset(), **parts_given("fallback")})


def judge_guards(
    trial: GuardTrial,
    detector: GuardDetector,
    own_detector: GuardDetector | None,
    chosen: Mapping[str, Mapping[str, Countermeasure]],
    stage: Stage,
) -> GuardEvaluation:
    """Judge the guards, of which the `chosen` ones have the run's detector."""
    # A mistake in the user's code should show early.
    guards = {name: Guard(detector, parts) for name, parts in chosen.items()}
    if own_detector:
        guards["yours"] = Guard(own_detector, parts_given(FOR_ANY_DETECTOR))
    guards |= {"sensor_alarms": SENSOR_ALARMS, "perfect_alert": PERFECT_ALERT}
    results = []
    with stage("guard", len(guards) + 2) as advance:
        for guard in (*guards.values(), NO_RESPONSE, Guard(detector, parts_given("default"))):
            results.append(trial.judge(guard))
            advance()
    *others, no_response, ours = results
    comparisons = dict(zip(guards, others, strict=True))
    return GuardEvaluation(**dict(ours), no_response=no_response, comparisons=comparisons)
