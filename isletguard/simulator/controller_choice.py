"""Turns what a user gives as a controller, a name or their own code, into a `Controller`."""

from collections.abc import Callable

from isletguard.core.errors import InputError
from isletguard.core.plugins import Plugin
from isletguard.simulator.controllers import Controller, ProportionalController, RuleController
from isletguard.simulator.oref0 import start_oref0
from isletguard.simulator.own_controller import own_controller

DEFAULT_CONTROLLER = "proportional"
CONTROLLERS: dict[str, Callable[[], Controller]] = {
    DEFAULT_CONTROLLER: ProportionalController,
    "rules": RuleController,
    "oref0": start_oref0,
}


def controller_name(given: object = None) -> str:
    """Return the name under which results record this controller."""
    return str(_chosen(given))


def controller_named(given: object = None) -> Controller:
    """Return a new controller for one loop: a built-in one by name, `module:callable`, or an object."""
    chosen = _chosen(given)
    return own_controller(chosen) if isinstance(chosen, Plugin) else CONTROLLERS[chosen]()


def _chosen(given: object) -> str | Plugin:
    if given is None:
        return DEFAULT_CONTROLLER
    if not isinstance(given, str) or ":" in given:
        return Plugin.load(given, "controller", "controller")
    if given.lower() not in CONTROLLERS:
        raise InputError(
            f"no controller is called {given!r}; use {', '.join(CONTROLLERS)} or module:callable"
        )
    return given.lower()
