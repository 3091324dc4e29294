"""Saves the charts of any page that IsletGuard wrote as SVG or PDF files.

They are read back from the page, so this works for every command's page and for those of earlier releases.
"""

import base64
import html
import io
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, tostring

from defusedxml.ElementTree import fromstring

from isletguard.core.errors import InputError
from isletguard.core.files import write_atomic
from isletguard.display.chart import Chart

MAX_PAGE_BYTES = 100_000_000
FORMATS = ("svg", "pdf")
_SVG = "http://www.w3.org/2000/svg"
_PICTURE = re.compile(
    r'<img src="data:image/svg\+xml;base64,(?P<encoded>[^"]*)" alt="(?P<title>[^"]*)"'
    r'|(?P<inline><svg viewBox="[^"]*" role="img" aria-label="(?P<label>[^"]*)">.*?(?:</svg>|\Z))',
    re.DOTALL,
)
# All that matplotlib and the trace's template write.
_TAGS = {"svg", "defs", "style", "g", "path", "rect", "use", "clipPath", "image", "text", "tspan"}
_OUTSIDE_REFERENCE = re.compile(r"url\((?!#)|@import|\\", re.IGNORECASE)
_NAME_WORDS = 6


def save_charts(page: str, source: str, folder: Path, file_format: str) -> list[Path]:
    """Write each chart of a page's HTML to a new file in the folder. `source` names the page in errors."""
    if file_format not in FORMATS:
        raise InputError(f"`format=` cannot be {file_format!r}: it should be {' or '.join(FORMATS)}")
    files = {}
    try:
        for number, chart in enumerate(_charts_in(page), 1):
            words = re.findall("[a-z0-9]{1,20}", re.split(r"[.:] ", chart.title.lower().replace("'", ""))[0])
            name = "-".join([f"{number:02}", *words[:_NAME_WORDS]])
            picture = _checked(chart.svg)
            files[folder / f"{name}.{file_format}"] = chart.svg if file_format == "svg" else _pdf(picture)
    except (ValueError, KeyError, ParseError, RecursionError) as error:
        raise InputError(f"{source} has a chart that is damaged, or that IsletGuard did not draw") from error
    if not files:
        raise InputError(f"{source} has no charts; name a page that IsletGuard wrote")
    if taken := next((path for path in files if path.exists()), None):
        raise InputError(f"{taken} already exists; name another folder as `out=`")
    # The charts of a page that only its owner can read must not be open to more people.
    for path, content in files.items():
        write_atomic(path, content, replace=False, error=InputError)
    return list(files)


def _charts_in(page: str) -> Iterator[Chart]:
    for found in _PICTURE.finditer(page):
        if found["inline"]:
            yield Chart(html.unescape(found["label"]), svg=_standalone(found["inline"], page))
        else:
            yield Chart(html.unescape(found["title"]), svg=base64.b64decode(found["encoded"], validate=True))


def _standalone(inline: str, page: str) -> bytes:
    """Return a picture that is part of a page as a file of its own, with the page's styles as attributes."""
    styles: dict[str, dict[str, str]] = {}
    sheet = page.partition("<style>")[2].partition("</style>")[0]
    for selectors, body in re.findall(r"(?m)^ *([^{}\n]{1,200}) \{([^{}\n]*)\}$", sheet):
        for selector in selectors.split(", "):
            styles.setdefault(selector, {}).update(re.findall(r"([a-z-]{1,40}): ([^;]{1,80});", body))
    picture = fromstring(inline)
    for element in picture.iter():
        tag, name = element.tag, element.attrib.pop("class", "")
        style: dict[str, str] = {}
        for selector in (tag, f".{name}", f"{tag}[class]", f"{tag}.{name}") if name else (tag,):
            style |= styles.get(selector, {})
        colour = style.pop("color", "black")
        # A legend's words have the class of their curve, but no outline.
        properties = ("fill", "stroke") if tag == "path" else ("fill", "font")
        drawn = {key: value for key, value in style.items() if key.startswith(properties)}
        element.attrib |= {key: value.replace("currentColor", colour) for key, value in drawn.items()}
        if tag == "a":
            element.tag, element.attrib, element[:] = "g", {}, element.findall("path")
    _, _, width, height = picture.attrib["viewBox"].split()
    picture.attrib |= {"xmlns": _SVG, "width": width, "height": height, "font-family": "sans-serif"}
    return tostring(picture)


def _checked(svg: bytes) -> Element:
    """Parse a picture, without its metadata. One that refers to anything outside itself is refused."""
    picture: Element = fromstring(svg)
    for metadata in picture.findall(f"{{{_SVG}}}metadata"):
        picture.remove(metadata)
    for element in picture.iter():
        tag = element.tag.removeprefix(f"{{{_SVG}}}")
        links = [value for name, value in element.items() if name.endswith("href")]
        styles = [*element.attrib.values(), (tag == "style" and element.text) or ""]
        if (
            tag not in _TAGS
            or any(name.startswith("on") for name in element.attrib)
            or any(map(_OUTSIDE_REFERENCE.search, styles))
            or not all(each.startswith("data:image/png;" if tag == "image" else "#") for each in links)
        ):
            raise ValueError(f"the element {tag} is not allowed as it is")
    return picture


def _pdf(picture: Element) -> bytes:
    """Return a PDF whose one page is the picture, in vectors."""
    from fpdf import FPDF

    _, _, width, height = map(float, picture.attrib["viewBox"].split())
    document = FPDF(unit="pt", format=(width, height))
    document.add_page()
    document.image(io.BytesIO(b'<?xml version="1.0"?>' + tostring(picture)), 0, 0, width, height)
    return bytes(document.output())
