"""Holds the options for reading files that do not state their date order, unit, zone, columns or person."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self, cast, get_args

from isletguard.core.errors import InputError
from isletguard.records.tables import column_key
from isletguard.records.times import DateOrder, time_zone

GlucoseUnit = Literal["mg/dL", "mmol/L"]

VALUE_ROLES = ("glucose", "meter", "basal_u", "basal_u_per_h", "bolus_u", "carbs_g", "long_acting_u")
ROLES = ("time", "date", *VALUE_ROLES)
NO_COLUMN = "none"  # as the person's column: the files are one person's, whatever their columns say
_UNITS: dict[str, GlucoseUnit] = {"mgdl": "mg/dL", "mmoll": "mmol/L", "mmol": "mmol/L"}


@dataclass(frozen=True)
class ReadOptions:
    """What a user says about files that do not say it themselves."""

    dates: DateOrder | None = None
    unit: GlucoseUnit | None = None  # of glucose
    zone: str | None = None  # of times that name no offset
    columns: tuple[tuple[str, str], ...] = ()  # a role, and the header of the column that has it
    person: str | None = None  # the one to read, where the files hold several
    person_column: str | None = None  # the header of the column that names people, if it is an unusual one
    person_required: bool = True  # files that name nobody are refused if either of those two is given

    @classmethod
    def parse(
        cls,
        dates: str | None = None,
        unit: str | None = None,
        zone: str | None = None,
        columns: Sequence[str] | None = None,
        person: str | None = None,
    ) -> Self:
        """Check options that are given as text, in any letter case.

        Each of `columns` is ROLE=HEADER. A role may have several headers, one for each kind of file.
        """
        if dates is not None and dates.lower() not in get_args(DateOrder):
            raise InputError(f"`dates=` must be one of {', '.join(get_args(DateOrder))}, not {dates!r}")
        unit_key = column_key(unit or "").replace("_", "")
        if unit is not None and unit_key not in _UNITS:
            raise InputError(f"`unit={unit}` is neither mg/dL nor mmol/L")
        named: list[tuple[str, str]] = []
        roles, person_column = (*ROLES, "person"), None
        for column in columns or ():
            role, _, header = column.partition("=")
            if (role := column_key(role).removesuffix("_mg_dl")) not in roles or not column_key(header):
                raise InputError(
                    f"cannot use `columns=['{column}']`; write ROLE=HEADER, "
                    f"where ROLE is one of {', '.join(roles)}"
                )
            if role != "person":
                named.append((role, header))
            elif person_column is None:
                person_column = NO_COLUMN if column_key(header) == NO_COLUMN else header
            else:
                raise InputError("`columns=` names more than one column for person")
        if {"basal_u", "basal_u_per_h"} <= dict(named).keys():
            raise InputError("`columns=` takes one of basal_u and basal_u_per_h")
        return cls(
            cast(DateOrder, dates.lower()) if dates else None,
            _UNITS.get(unit_key),
            None if zone is None else time_zone(zone).key,
            tuple(named),
            person,
            person_column,
        )

    def for_baseline(self) -> Self:
        """Return the options for earlier days of the same person, which may be in a file of their own."""
        return replace(self, person_required=False)
