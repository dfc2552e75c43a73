"""Tries a model's parameters on its estimator, so that a wrong one is refused before any job."""

import inspect
from typing import Any

from grovebench.contracts.errors import InputError
from grovebench.contracts.model import Context, Model
from grovebench.planning.metric_choice import DEFAULT_METRICS
from grovebench.planning.model_text import ModelText


def parameter_misfit(model: Model, text: ModelText, problem: str) -> str | None:
    """Why the model's estimator for this problem does not take the parameters, if it does not."""
    context = Context(
        problem=problem,
        n_classes={"binary": 2, "multiclass": 3}.get(problem),
        seed=0,
        threads=1,
        device=min(model.devices),
        time_limit=3600.0,
        memory_limit=2**32,
        metric=DEFAULT_METRICS[problem],
    )
    try:
        estimator = model.build(context)
        valid = _parameter_names(estimator)
    except (Exception, SystemExit):
        return None  # it may need a real task; if it is broken, its jobs will say so
    if not hasattr(estimator, "set_params"):
        return f"{model.name} cannot take {next(iter(text.parameters))!r}: it has no set_params"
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
    if not hasattr(estimator, "get_params"):
        return None
    # The constructor's too: some libraries list only the parameters that have been set.
    arguments = inspect.signature(type(estimator)).parameters.values()
    named = [a.name for a in arguments if a.kind in (a.POSITIONAL_OR_KEYWORD, a.KEYWORD_ONLY)]
    return [*estimator.get_params(), *named]
