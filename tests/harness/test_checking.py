import unittest

import psutil
import pytest

import grovebench
from support import TOY_MODELS
from support.plugins.flawed_models import CAUGHT_BY

FLAWED = TOY_MODELS.with_name("flawed_models.py")
PLUGINS = ("--plugin", TOY_MODELS, "--plugin", FLAWED)


@pytest.mark.parametrize(("model", "check"), CAUGHT_BY.items())
def test_a_flaw_fails_its_own_check_and_no_other(cli, model, check):
    said = cli("check", model, *PLUGINS)
    failed = [line.split()[1] for line in said.out.splitlines() if line.startswith("failed")]
    assert (said.code, failed) == (1, [f"{check}:"])
    assert "To mend it, " in said.out


@pytest.mark.parametrize("model", ["sound", "hist-gradient-boosting", "linear"])
def test_a_sound_model_passes_and_leaves_no_process(cli, model):
    before = psutil.Process().children()
    said = cli("check", model, *PLUGINS)
    counts = "11 passed, 0 failed, 1" if model == "sound" else "12 passed, 0 failed, 0"
    assert (said.code, said.out.splitlines()[-1]) == (0, f"{model}: {counts} skipped")
    assert set(psutil.Process().children()) <= set(before)


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({"alpha": [1.0, -1.0]}, r"regression task with alpha=-1.0: .*\nTo mend it, keep to"),
        ({"alpha": 3}, r"sampling for a regression task: .*\nTo mend it, have search_space"),
    ],
)
def test_a_bad_search_space_is_named_with_its_configuration(space, message):
    def build(context):
        from sklearn.linear_model import Ridge

        return Ridge()

    model = grovebench.Model(
        name="m", build=build, problems=("regression",), search_space=lambda context: space
    )
    checks = {str(check): check for check in grovebench.checks(model)}
    with pytest.raises(AssertionError, match=message):
        checks["search-space"]()


def test_from_python_a_crash_is_a_failure_and_a_missing_gpu_a_skip(monkeypatch):
    def build(context):
        import ctypes

        ctypes.string_at(0)

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    settings = {"problems": ("binary",), "devices": ("cpu", "cuda"), "preprocessor": "untouched"}
    model = grovebench.Model(name="m", build=build, **settings)
    checks = {str(check): check for check in grovebench.checks(model, plugins=TOY_MODELS)}
    with pytest.raises(AssertionError, match=r"binary-on-cpu: .*SIGSEGV"):
        checks["binary-on-cpu"]()
    for name, reason in {"binary-on-cuda": "no GPU", "same-seed": "earlier check"}.items():
        with pytest.raises(unittest.SkipTest, match=reason):
            checks[name]()
