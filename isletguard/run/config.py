"""Reads a run's settings from the defaults, then a TOML file, then the caller's options.

A setting has a dotted key, such as `rewards.pool_size`. Outside a file its last part is enough.
"""

import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from isletguard.core.errors import InputError
from isletguard.core.plugins import Plugin, load_plugins, plugins_in, replace_plugins
from isletguard.fl.detectors.registry import DESIGNS
from isletguard.run.settings import Settings, requirements_of

_MAX_BYTES = 2**20
_MAX_DEPTH = 8


def read_settings(
    config: Path | None, records: int = 0, assigned: Mapping[str, object] | None = None, **options: object
) -> Settings:
    """Return the settings in `config`, overridden by the options that are not None, and then by `assigned`.

    `records` is the number of real people who take part. The plug-ins that any of these name are loaded.
    """
    given = _by_key(options) | _by_key(assigned or {})
    if records and given.setdefault("clients", records) != records:
        raise InputError(
            f"`clients=` is {given['clients']}, but `records=` names {records}: one for each client"
        )
    fields = _overridden(_read_toml(config) if config else {}, given)
    if records:
        fields.setdefault("private", True)
        requirements = requirements_of(detector := fields.get("detector", {}))
        if requirements.records_refusal:
            raise InputError(requirements.records_refusal)
        if isinstance(detector, dict):
            fields["detector"] = {**requirements.record_defaults, **detector}

    def source_of(key: str) -> str:
        if key in _by_key(assigned or {}):
            return f"the setting {key}"
        if option := next((name for name in options if key in _by_key({name: options[name]})), None):
            return f"`{option}=`" if full_key(option) == key and "." not in option else f"the setting {key}"
        return f"{config}: {key}" if config else f"the setting {key}"

    try:
        settings = Settings.model_validate(fields)
    except ValidationError as error:
        key = ".".join(map(str, error.errors()[0]["loc"]))
        raise refusal(error, key and source_of(key), _hint(key)) from None
    # Pydantic would take true for 1.
    kept = dict(_flat(settings, lists=True))
    for key, value in _flat(fields, lists=True):
        if isinstance(value, bool) and not isinstance(kept.get(key), bool):
            raise InputError(f"{source_of(key)} cannot be {str(value).lower()}: it should be a number")
    if records and (simulated := settings.simulation_only()):
        raise InputError(f"{source_of(simulated[0])} is for simulated patients; drop it, or drop `records=`")
    return load_plugins(settings)


def repeated_settings(stored: Settings, config: Path | None, options: Mapping[str, object]) -> Settings:
    """Return a stored run's settings, with the code of those plug-ins that the caller names again.

    The file and the options may repeat a setting, but change only `timeout_s`, since a run may have stopped
    for want of time. No other plug-in is loaded.
    """
    defaults = dict(_flat(Settings()))
    # An option may have overridden a default that the file spells out.
    written = _flat(_read_toml(config) if config else {})
    given = {key: value for key, value in written if value != defaults.get(key)} | _by_key(options)
    if "timeout_s" in given:
        checked = read_settings(None, assigned={"timeout_s": given.pop("timeout_s")})
        stored = stored.model_copy(update={"timeout_s": checked.timeout_s})
    before, named = dict(_flat(stored)), list[Plugin]()
    for key, value in given.items():
        if key not in _designs_by_key():
            raise InputError(f"{key} is not a setting{_hint(key)}")
        changed = InputError(f"the run was begun with another {key}, which cannot be changed")
        try:
            repeated = dict(_flat(Settings.model_validate(_overridden(dict(stored), {key: value}))))[key]
        except ValidationError:
            raise changed from None
        repeated, earlier = load_plugins(repeated), before.get(key)
        if isinstance(repeated, Plugin) and repeated.matches(earlier):
            repeated = replace(repeated, name=str(earlier))
        if repeated != earlier:
            raise changed
        named += plugins_in(repeated)
    return replace_plugins(stored, lambda each: next((one for one in named if one == each), each))


def stored_values(settings: Settings) -> dict[str, Any]:
    """Return the settings as a run stores them, by dotted key. A plug-in is its name."""
    return dict(_flat(settings.model_dump(mode="json")))


def parse_assignments(assignments: Iterable[str]) -> dict[str, object]:
    """Read texts of the form KEY=VALUE. A later one overrides an earlier."""
    parsed = {}
    for text in assignments:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not (key and equals and value):
            raise InputError(f"write a setting as KEY=VALUE, such as participation=0.5, not {text!r}")
        parsed[key] = parse_value(value)
    return parsed


def parse_value(text: str) -> object:
    """Read a setting's value as TOML does, or else as text that needs no quotes."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        return text


def full_key(name: str) -> str:
    """Return the dotted key that a name stands for. A name that stands for none is returned as it is."""
    name, keys = name.replace("-", "_"), _designs_by_key()
    counts = Counter(key.rpartition(".")[2] for key in keys)
    if name in Settings.model_fields or counts[name] != 1:
        return name
    return next(key for key in keys if key.rpartition(".")[2] == name)


def refusal(error: ValidationError, where: str, hint: str = "") -> InputError:
    """Turn the first problem of a validation into an error for the user.

    `where` names its option or key, if it has one. `hint` is added if the key is unknown.
    """
    problem = error.errors()[0]
    match problem["type"]:
        case "extra_forbidden":
            return InputError(f"{where.removeprefix('the setting ')} is not a setting{hint}")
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
    rule = problem["msg"].lower().replace("input should", "it should").partition(", unable to parse")[0]
    return InputError(f"{where} cannot be {problem['input']!r}: {rule}")


def _by_key(options: Mapping[str, object]) -> dict[str, Any]:
    """Return the options that are not None, by dotted key."""
    given = {full_key(name): value for name, value in options.items() if value is not None}
    if isinstance(given.get("detector"), str):
        given["detector.design"] = given.pop("detector")
    return dict(_flat(given, models=False))


def _overridden(fields: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy of the nested tables, with each given value put in under its dotted key."""
    merged = dict(fields)
    for key, value in given.items():
        table, (*tables, last) = merged, key.split(".", _MAX_DEPTH)
        for name in tables:
            inner = table.get(name)
            table[name] = dict(inner) if isinstance(inner, Mapping | BaseModel) else {}
            table = table[name]
        table[last] = value
    return merged


def _designs_by_key() -> dict[str, str]:
    """Return each setting's dotted key, with a design that has it."""
    by_design = {name: Settings.model_validate({"detector": {"design": name}}) for name in DESIGNS}
    return {key: design for design, each in by_design.items() for key, _ in _flat(each)}


def _hint(key: str) -> str:
    """Suggest the design that has an unknown key, a key that is spelt much like it, or the manual."""
    if key in (designs := _designs_by_key()):
        return f" of this design; it needs detector.design = '{designs[key]}'"
    leaves = {name.rpartition(".")[2]: name for name in designs}
    leaf = key.rpartition(".")[2].lower()
    close = get_close_matches(leaf, leaves, 1, 0.75) or [name for name in leaves if leaf in name.split("_")]
    return f"; did you mean {leaves[close[0]]}?" if close else "; see docs/reference/commands.md"


def _flat(
    value: Any, key: str = "", *, models: bool = True, lists: bool = False
) -> Iterator[tuple[str, Any]]:
    """Yield each value under its dotted key. Tables are opened, and so are models and lists if asked."""
    if key.count(".") >= _MAX_DEPTH:
        yield key, value
    elif isinstance(value, Mapping) or (models and isinstance(value, BaseModel)):
        for name, each in dict(value).items():
            yield from _flat(each, f"{key}.{name}".removeprefix("."), models=models, lists=lists)
    elif lists and isinstance(value, list | tuple):
        yield from _flat(dict(enumerate(value)), key, models=models, lists=lists)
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
