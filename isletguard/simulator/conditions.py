"""The settings for how noisy a simulated person's sensor, radio and days are."""

from pydantic import Field

from isletguard.core.signals import NOISE_MG_DL, WANDER_MG_DL
from isletguard.core.values import Value


class Conditions(Value):
    """The amounts of sensor noise, message loss, food and exercise in a simulation.

    The defaults are everyday life, with all that can be mistaken for an attack.
    """

    sensor_wander_mg_dl: float = Field(default=WANDER_MG_DL, ge=0, le=20)
    sensor_noise_mg_dl: float = Field(default=NOISE_MG_DL, ge=0, le=20)
    jitter: float = Field(default=0.10, ge=0, le=1)
    resent_share: float = Field(default=0.01, ge=0, le=1)
    lost_share: float = Field(default=0.01, ge=0, le=0.5)
    gaps_per_day: float = Field(default=0.3, ge=0, le=10)
    pressure_dips_per_night: float = Field(default=0.3, ge=0, le=10)
    usual_meal_g: float = Field(default=70.0, ge=0, le=200)
    counting_error: float = Field(default=0.25, ge=0, le=1)
    snacks_per_day: float = Field(default=0.7, ge=0, le=10)
    workouts_per_day: float = Field(default=0.4, ge=0, le=10)
    sensitivity_spread: float = Field(default=0.15, ge=0, le=0.5)


EVERYDAY = Conditions()
# The paper names no sensor and no jitter. These stand in for its setting: meals and little else.
LABORATORY = Conditions(
    sensor_wander_mg_dl=1.8,
    sensor_noise_mg_dl=0.5,
    jitter=0.02,
    resent_share=0,
    lost_share=0,
    gaps_per_day=0,
    pressure_dips_per_night=0,
    usual_meal_g=45,
    snacks_per_day=0,
    workouts_per_day=0,
    sensitivity_spread=0,
)
CONDITIONS = {"everyday": EVERYDAY, "laboratory": LABORATORY}
