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


@dataclass
class Chart:
    """Holds a picture and its caption. `drawing` fills in the picture."""

    caption: str
    svg: bytes = b""

    @property
    def source(self) -> str:
        """Return the picture as a data URL, so that the page needs no other file."""
        return "data:image/svg+xml;base64," + base64.b64encode(self.svg).decode()


@contextmanager
def drawing(chart: Chart, height_in: float) -> Iterator["Figure"]:
    """Yield a figure to draw on, and store it in the chart as SVG when the block ends."""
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
        figure = Figure(figsize=(9, height_in), layout="constrained")
        yield figure
        picture = io.BytesIO()
        figure.savefig(picture, format="svg", metadata={"Date": None, "Creator": None})
    chart.svg = picture.getvalue()
