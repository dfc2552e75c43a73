"""Reads the cells of a CSV, Excel, Parquet or ARFF file, without interpreting them."""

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
from grovebench_plugins.sources.files.config import FileConfig
from grovebench_plugins.sources.files.separator import guess_separator
from grovebench_plugins.sources.tables import parse_arff

SIZE_LIMIT = 2 * 2**30
_ROWS_PER_BATCH = 5000
_LINE = re.compile(r".*\n|.+")
_MAX_CELL_CHARACTERS = 2**26
_UNSUPPORTED_SUFFIXES = (".zip", ".bz2", ".xz", ".xls", ".ods", ".json")
_QUOTE_CHARACTERS = {"double": '"', "single": "'", "none": None}
_READ_ERRORS = (
    OSError,
    EOFError,
    ValueError,
    LookupError,
    zlib.error,
    zipfile.BadZipFile,
    arff.ArffException,
    pa.ArrowException,
    python_calamine.CalamineError,
)


@dataclass(frozen=True)
class Cells:
    """The cells of a file.

    Attributes:
        has_schema: Whether the format gives the columns' names and types. If it does not, every
            cell is text, any header is one of the rows, and short rows are padded with nulls.
        separator: The separator of a text table. It is empty for the other formats.
    """

    table: pa.Table
    has_schema: bool = False
    separator: str = ""


def read_cells(path: Path, config: FileConfig) -> Cells:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    try:
        if suffix in (".parquet", ".pq"):
            return _read_parquet(path)
        if suffix in (".xlsx", ".xlsm"):
            return _read_workbook(path, config.sheet)
        if suffix in _UNSUPPORTED_SUFFIXES:
            raise InputError(
                f"a {suffix} file cannot be read; unpack it, or save it as CSV or xlsx"
            )
        text = _read_text(path, config.encoding)
        if suffix == ".arff":
            return Cells(pa.Table.from_pandas(parse_arff(text.splitlines())), has_schema=True)
        return _parse_delimited(text, config)
    except InputError:
        raise
    except _READ_ERRORS as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"the file cannot be read: {cause}") from error


def _check_size(size: int) -> None:
    if size > SIZE_LIMIT:
        raise InputError(
            f"the unpacked data takes more than the limit of {SIZE_LIMIT / 2**30:g} GiB"
        )


def _read_text(path: Path, encoding: str | None) -> str:
    _check_size(path.stat().st_size)
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        if isinstance(file, gzip.GzipFile):
            _check_size(file.seek(SIZE_LIMIT + 1))  # measures the size without storing the data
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
        raise InputError("the file is not UTF-8, UTF-16 or Windows-1252 text; give its --encoding")
    return str(match)


def _parse_delimited(text: str, config: FileConfig) -> Cells:
    if not text.strip():
        raise InputError("the file is empty")
    if text.count("\0") > len(text) / 4:
        raise InputError(
            "the file seems to be UTF-16 with no byte-order mark; give --encoding utf-16-le"
        )
    quote_character = _QUOTE_CHARACTERS[config.quote or "double"]
    separator = config.separator or guess_separator(text, quote_character)
    csv.field_size_limit(_MAX_CELL_CHARACTERS)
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
        table = _rows_to_table(rows)
    except csv.Error as error:
        raise InputError(
            f"there is a stray quote at or above line {rows.line_num}; "
            "if quotes are ordinary characters in this file, give --quote none"
        ) from error
    # Quoted prose often has both commas and line breaks, so this check skips comma-separated files.
    if config.quote is None and separator != "," and rows.line_num > len(table):
        _reject_merged_rows(table, separator)
    return Cells(table, separator=separator)


def _reject_merged_rows(table: pa.Table, separator: str) -> None:
    """Raise an error if a stray quote seems to have merged several rows into one cell."""
    for column in table.columns:
        n_separators = pc.count_substring(column, separator)
        contains_row = pc.greater_equal(n_separators, table.num_columns - 1)
        row = pc.index(pc.and_(contains_row, pc.match_substring(column, "\n")), True).as_py()
        if row >= 0:
            raise InputError(
                f"a quote in row {row + 1} encloses the lines below it; give --quote none if "
                "quotes are ordinary characters in this file, or --quote double if the cell does "
                "span several lines"
            )


def _rows_to_table(rows: Iterator[Sequence[str]]) -> pa.Table:
    parts = []
    while batch := list(islice(rows, _ROWS_PER_BATCH)):
        # A batch of empty rows still gets one column, so that row numbers stay correct.
        columns = list(zip_longest(*batch)) or [(None,) * len(batch)]
        arrays = {str(index): pa.array(cells, pa.string()) for index, cells in enumerate(columns)}
        parts.append(pa.table(arrays))
    return pa.concat_tables(parts, promote_options="default")


def _read_parquet(path: Path) -> Cells:
    with parquet.ParquetFile(path) as file:
        _check_size(8 * file.metadata.num_rows * file.metadata.num_columns)
        table = file.read()
    # pandas stores an unnamed index as a column after a filter or a shuffle.
    index_columns = [name for name in table.column_names if name.startswith("__index_level_")]
    # Parquet keeps the categorical type only for text, so restore it from pandas' metadata.
    for metadata in (table.schema.pandas_metadata or {}).get("columns", ()):
        if metadata["pandas_type"] != "categorical":
            continue
        name = metadata["field_name"]
        if name not in index_columns:
            position = table.column_names.index(name)
            table = table.set_column(position, name, table[name].dictionary_encode())
    return Cells(table.drop_columns(index_columns), has_schema=True)


def _read_workbook(path: Path, sheet_name: str | None) -> Cells:
    with zipfile.ZipFile(path) as archive:
        _check_size(sum(part.file_size for part in archive.infolist()))
    with python_calamine.CalamineWorkbook.from_path(path) as book:
        sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
        non_empty = [name for name, sheet in sheets.items() if sheet.height]
        chosen = non_empty
        if sheet_name is not None:
            chosen = [name for name in non_empty if name.casefold() == sheet_name.casefold()]
            if not chosen:
                raise InputError.unknown("sheet", sheet_name, non_empty)
        if not chosen:
            raise InputError("the file is empty")
        if len(chosen) > 1:
            raise InputError(
                f"the file has the sheets {', '.join(chosen)}; choose one with --sheet"
            )
        rows = sheets[chosen[0]].to_python(skip_empty_area=False)
    return Cells(_rows_to_table(list(map(_cell_to_text, row)) for row in rows))


def _cell_to_text(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    # Write 1.234 as 1.2340, so that its point cannot be mistaken for a thousands separator.
    return re.sub(r"\.\d{3}$", r"\g<0>0", str(cell).removesuffix(".0"))
