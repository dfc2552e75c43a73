"""Finds the header and the rows of data among a file's cells."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from grovebench import InputError
from grovebench_plugins.sources.files.formats import Cells
from grovebench_plugins.sources.files.settings import Settings
from grovebench_plugins.sources.files.text import MISSING, MISSING_AMONG_NUMBERS

_TOP_ROWS = 200
_POSITION = re.compile(r"-?\d+")
_NUMBER = re.compile(r"[-+]?[\d.,]*\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


@dataclass(frozen=True)
class Sheet:
    """Named columns. `rows` holds each row's number in the file, from 1, for messages."""

    columns: dict[str, pa.ChunkedArray]
    rows: NDArray[np.int64]
    remark: str = ""

    def find(self, wanted: str) -> str:
        """A column by its name, in any letter case, or by its position from 0."""
        names = list(self.columns)
        for matches in ([n for n in names if n == wanted], _alike(names, wanted)):
            if len(matches) == 1:
                return matches[0]
            if matches:
                raise InputError(f"{wanted!r} could be {' or '.join(map(repr, matches))}")
        if not _POSITION.fullmatch(wanted):
            raise InputError.unknown("column", wanted, names)
        if not -len(names) <= int(wanted) < len(names):
            raise InputError(f"it has no column {wanted}: they count from 0 to {len(names) - 1}")
        return names[int(wanted)]

    def only(self, kept: NDArray[np.bool_]) -> "Sheet":
        columns = {name: column.filter(kept) for name, column in self.columns.items()}
        return Sheet(columns, self.rows[kept], self.remark)


def lay_out(cells: Cells, settings: Settings) -> Sheet:
    table = cells.table
    if cells.named:
        columns = _by_name(table.column_names, table.columns)
        return _with_rows(Sheet(columns, np.arange(1, len(table) + 1)))
    columns_as_read = [pc.utf8_trim_whitespace(column) for column in table.columns]
    n_top = max(_TOP_ROWS, settings.header_row or 0)
    heads = (column[:n_top].fill_null("").to_pylist() for column in columns_as_read)
    top = [list(row) for row in zip(*heads, strict=True)]
    start, has_header = _find_start(top, settings)
    first = start + has_header
    body = [column[first:] for column in columns_as_read]
    filled = np.array([pc.not_equal(column, "").fill_null(False).to_numpy() for column in body])
    is_data = np.asarray(filled.any(axis=0))
    rows = np.arange(first + 1, len(table) + 1)
    header = top[start] if has_header else [""] * len(body)
    width = sum(column[start].is_valid for column in columns_as_read)
    needed = max((at + 1 for at, cell in enumerate(top[start]) if cell), default=0)
    if has_header and _has_row_names(body, filled, width):
        body, filled = body[1:], filled[1:]
        header = header[:-1]
    _check_widths(body, filled, rows, range(needed, width + 1), start)

    used = [at for at, name in enumerate(header) if name or filled[at].any()]
    columns = _by_name([header[at] or f"column {at}" for at in used], [body[at] for at in used])
    remark = "no header" if not has_header else f"the header in row {start + 1}" * bool(start)
    if cells.separator not in ("", ","):
        remark = ", ".join(filter(None, [f"separated by {cells.separator!r}", remark]))
    sheet = _with_rows(Sheet(columns, rows, remark).only(is_data))
    _refuse_totals(sheet)
    return sheet


def _find_start(top: list[list[str]], settings: Settings) -> tuple[int, bool]:
    """The position of the table's first row, below any title, and whether it is a header."""
    if settings.header_row:
        if settings.header_row > len(top):
            raise InputError(f"--header-row is {settings.header_row}, but it has {len(top)} rows")
        return settings.header_row - 1, True
    widths = [sum(map(bool, row)) for row in top]
    if not any(widths):
        raise InputError("it is empty")
    if max(widths) == 1:
        raise InputError("it seems to have one column; if it has more, give --separator")
    wide = [at for at, width in enumerate(widths) if width > max(widths) / 2]
    if settings.header_row == 0:
        return next(at for at, width in enumerate(widths) if width > 1), False
    name = None if _POSITION.fullmatch(settings.target or "") else settings.target
    if name is not None:
        naming = [at for at in wide if _alike(top[at], name)]
        if naming and _is_header(top, naming[0], settings) is not False:
            return naming[0], True
    start = wide[0]
    verdict = _is_header(top, start, settings)
    if name is not None:
        if verdict is False:
            raise InputError(
                f"it seems to have no header, so no column {name!r}; give --target a "
                "position, from 0, or give --header-row"
            )
    elif verdict is None and settings.target is not None:
        raise InputError(
            f"row {start + 1} could be a header or data; give --header-row {start + 1}, "
            "or --header-row 0 if it has none"
        )
    elif verdict is False:  # a first row with many empty cells is still data
        start = next(at for at in range(start + 1) if at == start or _has_number(top[at]))
    return start, verdict is not False


def _is_header(top: list[list[str]], at_row: int, settings: Settings) -> bool | None:
    """None if nothing tells."""
    row, *below = top[at_row:]
    blanks = {*MISSING, *MISSING_AMONG_NUMBERS, *map(str.lower, settings.missing)}
    names = [cell for cell in row if cell]
    if names == [str(at) for at in range(len(names))]:  # as pandas names them
        return True
    over_numbers, recurs = [], []
    for at, cell in enumerate(row):
        values = [other[at] for other in below if other[at].lower() not in blanks]
        if values and cell.lower() not in blanks:
            if sum(map(_is_number, values)) > len(values) / 2:
                over_numbers.append(cell)
            else:
                recurs.append(cell in values)
    if over_numbers:
        if not all(map(_is_number, over_numbers)):
            return True
        # Names such as years over numbers look like data, unless the text beside them is new.
        return None if recurs and not any(recurs) else False
    return False if recurs and all(recurs) else None


def _has_row_names(body: Sequence[pa.ChunkedArray], filled: NDArray[np.bool_], width: int) -> bool:
    """R writes them, with no cell of the header above."""
    is_data = filled.any(axis=0)
    return bool(
        len(body) == width + 1
        and filled[-1].any()
        and body[-1].is_valid().to_numpy()[is_data].all()
        and len(body[0].filter(is_data).unique()) == np.count_nonzero(is_data) > 1
    )


def _check_widths(
    body: Sequence[pa.ChunkedArray],
    filled: NDArray[np.bool_],
    rows: NDArray[np.int64],
    allowed: range,
    start: int,
) -> None:
    """A row of another length has lost cells, or has them under the wrong names."""
    width = allowed[-1]
    lengths = np.sum([column.is_valid().to_numpy() for column in body], axis=0)
    wrong = filled[width:].any(axis=0) | ((lengths < allowed.start) & filled.any(axis=0))
    for row, length in zip(rows[wrong], lengths[wrong], strict=True):
        raise InputError(
            f"row {row} has {length} cells, and row {start + 1} has {width}; mend or remove it, "
            "or give the right --separator or --header-row"
        )


def _refuse_totals(sheet: Sheet) -> None:
    for column in sheet.columns.values():
        last = column[-1].as_py() or ""
        if _TOTAL.fullmatch(last) and pc.sum(pc.equal(column, last)).as_py() == 1:
            raise InputError(f"row {sheet.rows[-1]} says {last!r}, and is not data; remove it")


def _with_rows(sheet: Sheet) -> Sheet:
    if not len(sheet.rows):
        raise InputError("it has no rows of data")
    return sheet


def _by_name(
    names: Iterable[str], columns: Iterable[pa.ChunkedArray]
) -> dict[str, pa.ChunkedArray]:
    tidy = [" ".join(unicodedata.normalize("NFKC", name).split()) for name in names]
    for name, count in Counter(tidy).items():
        if count > 1:
            raise InputError(f"{count} columns are named {name!r}; rename them")
    return dict(zip(tidy, columns, strict=True))


def _alike(names: Iterable[str], wanted: str) -> list[str]:
    def key(name: str) -> list[str]:
        return unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split()

    sought = key(wanted)
    return [name for name in names if name and key(name) == sought]


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _has_number(row: list[str]) -> bool:
    return sum(map(bool, row)) > 1 and any(map(_is_number, row))
