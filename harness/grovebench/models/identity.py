"""A model's two identities.

`model_hash` changes with any edit to the model's code, and decides which jobs run again.
`model_id` says which model it is, and decides which rows of different folders are joined.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from grovebench.hashing import digest

# The distribution of the built-in plugins. A test fails if one changes without a new version.
BUILT_IN = "grovebench"
TUNED_SUFFIXES = (" (tuned)", " (tuned + ensemble)")


def model_hash(
    name: str,
    code: object,
    library_versions: Mapping[str, str],
    problems_and_devices: Sequence[Sequence[str]],
    parameters: Mapping[str, Any],
    preprocessor: str,
    preprocessor_code: object,
) -> str:
    """Stored jobs are found by this hash, so its formula must not change."""
    return digest(
        name,
        code,
        library_versions,
        [sorted(values) for values in problems_and_devices],
        _as_text(parameters),
        preprocessor,
        preprocessor_code,
    )


def versioned_id(
    model: Sequence[object], parameters: Mapping[str, Any], preprocessor: Sequence[object]
) -> str:
    """The model and the preprocessor are each a distribution, a name and a version.

    A preprocessor that declares no version gives the hash of its code in that place.
    """
    return digest(model, _as_text(parameters), preprocessor)


def unversioned_id(model_hash: str) -> str:
    """Without a version only identical code is one model. The hash covers all else in an id."""
    return digest("unversioned", model_hash)


def tuned_id(untuned_id: str, n_trials: int, suffix: str, unversioned_hash: str | None) -> str:
    """`unversioned_hash` is the tuned row's hash, unless model and metric both have versions."""
    return f"{untuned_id}-{digest(n_trials, suffix, unversioned_hash)[:8]}"


def _as_text(parameters: Mapping[str, Any]) -> list[tuple[str, str]]:
    return sorted((key, repr(value)) for key, value in parameters.items())
