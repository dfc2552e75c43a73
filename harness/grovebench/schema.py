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

Text = Annotated[str, Meta(description="text in quotes")]
Count = Annotated[int, Meta(ge=1, description="a whole number of at least 1")]
Seed = Annotated[int, Meta(ge=0, description="a whole number of at least 0")]
Seconds = Annotated[
    float, Meta(gt=0, le=sys.float_info.max, description="a positive number of seconds")
]
Size = Annotated[str, Meta(pattern=_SIZE, description="a size with a unit, such as 500M or 4G")]


def description_of(value_type: Any) -> str | None:
    """What an error message says that a value of this type must be."""
    for part in get_args(value_type):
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
