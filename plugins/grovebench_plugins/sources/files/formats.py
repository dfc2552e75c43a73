"""Reads a file's cells, and nothing of what they mean."""

import csv
import gzip
import math
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path

import arff
import charset_normalizer
import pyarrow as pa
import pyarrow.compute as pc
import python_calamine
from pyarrow import parquet

from grovebench import InputError
from grovebench_plugins.sources.files.separator import guess_separator
from grovebench_plugins.sources.files.settings import Settings
from grovebench_plugins.sources.tables import parse_arff

SIZE_LIMIT = 2 * 2**30
_ROWS_AT_ONCE = 5000
_LINE = re.compile(r".*\n|.+")
_LONGEST_CELL = 2**26
_OTHER_FORMATS = (".zip", ".bz2", ".xz", ".xls", ".ods", ".json")
_QUOTE_CHARACTERS = {"double": '"', "single": "'", "none": None}
_UNREADABLE = (
    *(OSError, EOFError, ValueError, LookupError, zlib.error, zipfile.BadZipFile),
    *(arff.ArffException, pa.ArrowException, python_calamine.CalamineError),
)


@dataclass(frozen=True)
class Cells:
    """A file's content.

    Attributes:
        named: The format names and types its columns. Otherwise every cell is text, any header is
            among the rows, and a null stands for a cell that its row lacks.
        separator: Of a text table.
    """

    table: pa.Table
    named: bool = False
    separator: str = ""


def read_cells(path: Path, settings: Settings) -> Cells:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    try:
        if suffix in (".parquet", ".pq"):
            return _parquet(path)
        if suffix in (".xlsx", ".xlsm"):
            return _workbook(path, settings.sheet)
        if suffix in _OTHER_FORMATS:
            raise InputError(
                f"a {suffix} file cannot be read; unpack it, or save it as CSV or xlsx"
            )
        text = _text(path, settings.encoding)
        if suffix == ".arff":
            return Cells(pa.Table.from_pandas(parse_arff(text.splitlines())), named=True)
        return _delimited(text, settings)
    except InputError:
        raise
    except _UNREADABLE as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"it cannot be read: {cause}") from error


def _hold_to_limit(size: int) -> None:
    if size > SIZE_LIMIT:
        raise InputError(f"it holds more than the limit of {SIZE_LIMIT / 2**30:g} GiB, unpacked")


def _text(path: Path, encoding: str | None) -> str:
    _hold_to_limit(path.stat().st_size)
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        if isinstance(file, gzip.GzipFile):
            _hold_to_limit(file.seek(SIZE_LIMIT + 1))  # unpacks, but holds nothing
            file.seek(0)
        content = file.read()
    text = _decode(content) if encoding is None else content.decode(encoding)
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _decode(content: bytes) -> str:
    """Decode as UTF-16 if there is a byte-order mark, else as UTF-8, else as Windows-1252."""
    # The library prefers the encoding whose text looks most like prose, which misreads tables.
    # Given a sample of one character to judge, it takes the first that decodes the whole file.
    match = charset_normalizer.from_bytes(
        content,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise InputError("it is not UTF-8, UTF-16 or Windows-1252 text; give its --encoding")
    return str(match)


def _delimited(text: str, settings: Settings) -> Cells:
    if not text.strip():
        raise InputError("it is empty")
    if text.count("\0") > len(text) / 4:
        raise InputError("it seems to be UTF-16 with no mark; give --encoding utf-16-le")
    quote_character = _QUOTE_CHARACTERS[settings.quote or "double"]
    separator = settings.separator or guess_separator(text, quote_character)
    csv.field_size_limit(_LONGEST_CELL)
    # Unlike faster readers, `csv` keeps rows of any length, such as titles and damaged rows.
    rows = csv.reader(
        (line[0] for line in _LINE.finditer(text)),
        delimiter=separator,
        quotechar=quote_character,
        quoting=csv.QUOTE_NONE if quote_character is None else csv.QUOTE_MINIMAL,
        skipinitialspace=True,
        strict=True,
    )
    try:
        table = _as_table(rows)
    except csv.Error as error:
        raise InputError(
            f"there is a stray quote at or above line {rows.line_num}; "
            "if quotes are only text here, give --quote none"
        ) from error
    # Prose has commas and line breaks. Other separators in such a cell are those of lost rows.
    if settings.quote is None and separator != "," and rows.line_num > len(table):
        _refuse_swallowed_rows(table, separator)
    return Cells(table, separator=separator)


def _refuse_swallowed_rows(table: pa.Table, separator: str) -> None:
    for column in table.columns:
        holds_a_row = pc.greater_equal(pc.count_substring(column, separator), table.num_columns - 1)
        at = pc.index(pc.and_(holds_a_row, pc.match_substring(column, "\n")), True).as_py()
        if at >= 0:
            raise InputError(
                f"a quote in row {at + 1} takes in the lines below; give --quote none if quotes "
                "are only text here, or --quote double if that is meant"
            )


def _as_table(rows: Iterator[Sequence[str]]) -> pa.Table:
    parts = []
    while batch := list(islice(rows, _ROWS_AT_ONCE)):
        # The first column is there even if every row is empty, so that none is lost.
        columns = list(zip_longest(*batch)) or [(None,) * len(batch)]
        parts.append(pa.table({str(at): pa.array(c, pa.string()) for at, c in enumerate(columns)}))
    return pa.concat_tables(parts, promote_options="default")


def _parquet(path: Path) -> Cells:
    with parquet.ParquetFile(path) as file:
        _hold_to_limit(8 * file.metadata.num_rows * file.metadata.num_columns)
        table = file.read()
    # pandas' unnamed index, which it stores after a filter or a shuffle.
    hidden = [name for name in table.column_names if name.startswith("__index_level_")]
    # Parquet itself keeps the categorical type only for text.
    for described in (table.schema.pandas_metadata or {}).get("columns", ()):
        if (
            described["pandas_type"] == "categorical"
            and (name := described["field_name"]) not in hidden
        ):
            at = table.column_names.index(name)
            table = table.set_column(at, name, table[name].dictionary_encode())
    return Cells(table.drop_columns(hidden), named=True)


def _workbook(path: Path, wanted: str | None) -> Cells:
    with zipfile.ZipFile(path) as archive:
        _hold_to_limit(sum(part.file_size for part in archive.infolist()))
    with python_calamine.CalamineWorkbook.from_path(path) as book:
        sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
        filled = [name for name, sheet in sheets.items() if sheet.height]
        chosen = [name for name in filled if wanted is None or name.casefold() == wanted.casefold()]
        if wanted is not None and not chosen:
            raise InputError.unknown("sheet", wanted, filled)
        if not chosen:
            raise InputError("it is empty")
        if len(chosen) > 1:
            raise InputError(f"it has the sheets {', '.join(chosen)}; choose one with --sheet")
        rows = sheets[chosen[0]].to_python(skip_empty_area=False)
    return Cells(_as_table(list(map(_cell_text, row)) for row in rows))


def _cell_text(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    # A fourth decimal, so that the number 1.234 cannot be taken for a thousand and more.
    return re.sub(r"\.\d{3}$", r"\g<0>0", str(cell).removesuffix(".0"))
