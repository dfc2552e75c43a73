"""How numbers are written in a report."""

import math

_EMPTY = "n/a"


def fixed(value: float, places: int) -> str:
    if math.isnan(value):
        return _EMPTY
    return f"{_settled(value):z.{places}f}" if abs(value) < 1e9 else f"{value:.3g}"


def significant(value: float) -> str:
    if not 0 < value < math.inf:
        return fixed(value, 0)
    return fixed(value, max(0, 2 - math.floor(math.log10(value))))


def percent(share: float) -> str:
    return _EMPTY if math.isnan(share) else f"{_settled(share):z.1%}"


def p_value(p: float) -> str:
    if math.isnan(p):
        return _EMPTY
    # Rounded up, so that no figure claims more than was found.
    return "< 0.0001" if p < 1e-4 else f"{math.ceil(round(p * 1e4, 6)) / 1e4:.4f}"


def _settled(value: float) -> float:
    """Without the last bits, which differ between machines and would tip a half either way."""
    return float(f"{value:.12g}")
