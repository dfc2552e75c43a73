"""Numbers and dates, which one text can give in two ways."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

_UNIT = r"^[$€£] ?| ?[%$€£]$"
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
_DOTTED_DATE = r"(?i)^(\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d)" + _TIME
_DATE_IN_EITHER_ORDER = r"(?i)^\d\d?[-/]\d\d?[-/]\d\d(\d\d)?" + _TIME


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
        first, *others = map(pd.Series, self.by_convention.values())
        return all(first.equals(other) for other in others)


def read_numbers(cells: pa.ChunkedArray) -> Readings:
    """The conventions are the decimal marks."""
    cells = pc.replace_substring_regex(cells, _UNIT, "") if _any_match(cells, "[%$€£]") else cells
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


def read_dates(cells: pa.ChunkedArray) -> Readings:
    """The conventions are `dmy` and `mdy`. A time without a zone counts as UTC."""
    either, dotted = _matches(cells, _DATE_IN_EITHER_ORDER), _matches(cells, _DOTTED_DATE)
    readings = Readings(either | dotted | _matches(cells, _PLAIN_DATE))
    if not readings.readable.all():
        return readings
    texts, readable = cells.to_pandas().astype(object), []
    for order in ("dmy", "mdy"):
        # Put year first here, since pandas would swap day and month wherever one order fails.
        iso = texts.copy()
        for cases, day_first in ((either, order == "dmy"), (dotted, True)):
            iso[cases] = texts[cases].replace(*_to_iso(day_first), regex=True)
        iso = iso.replace(r"^([0-6]\d)(?=-\d+-)", r"20\1", regex=True)
        iso = iso.replace(r"^(\d\d)(?=-\d+-)", r"19\1", regex=True)
        iso = iso.mask(iso.str.match(r"\d{4}[-/.](1[3-9]|[2-9]\d)", na=False))
        dates = pd.to_datetime(iso, format="mixed", utc=True, errors="coerce")
        readable.append((dates.notna() | texts.isna()).to_numpy())
        if readable[-1].all():
            readings.by_convention[order] = dates
    readings.readable = max(readable, key=np.count_nonzero)
    return readings


def _to_iso(day_first: bool) -> tuple[str, str]:
    return r"^(\d+)\D(\d+)\D(\d+)", r"\3-\2-\1" if day_first else r"\3-\1-\2"


def _matches(cells: pa.ChunkedArray, pattern: str) -> NDArray[np.bool_]:
    return np.asarray(pc.match_substring_regex(cells, pattern).fill_null(True))


def _any_match(cells: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())
