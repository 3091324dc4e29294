"""Carries out a plan: simulates, trains every federation that it needs, and measures them."""

from collections.abc import Sequence

from isletguard.analyses.reproduce.cohorts import DeviceGroup, simulate
from isletguard.analyses.reproduce.config import ReproductionConfig
from isletguard.analyses.reproduce.federations import FederationConfig, train
from isletguard.analyses.reproduce.measuring import ModelBenchmark
from isletguard.analyses.reproduce.results import Experiments, Sensitivity, Trial
from isletguard.core.progress import Stage, in_threads


def run_experiments(plan: ReproductionConfig, stage: Stage) -> Experiments:
    settings = [(seed, plan.conditions) for seed in plan.seeds]
    settings += [(plan.seeds[0], variation.applied_to(plan.conditions)) for variation in plan.variations]
    with stage("simulate", 1):
        groups = simulate(settings, plan.blocks, plan.data_scale)
    trials = tuple(_trial(plan, group, stage) for group in groups[: len(plan.seeds)])
    sensitivity = _sensitivity(plan, groups[len(plan.seeds) :], stage) if plan.variations else ()
    return Experiments(plan=plan, trials=trials, sensitivity=sensitivity)


def _trial(plan: ReproductionConfig, group: DeviceGroup, stage: Stage) -> Trial:
    window, *other_windows = plan.windows
    federations = [
        FederationConfig(group, plan.devices, window, plan.bodies, plan.rounds),
        *(FederationConfig(group, plan.devices, other, (), plan.rounds) for other in other_windows),
        *(
            FederationConfig(group, count, window, plan.bodies[-1:], plan.rounds)
            for count in range(1, plan.devices)
        ),
    ]
    with stage(f"seed {group.seed}", len(federations) + 1) as advance:
        trained = in_threads(train, federations, advance)
        whole, fewer = trained[0], trained[len(plan.windows) :]
        benches = {each.federation.window: ModelBenchmark(each) for each in trained[: len(plan.windows)]}
        return Trial(
            seed=group.seed,
            by_window={steps: bench.forecast() for steps, bench in benches.items()},
            by_devices={each.federation.devices: each.curves for each in (*fewer, whole)},
            by_body={each.design.body: benches[window].classification(each) for each in whole.classifiers},
        )


def _sensitivity(
    plan: ReproductionConfig, groups: Sequence[DeviceGroup], stage: Stage
) -> tuple[Sensitivity, ...]:
    federations = [
        FederationConfig(group, plan.devices, plan.windows[0], plan.bodies[-1:], plan.rounds)
        for group in groups
    ]
    with stage("sensitivity", len(federations) + 1) as advance:
        return tuple(
            Sensitivity(
                variation=variation, scores=ModelBenchmark(each).classification(each.classifiers[0]).scores
            )
            for variation, each in zip(plan.variations, in_threads(train, federations, advance), strict=True)
        )
