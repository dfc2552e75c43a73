"""Numbers and dates, which one text can give in two ways."""

import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format

_UNIT = r"^([-+]?)[$€£] ?| ?[%$€£]$"
_DEBT = r"^\(([$€£].*|.*[$€£])\)$"
_NUMBER = (
    r"(?i)^[-+]?(inf(inity)?|((\d+|[1-9]\d{{0,2}}([{group} ']\d{{3}})+)([{point}]\d*)?"
    r"|[{point}]\d+)(e[-+]?\d+)?)$"
)
_GROUP_MARKS = {".": ",", ",": "."}
_TIME = r"(,?[ T]\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|[-+]\d\d(:?\d\d)?)?)?$"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_PLAIN_DATE = (
    rf"(?i)^(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[- ]{_MONTH}[- ]\d\d(\d\d)?|{_MONTH} \d\d?,? \d{{4}})"
    + _TIME
)
_DATE_IN_ANY_ORDER = (
    r"(?i)^(\d\d?[-/]\d\d?[-/]\d\d(\d\d)?|\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d)" + _TIME
)
_YEAR_COULD_LEAD = r"^\d\d[-/]\d\d[-/]\d\d\b"
_TRIES_AT_A_FORMAT = 200
_YEAR_FIRST = {"dmy": r"\3-\2-\1", "mdy": r"\3-\1-\2", "ymd": r"\1-\2-\3"}


@dataclass
class Readings:
    """A column's values under each convention that reads all of them.

    Attributes:
        readable: The cells that the best convention reads, or that are missing.
    """

    readable: NDArray[np.bool_]
    by_convention: dict[str, Any] = field(default_factory=dict)

    @property
    def agree(self) -> bool:
        first, *others = self.by_convention.values()
        return all(first is other or pd.Series(first).equals(pd.Series(other)) for other in others)


def read_numbers(cells: pa.ChunkedArray) -> Readings:
    """The conventions are the decimal marks."""
    with suppress(pa.ArrowInvalid):  # most columns are plain, and need no pattern on every cell
        values = cells.cast(pa.float64()).to_numpy()
        is_whole = not pc.any(pc.match_substring(cells, ".")).as_py()
        if is_whole or not _matches(cells[:100], _NUMBER.format(point=",", group=".")).all():
            return Readings(np.full(len(cells), True), dict.fromkeys(".,"[: 1 + is_whole], values))
    if _any_match(cells, "[%$€£]"):
        cells = pc.replace_substring_regex(cells, _DEBT, r"-\1")
        cells = pc.replace_substring_regex(cells, _UNIT, r"\1")
    fits = {
        point: _matches(cells, _NUMBER.format(point=point, group=group))
        for point, group in _GROUP_MARKS.items()
    }
    readings = Readings(max(fits.values(), key=np.count_nonzero))
    for point, group in _GROUP_MARKS.items():
        if fits[point].all():
            plain = cells
            for old, new in ((group, ""), (" ", ""), ("'", ""), (point, ".")):
                plain = pc.replace_substring(plain, old, new)
            readings.by_convention[point] = plain.cast(pa.float64()).to_numpy()
    return readings


def read_dates(cells: pa.ChunkedArray, stated_order: str | None) -> Readings:
    """The conventions are the orders of day, month and year. A time with no zone counts as UTC."""
    in_any_order = _matches(cells, _DATE_IN_ANY_ORDER)
    readings = Readings(in_any_order | _matches(cells, _PLAIN_DATE))
    if not readings.readable.all():
        return readings
    orders = ["dmy"]
    if _any_match(cells, _DATE_IN_ANY_ORDER):
        orders.append("mdy")
        is_usual = _any_match(cells, r"^\d\d-") or stated_order == "ymd"
        orders += ["ymd"] * bool(is_usual and _matches(cells, _YEAR_COULD_LEAD).all())
    readable = []
    for order in orders:
        # Put the year first here, since pandas would swap day and month wherever one order fails.
        turned = pc.replace_substring_regex(cells, r"^(\d+)\D(\d+)\D(\d+)", _YEAR_FIRST[order])
        texts = _with_centuries(pc.if_else(in_any_order, turned, cells))
        has_a_month = ~_matches(texts, r"^\d{4}[-/.](1[3-9]|[2-9]\d)") | np.asarray(texts.is_null())
        readable.append(has_a_month)
        if has_a_month.all():
            dates = _parsed(texts.to_pandas())
            readable[-1] = dates.notna().to_numpy() | np.asarray(texts.is_null())
            if readable[-1].all():
                readings.by_convention[order] = dates
    readings.readable = max(readable, key=np.count_nonzero)
    return readings


def _with_centuries(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """A year of two digits is one from 1950 to 2049."""
    for century, year in (("20", r"[0-4]\d"), ("19", r"[5-9]\d")):
        texts = pc.replace_substring_regex(texts, rf"^({year}-\d+-)", rf"{century}\1")
        after_month = rf"(?i)^(\d\d?[- ][a-z]+\.?[- ])({year})\b"
        texts = pc.replace_substring_regex(texts, after_month, rf"\1{century}\2")
    return texts


def _parsed(texts: pd.Series) -> pd.Series:
    """By the format of the first few, and any others one by one, which is far slower."""
    with warnings.catch_warnings(action="ignore"):
        guesses = map(guess_datetime_format, texts.dropna()[:_TRIES_AT_A_FORMAT])
        usual = next(filter(None, guesses), "mixed")
        dates = pd.to_datetime(texts, format=usual, utc=True, errors="coerce")
        if (others := dates.isna() & texts.notna()).any():
            rest = pd.to_datetime(texts[others], format="mixed", utc=True, errors="coerce")
            dates = pd.concat([dates[~others], rest]).sort_index()
    return dates


def _matches(cells: pa.ChunkedArray, pattern: str) -> NDArray[np.bool_]:
    return np.asarray(pc.match_substring_regex(cells, pattern).fill_null(True))


def _any_match(cells: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())
