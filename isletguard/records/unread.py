"""Names the columns, row kinds and files that were not read, without repeating anything personal.

A header or a file name can hold a person's name or a serial number, so only the field's own words are shown.
"""

import re
from collections.abc import Iterable

from isletguard.records.import_report import ImportCounts
from isletguard.records.tables import Header, column_key

# Words for glucose, insulin and food, and words that only qualify them.
_DATA_WORDS = frozenset(
    re.findall(
        r"\w+",
        """glucose glukose glucosa glucosio glycémie glicemia glucemia blutzucker sugar bg bgl sg sgv mbg cbg
        smbg cgm egv bgm meter fingerstick calibration mgdl mmol insulin insuline insulina basal bolus boluses
        bolex dose doses injection injections smb tbr carb carbs carbohydrate carbohydrates carbohidratos cho
        kh kohlenhydrate glucides food meal meals snack reservoir""",
    )
)
_OTHER_WORDS = frozenset(
    re.findall(
        r"\w+",
        """u g h hr l dl mg ms min unit units gram grams value amount volume rate per size input total daily
        hourly data delivered delivery commanded requested programmed correction temp temporary extended
        square dual combo normal automatic auto manual external acting rapid fast slow sensor blood strip scan
        historic raw filtered true target pump wizard check start end suspend resume late delay command status
        refilled refill out of range low high time date type event note notes""",
    )
)
_MAX_WORDS = 6


def _words(text: str) -> list[str]:
    return column_key(re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])|(?<=[A-Za-z])(?=\d)", " ", text[:200])).split("_")


def holds_data(name: str) -> bool:
    """Return whether the name of a column, a row kind or a file speaks of glucose, insulin or food."""
    return not _DATA_WORDS.isdisjoint(_words(name))


def safe_name(name: str) -> str:
    """Return a name from a file as a few lower-case words, with `...` for each run of unknown ones."""
    known = (word if word in _DATA_WORDS or word in _OTHER_WORDS else "..." for word in _words(name))
    return " ".join(re.sub(r"(\.\.\. )+\.\.\.", "...", " ".join(known)).split()[:_MAX_WORDS])


def name_columns(header: Header, used: Iterable[int | None], counts: ImportCounts) -> None:
    """Name each column that speaks of glucose, insulin or food and whose index is not among `used`.

    A reader also lists as used the columns that it knows to repeat others, or to hold settings.
    """
    for index in sorted(set(range(len(header.names))) - set(used)):
        if holds_data(header.names[index]):
            name_column(header, index, counts)


def name_columns_after(header: Header, last: int | None, counts: ImportCounts) -> None:
    """Name the columns after the index `last`, for a layout whose known order ends there."""
    if last is not None and any(header.keys[last + 1 :]):
        counts.not_read.add(f"the columns after column {last + 1}, which are not in their usual order")


def name_column(header: Header, index: int, counts: ImportCounts) -> None:
    """Name one column as not read, by its number and its header."""
    counts.not_read.add(f"column {index + 1} ({safe_name(header.names[index])})")


def name_kinds(kinds: Iterable[str], counts: ImportCounts) -> None:
    """Name these kinds of row or event as not read."""
    counts.not_read.update(f"rows of the kind '{safe_name(kind)}'" for kind in set(kinds))
