"""Opens a report and a comparison in Chromium, at the size of a desktop and of a phone."""

import base64
import importlib.util
import json
import os
import re

import pytest

from isletguard import api
from isletguard.report.page import write_report
from tests.conftest import missing, program
from tests.report.stored_runs import stored_run

pytestmark = pytest.mark.slow

DESKTOP, PHONE = (1280, 800), (360, 740)
SMALLEST_TEXT_PX = 10
OFFLINE = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND"),
)
# With every folded part open, and once each picture has loaded or failed.
MEASURE = """
const answer = document.querySelector(arguments[0]).getBoundingClientRect().bottom;
document.querySelectorAll("details").forEach(each => each.open = true);
const images = [...document.images];
return Promise.allSettled(images.map(each => each.decode())).then(() => ({
    answer,
    width: document.documentElement.scrollWidth,
    charts: images.map(each => [each.alt, each.currentSrc, each.naturalWidth && each.clientWidth]),
}));
"""


@pytest.fixture(scope="module")
def browser():
    chromium, driver = program("chromium"), program("chromedriver")
    # Given the driver's path, Selenium downloads nothing and sends no statistics.
    if importlib.util.find_spec("selenium") is None:
        missing("Selenium is not installed (it comes with the extra `dev`)")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in (*OFFLINE, *["--no-sandbox"] * is_root):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as started:
        yield started


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """A report with the sections of five analyses, and a comparison."""
    folder = tmp_path_factory.mktemp("pages")
    runs = [stored_run(release, folder / release) for release in ("0.1.0", "0.2.0")]
    write_report(runs[-1])
    (folder / "comparison.html").write_text(api.compare(each.root for each in runs).html(), encoding="utf-8")
    return {"report": runs[-1].report, "comparison": folder / "comparison.html"}


def smallest_text_px(source, shown_px):
    """Matplotlib draws text as glyphs of size 100, in a group that scales them to the font's size."""
    svg = base64.b64decode(source.partition(",")[2]).decode()
    sizes = [100 * float(each) for each in re.findall(r'<g [^>]*scale\(([\d.]+) -[\d.]+\)">', svg)]
    return min(sizes) * shown_px / float(re.search(r'viewBox="0 0 ([\d.]+)', svg)[1])


def faults(browser, page, screen, answer):
    """Return a page's faults, by their kind. The element `answer` must be on the first screen."""
    width, height = screen
    metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": screen == PHONE}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    browser.get_log("performance")
    browser.get(page.as_uri())
    seen = browser.execute_script(MEASURE, answer)
    assert len(seen["charts"]) >= 5
    events = [json.loads(each["message"])["message"] for each in browser.get_log("performance")]
    urls = {
        each["params"]["request"]["url"] for each in events if each["method"] == "Network.requestWillBeSent"
    }
    assert page.as_uri() in urls
    found = {
        "overflow": seen["width"] > width and seen["width"],
        "answer below the first screen": seen["answer"] > height and seen["answer"],
        "chart not drawn": [title for title, _, shown_px in seen["charts"] if not shown_px],
        "small text": [
            title
            for title, source, shown_px in seen["charts"]
            if shown_px and smallest_text_px(source, shown_px) < SMALLEST_TEXT_PX
        ],
        "console": [each["message"][:200] for each in browser.get_log("browser")],
        "request": [url for url in urls - {page.as_uri()} if not url.startswith("data:")],
    }
    return {kind: detail for kind, detail in found.items() if detail}


@pytest.mark.parametrize("screen", [DESKTOP, PHONE])
@pytest.mark.parametrize(("page", "answer"), [("report", ".answers"), ("comparison", "h1 + p")])
def test_the_page_has_no_fault(browser, pages, page, answer, screen):
    assert faults(browser, pages[page], screen, answer) == {}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("overflow-x: auto;", "", {"overflow"}),
        ("<h1>", '<h1 style="height: 30rem">', {"answer below the first screen"}),
        ("<source ", "<span ", {"small text"}),
        (
            '<img src="data:image/svg+xml;base64,',
            '<img src="data:image/svg+xml;base64,AAAA',
            {"chart not drawn"},
        ),
        ("</body>", "<script>0</script></body>", {"console"}),
        ("</head>", '<link rel="stylesheet" href="other.css"></head>', {"console", "request"}),
    ],
)
def test_each_fault_is_found(browser, pages, tmp_path, old, new, expected):
    broken = tmp_path / "broken.html"
    broken.write_text(pages["report"].read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    assert set(faults(browser, broken, PHONE, ".answers")) == expected
