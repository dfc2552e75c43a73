"""Guesses the separator of a text table.

`csv.Sniffer` is no use here: it is misled by quoted prose, apostrophes and decimal commas, and it
gives up when rows differ in length.
"""

import re
from collections import Counter

_SEPARATORS = ",|;\t"  # the first one wins a tie
_SAMPLE_CHARACTERS = 2**21
_SAMPLE_ROWS = 2000
_MAX_TITLE_ROWS = 20
_QUOTED_CELL = r"(?<![^,|;\t\n]) *+{q}[^{q}]*+(?:{q}{q}[^{q}]*+)*+{q}(?![^,|;\t\n])"
_QUOTED_CELL_PLACEHOLDER = "\0"
_CELL_WITH_DECIMAL_COMMA = re.compile(r"(?<![^|;\t])([^,|;\t]*\d),(\d[^,|;\t]*)(?![^|;\t])")


def guess_separator(text: str, quote_character: str | None) -> str:
    """Return the comma, bar, semicolon or tab that gives the most rows the same number of cells."""
    sample = text[:_SAMPLE_CHARACTERS]
    if quote_character is not None:
        sample = re.sub(_QUOTED_CELL.format(q=quote_character), _QUOTED_CELL_PLACEHOLDER, sample)
    lines = [line for line in sample.split("\n") if line.strip(_SEPARATORS + " ")]
    rows = [_hide_decimal_commas(line) for line in lines[:_SAMPLE_ROWS]]
    return max(_SEPARATORS, key=lambda separator: _score(separator, rows))


def _hide_decimal_commas(row: str) -> str:
    """Replace the commas in a row such as `1,5;2,5`, where they are not separators."""
    if re.search(r"[|;\t]", row):
        return _CELL_WITH_DECIMAL_COMMA.sub(r"\1.\2", row)
    return row


def _score(separator: str, rows: list[str]) -> tuple[int, bool, int, int]:
    """Rate a separator. Each item of the result breaks a tie in the items before it."""
    body = rows[min(_MAX_TITLE_ROWS, len(rows) // 2) :]
    rows_by_width: Counter[int] = Counter()
    for row in body:
        # Empty cells at the end may be padding, so such a row fits several widths.
        min_width = row.rstrip(separator + " ").count(separator) + 1
        max_width = row.count(separator) + 1
        rows_by_width.update(range(max(2, min_width), max_width + 1))
    n_consistent_rows, width = max(
        ((n_rows, width) for width, n_rows in rows_by_width.items()), default=(0, 1)
    )
    borders_quoted_cell = any(
        separator + _QUOTED_CELL_PLACEHOLDER in row or _QUOTED_CELL_PLACEHOLDER + separator in row
        for row in body
    )
    n_rows_including_header = sum(separator in row for row in rows)
    return n_consistent_rows, borders_quoted_cell, width, n_rows_including_header
