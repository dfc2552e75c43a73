"""The ways of writing one label, and of writing nothing."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

_SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")
MISSING = ("", "na", "n/a", "<na>", "nan", "null", "?", *_SPREADSHEET_ERRORS)
# Among labels these may be labels.
MISSING_AMONG_NUMBERS = ("-", "--", ".", "none")
_SHORT_WORDS = {"y", "n", "no", "t", "f", "m", "ok"}


def tidied(cells: pa.ChunkedArray, missing: Sequence[str]) -> pa.ChunkedArray:
    """One spelling of spaces, accents and digits, and null for a cell that says nothing."""
    if not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        # Not Arrow's own, which in older versions leaves accents apart from their letters.
        composed = [cell and unicodedata.normalize("NFKC", cell) for cell in cells.to_pylist()]
        cells = pc.replace_substring(
            pa.chunked_array([composed], cells.type), "\N{MINUS SIGN}", "-"
        )
    return without(pc.utf8_trim_whitespace(cells), missing)


def without(cells: pa.ChunkedArray, markers: Sequence[str]) -> pa.ChunkedArray:
    lowered = pa.array([marker.lower() for marker in markers], cells.type)
    return pc.if_else(pc.is_in(pc.utf8_lower(cells), lowered), None, cells)


def respellings(counts: Counter[str]) -> dict[str, str]:
    """For labels that differ only in letter case, spaces or a final point, the one to use."""
    spellings = defaultdict(list)
    for label, _ in sorted(counts.items(), key=lambda item: (-item[1], item[0])):
        spellings[_key(label)].append(label)
    usual = {label: labels[0] for labels in spellings.values() for label in labels}
    n_unusual = sum(counts[label] for label in counts if usual[label] != label)
    # If no spelling prevails, chance would choose them, and with them the order of the labels.
    if n_unusual > counts.total() / 4:
        return {label: _key(label) for label in counts}
    return usual


def _key(label: str) -> str:
    """In a code of one or two letters, such as a glyph or a genotype, the case is the meaning."""
    plain = " ".join(label.split()).removesuffix(".") or label
    return plain.casefold() if len(plain) > 2 or plain.casefold() in _SHORT_WORDS else plain
