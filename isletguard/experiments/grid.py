"""Expands the values to vary into a grid of checked settings, each with a name for its folder."""

import hashlib
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice, product

import numpy as np

from isletguard.core.errors import InputError
from isletguard.core.plugins import Plugin, plugins_in
from isletguard.core.values import Value
from isletguard.pipeline.launching import RunRequest
from isletguard.run.config import full_key, parse_value
from isletguard.run.settings import Settings

MAX_RUNS = 1000
_MAX_NAME_CHARS = 100
_TOO_MANY = f"a sweep has at most {MAX_RUNS:,} runs"
_TOKEN = re.compile(r""""(?:\\.|[^"\\])*"|'[^']*'|.""", re.DOTALL)
_RANGE = re.compile(r"([0-9]{1,19})\.\.([0-9]{1,19})")


class GridPoint(Value):
    """One run of a sweep: its folder's name, and all of its settings."""

    name: str
    settings: Settings


@dataclass(frozen=True)
class _Choice:
    """One value of a varied setting. None leaves the setting as it would be without the sweep."""

    key: str
    label: str
    value: object
    is_labelled: bool

    def __str__(self) -> str:
        return f"{self.key}={self.label}"


def parse_grid(texts: Iterable[str]) -> dict[str, list[object]]:
    """Read texts of the form KEY=A,B. `1..5` stands for five whole numbers, and `default` for None."""
    grid: dict[str, list[object]] = {}
    for text in texts:
        key, _, listed = (part.strip() for part in text.partition("="))
        words = [each.strip() for each in _split(listed)]
        if not (key and all(words)):
            raise InputError(f"write `vary=` as KEY=A,B, such as seed=1,2,3, not {text!r}")
        if key in grid:
            raise InputError(f"{key} is varied twice; list all of its values at once")
        grid[key] = list(islice((each for word in words for each in _values(word)), MAX_RUNS + 1))
    return grid


def _split(text: str) -> list[str]:
    """Split at the commas that are outside quotes, lists and tables."""
    words, depth = [""], 0
    for token in _TOKEN.findall(text):
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        if token == "," and not depth:
            words.append("")
        else:
            words[-1] += token
    return words


def _values(word: str) -> Iterable[object]:
    if not (ends := _RANGE.fullmatch(word)):
        return [None if word == "default" else parse_value(word)]
    if int(ends[1]) > int(ends[2]):
        raise InputError(f"the range {word} is empty; write the smaller number first")
    return range(int(ends[1]), int(ends[2]) + 1)


def expand(vary: Mapping[str, Iterable[object]], request: RunRequest) -> list[GridPoint]:
    """Return a point for each combination of the values, or refuse the first that a run would refuse."""
    _check_keys(vary, request)
    axes = [_choices(key, values) for key, values in vary.items()]
    if (size := math.prod(map(len, axes))) > MAX_RUNS:
        raise InputError(f"{_TOO_MANY}, and this grid has {size:,}; split it")
    points, described = [], dict[str, str]()
    for choices in product(*axes):
        description, settings = ", ".join(map(str, choices)), _settings_of(choices, request)
        if (stored := settings.model_dump_json()) in described:
            hint = "; label objects of one name, as in {'weak': a, 'strong': b}" * bool(plugins_in(settings))
            raise InputError(f"{described[stored]} and {description} are the same run{hint}")
        described[stored] = description
        points.append(GridPoint.model_construct(name=_folder_name(choices), settings=settings))
    return points


def _check_keys(varied: Iterable[str], request: RunRequest) -> None:
    """Refuse a setting that is varied twice, or is given a single value too. A config file may give one."""
    given = {**request.options, **request.assigned}
    fixed, seen = {_leaf_key(name) for name, value in given.items() if value is not None}, set()
    for key in map(_leaf_key, varied):
        if key in seen:
            raise InputError(f"{key} is varied twice; list all of its values at once")
        if key in fixed:
            raise InputError(f"{key} is both varied and given a single value; drop one of the two")
        seen.add(key)


def _leaf_key(name: str) -> str:
    return full_key(name).removesuffix(".design")


def _choices(key: str, values: Iterable[object]) -> list[_Choice]:
    """Return a setting's values with their labels, which a mapping gives as its keys."""
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InputError(f"the values of {key} must be a list, not {values!r}")
    pairs = values.items() if isinstance(values, Mapping) else ((None, each) for each in values)
    choices = []
    for label, value in islice(pairs, MAX_RUNS + 1):
        value = value.item() if isinstance(value, np.generic) else value
        if label is not None and not re.fullmatch(r"\w{1,40}", str(label)):
            raise InputError(f"the label {label!r} of {key} must be at most 40 letters, digits and _")
        choices.append(_Choice(key, _label(value) if label is None else str(label), value, label is not None))
    if not choices:
        raise InputError(f"{key} has no values to vary")
    if len(choices) > MAX_RUNS:
        raise InputError(f"{_TOO_MANY}, and {key} alone has more values; split them")
    return choices


def _label(value: object) -> str:
    if value is None or isinstance(value, str):
        return "default" if value is None else value
    if isinstance(value, int | float | list | tuple | dict):
        return json.dumps(value, default=_label)
    if isinstance(value, Value):
        return value.model_dump_json(exclude_unset=True)
    return Plugin.load(value, "part", "").name.rpartition(":")[2]


def _settings_of(choices: tuple[_Choice, ...], request: RunRequest) -> Settings:
    """Read the settings as `run` would, and store each labelled object under a name of its own."""
    assigned = {**request.assigned, **{each.key: each.value for each in choices}}
    try:
        settings = replace(request, assigned=assigned).settings()
    except InputError as error:
        raise type(error)(f"with {', '.join(map(str, choices))}: {error}") from error.__cause__
    renamed = {
        each.key: replace(plugin, name=f"{plugin.name}.<{each.label}>")
        for each in choices
        for plugin in plugins_in(settings)
        if each.is_labelled and plugin.code is each.value and plugin.folder is None
    }
    return replace(request, assigned=assigned | renamed).settings() if renamed else settings


def _folder_name(choices: tuple[_Choice, ...]) -> str:
    """Join keys and values in characters that any file system takes. A hash stands for what that loses."""
    words = list(_words(choices))
    name = "_".join(re.sub(r"[^\w.-]+", "-", each, flags=re.ASCII).strip(".-") for each in words)
    # Some file systems do not tell capitals from small letters.
    if name == "_".join(words).lower() and len(name) <= _MAX_NAME_CHARS:
        return name
    return f"{name[:_MAX_NAME_CHARS]}_{hashlib.sha256(ascii(words).encode()).hexdigest()[:8]}"


def _words(choices: tuple[_Choice, ...]) -> Iterator[str]:
    return (f"{each.key}-{each.label}" for each in choices)
