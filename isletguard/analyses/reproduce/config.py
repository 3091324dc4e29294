"""Says which of the paper's experiments to repeat, and under which other conditions."""

from isletguard.core.values import Value
from isletguard.fl.network import Backbone
from isletguard.simulator.conditions import EVERYDAY, LABORATORY, Conditions


class Variation(Value):
    """Replaces the sensor's errors and the jitter. The rest of the conditions stay."""

    name: str
    sensor_wander_mg_dl: float
    sensor_noise_mg_dl: float
    jitter: float

    @classmethod
    def of(cls, name: str, conditions: Conditions) -> "Variation":
        """Take the sensor's errors and the jitter from these conditions."""
        return cls(name=name, **conditions.model_dump(include=set(cls.model_fields)))

    def applied_to(self, conditions: Conditions) -> Conditions:
        """Return the conditions with this sensor and jitter."""
        return conditions.model_copy(update=self.model_dump(exclude={"name"}))


VARIATIONS = (
    Variation.of("Everyday", EVERYDAY),
    Variation(name="Less jitter", sensor_wander_mg_dl=1.8, sensor_noise_mg_dl=0.5, jitter=0.005),
    Variation(name="Smoother too", sensor_wander_mg_dl=0.9, sensor_noise_mg_dl=0.25, jitter=0.005),
    Variation(name="Noiseless too", sensor_wander_mg_dl=0, sensor_noise_mg_dl=0, jitter=0.005),
)


class SpanSizes(Value):
    """Holds the sizes of each device's training, validation and test spans, before any scaling."""

    training: tuple[int, ...]  # by device
    validation: int
    test: int


class ReproductionConfig(Value):
    """Holds the settings of the experiments.

    The first window and the last backbone in `bodies` are the paper's detector; the others are compared with
    it.
    """

    blocks: SpanSizes
    seeds: tuple[int, ...] = (0, 1, 2)
    rounds: int = 20
    data_scale: float = 1.0
    conditions: Conditions = LABORATORY
    windows: tuple[int, ...] = (5, 7, 9)
    bodies: tuple[Backbone, ...] = ("mlp", "cnn", "bilstm")
    variations: tuple[Variation, ...] = VARIATIONS  # on the first seed alone

    @property
    def devices(self) -> int:
        return len(self.blocks.training)
