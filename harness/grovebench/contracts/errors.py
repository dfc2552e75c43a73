"""The error for bad input, and helpers for error messages."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Something the user gave cannot be used. The command line prints it and exits with 2."""

    @classmethod
    def unknown(cls, kind: str, name: str, valid: Iterable[str], where: str = "") -> "InputError":
        """An error that says that `name` is not a known `kind`, and suggests one of `valid`."""
        by_folded = {candidate.casefold(): candidate for candidate in valid}
        nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=0)
        place = f" {where}" if where else ""
        advice = f"; the nearest is '{by_folded[nearest[0]]}'" if nearest else ""
        return cls(f"unknown {kind} {name!r}{place}{advice}")


def one_line(error: BaseException, limit: int = 400) -> str:
    """An exception's type and message, short enough for a table cell."""
    text = f"{type(error).__name__}: {' '.join(str(error).split())}".removesuffix(": ")
    # A lone surrogate, as from a badly named file, could be neither stored nor printed.
    text = text.encode(errors="replace").decode()
    return text if len(text) <= limit else text[: limit - 3] + "..."


def require_among(field: str, values: Iterable[str], valid: tuple[str, ...]) -> None:
    if isinstance(values, str):
        raise InputError(f"{field}s must be a tuple, such as ({values!r},)")
    for value in values:
        if value not in valid:
            raise InputError.unknown(field, value, valid)
