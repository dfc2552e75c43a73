"""A model with no plugin: the import path of an estimator, such as `sklearn.svm.SVC`."""

import importlib
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from grovebench.contracts.errors import InputError, one_line
from grovebench.contracts.model import Context, Model
from grovebench.contracts.task import CLASSIFICATION, PROBLEMS
from grovebench.models.source_code import PluginCode, source_files, sources_hash

_PROBLEMS_BY_TYPE = {"classifier": CLASSIFICATION, "regressor": ("regression",)}


def model_from_import_path(path: str) -> tuple[Model, PluginCode]:
    factory = _import(path)
    try:
        estimator = factory()
    except Exception as error:
        raise InputError(f"cannot call {path}() without arguments: {one_line(error)}") from error
    # Not `predict`: scikit-learn hides that of a meta-estimator until it has its parts.
    if not hasattr(estimator, "fit") or not hasattr(type(estimator), "predict"):
        raise InputError(f"{path} is not an estimator: it needs fit and predict")
    library = sys.modules[path.partition(".")[0]]
    sources = source_files(factory, sub_package_only=True)
    code = sources_hash(sources)
    model = Model(
        name=path,
        build=partial(_build, factory),
        problems=_PROBLEMS_BY_TYPE.get(_estimator_type(estimator), PROBLEMS),
    )
    fingerprint: list[str | None] = [f"{getattr(library, '__version__', '')} {code}"]
    return model, PluginCode(fingerprint if code else None, sources, sources)


def _build(factory: Callable[[], Any], context: Context) -> Any:
    estimator = factory()
    if hasattr(estimator, "get_params"):
        from_context = {"random_state": context.seed, "n_jobs": context.threads}
        estimator.set_params(
            **{
                name: from_context[last]
                for name in estimator.get_params()
                if (last := name.rpartition("__")[2]) in from_context
            }
        )
    return estimator


def _import(path: str) -> Any:
    # A console script, unlike `python`, does not look in the current folder.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    module_name, _, name = path.rpartition(".")
    try:
        module = importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot import the model {path!r}: {one_line(error)}") from error
    if not hasattr(module, name):
        public = (f"{module_name}.{known}" for known in dir(module) if not known.startswith("_"))
        raise InputError.unknown("model", path, public)
    return getattr(module, name)


def _estimator_type(estimator: Any) -> str:
    try:
        return str(estimator.__sklearn_tags__().estimator_type)
    except AttributeError:  # written without scikit-learn's base classes, or for an older release
        return str(getattr(estimator, "_estimator_type", None))
