"""Derives a private run's initial models, steps and reference changes from its design and seed alone.

The provider drafts the terms with this, and each member repeats it. A provider that could choose the
reference would learn, from each verdict, a bit of its choosing about a member's data.
"""

import math
from collections.abc import Mapping
from functools import lru_cache, partial
from threading import Lock

import numpy as np

from isletguard.clients import population
from isletguard.clients.private.limits import cosine_limits
from isletguard.core.errors import DistrustError
from isletguard.core.seeds import stream
from isletguard.core.signals import Floats
from isletguard.fl import network
from isletguard.fl.detectors.dataset import draw
from isletguard.fl.detectors.episodes.attack_episodes import AttackEpisodes, LabelledHistory
from isletguard.fl.detectors.episodes.blocks import glucose_alone
from isletguard.fl.detectors.registry import DetectorSpec
from isletguard.fl.network import Tier, Weights
from isletguard.fl.private.keys import digest
from isletguard.fl.private.privacy import Noise
from isletguard.fl.private.terms import Terms, TierTerms, to_multiplier
from isletguard.fl.training import initial_weights, trainer
from isletguard.fl.vdaf.statement import LENGTH, quantize
from isletguard.simulator.conditions import CONDITIONS

# Two adults, two adolescents and a child, whom no run and no evaluation meets.
_PATIENTS = range(30_030, 30_035)
# These stand for real records that hold glucose alone.
_SENSOR_ONLY = (3, 4)
_HISTORY_SCALE, _MAX_EXAMPLES = 0.1, 4096
# Another processor gives other last bits, which training magnifies.
_SAME_WEIGHT, _SAME_COSINE = 1e-5, 0.999
_computing = Lock()


def draft_tiers(
    design: DetectorSpec,
    seed: int,
    rounds: int,
    examples: Mapping[Tier, int],
    *,
    screening: bool,
    noise: Noise | None = None,
) -> dict[Tier, TierTerms]:
    """Return each tier's terms, for members that each draw this many examples in a round."""
    tiers, counts = {}, tuple(min(examples[tier], _MAX_EXAMPLES) for tier in Tier)
    with _computing:
        references = _reference_changes(design, seed, counts) if screening else {}
    for tier, initial in initial_models(design, seed).items():
        schedule, dimension = design.schedule(tier), len(network.flatten(initial))
        # Each of Adam's steps moves each weight by about the rate, and mostly at random.
        spread = math.sqrt(dimension * schedule.batches(examples[tier]))
        spread *= noise.damping(dimension) if noise else 1
        tiers[tier] = TierTerms(
            dimension=dimension,
            initial_sha256=network.digest(initial),
            examples=examples[tier],
            multipliers=tuple(to_multiplier(spread * schedule.rate(done / rounds)) for done in range(rounds)),
            reference=quantize(references[tier]).astype("<i4").tobytes() if screening else b"",
            limits=cosine_limits(design, tier, examples[tier]),
        )
    return tiers


def check_terms(terms: Terms, initial: Mapping[Tier, Weights], design: DetectorSpec, seed: int) -> None:
    """Refuse terms and initial models that do not follow from the design and the seed."""
    if terms.design_sha256 != digest(design):
        raise DistrustError("the terms are for another design than the one that it was given")
    examples = {tier: each.examples for tier, each in terms.tiers.items()}
    drafted = draft_tiers(design, seed, terms.rounds, examples, screening=terms.screening, noise=terms.noise)
    for tier, own in initial_models(design, seed).items():
        given, sent = terms.tiers[tier], initial[tier]
        if (
            given.dimension != drafted[tier].dimension
            or {name: each.shape for name, each in sent.items()} != {name: own[name].shape for name in own}
            or not np.allclose(network.flatten(sent), network.flatten(own), 0, _SAME_WEIGHT)
        ):
            raise DistrustError(f"the initial {tier} does not follow from the design and the seed")
        if not np.allclose(given.multipliers, drafted[tier].multipliers, 1e-9, 1):
            raise DistrustError(f"the steps of the {tier} do not follow from the design")
        if given.limits != drafted[tier].limits:
            raise DistrustError(f"the limits of the {tier} are not those of the design")
        product = given.reference_change.astype(float) @ drafted[tier].reference_change
        if terms.screening and product < _SAME_COSINE * LENGTH * np.linalg.norm(given.reference_change) + 1:
            raise DistrustError(f"the reference change of the {tier} is not that of the simulated people")


@lru_cache(maxsize=1)
def initial_models(design: DetectorSpec, seed: int) -> dict[Tier, Weights]:
    """Return the models that open training starts from too."""
    return {tier: initial_weights(design.architecture(tier), stream(seed, "initial", tier)) for tier in Tier}


@lru_cache(maxsize=1)
def _reference_changes(design: DetectorSpec, seed: int, counts: tuple[int, ...]) -> dict[Tier, Floats]:
    """Train each initial model for one round on each simulated person, and average the directions."""
    requirements, datasets = design.requirements, []
    simulate, conditions = population.SIMULATIONS[requirements.attacks], CONDITIONS[requirements.conditions]
    for index, person in enumerate(simulate(dict.fromkeys(_PATIENTS, _HISTORY_SCALE), conditions, seed)):
        history = LabelledHistory(person.signals, person.attack_episodes or AttackEpisodes.none())
        if index in _SENSOR_ONLY and not requirements.records_refusal:
            history = LabelledHistory(glucose_alone(person.signals), AttackEpisodes.none())
        datasets.append(design.dataset(person.profile.cut(history), person.profile.therapy, seed))
    references, estimator, rng = {}, None, stream(seed, "reference")
    for (tier, initial), count in zip(initial_models(design, seed).items(), counts, strict=True):
        learner, schedule = trainer(design.architecture(tier)), design.schedule(tier)
        models = [
            learner.train(initial, draw(each, estimator, count, rng), schedule, 0, rng) for each in datasets
        ]
        changes = np.array([network.flatten(each) for each in models]) - network.flatten(initial)
        references[tier] = np.sum(changes / np.linalg.norm(changes, axis=1, keepdims=True), axis=0)
        mean = {name: np.mean([each[name] for each in models], axis=0) for name in initial}
        estimator = partial(learner.predict, mean)
    return references
