"""Lays tables and charts out as one page, which loads nothing and runs no script."""

from collections.abc import Sequence
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined

from isletguard.display.chart import Chart
from isletguard.display.table import Table


@dataclass(frozen=True)
class Section:
    """Groups the tables and charts under one heading of a page."""

    title: str
    parts: list[Table | Chart]


def render(template: str, sections: Sequence[Section], **values: object) -> str:
    """Return the HTML of a template in `templates/`, filled with the sections and any other values."""
    templates = Environment(
        loader=PackageLoader("isletguard.display"), autoescape=True, undefined=StrictUndefined
    )
    return templates.get_template(template).render(sections=sections, **values)


def analysis_page(title: str, introduction: str, sections: Sequence[Section]) -> str:
    """Return the HTML of a page that shows one analysis, apart from any run's report."""
    return render("analysis.html", sections, title=title, introduction=introduction)
