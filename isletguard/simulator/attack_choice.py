"""Turns what a user gives as an attack, a name, their own code or several together, into an `AttackKind`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from isletguard.core.errors import InputError
from isletguard.core.plugins import Plugin
from isletguard.simulator.attacks import AttackKind, AttackOnset, attack_named
from isletguard.simulator.own_attack import own_attack
from isletguard.simulator.perturbation import Effect

TOGETHER = "+"


def listed_attacks(given: object) -> list[object]:
    """Return the attacks in an argument that may be None, one attack, or a list of them."""
    if given is None:
        return []
    return given if isinstance(given, list) else [given]


def attack_parts(given: object) -> list[str | Plugin]:
    """Return the built-in names and the loaded plug-ins in one attack, in `a+b`, or in a tuple of attacks."""
    if isinstance(given, tuple) and given:
        return [part for each in given for part in attack_parts(each)]
    if isinstance(given, str) and TOGETHER in given:
        return attack_parts(tuple(given.split(TOGETHER)))
    if not isinstance(given, str) or ":" in given:
        return [Plugin.load(given, "attack", "attack")]
    attack_named(name := given.lower().replace("-", "_"))
    return [name]


def kinds_given(given: Sequence[object]) -> dict[str, AttackKind]:
    """Return each attack's kind, by the name that labels it. Two that would share a name are refused."""
    kinds = {}
    for parts in map(attack_parts, given):
        if (name := TOGETHER.join(map(str, parts))) in kinds:
            raise InputError(
                f"two attacks are called {name}; give each once, from a function of its own name"
            )
        kinds[name] = _together([kind_of(part) for part in parts])
    return kinds


def kind_of(part: str | Plugin) -> AttackKind:
    """Return the kind of one of `attack_parts`."""
    return own_attack(part) if isinstance(part, Plugin) else attack_named(part)


def _together(kinds: Sequence[AttackKind]) -> AttackKind:
    """Return a kind that plays these from one onset. Its size is a share of their standard sizes."""
    if len(kinds) == 1:
        return kinds[0]
    is_own = any(kind.group == "own" for kind in kinds)
    return AttackKind(
        _Together(kinds),
        "own" if is_own else kinds[0].group,
        size=1,
        harmless=1 if is_own else 0,
        extreme=1,
        opportunistic=all(kind.opportunistic for kind in kinds),
    )


@dataclass(frozen=True)
class _Together:
    kinds: Sequence[AttackKind]

    def __call__(self, onset: AttackOnset) -> Effect:
        return tuple(kind.attack(replace(onset, size=kind.scaled(onset.size))) for kind in self.kinds)
