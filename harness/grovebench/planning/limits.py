"""Checks for the numbers that a command or a suite file gives."""

import math
import re
from numbers import Integral, Real

from grovebench.contracts.errors import InputError

MIB = 2**20
_SIZE = re.compile(r"(\d+(?:\.\d+)?) *([KMGT])(?:I?B)?", re.IGNORECASE)


def whole_number(name: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def seconds(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} must be a positive number of seconds, not {value!r}")
    return float(value)


def size_in_bytes(name: str, value: object) -> int:
    match = _SIZE.fullmatch(value.strip()) if isinstance(value, str) else None
    if match is None or float(match[1]) == 0:
        raise InputError(f"{name} must be a size with a unit, such as 500M or 4G, not {value!r}")
    return int(float(match[1]) * (1 << 10 * ("KMGT".index(match[2].upper()) + 1)))
