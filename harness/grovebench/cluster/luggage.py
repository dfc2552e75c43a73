"""The code that a run takes to a machine with which it shares no disk."""

import importlib.util
import platform
import sys
import sysconfig
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib import metadata
from itertools import takewhile
from pathlib import Path

from grovebench.contracts.errors import InputError
from grovebench.execution.pinned_code import PinnedCode
from grovebench.planning.code_hash import sources_hash


def versions(distributions: Iterable[str]) -> dict[str, str]:
    """The harness's own code too: between releases, its version number stays the same."""
    found = {"Python": ".".join(platform.python_version_tuple()[:2])}
    for name in distributions:
        installed = next(iter(metadata.distributions(name=name)), None)
        found[name] = "none" if installed is None else installed.version
    files = Path(__file__).parents[1].rglob("*.py")
    return found | {"grovebench's code": str(sources_hash({f: f.read_bytes() for f in files}))}


@dataclass(frozen=True)
class Luggage:
    """Files are named from the folder that Python imports them from.

    Attributes:
        folders: The user's own files, which are written out on the other machine.
        n_first: How many of them come before the installed libraries on the search path.
        installed: Files of installed plugins, which must be there already, and the same.
        plugin_files: For each `--plugin` module, its folder's position and its file.
    """

    folders: list[dict[str, bytes]]
    n_first: int
    installed: dict[str, bytes]
    plugin_files: Mapping[str, tuple[int, str]]

    @classmethod
    def of(cls, code: PinnedCode) -> "Luggage":
        search_path = [Path(entry).resolve() for entry in sys.path]
        script = getattr(sys.modules["__main__"], "__file__", None) or "./"
        own = {Path.cwd().resolve(), Path(script).resolve().parent}
        own |= {file.parent for file in code.plugin_files.values()}
        folders: dict[Path, dict[str, bytes]] = {root: {} for root in search_path if root in own}
        installed: dict[str, bytes] = {}
        for file, text in code.sources.items():
            root = _import_root(file, search_path)
            name = file.relative_to(root)
            folders.get(root, installed)[name.as_posix()] = text
            # A package goes whole: its `__init__` may import modules that no model's hash covers.
            if root in folders and name.parts[1:] == ("__init__.py",):
                for module in file.parent.rglob("*.py"):
                    folders[root].setdefault(
                        module.relative_to(root).as_posix(), module.read_bytes()
                    )
        places = {
            module: (list(folders).index(file.parent), file.name)
            for module, file in code.plugin_files.items()
        }
        libraries = Path(sysconfig.get_path("stdlib")).resolve()
        n_first = len(own.intersection(takewhile(libraries.__ne__, search_path)))
        return cls(list(folders.values()), n_first, installed, places)

    def unpack(self, target: Path) -> PinnedCode:
        sources = {_installed_twin(name, text): text for name, text in self.installed.items()}
        roots = [target.resolve() / str(at) for at in range(len(self.folders))]
        for root, files in zip(roots, self.folders, strict=True):
            for name, text in files.items():
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                (root / name).write_bytes(text)
                sources[root / name] = text
        files_by_module = {
            module: roots[at] / name for module, (at, name) in self.plugin_files.items()
        }
        return PinnedCode(sources, files_by_module, roots[: self.n_first], roots[self.n_first :])


def _import_root(file: Path, search_path: list[Path]) -> Path:
    """The nearest such folder, or the one above the package, for an editable install's finder."""
    outside_package = next(f for f in file.parents if not (f / "__init__.py").exists())
    return next((folder for folder in file.parents if folder in search_path), outside_package)


def _installed_twin(name: str, text: bytes) -> Path:
    top, *rest = Path(name).parts
    spec = importlib.util.find_spec(top.partition(".")[0])
    places = [] if spec is None else spec.submodule_search_locations or [spec.origin or ""]
    for file in (Path(place, *rest).resolve() for place in places):
        if file.is_file():
            if sources_hash({file: file.read_bytes()}) != sources_hash({file: text}):
                raise InputError(f"its {name} differs from this machine's")
            return file
    raise InputError(f"it does not have {name} installed")
