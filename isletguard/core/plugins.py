"""Loads a user's own part, named as `module:callable` or given as an object, and reports its faults.

A stored run holds only a part's name, and reading a name imports nothing. Only `Plugin.load` does, and it is
for what the user passed in this call.
"""

import pkgutil
import re
import sys
import sysconfig
import traceback
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import invalidate_caches
from inspect import getattr_static
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar

from pydantic import BaseModel, GetPydanticSchema
from pydantic_core import PydanticKnownError, core_schema

from isletguard.core.errors import InputError, IsletGuardError, PluginError, UnnamedPluginError

Held = TypeVar("Held")
# An object's name may hold "<lambda>" or "<locals>", and such a name cannot be imported.
_NAME = re.compile(r"[\w.]{1,200}:[\w.<>]{1,200}")
_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_MAX_CAUSE_CHARS = 400
_named_modules: set[str] = set()


@dataclass(frozen=True)
class Plugin:
    """A user's own part. One that was read from a stored run has a name, but no code."""

    role: str  # as a message calls it, such as "reward rule"
    argument: str  # the keyword argument that gives it, such as "reward"
    name: str
    code: Any = field(default=None, compare=False, repr=False)
    # Where it was loaded from, and where it may import more from while it is called.
    folder: Path | None = field(default=None, compare=False, repr=False)
    # The code's own name, where it stands in for a stored run's part.
    given_as: str | None = field(default=None, compare=False, repr=False)

    def __str__(self) -> str:
        return self.name

    @classmethod
    def load(cls, part: object, role: str, argument: str) -> "Plugin":
        """Import what `module:callable` names, from the working folder first, or take an object as it is."""
        if isinstance(part, Plugin):
            return part if part.is_loaded else cls.load(part.name, role, argument)
        if not isinstance(part, str):
            return cls(role, argument, _name_of(part), part)
        named, folder = cls(role, argument, part), Path.cwd()
        refusal = f"cannot load the {role} {part!r}"
        if not _NAME.fullmatch(part) or "<" in part or part.startswith("__main__:"):
            raise PluginError(f"{refusal}: write module:callable, such as mine:build for `build` in mine.py")
        invalidate_caches()
        sys.path.insert(0, str(folder))
        try:
            _named_modules.add(part.partition(":")[0])
            code = pkgutil.resolve_name(part)
        except (Exception, SystemExit) as error:
            raise PluginError(f"{refusal}: {named._describe_loading(error)}") from error
        finally:
            _leave_path(str(folder))
        if code is None:
            raise PluginError(f"{refusal}: it is None")
        return cls(role, argument, part, code, folder)

    @property
    def is_loaded(self) -> bool:
        return self.code is not None

    @property
    def target(self) -> Any:
        """The class, function or object itself. For a stored name, this raises what the user must pass."""
        if not self.is_loaded:
            raise UnnamedPluginError(self.request())
        return self.code

    def request(self, *others: "Plugin") -> str:
        """Return the sentence that asks the user to name a stored run's part, and any `others` with it."""
        how = " and ".join(
            f"the same {each.role} again as `{each.argument}=`"
            if "<" in each.name or each.name.startswith("__main__:")
            else f"`{each.argument}={each.name}`"
            for each in (self, *others)
        )
        return (
            f"the run has its own {self.role}, {self.name}, and code that a run folder names is never "
            f"loaded unasked; if you trust it, pass {how}"
        )

    def matches(self, stored: object) -> bool:
        """Return whether this part has the name that a run stored, however it is spelt this time.

        What a script or notebook defined is stored under `__main__`, and may since have moved to any module.
        """
        if not isinstance(stored, Plugin):
            return False
        names = {self.name, _name_of(self.code)}
        return stored.name in names | {"__main__:" + name.partition(":")[2] for name in names}

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """Call the part under `guard`."""
        if not callable(self.target):
            raise self.fault("is not callable")
        with self.guard():
            return self.target(*arguments, **keywords)

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Report an exception in the block as this part's fault, with its file and line, on any thread."""
        try:
            with _importing_from(self.folder):
                yield
        except (Exception, SystemExit) as error:
            # The part may have called back into IsletGuard. Only bad input is then the part's doing.
            is_ours = isinstance(error, IsletGuardError) and not isinstance(error, InputError)
            if is_ours or isinstance(error, PluginError):
                raise
            raise self.fault(f"failed with {self._describe(error)}") from error

    def fault(self, predicate: str) -> PluginError:
        """Return the error for what the part did wrong, such as "gave 3 scores for 5 rows"."""
        return PluginError(f"the {self.role} {self.given_as or self.name} {predicate}")

    def _describe_loading(self, error: BaseException) -> str:
        """Describe why the part could not be imported, plainly if its own module was not found."""
        module, _, attribute = self.name.partition(":")
        if not (isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}.")):
            return self._describe(error)
        if module.endswith(".py"):
            return f"leave out the .py, as in {module.removesuffix('.py')}:{attribute}"
        return f"the working folder has no {module.replace('.', '/')}.py, and no such module is installed"

    def _describe(self, error: BaseException) -> str:
        """Describe an exception in one line, with the last place in the user's code that it passed."""
        cause, package = str(error), re.split("[.:]", self.name)[0]
        places = [
            (frame.f_code.co_filename, line)
            for frame, line in traceback.walk_tb(error.__traceback__)
            if (top := str(frame.f_globals.get("__name__")).partition(".")[0]) != "isletguard"
            and (top == package or not frame.f_code.co_filename.startswith((*_LIBRARIES, "<frozen")))
        ]
        if isinstance(error, SyntaxError) and error.filename and error.lineno:
            cause, places = error.msg, [(error.filename, error.lineno)]
        # Keras colours its messages.
        cause = " ".join(re.sub(r"\x1b\[\d+m", "", cause).split())[:_MAX_CAUSE_CHARS]
        where = " ({}, line {})".format(*places[-1]) if places else ""
        return f"{type(error).__name__}{cause and ': '}{cause}{where}"


def part_setting(role: str, argument: str, built_in: Collection[str] = ()) -> GetPydanticSchema:
    """Return the annotation for a setting of type `str | Plugin`, which is stored as a name.

    A name in `built_in` stays a string. `module:callable` becomes a Plugin without code.
    """

    def parse(value: object) -> str | Plugin:
        if isinstance(value, Plugin) or (isinstance(value, str) and value in built_in):
            return value
        if isinstance(value, str) and _NAME.fullmatch(value):
            return Plugin(role, argument, value)
        if value is None or isinstance(value, str | int | float | list | tuple | dict):
            expected = ", ".join(map(repr, built_in)) + (" or " if built_in else "") + "module:callable"
            raise PydanticKnownError("literal_error", {"expected": expected})
        return Plugin.load(value, role, argument)

    as_name = core_schema.plain_serializer_function_ser_schema(str)
    schema = core_schema.no_info_plain_validator_function(parse, serialization=as_name)
    return GetPydanticSchema(lambda *_: schema)


def replace_plugins(value: Held, change: Callable[[Plugin], Plugin]) -> Held:
    """Return settings with `change` applied to each plug-in in them, at any depth."""
    found: Any = value
    if isinstance(value, Plugin):
        found = change(value)
    elif isinstance(value, tuple):
        items = tuple(replace_plugins(each, change) for each in value)
        found = value if all(new is old for new, old in zip(items, value, strict=True)) else items
    elif isinstance(value, BaseModel):
        changed = {name: new for name, old in value if (new := replace_plugins(old, change)) is not old}
        found = value.model_copy(update=changed) if changed else value
    return found


def load_plugins(settings: Held) -> Held:
    """Load each plug-in in settings that the user gave. Never pass settings that were read from a run."""
    return replace_plugins(settings, lambda each: Plugin.load(each, each.role, each.argument))


def supply_plugins(settings: Held, parts: Mapping[str, object]) -> Held:
    """Return stored settings with the code of the parts that the user gives, by argument and whatever name.

    A part is refused unless it is None, or the settings have one of its kind.
    """
    stored = {each.argument: each for each in plugins_in(settings)}
    loaded = {}
    for argument, part in parts.items():
        if part is None:
            continue
        if argument not in stored:
            raise InputError(f"the run has no {argument} of its own; drop `{argument}=`")
        given = Plugin.load(part, stored[argument].role, argument)
        loaded[argument] = replace(given, name=stored[argument].name, given_as=given.name)
    return replace_plugins(settings, lambda each: loaded.get(each.argument, each))


def plugins_in(settings: object) -> list[Plugin]:
    """Return the plug-ins in settings, at any depth."""
    found: list[Plugin] = []

    def note(plugin: Plugin) -> Plugin:
        found.append(plugin)
        return plugin

    replace_plugins(settings, note)
    return found


@contextmanager
def forgetting_imports() -> Iterator[None]:
    """Unload the user's modules that the block imports, so that the next import starts without their state.

    They are the modules in the working folder, and any that a plug-in names outside the installed packages.
    """
    before, folder = set(sys.modules), Path.cwd()
    try:
        yield
    finally:
        for name in sys.modules.keys() - before:
            file, top = str(getattr_static(sys.modules[name], "__file__", "")), name.partition(".")[0]
            is_own = name in _named_modules or Path(file.removesuffix(".py")).is_relative_to(folder / top)
            if is_own and top != "isletguard" and file.endswith(".py") and not file.startswith(_LIBRARIES):
                module = sys.modules.pop(name)
                # `from package import module` would still find it there.
                package, _, attribute = name.rpartition(".")
                if getattr(sys.modules.get(package), attribute, None) is module:
                    delattr(sys.modules[package], attribute)


def _name_of(part: object) -> str:
    """Name an object by its module and qualified name, and an instance by its class's."""
    while isinstance(part, partial):
        part = part.func
    named: Any = part if hasattr(part, "__qualname__") else type(part)
    module = re.sub(r"[^\w.]", "_", getattr(named, "__module__", None) or "__main__")
    qualified = re.sub(r"[^\w.<>]", "_", named.__qualname__)
    return f"{module[:200]}:{qualified[-200:]}"


_callers: Counter[str] = Counter()  # of plug-ins, by the folder that was put on `sys.path` for them
_path_lock = Lock()


@contextmanager
def _importing_from(folder: Path | None) -> Iterator[None]:
    """Keep the folder at the end of `sys.path` for as long as any thread is in such a block."""
    entry = str(folder)
    with _path_lock:
        if needed := folder is not None and (entry in _callers or entry not in sys.path):
            if not _callers[entry]:
                sys.path.append(entry)
            _callers[entry] += 1
    try:
        yield
    finally:
        if needed:
            with _path_lock:
                _callers[entry] -= 1
                if not _callers[entry]:
                    del _callers[entry]
                    _leave_path(entry)


def _leave_path(entry: str) -> None:
    # Only this entry goes: a plug-in may have changed the path for its own later imports.
    if entry in sys.path:
        sys.path.remove(entry)
