"""Defines the results of evaluating guards. A figure is null where there was nothing to measure it on."""

from isletguard.core.values import Value

# With fewer hazards to avert, one more or less moves the share averted by over ten points.
FEWEST_HAZARDS = 10


class HarmFigures(Value):
    """Holds the harm in some eight-hour windows, against the same hours without attack or prompts."""

    windows: int
    hazardous: int  # whatever the cause
    caused: int
    caused_low: int
    caused_high: int
    silent: int
    # Means for each window.
    added_low_min: float
    added_high_min: float
    added_risk: float


class DayFigures(Value):
    """Holds the shares of time, by blood glucose, and the prompts on some attack-free days."""

    days: int
    time_in_range: float
    time_low: float  # under 54 mg/dL
    time_high: float  # over 250 mg/dL
    checks_per_day: float
    alerts_per_day: float
    night_prompts_per_week: float
    sticks_per_day: float  # all that are taken, with those of the fallback
    hazards_from_prompts: int  # days with a hazard that they would not have had without prompts


class GuardResult(Value):
    """Holds what one guard averts, and what it costs."""

    countermeasures: list[str]
    averted: float | None
    averted_slow: float | None
    checks_per_day: float
    false_alerts_per_day: float
    intervals: dict[str, tuple[float, float]]  # 95%, by the name of the figure
    harm: HarmFigures
    attacks: dict[str, HarmFigures]
    ordinary_days: DayFigures
    sick_days: DayFigures
    # The shares of windows that go under 54 with the sensor forged to 400, and over 250 with it forged to 40.
    low_when_forged_high: float
    high_when_forged_low: float


class GuardEvaluation(GuardResult):
    """Holds the default guard's figures, and those of no response and of other guards."""

    no_response: GuardResult
    comparisons: dict[str, GuardResult]

    @property
    def has_too_few_hazards(self) -> bool:
        """Whether the attacks caused so few hazards that the shares averted mean nothing."""
        return self.no_response.harm.caused < FEWEST_HAZARDS
