"""Turns what a user gives as a guard, names or their own code, into its countermeasures."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import TypeVar

import numpy as np

from isletguard.analyses.guard.countermeasures import COUNTERMEASURES, DEFAULT
from isletguard.analyses.guard.guarded_loop import Countermeasure, GuardedLoop
from isletguard.core.errors import InputError
from isletguard.core.plugins import Plugin
from isletguard.core.signals import Flags
from isletguard.simulator.actions import PersonActions
from isletguard.simulator.controllers import Controller

_TOGETHER = "+"
Named = TypeVar("Named")


def parts_given(given: object) -> dict[str, Countermeasure]:
    """Return the countermeasures in `a+b`, in a tuple or list, or in one object, by their names."""
    if isinstance(given, str) and _TOGETHER in given:
        return parts_given(given.split(_TOGETHER))
    if isinstance(given, tuple | list):
        return _joined([named for each in given for named in parts_given(each).items()])
    if isinstance(given, str) and ":" not in given:
        if (name := given.strip().lower().replace("_", "-")) == "default":
            return parts_given(DEFAULT)
        if name not in COUNTERMEASURES:
            raise InputError(
                f"no countermeasure is called {given!r}; join any of default, {', '.join(COUNTERMEASURES)} "
                "and module:class with +"
            )
        return {name: COUNTERMEASURES[name]}
    if isinstance(given, Countermeasure) and type(given) in map(type, COUNTERMEASURES.values()):
        return {repr(given): given}
    plugin = Plugin.load(given, "countermeasure", "guard")
    part = plugin.target if isinstance(plugin.target, Countermeasure) else plugin()
    if not isinstance(part, Countermeasure):
        raise plugin.fault("must be a subclass of Countermeasure, or return an instance of one")
    return {plugin.name: _OwnCountermeasure(plugin, part)}


def _joined(named: Sequence[tuple[str, Countermeasure]]) -> dict[str, Countermeasure]:
    """Keep the last of each built-in countermeasure, and every one of the user's own."""
    kinds = [
        index if isinstance(part, _OwnCountermeasure) else type(part) for index, (_, part) in enumerate(named)
    ]
    return _numbered(dict(zip(kinds, named, strict=True)).values())


def _numbered(named: Iterable[tuple[str, Named]]) -> dict[str, Named]:
    """Return the items by name, with its place added to a name that is taken."""
    items: dict[str, Named] = {}
    for name, item in named:
        items[f"{name} ({len(items) + 1})" if name in items else name] = item
    return items


def guards_given(given: Sequence[object]) -> dict[str, dict[str, Countermeasure]]:
    """Return each guard's countermeasures by its name. Two that would share a name are numbered."""
    guards = []
    for parts in map(parts_given, given):
        names = list(parts)
        if set(DEFAULT) <= set(names):
            names = ["default", *(name for name in names if name not in DEFAULT)]
        guards.append((_TOGETHER.join(names), parts))
    return _numbered(guards)


@dataclass(frozen=True)
class _OwnCountermeasure(Countermeasure):
    """Calls a user's countermeasure, checks what it returns, and reports its faults as its own."""

    plugin: Plugin
    part: Countermeasure

    @property
    def changes_dosing(self) -> bool:
        return self.part.changes_dosing

    def controller(self, inner: Controller) -> Controller:
        with self.plugin.guard():
            return self.part.controller(inner)

    def takes_stick(self, guarded: GuardedLoop) -> Flags:
        return self._flags("takes_stick", guarded)

    def flags(self, guarded: GuardedLoop) -> Flags:
        return self._flags("flags", guarded)

    def withholds(self, guarded: GuardedLoop) -> Flags:
        return self._flags("withholds", guarded)

    def wants_stick(self, guarded: GuardedLoop) -> Flags:
        return self._flags("wants_stick", guarded)

    def act(self, guarded: GuardedLoop, actions: PersonActions) -> PersonActions:
        with self.plugin.guard():
            actions = self.part.act(guarded, actions)
        if not isinstance(actions, PersonActions):
            raise self.plugin.fault(f"returned a {type(actions).__name__} from act, not PersonActions")
        for field in fields(actions):
            self._check_shape(getattr(actions, field.name), field.name, guarded)
        for name in ("carbs_g", "correction_u"):
            if not np.all(np.isfinite(amount := getattr(actions, name)) & (amount >= 0)):
                raise self.plugin.fault(f"gave a {name} that is negative or not a number")
        return actions

    def _flags(self, method: str, guarded: GuardedLoop) -> Flags:
        with self.plugin.guard():
            flags = np.asarray(getattr(self.part, method)(guarded))
        if flags.dtype != bool:
            raise self.plugin.fault(f"returned values of type {flags.dtype} from {method}, not True or False")
        self._check_shape(flags, method, guarded)
        return flags

    def _check_shape(self, values: object, name: str, guarded: GuardedLoop) -> None:
        if (shape := np.shape(np.asarray(values))) not in ((), (len(guarded.clock),)):
            raise self.plugin.fault(f"gave {name} the shape {shape} for {len(guarded.clock)} rows")
