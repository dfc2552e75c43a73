import shutil
from pathlib import Path

import pytest

from grovebench_plugins import compiling, gcforest


@pytest.mark.parametrize(
    ("module", "is_compiled"),
    [("simd.py", True), ("splitting.py", True), ("examples.py", True), ("estimators.py", False)],
)
def test_only_an_edit_to_compiled_code_invalidates_the_cache(tmp_path, module, is_compiled):
    original, edited = Path(gcforest.__file__).parent, tmp_path / "edited"
    shutil.copytree(original, edited, ignore=shutil.ignore_patterns("__pycache__"))
    (edited / module).write_bytes((original / module).read_bytes() + b"EDITED = True\n")
    has_changed = compiling._hash_of_helpers(edited) != compiling._hash_of_helpers(original)
    assert has_changed == is_compiled
