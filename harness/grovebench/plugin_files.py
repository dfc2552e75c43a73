"""Plugins given as files. Workers run the text that the harness read, whatever is edited later."""

import hashlib
import sys
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from grovebench.contracts.errors import InputError


@dataclass(frozen=True)
class PluginFile:
    path: Path
    source: bytes

    @classmethod
    def read(cls, path: Path) -> "PluginFile":
        try:
            return cls(path.resolve(), path.read_bytes())
        except OSError as error:
            raise InputError(f"cannot read the plugin {path}: {error.strerror}") from error

    @property
    def module_name(self) -> str:
        # Not the file's own name, which could shadow a library or another plugin.
        return "grovebench_file_" + hashlib.sha256(bytes(self.path)).hexdigest()[:12]

    def load(self) -> ModuleType:
        """Execute the file. Like a script, it may import the modules that lie beside it."""
        if str(self.path.parent) not in sys.path:
            sys.path.append(str(self.path.parent))
        module = ModuleType(self.module_name)
        module.__file__ = str(self.path)
        sys.modules[self.module_name] = module
        try:
            exec(compile(self.source, self.path, "exec"), module.__dict__)
        except BaseException:
            del sys.modules[self.module_name]
            raise
        return module
