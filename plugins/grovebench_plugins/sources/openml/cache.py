"""Cache entries that are whole or absent: written atomically, and checksummed."""

import hashlib
import os
import tempfile
from pathlib import Path
from urllib.parse import quote

import platformdirs

_LAYOUT = "v1"
_CHECKSUM_SIZE = hashlib.sha256().digest_size


class Cache:
    """Needs no lock: two runs that fetch one entry each put a whole copy in its place."""

    def __init__(self, server: str) -> None:
        moved = os.environ.get("OPENML_CACHE_DIR")
        root = Path(moved).expanduser() if moved else platformdirs.user_cache_path()
        self.folder = root / "grovebench" / _LAYOUT / quote(server.partition("://")[2], safe="")

    def has(self, key: str) -> bool:
        return (self.folder / key).is_file()

    def read(self, key: str) -> bytes | None:
        """None if the entry is absent or damaged."""
        if not self.has(key):
            return None
        stored = (self.folder / key).read_bytes()
        content = stored[_CHECKSUM_SIZE:]
        return content if hashlib.sha256(content).digest() == stored[:_CHECKSUM_SIZE] else None

    def write(self, key: str, content: bytes) -> None:
        with self.scratch() as scratch:
            draft = Path(scratch, key)
            draft.write_bytes(hashlib.sha256(content).digest() + content)
            draft.replace(self.folder / key)

    def scratch(self) -> tempfile.TemporaryDirectory[str]:
        self.folder.mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryDirectory(prefix=".scratch-", dir=self.folder)
