"""Makes a worker run the text that was hashed, whatever is edited while the run goes on."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from grovebench.planning.recipe import Recipe
    from grovebench.plugin_files import PluginFile


@dataclass(frozen=True)
class PinnedCode:
    """An import finder.

    Attributes:
        plugin_files: The `--plugin` files by module name. Each is imported only for a job that
            refers to it, so that one file's fault costs no other model.
        first_folders: Where the user's files were written out, if they came from another
            machine. These go before the search path, and `last_folders` after it.
    """

    sources: Mapping[Path, bytes]
    plugin_files: Mapping[str, Path]
    first_folders: Sequence[Path] = ()
    last_folders: Sequence[Path] = ()

    @classmethod
    def of(cls, recipes: Sequence[Recipe], files: Sequence[PluginFile]) -> PinnedCode:
        return cls(
            {path: text for recipe in recipes for path, text in recipe.sources.items()}
            | {file.path: file.source for file in files},
            {file.module.__name__: file.path for file in files},
        )

    def search_path(self) -> list[Path]:
        here = (Path(entry).absolute() for entry in sys.path)
        return [*self.first_folders, *here, *self.last_folders]

    def install(self) -> None:
        sys.meta_path.insert(0, self)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if file := self.plugin_files.get(name):
            loader = _PinnedLoader(name, str(file), self.sources[file])
            return spec_from_file_location(name, file, loader=loader)
        others = (finder for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is not None and spec.origin and type(spec.loader) is SourceFileLoader:
            source = self.sources.get(Path(spec.origin).resolve())
            if source is not None:
                spec.loader = _PinnedLoader(name, spec.origin, source)
        return spec


class _PinnedLoader(SourceFileLoader):
    def __init__(self, name: str, path: str, source: bytes) -> None:
        super().__init__(name, path)
        self._source = source

    def get_code(self, fullname: str | None) -> CodeType:
        return compile(self._source, self.path, "exec", dont_inherit=True)
