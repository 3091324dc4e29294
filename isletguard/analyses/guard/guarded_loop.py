"""Steps a loop with a guard: the monitor's prompts, the person's response and the countermeasures."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from isletguard.analyses.guard.person import Draws, Respondents, Responsiveness
from isletguard.core.signals import Flags, Floats, Integers
from isletguard.monitor.prompts import PromptRules
from isletguard.simulator.actions import NO_ACTIONS, PersonActions
from isletguard.simulator.controllers import Controller
from isletguard.simulator.loop import Loop

_LONG_AGO = 10**6


class Countermeasure:
    """One part of a guard. A subclass overrides any of these methods, which by default do nothing.

    A window is played several times, so a part keeps no state. It reads the past from the `GuardedLoop`,
    and returns one value for each row, or one for all.
    """

    @property
    def changes_dosing(self) -> bool:
        """Whether the part has a controller, so that the attack-free days must be simulated under it."""
        return type(self).controller is not Countermeasure.controller

    def controller(self, inner: Controller) -> Controller:
        """Return the controller that doses in place of `inner`, on all days."""
        return inner

    def takes_stick(self, guarded: "GuardedLoop") -> Flags | bool:
        """Return who takes a finger-stick unasked, at the start of the step."""
        return False

    def act(self, guarded: "GuardedLoop", actions: PersonActions) -> PersonActions:
        """Return what the people do during the step, given what earlier parts have them do."""
        return actions

    def flags(self, guarded: "GuardedLoop") -> Flags | bool:
        """Return whose step is flagged, once it is over. Flags become alerts by the monitor's rules."""
        return False

    def withholds(self, guarded: "GuardedLoop") -> Flags | bool:
        """Return whose flag from the detector, if there is one, does not count at this step."""
        return False

    def wants_stick(self, guarded: "GuardedLoop") -> Flags | bool:
        """Return who should be asked for a finger-stick. The monitor's rules limit the requests."""
        return False


class GuardedLoop:
    """A branch of a loop under a guard. Arrays are (row, step), and valid up to `step`.

    Before `onset`, the prompts and answers are played over the branch's history, which they do not change.
    """

    def __init__(
        self,
        loop: Loop,
        clock: Integers,
        draws: Draws,
        person: Responsiveness,
        scores: Floats,
        doubts: Floats,
    ) -> None:
        self.loop, self.onset, self.step = loop, loop.step, 0
        self.clock = clock  # steps since the first midnight
        self.draws = draws
        self.people = Respondents(person, clock, draws)
        # The detector's. Above zero, a score flags its step and a doubt wants a finger-stick.
        self.scores, self.doubts = scores, doubts
        self.alerts, self.checks = np.zeros((2, *clock.shape), bool)
        self.extra_carbs_g = np.zeros(clock.shape)  # eaten because of a countermeasure
        self.since_reaction = np.full(len(clock), _LONG_AGO)  # steps since the person acted on an alert

    def recent(self, values: np.ndarray, steps: int) -> np.ndarray:
        """Return the latest steps of an array, with this one last. There are fewer at the very start."""
        return values[:, max(self.step + 1 - steps, 0) : self.step + 1]

    def play(self, parts: Sequence[Countermeasure]) -> None:
        """Play all steps with these countermeasures."""
        loop, seen, rules = self.loop, self.loop.seen, PromptRules(len(self.clock))
        nobody = np.zeros(len(self.clock), bool)
        for step in range(seen.steps):
            self.step, is_live = step, step >= self.onset
            self.since_reaction = np.where(self.people.reacts(step), 0, self.since_reaction + 1)
            sticks = _any(self.people.answers(step), [part.takes_stick(self) for part in parts])
            blood_mg_dl = loop.blood_now_mg_dl if is_live else loop.blood_mg_dl[:, step]
            meter_mg_dl: Floats = np.where(sticks, self.people.meter_mg_dl(step, blood_mg_dl), np.nan)
            seen.meter_mg_dl[:, step] = meter_mg_dl
            if is_live:
                actions = replace(NO_ACTIONS, meter_mg_dl=meter_mg_dl)
                for part in parts:
                    actions = part.act(self, actions)
                self.extra_carbs_g[:, step] = actions.carbs_g
                loop.advance(step + 1, actions)
            withheld = _any(nobody, [part.withholds(self) for part in parts])
            flagged = _any((self.scores[:, step] > 0) & ~withheld, [part.flags(self) for part in parts])
            wanted = _any(nobody, [part.wants_stick(self) for part in parts])
            prompts = rules.step(flagged, wanted, seen.glucose_mg_dl[:, step], meter_mg_dl)
            self.alerts[:, step], self.checks[:, step] = prompts.alert, prompts.check
            self.people.prompt(step, prompts.alert, prompts.check)


def _any(first: Flags, others: Sequence[Flags | bool]) -> Flags:
    for other in others:
        first = first | other
    return first
