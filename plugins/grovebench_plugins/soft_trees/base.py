"""Base classes with the fitting and prediction that all the soft estimators share."""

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
from grovebench_plugins.soft_trees.data import Dataset, Scaler
from grovebench_plugins.soft_trees.memory import MemoryBudget
from grovebench_plugins.soft_trees.models import TreeModel
from grovebench_plugins.soft_trees.training import TrainingConfig, seeded, torch_settings, train
from grovebench_plugins.stopping_rows import hold_out

COUNT = Interval(Integral, 1, None, closed="left")
POSITIVE = Interval(Real, 0, None, closed="neither")
NOT_NEGATIVE = Interval(Real, 0, None, closed="left")
BELOW_ONE = Interval(Real, 0, 1, closed="left")
SHAPE = ["array-like", COUNT, None]
_DTYPES = [np.float64, np.float32, np.uint8]

COMMON_ARGS_DOC = """
        max_epochs: The maximum number of passes over the training rows.
        patience: Training stops after this many epochs without improvement, and the learning rate
            is halved after every third such epoch. None turns both off.
        batch_size: The number of rows per step. None means about 1/32 of the rows, from 32 to 256.
        learning_rate: The initial learning rate of AdamW.
        weight_decay: The weight decay of AdamW.
        validation_fraction: The fraction of rows, up to about 2,000 rows, that is held out to
            choose the best epoch. With 0, all rows are used for both training and validation.
        time_limit: The time limit of `fit` in seconds. When it is reached, the best model so far is
            kept.
        memory_limit: The CPU memory limit in bytes. `fit` raises MemoryError if the trees are
            estimated to need more than this, or more than is free on the device.
        device: The torch device on which to train and predict.
        random_state: The seed. A given seed produces the same model on the same device with the
            same number of threads.
""".strip()
COMMON_ATTRIBUTES_DOC = """
        routing_: The fitted `RoutingLayer`.
        validation_errors_: Shape (n_iter_ + 1,). The validation error before training and after
            each epoch: the Brier score, or the mean squared error of the standardised target.
        learning_curve_: The same errors and the epoch that was kept, as grovebench reads them.
        n_iter_: The number of epochs that were run.
        n_features_in_: The number of columns seen in `fit`.
        feature_names_in_: The column names, if `fit` was given a data frame with string names.
""".strip()


@dataclass(frozen=True, kw_only=True)
class FitContext:
    """What an estimator needs in order to build its model. The rows are still on the CPU."""

    rows: Dataset
    n_classes: int
    shape: tuple[int, ...] | None
    config: TrainingConfig
    memory: MemoryBudget
    rng: np.random.Generator

    @property
    def n_columns(self) -> int:
        return int(self.rows.x.shape[1])

    def resolve_depth(self, given: int | None, extra_levels: int) -> int:
        """Return `given`, or else the least depth with a leaf per class plus `extra_levels`."""
        return int(given or math.ceil(math.log2(max(self.n_classes, 2))) + extra_levels)


class SoftEstimator(BaseEstimator):
    """Validates and scales the data, and trains the model that a subclass builds."""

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
        """Train the model, and keep the epoch with the lowest validation error.

        Args:
            X: Shape (n_samples, n_features), with images and sequences flattened. The values must
                be finite, and need not be scaled.
            y: The targets, with shape (n_samples,).
            groups: Optional group labels, with shape (n_samples,). The rows of a group are never
                divided between training and validation.

        Returns:
            The fitted estimator.
        """
        deadline = time.monotonic() + (self.time_limit or math.inf)
        self._validate_params()
        device = _check_device(self.device)
        X, y = validate_data(self, X, y, dtype=_DTYPES)
        shape = check_shape(getattr(self, "shape", None), X.shape[1])
        targets, n_classes = self._encode_target(y)
        strata = targets if n_classes else np.zeros(len(X), np.int64)
        seed = int(check_random_state(self.random_state).randint(2**31))
        rng = np.random.default_rng(seed)
        parts = hold_out(strata, check_groups(groups, len(X)), self.validation_fraction, rng)
        self._scaler = Scaler.fit(X, shared=shape is not None)
        rows, validation_rows = (
            Dataset(
                self._scaler.transform(X, indices),
                torch.from_numpy(targets[indices]),
                np.bincount(strata[indices]).tolist(),
            )
            for indices in parts
        )
        default_batch_size = int(np.clip(len(X) // 512 * 16, 32, 256))
        config = TrainingConfig(
            max_epochs=self.max_epochs,
            patience=self.patience,
            batch_size=min(self.batch_size or default_batch_size, len(X)),
            learning_rate=self.learning_rate,
            weight_decay=self.weight_decay,
            deadline=deadline,
        )
        memory = MemoryBudget(device, self.memory_limit, config.batch_size)
        context = FitContext(
            rows=rows, n_classes=n_classes, shape=shape, config=config, memory=memory, rng=rng
        )
        with seeded(seed, device), torch_settings():
            model = self._build(context).to(device, torch.float32)
            errors = train(model, rows.to(device), validation_rows.to(device), config, rng)
        self._model, self.routing_ = model, model.routing
        self.validation_errors_, self.n_iter_ = np.array(errors), len(errors) - 1
        scored_rows = "training" if parts[0] is parts[1] else "held-out"
        error_name = "Brier score" if n_classes else "standardised MSE"
        self.learning_curve_ = {
            "values": {f"{scored_rows} {error_name}": errors},
            "step": "epoch",
            "first": 0,
            "kept": int(np.argmin(errors)),
        }
        return self

    def _encode_target(self, y: NDArray[Any]) -> tuple[NDArray[Any], int]:
        """Return the targets to train on, and the number of classes, which is 0 in regression."""
        raise NotImplementedError

    def _build(self, context: FitContext) -> TreeModel:
        raise NotImplementedError

    def _apply_in_batches(
        self, X: Any, function: Callable[[TreeModel, Tensor], Tensor], dtype: type
    ) -> NDArray[Any]:
        """Apply `function` to the model and the scaled rows of `X`, one batch at a time.

        Every batch is padded to the same size, so that a row's rounding errors do not depend on how
        many rows are predicted with it.
        """
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, dtype=_DTYPES)
        device = _check_device(self.device)
        model, results = self._model.to(device), np.zeros(0)
        size = model.prediction_batch_size
        with torch_settings():
            for start in range(0, len(X), size):
                x = self._scaler.transform(X, np.arange(start, start + size).clip(max=len(X) - 1))
                part = function(model, x.to(device))[: len(X) - start].cpu().numpy()
                if start == 0:
                    results = np.empty((len(X), *part.shape[1:]), dtype)
                results[start : start + size] = part
        return results

    def __getstate__(self) -> dict[str, Any]:
        """Pickle CPU tensors, so that the model can be loaded on a machine without a GPU."""
        state = dict(super().__getstate__())
        if "_model" in state and self.routing_.weight.is_cuda:
            model = copy.deepcopy(self._model).cpu()
            state |= {"_model": model, "routing_": model.routing}
        return state


class SoftClassifier(ClassifierMixin, SoftEstimator):
    def _encode_target(self, y: NDArray[Any]) -> tuple[NDArray[Any], int]:
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        return labels, len(self.classes_)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Predict class probabilities.

        Args:
            X: Shape (n_samples, n_features).

        Returns:
            Shape (n_samples, n_classes), with columns in the order of `classes_`.
        """
        probabilities = self._apply_in_batches(X, lambda model, x: model.outputs(x), np.float64)
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        return probabilities

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict the most probable class.

        Args:
            X: Shape (n_samples, n_features).

        Returns:
            Labels from `classes_`, with shape (n_samples,).
        """
        best_classes = self._apply_in_batches(
            X, lambda model, x: model.outputs(x).argmax(dim=1), np.intp
        )
        return np.asarray(self.classes_[best_classes])


class SoftRegressor(RegressorMixin, SoftEstimator):
    def _encode_target(self, y: NDArray[Any]) -> tuple[NDArray[Any], int]:
        values = y.astype(np.float64)
        self._mean, self._deviation = values.mean(), values.std()
        return ((values - self._mean) / (self._deviation or 1)).astype(np.float32), 0

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Predict the target.

        Args:
            X: Shape (n_samples, n_features).

        Returns:
            Shape (n_samples,).
        """
        values = self._apply_in_batches(X, lambda model, x: model.outputs(x)[:, 0], np.float64)
        values *= self._deviation
        values += self._mean
        return values


def _check_device(name: Any) -> torch.device:
    device = torch.device(name)
    if device.type == "cuda" and not torch.cuda.is_available():
        raise ValueError(f"device={str(name)!r} needs a GPU, but torch cannot find one")
    return device
