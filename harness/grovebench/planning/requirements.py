"""The distributions that a model wraps, and the command that installs those that are missing."""

from collections.abc import Iterable
from importlib import metadata


def missing(distributions: Iterable[str]) -> list[str]:
    return [name for name in distributions if not any(metadata.distributions(name=name))]


def install_command(item: str, plugin: str, absent: Iterable[str]) -> str:
    """By the plugin's own extra, if it has one of the item's name: that holds the versions."""
    home = plugin.partition(":")[0]
    for distribution in metadata.distributions(name=home) if ":" in plugin else ():
        if item in (distribution.metadata.get_all("Provides-Extra") or ()):
            return f"pip install '{home}[{item}]'"
    return f"pip install {' '.join(absent)}"
