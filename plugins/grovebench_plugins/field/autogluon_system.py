"""AutoGluon as a whole system: it chooses its own models, validation and ensemble."""

from __future__ import annotations

import copy
import importlib
import inspect
import tempfile
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import psutil
from autogluon.tabular import TabularPredictor
from autogluon.tabular.configs.presets_configs import tabular_presets_alias, tabular_presets_dict

if TYPE_CHECKING:
    import grovebench

# AutoGluon's limit is approximate, and the job has yet to predict.
_SHARE_OF_LIMIT = 0.8
_LARGEST = 1e30  # its models work in float32
_SAME_NAME = ("accuracy", "balanced_accuracy", "log_loss", "f1_macro", "mcc", "rmse", "mae", "r2")
_TARGET, _STRUCTURE = "target", "group_or_time"

# AutoGluon would otherwise import these while its own clock runs.
for _library in ("catboost", "fastai.tabular.all", "lightgbm", "xgboost"):
    importlib.import_module(_library)


class _PredictorWithoutRay(TabularPredictor):
    """Keeps a failed trial of stacking from ending the fit.

    With Ray, that trial runs on a copy of the predictor. Without it, a trial that raises, as it
    does when no model fits in its time, leaves the learner fitted, and the main fit refuses it.
    """

    def _sub_fit_memory_save_wrapper(self, *args: Any, **kwargs: Any) -> Any:
        learner: Any = copy.deepcopy(self._learner)
        stacking_overfits = super()._sub_fit_memory_save_wrapper(*args, **kwargs)
        self._learner: Any = learner
        return stacking_overfits


class AutoGluon:
    """Parameters are `eval_metric`, and the arguments of `TabularPredictor.fit`."""

    def __init__(self, context: grovebench.Context) -> None:
        self.context = context
        # AutoGluon counts the whole process against its limit, and we count what a job adds.
        memory_limit = context.memory_limit + psutil.Process().memory_info().rss
        self.settings: dict[str, Any] = {
            "presets": "best_quality",
            "eval_metric": _metric(context),
            "time_limit": _SHARE_OF_LIMIT * context.time_limit,
            "num_cpus": context.threads,
            "num_gpus": 0,
            "memory_limit": memory_limit / 2**30,
        }

    def set_params(self, **settings: Any) -> AutoGluon:
        named = inspect.signature(TabularPredictor.fit).parameters
        others = {key: value for key, value in settings.items() if key not in named}
        others.pop("eval_metric", None)
        with tempfile.TemporaryDirectory() as folder:
            TabularPredictor(_TARGET, path=folder, verbosity=0)._validate_fit_kwargs(kwargs=others)
        presets = settings.get("presets", [])
        for name in presets if isinstance(presets, list) else [presets]:
            if isinstance(name, str) and name not in tabular_presets_dict | tabular_presets_alias:
                raise ValueError(f"its presets are {', '.join(tabular_presets_dict)}, not {name!r}")
        self.settings |= settings
        return self

    def fit(self, X: Any, y: Any) -> AutoGluon:
        context, settings = self.context, dict(self.settings)
        if (metric := settings.pop("eval_metric")) is None:
            raise ValueError(
                f"AutoGluon does not know the metric {context.metric!r}; "
                "name one of its own, as in autogluon:eval_metric=log_loss"
            )
        table = _as_frame(X, context.categorical).assign(**{_TARGET: y})
        ignored = []
        for key, values in (("group_on", context.groups), ("time_on", context.time)):
            if values is not None:  # it cannot take both, and then the times count
                table[_STRUCTURE], ignored = values, [_STRUCTURE]
                settings["validation_structure"] = {key: _STRUCTURE}
        # The models stay on disk, until this object is discarded.
        self.folder_ = tempfile.TemporaryDirectory()
        self.predictor_ = _PredictorWithoutRay(
            _TARGET,
            problem_type=context.problem,
            eval_metric=metric,
            path=self.folder_.name,
            learner_kwargs={"random_state": context.seed, "ignored_columns": ignored},
        ).fit(table, **settings)
        self.predictor_.persist()  # or the time of predicting would include reading them
        return self

    def predict(self, X: Any) -> Any:
        return self.predictor_.predict(_as_frame(X, self.context.categorical))

    def predict_proba(self, X: Any) -> Any:
        probabilities = self.predictor_.predict_proba(_as_frame(X, self.context.categorical))
        return probabilities.reindex(columns=range(self.context.n_classes or 0), fill_value=0)


def build(context: grovebench.Context) -> AutoGluon:
    return AutoGluon(context)


def _as_frame(table: Any, categorical: tuple[int, ...]) -> pd.DataFrame:
    """The columns are renamed, so that none is taken for the target."""
    frame = pd.DataFrame(table)
    columns = {
        f"x{at}": column.astype("category")
        if at in categorical
        else column.where(np.isfinite(column)).clip(-_LARGEST, _LARGEST)
        for at, (_, column) in enumerate(frame.items())
    }
    return pd.DataFrame(columns)


def _metric(context: grovebench.Context) -> str | None:
    is_binary = context.problem == "binary"
    if context.metric == "roc_auc":
        return "roc_auc" if is_binary else "roc_auc_ovr_macro"
    if context.metric in _SAME_NAME or (context.metric == "average_precision" and is_binary):
        return context.metric
    return None
