"""The options that describe a data file and its task."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class FileConfig:
    """The user's options for one file, as in docs/tables.md. None means "not given"."""

    file: str
    target: str | None = None
    problem: str | None = None
    drop: Sequence[str] = ()
    group: str | None = None
    shape: tuple[int, ...] | None = None
    fold_column: str | None = None
    test_file: str | None = None
    categorical: Sequence[str] = ()
    missing: Sequence[str] = ()
    header_row: int | None = None
    separator: str | None = None
    quote: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    encoding: str | None = None
    sheet: str | None = None
