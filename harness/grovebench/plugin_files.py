"""Plugins given as files. Like a script, such a file may import the modules in its folder."""

import hashlib
import importlib
import importlib.util
import sys
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from grovebench.contracts.errors import InputError

_added_folders: set[str] = set()
_added_modules: set[str] = set()


@dataclass(frozen=True)
class PluginFile:
    path: Path
    source: bytes
    module: ModuleType


def load_plugin_file(path: Path) -> PluginFile:
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}") from error
    path = path.resolve()
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
        _added_folders.add(str(path.parent))
    module = ModuleType(_module_name(path))
    module.__file__ = str(path)
    before = set(sys.modules)
    sys.modules[module.__name__] = module
    try:
        exec(compile(source, path, "exec"), module.__dict__)
    finally:
        _added_modules.add(module.__name__)
        _added_modules.update(
            n for n in set(sys.modules) - before if _is_imported_from(path.parent, n)
        )
    return PluginFile(path, source, module)


def unload_plugin_files() -> None:
    """Undo earlier loads, so that a second call from a notebook sees the files as they are now."""
    sys.path[:] = [entry for entry in sys.path if entry not in _added_folders]
    for name in _added_modules:
        sys.modules.pop(name, None)
    _added_folders.clear()
    _added_modules.clear()
    importlib.invalidate_caches()


def _module_name(path: Path) -> str:
    """The file's own name if that is free, so that a model's child processes can import it."""
    if path.stem.isidentifier() and path.stem not in sys.modules:
        spec = importlib.util.find_spec(path.stem)
        if spec is not None and spec.origin and Path(spec.origin).resolve() == path:
            return path.stem
    return "grovebench_file_" + hashlib.sha256(bytes(path)).hexdigest()[:12]


def _is_imported_from(folder: Path, module_name: str) -> bool:
    """This goes by the top-level name, since a virtual environment may be below the folder too."""
    file = Path(getattr(sys.modules[module_name], "__file__", None) or "/").resolve()
    top = folder / module_name.partition(".")[0]
    return file.suffix == ".py" and (file.is_relative_to(top) or file.with_suffix("") == top)
