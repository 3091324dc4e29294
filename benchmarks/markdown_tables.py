"""Prints a benchmark's tables as they stand in the docs."""

from isletguard.display.table import Table


def print_markdown(table: Table) -> None:
    """Print a table under its title."""
    rows = [table.header, ["---", *["--:"] * (len(table.header) - 1)], *table.rows]
    print(f"{table.title}\n", *(f"| {' | '.join(row)} |" for row in rows), "", sep="\n")
