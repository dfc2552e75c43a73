"""Writes a new plugin package from the files in `template/`."""

import re
from collections.abc import Collection
from importlib.resources import files
from pathlib import Path
from string import Template

from grovebench.contracts.errors import InputError
from grovebench.store.folder import write_files

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*")
_PLACES = {
    "pyproject.toml": "pyproject.toml",
    "README.md": "README.md",
    "__init__.py": "src/$package/__init__.py",
    "plugin.py": "src/$package/plugin.py",
    "model.py": "src/$package/model.py",
    "test_model.py": "tests/test_$package.py",
}


def write_package(name: str, folder: Path, taken: Collection[str]) -> Path:
    """Returns the path of the model's file."""
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{name!r} cannot name a plugin: start with a letter, and join words of letters and "
            "digits with hyphens"
        )
    # With the prefix, the package can shadow no library.
    distribution = "grovebench-" + name.lower().replace("_", "-").removeprefix("grovebench-")
    package = distribution.replace("-", "_")
    if name in taken or package == "grovebench_plugins":
        raise InputError(f"the name {name!r} is taken; choose another")
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} exists already; choose another name, or another place")

    def filled(text: str) -> str:
        return Template(text).substitute(name=name, distribution=distribution, package=package)

    templates = files(__name__) / "template"
    contents = {
        filled(place): filled((templates / f"{source}.txt").read_text(encoding="utf-8")).encode()
        for source, place in _PLACES.items()
    }
    write_files(folder, contents)
    return folder / filled(_PLACES["model.py"])
