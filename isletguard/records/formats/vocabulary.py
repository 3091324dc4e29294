"""Tells rapid-acting from long-acting insulin by the name that an export gives it."""

import re
from typing import Literal

from isletguard.records.recording import Entries, UnknownAmounts

InsulinKind = Literal["rapid", "long"]

# Brands, substances, and the words of Clarity's languages.
RAPID_ACTING = (
    "fast|r[aá]pid|short|schnell|kurz|snel|kort|snabb|hurtig|nopea|pika|szybko|rychl|gyors|hızlı|速効|速效|속효"
    "|fiasp|afrezza|apidra|novolog|humalog|liprolog|admelog|l[iy]umjev|trurapi|lispro|aspart|glulisin|regular"
)
LONG_ACTING = (
    "long|lang|lång|lent[aeo]|larga|lunga|depot|pitkä|długo|dlouh|hosszú|uzun|持効|长效|지속|intermediate|basal"
    "|tresiba|degludec|lantus|toujeo|basaglar|semglee|glargin|levemir|detemir|awiqli|icodec"
    r"|insulatard|protaphan|nph|(?:humulin|novolin) [ni]\b"
)
_MIXED = r"mix|ryzodeg|\d\d/\d\d"


def insulin_kind(name: str) -> InsulinKind | None:
    """Return the kind of an insulin, or None if it is premixed or its name is not known."""
    rapid, long, mixed = (
        bool(re.search(words, name.lower())) for words in (RAPID_ACTING, LONG_ACTING, _MIXED)
    )
    return None if mixed or rapid == long else "rapid" if rapid else "long"


def only_names_long_acting(note: str) -> bool:
    """Return whether a note is no more than the name of a long-acting insulin, and perhaps an amount."""
    name = re.sub(r"[\d.,]+ ?(u|ie|units?)?\b|\binsulin\b|[- ]acting\b", "", note.lower()).strip()
    return name != "basal" and bool(re.fullmatch(f"(?:{LONG_ACTING})e?", name))


def of_unknown_kind(doses: Entries) -> tuple[UnknownAmounts, ...]:
    """Return the reason why the steps of these doses have no known bolus."""
    return (UnknownAmounts("bolus_u", "a dose's insulin may be rapid-acting or long-acting", doses),)
