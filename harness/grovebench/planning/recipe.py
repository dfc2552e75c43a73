"""A model as a run uses it: with its label, parameters, preprocessor and hash."""

import inspect
import logging
import pickle
import sys
import uuid
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from importlib import metadata
from typing import Any

import cloudpickle

from grovebench.contracts.errors import InputError, one_line
from grovebench.contracts.model import Context, Model, Preprocessor
from grovebench.planning.code_hash import code_hash, file_hash
from grovebench.planning.hashing import digest
from grovebench.planning.import_path import model_from_import_path
from grovebench.planning.model_text import ModelText, parse_model_text
from grovebench.registry import Registry

log = logging.getLogger("grovebench")


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """One row of a leaderboard.

    Attributes:
        pickled: The model, its preprocessor and its parameters, as a worker gets them.
        misfits: For each problem whose estimator does not take the parameters, the reason.
    """

    label: str
    model: Model
    hash: str
    pickled: bytes
    misfits: Mapping[str, str]

    def why_unsupported(self, problem: str, device: str) -> str | None:
        if problem not in self.model.problems:
            return f"it does not support {problem} tasks"
        if device not in self.model.devices:
            return f"it does not run on {device}"
        return self.misfits.get(problem)

    def check_parameters_fit(self, problems: Collection[str]) -> None:
        """Refuse parameters that suit none of the problems, and warn of those that suit some."""
        supported = [problem for problem in self.model.problems if problem in problems]
        misfits = [problem for problem in supported if problem in self.misfits]
        if misfits and misfits == supported:
            raise InputError(self.misfits[misfits[0]])
        for problem in misfits:
            log.warning("%s skips %s tasks: %s", self.label, problem, self.misfits[problem])


def resolve_recipes(models: Sequence[str | Model], registry: Registry) -> list[Recipe]:
    recipes = []
    with redirect_stdout(sys.stderr):
        for model in models:
            if not isinstance(model, str | Model):
                raise InputError(f"a model must be a name or a grovebench.Model, not {model!r}")
            recipes.append(_resolve(model, registry))
    for label, uses in Counter(recipe.label for recipe in recipes).items():
        if uses > 1:
            raise InputError(f"two models are named {label!r}; tell them apart with label=NAME")
    return recipes


def _resolve(given: str | Model, registry: Registry) -> Recipe:
    if isinstance(given, Model):
        model, text = given, ModelText(given.name, given.name, None, {})
        code = [code_hash(model.build), model.version] if model.version else None
    else:
        text = parse_model_text(given)
        if "." in text.name and text.name not in registry.models.items:
            model = model_from_import_path(text.name)
            code = [model.version] if model.version else None
        else:
            model = registry.models[text.name]
            code = _plugin_code(model, registry.models.hooks[model.name])
    preprocessor = registry.preprocessors[text.preprocessor or model.preprocessor]
    identity = digest(
        model.name,
        code or uuid.uuid4().hex,  # nothing would show a change, so it always runs again
        {name: _version(name, model) for name in model.requires},
        [sorted(model.problems), sorted(model.devices)],
        sorted((key, repr(value)) for key, value in text.parameters.items()),
        preprocessor.name,
        _plugin_code(preprocessor, registry.preprocessors.hooks[preprocessor.name]),
    )
    misfits = {
        problem: reason
        for problem in model.problems
        if text.parameters and (reason := _parameter_misfit(model, text, problem))
    }
    if misfits and len(misfits) == len(model.problems):
        raise InputError(next(iter(misfits.values())))
    try:
        pickled = cloudpickle.dumps((model, preprocessor, text.parameters))
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(f"cannot send {text.label!r} to a worker: {one_line(error)}") from error
    return Recipe(label=text.label, model=model, hash=identity, pickled=pickled, misfits=misfits)


def _plugin_code(item: Model | Preprocessor, hook: Callable[..., object]) -> list[str | None]:
    # A partial, a closure or an object may carry settings that were written beside the hook.
    self_contained = inspect.isfunction(item.build) and "<" not in item.build.__qualname__
    return [code_hash(item.build), None if self_contained else file_hash(hook), item.version]


def _version(distribution: str, model: Model) -> str:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        raise InputError(
            f"the model {model.name!r} needs {distribution}: pip install {distribution}"
        ) from None


def _parameter_misfit(model: Model, text: ModelText, problem: str) -> str | None:
    context = Context(
        problem=problem,
        n_classes={"binary": 2, "multiclass": 3}.get(problem),
        seed=0,
        threads=1,
        device=min(model.devices),
        time_limit=3600.0,
        memory_limit=2**32,
        metric="rmse" if problem == "regression" else "accuracy",
    )
    try:
        estimator = model.build(context)
    except (Exception, SystemExit):
        return None  # it may need a real task; if it is broken, its jobs will say so
    if not hasattr(estimator, "set_params"):
        return f"{model.name} cannot take {next(iter(text.parameters))!r}: it has no set_params"
    valid = _parameter_names(estimator)
    for key in text.parameters:
        if valid is not None and key not in valid:
            names = [*valid, "label", "preprocessor"]
            return str(InputError.unknown("parameter", key, names, f"of {model.name}"))
    try:
        estimator.set_params(**text.parameters)
        # scikit-learn would check the values only in `fit`, once for each job.
        if hasattr(estimator, "_parameter_constraints"):
            estimator._validate_params()
    except Exception as error:
        return f"{text.label}: {' '.join(str(error).split())}"
    return None


def _parameter_names(estimator: Any) -> list[str] | None:
    return list(estimator.get_params()) if hasattr(estimator, "get_params") else None
