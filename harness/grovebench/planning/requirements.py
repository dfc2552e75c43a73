"""The distributions that a model wraps, and the command that installs those that are missing."""

from collections.abc import Iterable
from importlib import metadata

from grovebench.contracts.errors import InputError


def missing(distributions: Iterable[str]) -> list[str]:
    return [name for name in distributions if not any(metadata.distributions(name=name))]


def install_command(item: str, home: str, absent: Iterable[str]) -> str:
    """By its home distribution's extra of the item's name, if any: that holds the versions."""
    for distribution in metadata.distributions(name=home) if home else ():
        if item in (distribution.metadata.get_all("Provides-Extra") or ()):
            return f"pip install '{home}[{item}]'"
    return f"pip install {' '.join(absent)}"


def require_installed(kind: str, item: str, home: str, distributions: Iterable[str]) -> None:
    if absent := missing(distributions):
        command = install_command(item, home, absent)
        raise InputError(f"the {kind} {item!r} needs {', '.join(absent)}: {command}")
