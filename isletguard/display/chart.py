"""Draws charts in one style, as SVG pictures that a page can embed."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart under colour blindness.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY, GREY = (
    "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#777777",
)  # fmt: skip


# Text is 9 points high. At a phone's width, that is legible only in a picture of half the page's width.
FULL_IN, HALF_IN = 9.0, 3.8


@dataclass
class Chart:
    """Holds a picture with its title and its caption. `drawing` or `drawings` fills in the picture."""

    title: str
    caption: str = ""
    svg: bytes = b""
    phone_svg: bytes = b""
    width_in: float = FULL_IN


def data_url(svg: bytes) -> str:
    """Return a picture as a URL that holds it, so that the page needs no other file."""
    return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()


def drawings(chart: Chart, height_in: float) -> Iterator["Figure"]:
    """Yield a figure of full width, and then one for phones. Draw the same on both."""
    with drawing(chart, height_in) as figure:
        yield figure
    phone = Chart(chart.title)
    with drawing(phone, height_in, HALF_IN) as figure:
        yield figure
    chart.phone_svg = phone.svg


def legend_below(figure: "Figure") -> None:
    """Add a legend under the figure, in as many columns as its width allows."""
    figure.legend(
        loc="outside lower center", ncols=5 if figure.get_figwidth() > HALF_IN else 2, columnspacing=1
    )


@contextmanager
def drawing(chart: Chart, height_in: float, width_in: float = FULL_IN) -> Iterator["Figure"]:
    """Yield a figure to draw on, and store it in the chart as SVG when the block ends.

    On a phone, a picture of full width scrolls in its own box.
    """
    # The small install has pages, but no matplotlib.
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(
        {
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.titlesize": 10,
            "font.size": 9,
            "legend.frameon": False,
            "text.parse_math": False,
            "svg.hashsalt": "isletguard",
        }
    ):
        figure = Figure(figsize=(width_in, height_in), layout="constrained")
        yield figure
        picture = io.BytesIO()
        figure.savefig(picture, format="svg", metadata={"Date": None, "Creator": None})
    chart.svg, chart.width_in = picture.getvalue(), width_in
