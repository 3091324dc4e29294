"""Writes a table as LaTeX, with the rules of the booktabs package."""

from collections.abc import Sequence

from isletguard.display.table import Table
from isletguard.display.terminal import printable

_ESCAPES = str.maketrans(
    {each: "\\" + each for each in "#$%&_{}"}
    # After a row's end, LaTeX would read a bracket or a star as an argument.
    | {each: "{" + each + "}" for each in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "±": r"$\pm$",
    }
)


def latex_table(table: Table) -> str:
    """Return a `tabular` in which every cell is plain text, with the title and the note as a comment."""

    def row(cells: Sequence[str]) -> str:
        return " & ".join(_escaped(each) for each in cells) + r" \\"

    lines = [
        "% " + _escaped(f"{table.title}. {table.note}").strip(),
        r"\begin{tabular}{" + "".join("l" if words else "r" for words in table.holds_words) + "}",
        r"\toprule",
        row(table.header),
        r"\midrule",
        *map(row, table.rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _escaped(text: str) -> str:
    return printable(text).translate(_ESCAPES).replace("--", "-{}-")
