import importlib
import sys
from pathlib import Path

import pytest

import grovebench
from grovebench.models import config
from grovebench.models.import_path import model_from_import_path
from grovebench.models.source_code import source_files, sources_hash
from grovebench.models.spec import parameter_error, parse_model_spec
from grovebench.registry import Registry


@pytest.mark.parametrize(
    ("text", "parameters"),
    [
        ("m", {}),
        ("m:max_depth=4,criterion=entropy", {"max_depth": 4, "criterion": "entropy"}),
        ("m:windows=[7,10],size=(1, 2)", {"windows": [7, 10], "size": (1, 2)}),
        ("m: a = 1e-3 , b=None,c=true,d=False,", {"a": 0.001, "b": None, "c": True, "d": False}),
        ("m:a='1,2',b={0:1,1:5}", {"a": "1,2", "b": {0: 1, 1: 5}}),
        ("m:a=__import__('os')", {"a": "__import__('os')"}),
    ],
)
def test_parameters_are_read_as_literals_or_words(text, parameters):
    parsed = parse_model_spec(text)
    assert (parsed.name, parsed.label, parsed.parameters) == ("m", text, parameters)


def test_label_and_preprocessor_are_not_parameters():
    parsed = parse_model_spec("m:label=007's,preprocessor=none")
    assert (parsed.label, parsed.preprocessor, parsed.parameters) == ("007's", "none", {})


def test_an_import_path_gets_seed_and_threads_and_its_own_problems():
    model, _ = model_from_import_path("sklearn.ensemble.BaggingRegressor")
    context = grovebench.Context(
        problem="regression",
        n_classes=None,
        seed=7,
        threads=3,
        device="cpu",
        time_limit=1,
        memory_limit=1,
        metric="rmse",
    )
    estimator = model.build(context)
    assert (estimator.random_state, estimator.n_jobs, model.problems) == (7, 3, ("regression",))


def test_an_import_path_runs_resumes_and_may_lie_in_the_current_folder(cli):
    Path("my_own.py").write_text(
        "class First:\n def fit(self, X, y): pass\n def predict(self, X): return [0] * len(X)"
    )
    command = ("run", "sklearn/iris", "-msklearn.svm.SVC:C=10", "-mmy_own.First", "--folds=1")
    assert cli(*command).code == 0
    scores = grovebench.load("runs/sklearn-iris").results.set_index("model")["accuracy"]
    assert scores["sklearn.svm.SVC:C=10"] > 0.8
    assert scores["my_own.First"] == 1 / 3
    assert "0 jobs to run" in cli(*command).err


def test_a_parameter_for_classification_skips_regression(run_toys, caplog):
    results = run_toys("easy+line", "cart:max_depth=4,criterion=entropy").results
    assert list(results["status"]) == ["ok", "unsupported"]
    assert "skips regression tasks" in caplog.text


def test_a_new_version_of_a_required_library_changes_the_hash(monkeypatch):
    def hash_now():
        return config.resolve_models(["cart"], Registry())[0].hash

    before = hash_now()
    assert hash_now() == before
    monkeypatch.setattr(config.metadata, "version", lambda name: "99")
    assert hash_now() != before


@pytest.mark.parametrize("root", ["project", "site-packages"])
def test_the_code_hash_follows_a_models_own_imports_and_no_other(root, monkeypatch):
    files = {
        "__init__.py": "",
        "register/__init__.py": "",
        "register/mine.py": "def build(context):\n    from pack.mine import Model",
        "register/other.py": "import pack.other",
        "mine/__init__.py": "from .core import Model",
        "mine/core.py": "from .. import common",
        "common.py": "",
        "other.py": "",
    }
    for name, source in files.items():
        Path(root, "pack", name).parent.mkdir(parents=True, exist_ok=True)
        Path(root, "pack", name).write_text(source)
    monkeypatch.syspath_prepend(Path(root).resolve())
    build = importlib.import_module("pack.register.mine").build
    matters = set()
    for name, source in files.items():
        before = sources_hash(source_files(build))
        Path(root, "pack", name).write_text(f"{source}\nCHANGED = {name!r}")
        if sources_hash(source_files(build)) != before:
            matters.add(name)
    for name in [name for name in sys.modules if name.partition(".")[0] == "pack"]:
        del sys.modules[name]
    assert set(files) - matters == {"register/other.py", "other.py"}


def test_a_parameter_that_only_the_constructor_names_is_accepted():
    class Terse:
        def __init__(self, depth=None):
            pass

        def get_params(self):
            return {}

        def set_params(self, **parameters):
            pass

    model = grovebench.Model(name="m", build=lambda context: Terse())
    assert parameter_error(model, parse_model_spec("m:depth=3"), "binary") is None
    assert "'depth'" in parameter_error(model, parse_model_spec("m:deph=3"), "binary")
