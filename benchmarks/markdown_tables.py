"""Prints a benchmark's tables as Markdown, and writes such output into the manual.

    python -m benchmarks.measure_proofs | python -m benchmarks.markdown_tables

A table follows a comment with its name, in the output and on its page under docs/results.
"""

import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

RESULTS = Path(__file__).parents[1] / "docs/results"
NAMED_TABLE = re.compile(r"(?m)^<!-- table: ([\w-]+) -->\n(?:\|.*\n)*")


def print_markdown(
    name: str, header: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1
) -> None:
    """Print a table under its name, with all columns after the first `text_columns` aligned right."""
    lines = [f"| {' | '.join(map(str, row))} |" for row in (header, *rows)]
    rule = "|" + "---|" * text_columns + "--:|" * (len(header) - text_columns)
    print(f"<!-- table: {name} -->", lines[0], rule, *lines[1:], "", sep="\n", flush=True)


def write_tables(output: str, folder: Path = RESULTS) -> list[str]:
    """Put each table of a benchmark's output in its page, and return the names without a place."""
    tables = {match[1]: match[0] for match in NAMED_TABLE.finditer(output)}
    unplaced = set(tables)
    for page in folder.glob("*.md"):
        text = page.read_text(encoding="utf-8")
        if names := set(NAMED_TABLE.findall(text)) & tables.keys():
            page.write_text(NAMED_TABLE.sub(lambda old: tables.get(old[1], old[0]), text), encoding="utf-8")
            unplaced -= names
    return sorted(unplaced)


if __name__ == "__main__":
    printed = sys.stdin.read()
    print(printed, end="")
    if not NAMED_TABLE.search(printed):
        sys.exit("The input has no named table, so no page was changed.")
    if unplaced := write_tables(printed):
        sys.exit(f"No page under docs/results has a place for {', '.join(unplaced)}.")
