"""Reads a run's settings from the defaults, then a TOML file, then the caller's options."""

import tomllib
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from isletguard.core.errors import InputError
from isletguard.fl.detectors.registry import DESIGNS
from isletguard.run.settings import Settings, requirements_of

_MAX_BYTES = 2**20


def read_settings(config: Path | None, records: int = 0, **options: int | str | None) -> Settings:
    """Return the settings in `config`, overridden by the options that are not None.

    `records` is the number of real people who take part.
    """
    fields = _read_toml(config) if config else {}
    given = {name: value for name, value in options.items() if value is not None}
    if records:
        if given.setdefault("clients", records) != records:
            raise InputError(
                f"`clients=` is {given['clients']}, but `records=` names {records}: one for each client"
            )
        if isinstance(detector := fields.get("detector", {}), dict):
            requirements = requirements_of(detector)
            if requirements.records_refusal:
                raise InputError(requirements.records_refusal)
            fields["detector"] = {**requirements.record_defaults, **detector}
    try:
        settings = Settings.model_validate(fields | given)
    except ValidationError as error:
        key = ".".join(map(str, error.errors()[0]["loc"]))
        where = f"`{key}=`" if key in given else f"{config}: {key}"
        raise refusal(error, where if key else "", _hint(key)) from error
    # Pydantic would take true for 1.
    kept = dict(_flat(settings.model_dump()))
    for key, value in _flat(fields | given):
        if isinstance(value, bool) and not isinstance(kept[key], bool):
            raise InputError(f"{config}: {key} cannot be {str(value).lower()}: it should be a number")
    return settings


def refusal(error: ValidationError, where: str, hint: str = "") -> InputError:
    """Turn the first problem of a validation into an error for the user.

    `where` names its option or key, if it has one. `hint` is added if the key is unknown.
    """
    problem = error.errors()[0]
    match problem["type"]:
        case "extra_forbidden":
            return InputError(f"{where} is not a setting{hint}")
        case "missing":
            return InputError(f"{where} is missing")
        case "value_error":
            cause = str(problem["ctx"]["error"])
            return InputError(f"{where}: {cause}" if where else cause)
        case "union_tag_invalid":
            tag, known = (problem["ctx"][name] for name in ("tag", "expected_tags"))
            return InputError(f"{where}.design cannot be {tag!r}: it should be one of {known}")
        case "model_type" | "model_attributes_type":
            return InputError(f"{where} cannot be {problem['input']!r}: it is a table of settings")
    return InputError(f"{where} cannot be {problem['input']!r}: {problem['msg'].lower()}")


def _hint(key: str) -> str:
    """Suggest the design that has an unknown key, or a key that is spelt much like it."""
    by_design = {name: Settings.model_validate({"detector": {"design": name}}) for name in DESIGNS}
    designs = {name: design for design, each in by_design.items() for name, _ in _flat(each.model_dump())}
    if key in designs:
        return f" of this design; it needs detector.design = '{designs[key]}'"
    leaves = {name.rpartition(".")[2]: name for name in designs}
    close = get_close_matches(key.rpartition(".")[2].lower(), leaves, 1, 0.75)
    return f"; did you mean {leaves[close[0]]}?" if close else ""


def _flat(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each plain value under its dotted key."""
    if isinstance(value, Mapping | list | tuple):
        for name, each in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _flat(each, f"{key}.{name}".removeprefix("."))
    else:
        yield key, value


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_MAX_BYTES + 1)
        if len(text) > _MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of 1 MiB")
        return tomllib.loads(text)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}") from error
