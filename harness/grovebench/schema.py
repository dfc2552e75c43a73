"""The types of the values that flags, arguments and suite files give, and their validation."""

import re
import sys
from collections.abc import Mapping
from typing import Annotated, Any, get_args

import msgspec
from msgspec import Meta

from grovebench.contracts.errors import InputError

MIB = 2**20
_SIZE = r"(?i)^(?=[0.]*[1-9])(\d+(?:\.\d+)?) *([KMGT])(?:I?B)?$"
_DURATION = r"(?i)^(?=[0.]*[1-9])(\d{1,9}(?:\.\d+)?) *([smh])$"

Text = Annotated[str, Meta(description="text in quotes")]
Count = Annotated[int, Meta(ge=1, description="a whole number of at least 1")]
Seed = Annotated[int, Meta(ge=0, description="a whole number of at least 0")]
Seconds = Annotated[
    float, Meta(gt=0, le=sys.float_info.max, description="a positive number of seconds")
]
Size = Annotated[str, Meta(pattern=_SIZE, description="a size with a unit, such as 500M or 4G")]
Duration = Annotated[
    Annotated[str, Meta(pattern=_DURATION)] | Seconds,
    Meta(description="a time with a unit, such as 90s, 10m or 2h"),
]


def description_of(value_type: Any) -> str | None:
    """What an error message says that a value of this type must be."""
    for part in reversed(get_args(value_type)):  # the outermost annotation comes last
        if description := part.description if isinstance(part, Meta) else description_of(part):
            return description
    return None


def validate(name: str, value: object, value_type: Any) -> Any:
    """Return the value as that type. `name` is the flag or key that an error message names."""
    plain = value.strip() if isinstance(value, str) else value
    try:
        # msgspec refuses NumPy's numbers, which programs often pass.
        return msgspec.convert(plain.item() if hasattr(plain, "item") else plain, value_type)
    except ValueError:
        raise InputError(f"{name} must be {description_of(value_type)}, not {value!r}") from None


def validate_table(table: Mapping[str, Any], types: Mapping[str, Any]) -> dict[str, Any]:
    for key in table:
        if key not in types:
            raise InputError.unknown("key", key, types)
    return {key: validate(key, value, types[key]) for key, value in table.items()}


def size_in_bytes(size: Size) -> int:
    [(number, unit)] = re.findall(_SIZE, size)
    return int(float(number) * 1024.0 ** ("KMGT".index(unit.upper()) + 1))


def duration_in_seconds(duration: Duration) -> float:
    if not isinstance(duration, str):
        return duration
    [(number, unit)] = re.findall(_DURATION, duration)
    return float(number) * {"s": 1, "m": 60, "h": 3600}[unit.lower()]
