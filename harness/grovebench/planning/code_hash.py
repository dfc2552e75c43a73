"""A hash of the code behind a function: its own file, and the local files that it imports.

Imports are read, never executed, so those inside a function count too.
"""

import ast
import inspect
import sys
from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path

from grovebench.planning.hashing import digest

_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}


def code_hash(function: object, *, sub_package_only: bool = False) -> str | None:
    """None if the function has no file of its own, as in a notebook or the main script.

    `sub_package_only` stops at the folder of an installed library's file, where following every
    import would read the whole library.
    """
    located = _locate(function)
    if located is None:
        return None
    start, root = located
    if root.name not in _LIBRARY_FOLDERS:
        boundary = root
    elif sub_package_only and start.parent != root:
        boundary = start.parent
    else:
        # Its neighbours there are other people's libraries.
        boundary = root / start.relative_to(root).parts[0]
    sources: dict[Path, bytes] = {}
    waiting = [start]
    while waiting:
        file = waiting.pop()
        if file not in sources and file.is_relative_to(boundary):
            sources[file] = file.read_bytes()
            waiting.extend(_imported_files(file, sources[file], root))
    return digest(sorted(map(_text_hash, sources.values())))


def file_hash(function: object) -> str | None:
    """A hash of the function's file alone."""
    located = _locate(function)
    return None if located is None else _text_hash(located[0].read_bytes())


def _text_hash(source: bytes) -> str:
    return digest(source.replace(b"\r\n", b"\n").decode("latin-1"))


def _locate(function: object) -> tuple[Path, Path] | None:
    """The function's file, and the folder that its top-level package lies in."""
    while isinstance(function, partial):
        function = function.func
    owner = function if inspect.isroutine(function) or inspect.isclass(function) else type(function)
    module = sys.modules.get(getattr(owner, "__module__", None) or "")
    if module is None or module.__name__ == "__main__":
        return None
    file = Path(getattr(module, "__file__", None) or "").resolve()
    if not file.is_file():
        return None
    return file, file.parents[module.__name__.count(".") + (file.stem == "__init__")]


@lru_cache(maxsize=256)
def _import_statements(source: bytes) -> list[ast.Import | ast.ImportFrom]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # a compiled extension, or a file that its job will report
        return []
    return [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]


def _imported_files(file: Path, source: bytes, root: Path) -> Iterator[Path]:
    for node in _import_statements(source):
        if isinstance(node, ast.Import):
            targets = [root.joinpath(*alias.name.split(".")) for alias in node.names]
        else:
            base = file.parents[node.level - 1] if node.level else root
            module = base.joinpath(*(node.module or "").split("."))
            # Each name is a sub-module, or else something that the module itself defines.
            targets = [
                module / alias.name if _module_file(module / alias.name) else module
                for alias in node.names
            ]
        yield from filter(None, map(_module_file, targets))


def _module_file(stem: Path) -> Path | None:
    candidates = (stem / "__init__.py", stem.parent / f"{stem.name}.py")
    return next((path for path in candidates if path.is_file()), None)
