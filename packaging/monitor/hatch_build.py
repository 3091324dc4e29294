"""Fills the small install's wheel from the checkout around it."""

import tomllib
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CheckoutHook(BuildHookInterface):
    """Adds the files of the full wheel. As there, a link in isletguard/ gives way to the folder it names."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        checkout = Path(self.root).parents[1]
        project = tomllib.loads((checkout / "pyproject.toml").read_text(encoding="utf-8"))
        linked = project["tool"]["hatch"]["build"]["targets"]["wheel"]["sources"]
        for path in (checkout / "isletguard").iterdir():
            if path.name not in (*linked, "__pycache__"):
                build_data["force_include"][str(path)] = f"isletguard/{path.name}"
        for name, target in linked.items():
            build_data["force_include"][str(checkout / name)] = target
        for name in project["project"]["license-files"]:
            build_data["extra_metadata"][str(checkout / name)] = name
