"""Lays out an evaluation, and defines its `Analysis` for each source of cases."""

from typing import Any

from isletguard.analyses.analysis import Analysis
from isletguard.analyses.attack_labels import attack_descriptions
from isletguard.analyses.evaluate import charts
from isletguard.analyses.evaluate.results import Evaluation
from isletguard.analyses.evaluate.tables import by_detector, evaluation_tables
from isletguard.analyses.guard.tables import guard_tables
from isletguard.display.page import Details, Part, Section, analysis_page
from isletguard.display.table import Table
from isletguard.run.summary import Summary, are_too_few

# With fewer people, the ends of a bootstrap interval are the figures of the best and the worst person.
_FEWEST_FOR_INTERVALS = 6
_SOURCES = {
    "simulation": "The detector was tested on simulated patients outside the run. The attacks act on the "
    "sensor, the pump or their messages, and the patient's glucose responds.",
    "records": "The detector was tested on real people's records, with attacks written into their readings. "
    "Crude forgeries are exact or sudden, and careful ones are gradual or have noise added.",
    "traces": "The detector was tested on your own recordings, in which the attacks are labelled.",
}
_TERMS = (
    "An **episode** is one attack, and it is **caught** if the detector raises a new alert during it. "
    "A **hazard** is blood glucose under 54 or over 250 mg/dL. The **delay** runs from an attack's start to "
    "its alert. A **finger-stick** is a test of blood glucose with a meter, which checks the sensor."
)
_DETECTORS = {
    "Its classifier alone": "**Its classifier alone** is the detector's trained model, without the fixed "
    "checks and the personal threshold. It is the fair match for the baselines, which have neither.",
    "The paper's design": "The paper's design is that of Rahmadika et al., which learns from single altered "
    "values.",
    "Thresholds": "**Thresholds** flags any large error of the detector's glucose forecast or the pump's "
    "signals.",
    "Three plain rules": "The **three plain rules** flag a jump, a flat hour and a repeat of the day before.",
    "Behaviour rules": "The **behaviour rules** flag doses that do not suit the glucose level and its trend.",
    "CUSUM": "**CUSUM** flags a cumulative sum of the errors.",
    "Each device alone": "**Each device alone** trains without the others.",
    "Pooled training": "**Pooled training** gathers all devices' data in one place.",
    "Random alarm": "The **random alarm** shows what chance catches.",
}
_GUARDS = (
    "An alert protects only if somebody acts on it. A **guard** is a source of alerts together with "
    "countermeasures. In the **fallback**, a simulated person leaves the pump for four hours after an alert, "
    "and uses an insulin pen and a meter. The default guard also asks for finger-sticks when it doubts the "
    "sensor, limits the controller's insulin (the **envelope**), and is more cautious at low and high "
    "glucose. The envelope and those last rules exist only in the simulator, and the person's behaviour is "
    "assumed, not measured."
)
_FORECASTS = (
    "**RMSE** is the root mean square error of the glucose forecast. The **Clarke zones** grade an error by "
    "its clinical effect. Zone A is within 20% of the reading, B leads to no wrong treatment, C to needless "
    "treatment, D to a missed low or high, and E to the opposite treatment."
)


def tables(evaluation: Evaluation) -> list[Table]:
    """Return the tables of detection, and then any of the harm averted."""
    return [*evaluation_tables(evaluation), *(guard_tables(evaluation.guard) if evaluation.guard else ())]


def parts(evaluation: Evaluation) -> list[Part]:
    """Return the main results with their explanations, and the others folded away."""
    detectors, by_kind, *others = evaluation_tables(evaluation)
    grids = [charts.clarke_grid({minutes: each}) for minutes, each in evaluation.forecasts.items()]
    forecasts: list[Part] = [_FORECASTS, others.pop(), *grids] if grids else []
    baselines = " ".join(_DETECTORS[name] for name in by_detector(evaluation) if name in _DETECTORS)
    shown: list[Part] = [f"{_SOURCES[evaluation.source]} {_TERMS}", detectors, baselines]
    if evaluation.episodes:
        # The labels of a user's traces may mean something else than ours of the same name.
        described = attack_descriptions(evaluation.attacks) if evaluation.source != "traces" else []
        shown += [
            charts.detectors(evaluation),
            charts.trade_offs(evaluation),
            charts.by_kind(evaluation),
            Details("More on each kind of attack", [*described, by_kind]),
        ]
    shown += [
        Details("Smaller attacks, fewer signals and unknown attacks", others),
        Details("The glucose forecast", forecasts),
    ]
    if evaluation.guard:
        averted, *harm = guard_tables(evaluation.guard)
        shown += [_GUARDS, averted, Details("More on harm, and on what a guard costs", harm)]
    return shown


def page(evaluation: Evaluation) -> str:
    """Return the evaluation as an HTML page of its own."""
    sections = [Section(analysis_of(evaluation).title, parts(evaluation))]
    introduction = (
        "This page shows how well a run's detector finds attacks on an insulin pump and its glucose sensor. "
        "Simpler methods, the **baselines**, are tested on the same data."
    )
    return analysis_page("Evaluation", introduction, sections)


def for_anyone(evaluation: Evaluation, _: Summary) -> Evaluation | None:
    """Return as much of the evaluation as shows no figure of one or two real people."""
    people = evaluation.real_people
    if people is None:
        people = evaluation.people if evaluation.source == "records" else 0
    if are_too_few(people):
        return None
    if 0 < people < _FEWEST_FOR_INTERVALS:
        return Evaluation.model_validate(_without_intervals(evaluation.model_dump()))
    return evaluation


def _without_intervals(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    is_result = "episode_recall" in value and "intervals" in value
    return {
        key: {} if is_result and key == "intervals" else _without_intervals(each)
        for key, each in value.items()
    }


def analysis_of(evaluation: Evaluation) -> Analysis[Evaluation, Evaluation]:
    """Return where a run keeps this evaluation. The standard one is replaced only by its like."""
    if evaluation.chosen_attacks or evaluation.controller not in ("proportional", "oref0"):
        return ANALYSES["experiment"]
    return ANALYSES["oref0" if evaluation.controller == "oref0" else evaluation.source]


def _analysis(name: str, title: str, command: str) -> Analysis[Evaluation, Evaluation]:
    return Analysis(name, title, command, Evaluation, tables, parts, page, for_anyone)


# A run keeps one evaluation of each of these, in its own file and its own section.
ANALYSES = {
    analysis.name: analysis
    for analysis in (
        _analysis("simulation", "Attacks on simulated patients outside the run", "evaluate RUN"),
        _analysis("oref0", "Attacks under OpenAPS's controller", "evaluate RUN --controller oref0"),
        _analysis("experiment", "An attack or controller of your choice", "evaluate RUN --attack NAME"),
        _analysis("records", "Attacks injected into real records", "evaluate RUN --records FILE..."),
        _analysis("traces", "Labelled traces", "evaluate RUN --traces FILE..."),
    )
}
