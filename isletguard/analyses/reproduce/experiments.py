"""Simulates the devices, trains every federation that a reproduction needs, and measures them."""

from collections.abc import Sequence

from isletguard.analyses.reproduce.cohorts import DeviceGroup, simulate
from isletguard.analyses.reproduce.config import ReproductionConfig
from isletguard.analyses.reproduce.federations import FederationConfig, train
from isletguard.analyses.reproduce.measuring import ModelBenchmark
from isletguard.analyses.reproduce.results import Experiments, Sensitivity, Trial
from isletguard.core.progress import Stage, in_threads


def run_experiments(config: ReproductionConfig, stage: Stage) -> Experiments:
    """Run a trial for each seed, then the variations of sensor and jitter on the first seed."""
    settings = [(seed, config.conditions) for seed in config.seeds]
    settings += [
        (config.seeds[0], variation.applied_to(config.conditions)) for variation in config.variations
    ]
    with stage("simulate", 1):
        groups = simulate(settings, config.blocks, config.data_scale)
    trials = tuple(_trial(config, group, stage) for group in groups[: len(config.seeds)])
    sensitivity = _sensitivity(config, groups[len(config.seeds) :], stage) if config.variations else ()
    return Experiments(plan=config, trials=trials, sensitivity=sensitivity)


def _trial(config: ReproductionConfig, group: DeviceGroup, stage: Stage) -> Trial:
    """Train and measure one seed's federations: by window, by backbone and by number of devices."""
    window, *other_windows = config.windows
    federations = [
        FederationConfig(group, config.devices, window, config.bodies, config.rounds),
        *(FederationConfig(group, config.devices, other, (), config.rounds) for other in other_windows),
        *(
            FederationConfig(group, count, window, config.bodies[-1:], config.rounds)
            for count in range(1, config.devices)
        ),
    ]
    with stage(f"seed {group.seed}", len(federations) + 1) as advance:
        trained = in_threads(train, federations, advance)
        whole, fewer = trained[0], trained[len(config.windows) :]
        benchmarks = {each.federation.window: ModelBenchmark(each) for each in trained[: len(config.windows)]}
        return Trial(
            seed=group.seed,
            by_window={steps: benchmark.forecast() for steps, benchmark in benchmarks.items()},
            by_devices={each.federation.devices: each.curves for each in (*fewer, whole)},
            by_body={each.design.body: benchmarks[window].classification(each) for each in whole.classifiers},
        )


def _sensitivity(
    config: ReproductionConfig, groups: Sequence[DeviceGroup], stage: Stage
) -> tuple[Sensitivity, ...]:
    federations = [
        FederationConfig(group, config.devices, config.windows[0], config.bodies[-1:], config.rounds)
        for group in groups
    ]
    with stage("sensitivity", len(federations) + 1) as advance:
        return tuple(
            Sensitivity(
                variation=variation, scores=ModelBenchmark(each).classification(each.classifiers[0]).scores
            )
            for variation, each in zip(
                config.variations, in_threads(train, federations, advance), strict=True
            )
        )
