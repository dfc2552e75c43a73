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
from pathlib import Path

import cloudpickle

from grovebench.contracts.errors import InputError, one_line
from grovebench.contracts.model import Model
from grovebench.data.hashing import digest
from grovebench.planning.code_hash import file_hash, source_files, sources_hash
from grovebench.planning.import_path import model_from_import_path
from grovebench.planning.model_text import ModelText, parse_model_text
from grovebench.planning.parameters import parameter_misfit
from grovebench.planning.requirements import require_installed
from grovebench.registry import Registry

log = logging.getLogger("grovebench")


@dataclass(frozen=True)
class Tuning:
    """`position` says which of a search's outcomes the row takes. Metrics are by problem."""

    default: "Recipe"
    n_trials: int
    position: int
    pickled_metrics: Mapping[str, bytes]


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """One row of a leaderboard.

    Attributes:
        text: What names it on the command line.
        pickled: The model, its preprocessor and its parameters, as a worker gets them.
        sources: The text of the files that the hash covers.
        misfits: For each problem whose estimator does not take the parameters, the reason.
    """

    label: str
    text: str
    model: Model
    hash: str
    pickled: bytes
    sources: Mapping[Path, bytes]
    misfits: Mapping[str, str]
    plugin_distributions: tuple[str, ...]
    tuning: Tuning | None = None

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
    refuse_twin_labels(recipes)
    return recipes


def refuse_twin_labels(recipes: Sequence[Recipe]) -> None:
    for label, uses in Counter(recipe.label for recipe in recipes).items():
        if uses > 1:
            raise InputError(f"two models are named {label!r}; tell them apart with label=NAME")


def _resolve(given: str | Model, registry: Registry) -> Recipe:
    if isinstance(given, Model):
        model, text = given, ModelText(given.name, given.name, None, {})
        sources = source_files(model.build)
        code = [sources_hash(sources), model.version] if model.version else None
    else:
        text = parse_model_text(given)
        if "." in text.name and text.name not in registry.models.items:
            model, sources = model_from_import_path(text.name)
            code = [model.version] if model.version else None
        else:
            model = registry.models[text.name]
            sources = source_files(model.build)
            code = plugin_code(
                model.build, model.version, sources, registry.models.hooks[model.name]
            )
    home = registry.models.distributions.get(model.name, "")
    require_installed("model", model.name, home, model.requires)
    preprocessor = registry.preprocessors[text.preprocessor or model.preprocessor]
    its_sources = source_files(preprocessor.build)
    identity = digest(
        model.name,
        code or uuid.uuid4().hex,  # nothing would show a change, so it always runs again
        {name: metadata.version(name) for name in model.requires},
        [sorted(model.problems), sorted(model.devices)],
        sorted((key, repr(value)) for key, value in text.parameters.items()),
        preprocessor.name,
        plugin_code(
            preprocessor.build,
            preprocessor.version,
            its_sources,
            registry.preprocessors.hooks[preprocessor.name],
        ),
    )
    misfits = {
        problem: reason
        for problem in model.problems
        if text.parameters and (reason := parameter_misfit(model, text, problem))
    }
    if misfits and len(misfits) == len(model.problems):
        raise InputError(next(iter(misfits.values())))
    return Recipe(
        label=text.label,
        text=given.name if isinstance(given, Model) else given,
        model=model,
        hash=identity,
        pickled=pickled_for_worker(text.label, (model, preprocessor, text.parameters)),
        sources={**sources, **its_sources},
        misfits=misfits,
        plugin_distributions=tuple(
            filter(None, [home, registry.preprocessors.distributions[preprocessor.name]])
        ),
    )


def pickled_for_worker(name: str, value: object) -> bytes:
    try:
        return bytes(cloudpickle.dumps(value))
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(f"cannot send {name!r} to a worker: {one_line(error)}") from error


def plugin_code(
    function: object,
    version: str | None,
    sources: Mapping[Path, bytes],
    hook: Callable[..., object] | None,
) -> list[str | None]:
    # A partial, a closure or an object may carry settings that were written beside the hook.
    self_contained = inspect.isfunction(function) and "<" not in function.__qualname__
    return [sources_hash(sources), None if self_contained else file_hash(hook), version]
