"""Lays paragraphs, tables and charts out as one page, which loads nothing and runs no script."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from isletguard.display.chart import FULL_IN, Chart, data_url
from isletguard.display.table import Table


@dataclass(frozen=True)
class Details:
    """Holds secondary parts, which stay folded under their title until the reader opens them."""

    title: str
    parts: Sequence["Part"]


Part = str | Table | Chart | Details
"""A string is a paragraph, in which `backticks` mark a command and **stars** a term that it defines."""


@dataclass(frozen=True)
class Section:
    """Groups the parts under one heading of a page."""

    title: str
    parts: Sequence[Part]


def render(template: str, sections: Sequence[Section], **values: object) -> str:
    """Return the HTML of a template in `templates/`, filled with the sections and any other values."""
    templates = Environment(
        loader=PackageLoader("isletguard.display"), autoescape=True, undefined=StrictUndefined
    )
    templates.filters |= {"prose": _prose, "data_url": data_url}
    return templates.get_template(template).render(sections=sections, full_in=FULL_IN, **values)


def analysis_page(title: str, introduction: str, sections: Sequence[Section]) -> str:
    """Return the HTML of a page that shows one analysis, apart from any run's report."""
    return render("analysis.html", sections, title=title, introduction=introduction)


def _prose(text: str) -> Markup:
    """Escape a text, and then mark up its commands and terms."""
    marked = re.sub(r"`([\w ./-]+)`", r"<code>\1</code>", str(escape(text)))
    return Markup(re.sub(r"\*\*([\w -]+)\*\*", r"<dfn>\1</dfn>", marked))
