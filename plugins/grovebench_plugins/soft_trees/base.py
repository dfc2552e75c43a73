"""What the soft estimators share. `docs/soft-trees.md` describes their parameters."""

import copy
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor

from grovebench_plugins.inputs import check_groups, check_shape
from grovebench_plugins.soft_trees.memory import Room
from grovebench_plugins.soft_trees.models import TreeModel
from grovebench_plugins.soft_trees.rows import Rows, Scale
from grovebench_plugins.soft_trees.training import Schedule, seeded, steady_arithmetic, train
from grovebench_plugins.stopping_rows import hold_out

COUNT = Interval(Integral, 1, None, closed="left")
POSITIVE = Interval(Real, 0, None, closed="neither")
NOT_NEGATIVE = Interval(Real, 0, None, closed="left")
BELOW_ONE = Interval(Real, 0, 1, closed="left")
SHAPE = ["array-like", COUNT, None]
_DTYPES = [np.float64, np.float32, np.uint8]


@dataclass(frozen=True, kw_only=True)
class Situation:
    """What a model is built for. The rows are still on the CPU."""

    rows: Rows
    n_classes: int
    shape: tuple[int, ...] | None
    schedule: Schedule
    room: Room
    random: np.random.Generator

    @property
    def n_columns(self) -> int:
        return int(self.rows.x.shape[1])

    def depth(self, given: int | None, spare_levels: int) -> int:
        """By default, enough levels to give each class a leaf, and some to spare."""
        return int(given or math.ceil(math.log2(max(self.n_classes, 2))) + spare_levels)


class SoftEstimator(BaseEstimator):
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "max_epochs": [COUNT],
        "patience": [COUNT, None],
        "batch_size": [COUNT, None],
        "learning_rate": [POSITIVE],
        "weight_decay": [NOT_NEGATIVE],
        "validation_fraction": [BELOW_ONE],
        "time_limit": [POSITIVE, None],
        "memory_limit": [POSITIVE, None],
        "device": [str, torch.device],
        "random_state": ["random_state"],
    }

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """The rows of one of the `groups` are held out together."""
        deadline = time.monotonic() + (self.time_limit or math.inf)
        self._validate_params()
        device = _usable(self.device)
        X, y = validate_data(self, X, y, dtype=_DTYPES)
        shape = check_shape(getattr(self, "shape", None), X.shape[1])
        targets, n_classes = self._encoded(y)
        strata = targets if n_classes else np.zeros(len(X), np.int64)
        seed = int(check_random_state(self.random_state).randint(2**31))
        random = np.random.default_rng(seed)
        parts = hold_out(strata, check_groups(groups, len(X)), self.validation_fraction, random)
        self._scale = Scale.of(X, alike=shape is not None)
        rows, held_out = (
            Rows(
                self._scale.apply(X, at),
                torch.from_numpy(targets[at]),
                np.bincount(strata[at]).tolist(),
            )
            for at in parts
        )
        schedule = Schedule(
            max_epochs=self.max_epochs,
            patience=self.patience,
            batch_size=min(self.batch_size or int(np.clip(len(X) // 512 * 16, 32, 256)), len(X)),
            rate=self.learning_rate,
            weight_decay=self.weight_decay,
            deadline=deadline,
        )
        room = Room(device, self.memory_limit, schedule.batch_size)
        situation = Situation(
            rows=rows, n_classes=n_classes, shape=shape, schedule=schedule, room=room, random=random
        )
        with seeded(seed, device), steady_arithmetic():
            model = self._build(situation).to(device, torch.float32)
            errors = train(model, rows.to(device), held_out.to(device), schedule, random)
        self._model, self.routing_ = model, model.routing
        self.validation_errors_, self.n_iter_ = np.array(errors), len(errors) - 1
        return self

    def _encoded(self, y: NDArray[Any]) -> tuple[NDArray[Any], int]:
        raise NotImplementedError

    def _build(self, situation: Situation) -> TreeModel:
        raise NotImplementedError

    def _apply(
        self, X: Any, function: Callable[[TreeModel, Tensor], Tensor], dtype: type
    ) -> NDArray[Any]:
        """Every batch is padded to one size, so that no row's rounding depends on the others."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, dtype=_DTYPES)
        device = _usable(self.device)
        model, results = self._model.to(device), np.zeros(0)
        size = model.rows_at_once
        with steady_arithmetic():
            for start in range(0, len(X), size):
                x = self._scale.apply(X, np.arange(start, start + size).clip(max=len(X) - 1))
                part = function(model, x.to(device))[: len(X) - start].cpu().numpy()
                if start == 0:
                    results = np.empty((len(X), *part.shape[1:]), dtype)
                results[start : start + size] = part
        return results

    def __getstate__(self) -> dict[str, Any]:
        """On the CPU, so that a pickle opens where there is no GPU."""
        state = dict(super().__getstate__())
        if "_model" in state and self.routing_.weight.is_cuda:
            model = copy.deepcopy(self._model).cpu()
            state |= {"_model": model, "routing_": model.routing}
        return state


class SoftClassifier(ClassifierMixin, SoftEstimator):
    def _encoded(self, y: NDArray[Any]) -> tuple[NDArray[Any], int]:
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        return labels, len(self.classes_)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        shares = self._apply(X, lambda model, x: model.outputs(x), np.float64)
        shares /= shares.sum(axis=1, keepdims=True)
        return shares

    def predict(self, X: Any) -> NDArray[Any]:
        winners = self._apply(X, lambda model, x: model.outputs(x).argmax(dim=1), np.intp)
        return np.asarray(self.classes_[winners])


class SoftRegressor(RegressorMixin, SoftEstimator):
    def _encoded(self, y: NDArray[Any]) -> tuple[NDArray[Any], int]:
        values = y.astype(np.float64)
        self._mean, self._deviation = values.mean(), values.std()
        return ((values - self._mean) / (self._deviation or 1)).astype(np.float32), 0

    def predict(self, X: Any) -> NDArray[np.float64]:
        values = self._apply(X, lambda model, x: model.outputs(x)[:, 0], np.float64)
        values *= self._deviation
        values += self._mean
        return values


def _usable(name: Any) -> torch.device:
    device = torch.device(name)
    if device.type == "cuda" and not torch.cuda.is_available():
        raise ValueError(f"device={str(name)!r} needs a GPU, and torch finds none")
    return device
