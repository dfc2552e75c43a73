"""A built-in's `version` says that it is the same model. These tests hold it to that."""

import json

import pytest

from grovebench.registry import Registry
from pinned.behaviour import STORED, built_in_models, cases, observe

PINNED = json.loads(STORED.read_text())
# Against kernels without AVX, a network's answers moved by up to 0.001 and no other model's did.
TOLERANCE, TOLERANCE_WITH_TORCH = 1e-4, 5e-3


@pytest.fixture(scope="module")
def observed(tmp_path_factory):
    return observe(list(PINNED), tmp_path_factory.mktemp("pinned"))


def differences(text, answers):
    requires = built_in_models()[text.partition(":")[0]].requires
    tolerance = TOLERANCE_WITH_TORCH if "torch" in requires else TOLERANCE
    stored = {part: value for part, value in PINNED[text].items() if part != "version"}
    assert answers.keys() == stored.keys()
    return [part for part in stored if answers[part] != pytest.approx(stored[part], abs=tolerance)]


def test_every_built_in_declares_a_version():
    built_ins = [*built_in_models().values(), *Registry().preprocessors.values()]
    assert len(built_ins) >= 19
    assert [item.name for item in built_ins if not item.version] == []


def test_every_built_in_is_stored_at_its_version():
    assert {text: pin["version"] for text, pin in PINNED.items()} == cases(), "run make pin"


def test_no_built_in_changes_without_a_new_version(observed):
    changed = {text: parts for text in PINNED if (parts := differences(text, observed[text]))}
    assert changed == {}, "give each a new version, and run make pin"


def test_a_small_change_to_a_model_is_beyond_the_tolerance(tmp_path):
    changes = {"random-forest": "n_estimators=99", "neural-forest": "dropout=0.11"}
    changed = observe([f"{name}:{change}" for name, change in changes.items()], tmp_path)
    for name, change in changes.items():
        assert "multiclass" in differences(name, changed[f"{name}:{change}"])
