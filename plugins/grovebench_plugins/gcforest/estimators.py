"""The scikit-learn estimators for gcForest."""

import math
import time
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import joblib
import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from grovebench_plugins.gcforest.binning import Binner
from grovebench_plugins.gcforest.cascade import (
    Binned,
    Cascade,
    StoppingCriteria,
    class_vector_binner,
)
from grovebench_plugins.gcforest.examples import MAX_CLASSES, Target
from grovebench_plugins.gcforest.forest import FitContext, ForestConfig, normalise
from grovebench_plugins.gcforest.holdout import Holdout
from grovebench_plugins.gcforest.parallel import even_slices
from grovebench_plugins.gcforest.scanning import Scanner, Window, default_window_sizes
from grovebench_plugins.inputs import check_groups, check_shape

_COUNT = Interval(Integral, 1, None, closed="left")
_FRACTION = Interval(RealNotInt, 0, 1, closed="right")
_AT_LEAST_TWO = Interval(Integral, 2, None, closed="left")
_INPUT_CHECKS = {"dtype": [np.float64, np.float32, np.uint8], "ensure_all_finite": "allow-nan"}
_BYTES_PER_PREDICTION_CHUNK = 2**26

_ARGS_DOC = """
        n_trees: The number of trees in each cascade forest, or in each of its folds.
        forests_per_level: The number of forests in a level. It must be even, because half are
            random forests and half are completely-random forests.
        max_features: The number of features that a random forest evaluates at each node: a count, a
            fraction or "sqrt".
        random_features: The number of features that a completely-random forest evaluates at each
            node, each at one random threshold. "sqrt" gives extra trees.
        max_depth: The maximum depth of the cascade's trees, or None for no limit.
        min_samples_split: The minimum number of samples in a node that is split, as a count or a
            fraction.
        min_samples_leaf: The minimum number of samples in a leaf, as a count or a fraction.
        folds: The number of cross-validation folds that produce the training class vectors. None
            uses out-of-bag predictions, which needs only one forest.
        validation_fraction: The fraction of rows that is set aside to score the levels. None scores
            the held-out class vectors of all rows.
        min_levels: The number of levels that are kept whatever they score, unless a level is
            perfect or a limit is reached. None means 2 in classification and 1 in regression.
        max_levels: The maximum number of levels.
        tolerance: A level counts as an improvement only if it beats the last kept level's score by
            more than this.
        patience: Training stops after this many levels without improvement. When levels cycle
            through windows, it counts whole cycles.
        shape: The shape of one sample: (length,), (height, width) or (channels, height, width).
            Giving it turns scanning on.
        windows: The window sizes for scanning, each a side length or one length per axis. None
            chooses up to three sizes, and [] turns scanning off.
        stride: The step between neighbouring patches.
        pooling: The number of patches along each axis whose class vectors are averaged. "auto"
            leaves about 36 cells, and 1 keeps every patch.
        patch_fraction: The fraction of each sample's patches that a scanning tree trains on. "auto"
            limits a tree to about a million patches.
        cycle_windows: If true, the levels use the windows' features round-robin. If false, every
            level uses all of them.
        scan_trees: Like `n_trees`, for the two scanning forests of each window.
        scan_max_depth: Like `max_depth`, for the scanning forests.
        scan_min_samples_split: Like `min_samples_split`, for the scanning forests.
        scan_min_samples_leaf: Like `min_samples_leaf`, for the scanning forests.
        time_limit: The time limit of `fit` in seconds. No window or level is started if it is
            expected to overrun, but the first of each always runs.
        n_jobs: The number of threads. None means 1, and -1 means one per core.
        random_state: The seed. A given seed produces the same model on any number of threads.
""".strip()
_ATTRIBUTES_DOC = """
        level_scores_: The held-out score of every level that was grown: accuracy in classification
            and R² in regression.
        level_widths_: The number of input columns of every level that was grown.
        n_levels_: The number of levels that were kept. The last of them predicts.
        feature_importances_: Shape (n_features,). Each column's fraction of the random forests'
            impurity decrease, traced back through the levels and windows.
        n_features_in_: The number of columns seen in `fit`.
        feature_names_in_: The column names, if `fit` was given a data frame with string names.
""".strip()


class _GCForest(BaseEstimator):
    """The parameters and the training that the classifier and the regressor share."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_trees": [_COUNT],
        "forests_per_level": [_AT_LEAST_TWO],
        "max_features": [_COUNT, _FRACTION, StrOptions({"sqrt"})],
        "random_features": [_COUNT, _FRACTION, StrOptions({"sqrt"})],
        "max_depth": [_COUNT, None],
        "min_samples_split": [_AT_LEAST_TWO, _FRACTION],
        "min_samples_leaf": [_COUNT, _FRACTION],
        "folds": [_AT_LEAST_TWO, None],
        "validation_fraction": [Interval(Real, 0, 1, closed="neither"), None],
        "min_levels": [_COUNT, None],
        "max_levels": [_COUNT],
        "tolerance": [Interval(Real, 0, None, closed="left")],
        "patience": [_COUNT],
        "shape": ["array-like", _COUNT, None],
        "windows": ["array-like", _COUNT, None],
        "stride": [_COUNT],
        "pooling": [_COUNT, StrOptions({"auto"})],
        "patch_fraction": [Interval(Real, 0, 1, closed="right"), StrOptions({"auto"})],
        "cycle_windows": ["boolean"],
        "scan_trees": [_COUNT],
        "scan_max_depth": [_COUNT, None],
        "scan_min_samples_split": [_AT_LEAST_TWO, _FRACTION],
        "scan_min_samples_leaf": [_COUNT, _FRACTION],
        "time_limit": [Interval(Real, 0, None, closed="neither"), None],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        *,
        n_trees: int = 100,
        forests_per_level: int = 2,
        max_features: float | str = "sqrt",
        random_features: float | str = 1,
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        folds: int | None = None,
        validation_fraction: float | None = None,
        min_levels: int | None = None,
        max_levels: int = 20,
        tolerance: float = 0.0,
        patience: int = 1,
        shape: Sequence[int] | int | None = None,
        windows: Sequence[int | Sequence[int]] | int | None = None,
        stride: int = 1,
        pooling: int | str = "auto",
        patch_fraction: float | str = "auto",
        cycle_windows: bool = True,
        scan_trees: int = 20,
        scan_max_depth: int | None = 16,
        scan_min_samples_split: float = 2,
        scan_min_samples_leaf: float = 1,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_trees = n_trees
        self.forests_per_level = forests_per_level
        self.max_features = max_features
        self.random_features = random_features
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.folds = folds
        self.validation_fraction = validation_fraction
        self.min_levels = min_levels
        self.max_levels = max_levels
        self.tolerance = tolerance
        self.patience = patience
        self.shape = shape
        self.windows = windows
        self.stride = stride
        self.pooling = pooling
        self.patch_fraction = patch_fraction
        self.cycle_windows = cycle_windows
        self.scan_trees = scan_trees
        self.scan_max_depth = scan_max_depth
        self.scan_min_samples_split = scan_min_samples_split
        self.scan_min_samples_leaf = scan_min_samples_leaf
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit the scanning forests, if there is a `shape`, and then the cascade.

        Args:
            X: Shape (n_samples, n_features), with images and sequences flattened. It may contain
                NaN.
            y: The targets, with shape (n_samples,).
            groups: Optional group labels, with shape (n_samples,). The rows of a group are always
                held out together.

        Returns:
            The fitted estimator.
        """
        deadline = time.monotonic() + (self.time_limit or math.inf)
        self._validate_params()
        X, y = validate_data(self, X, y, **_INPUT_CHECKS)
        windows, target = self._build_windows(X.shape[1]), self._encode_target(y)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        groups = check_groups(groups, len(X))
        holdout = Holdout.split(target.labels, groups, self.folds, self.validation_fraction, rng)
        context = FitContext(target, holdout, rng, joblib.effective_n_jobs(self.n_jobs))

        cascade = self._cascade = Cascade(class_vector_binner(target))
        self._scanners: list[Scanner] = []
        self._cycles_windows = self.cycle_windows
        if windows:
            inputs = self._fit_scanners(X, windows, context, deadline)
            positions = [
                cascade.vector_binner.positions.repeat(part.shape[1], axis=0) for part in inputs
            ]
        else:
            self._binner = Binner.fit(X, context.threads)
            inputs, positions = self._cascade_inputs(X, context.threads), [self._binner.positions]
        config = ForestConfig(
            n_trees=self.n_trees,
            max_depth=self.max_depth,
            min_split=self.min_samples_split,
            min_leaf=self.min_samples_leaf,
            max_features=self.max_features,
            random_features=self.random_features,
        )
        stopping = StoppingCriteria(
            min_levels=self.min_levels or (2 if target.n_classes else 1),
            max_levels=self.max_levels,
            tolerance=self.tolerance,
            patience=self.patience,
            deadline=deadline,
        )
        cascade.fit(inputs, positions, context, config, self.forests_per_level, stopping)
        self.level_scores_, self.level_widths_ = np.array(cascade.scores), np.array(cascade.widths)
        self.n_levels_ = len(cascade.levels)
        self.feature_importances_ = self._importances([part.shape[1] for part in inputs])
        return self

    def _validate_params(self) -> None:
        super()._validate_params()
        if self.forests_per_level % 2:
            raise ValueError(
                f"forests_per_level must be even, not {self.forests_per_level}, because half are "
                "random forests and half are completely-random forests"
            )

    def _encode_target(self, y: NDArray[Any]) -> Target:
        raise NotImplementedError

    def _build_windows(self, n_columns: int) -> list[Window]:
        sizes: Any = [self.windows] if isinstance(self.windows, Integral) else self.windows
        shape = check_shape(self.shape, n_columns)
        if shape is None:
            if sizes is not None and len(sizes):
                raise ValueError(f"windows need a shape, such as ({n_columns},) for a sequence")
            return []
        sizes = default_window_sizes(shape) if sizes is None else sizes
        return [Window.for_shape(shape, size, self.stride, self.pooling) for size in sizes]

    def _fit_scanners(
        self, X: NDArray[Any], windows: list[Window], context: FitContext, deadline: float
    ) -> list[Binned]:
        """Fit one scanner per window, and return the cascade's training inputs."""
        config = ForestConfig(
            n_trees=self.scan_trees,
            max_depth=self.scan_max_depth,
            min_split=self.scan_min_samples_split,
            min_leaf=self.scan_min_samples_leaf,
            max_features="sqrt",
            random_features=1,
        )
        # All pixels share one set of bins, because a tree's feature moves with the window.
        self._binner = Binner.fit(X.reshape(-1, 1))
        pixels, scanned = self._binner.transform(X, context.threads), []
        for window in windows:
            started = time.monotonic()
            scanner, features = Scanner.fit(
                window,
                pixels,
                self._binner,
                self._cascade.vector_binner,
                context,
                config,
                self.patch_fraction,
            )
            self._scanners.append(scanner)
            scanned.append(features)
            now = time.monotonic()
            # Leave time for another window and for the cascade after it.
            if now + 3 * (now - started) > deadline:
                break
        return scanned if self._cycles_windows else [np.hstack(scanned)]

    def _cascade_inputs(self, X: NDArray[Any], threads: int) -> list[Binned]:
        """Return the cascade's inputs: the binned table, or the scanners' features."""
        if not self._scanners:
            return [self._binner.transform(X, threads)]
        pixels = self._binner.transform(X, threads)
        used = self._scanners[: self.n_levels_ if self._cycles_windows else None]
        scanned = [scanner.transform(pixels, threads) for scanner in used]
        return scanned if self._cycles_windows else [np.hstack(scanned)]

    def _importances(self, widths: list[int]) -> NDArray[np.float64]:
        importances = np.concatenate(self._cascade.importances(widths))
        if self._scanners:
            ends = np.cumsum([scanner.width for scanner in self._scanners])
            parts = zip(self._scanners, np.split(importances, ends[:-1]), strict=True)
            per_pixel = [
                scanner.pixel_importances(part, self.n_features_in_) for scanner, part in parts
            ]
            importances = np.sum(per_pixel, axis=0)
        return normalise(importances)

    def _predict_vectors(self, X: Any) -> NDArray[np.float64]:
        """Return the last level's mean class vectors, predicting in chunks to bound memory."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, **_INPUT_CHECKS)
        threads = joblib.effective_n_jobs(self.n_jobs)
        parts = even_slices(
            len(X), _BYTES_PER_PREDICTION_CHUNK // int(self.level_widths_.max() + 1024)
        )
        return np.concatenate(
            [
                self._cascade.predict(self._cascade_inputs(X[rows], threads), threads)
                for rows in parts
            ]
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class GCForestClassifier(ClassifierMixin, _GCForest):
    __doc__ = f"""A deep forest classifier (gcForest, by Zhou and Feng).

    It stacks levels of forests, each of which learns from the input and from the previous level's
    class probabilities. For images and sequences, give a `shape`, and sliding windows extract
    features first.

    Args:
        {_ARGS_DOC}

    Attributes:
        classes_: The class labels, in the order of the columns of `predict_proba`.
        {_ATTRIBUTES_DOC}
    """

    def _encode_target(self, y: NDArray[Any]) -> Target:
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) > MAX_CLASSES:
            raise ValueError(
                f"the target has {len(self.classes_):,} classes, but the limit is {MAX_CLASSES:,}"
            )
        return Target(labels, np.zeros(0), len(self.classes_))

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Predict class probabilities.

        Args:
            X: Shape (n_samples, n_features). It may contain NaN.

        Returns:
            Shape (n_samples, n_classes), with columns in the order of `classes_`.
        """
        votes = self._predict_vectors(X)
        return np.asarray(votes / votes.sum(axis=1, keepdims=True))

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict the most probable class.

        Args:
            X: Shape (n_samples, n_features). It may contain NaN.

        Returns:
            Labels from `classes_`, with shape (n_samples,).
        """
        best_classes = self._predict_vectors(X).argmax(axis=1)
        return np.asarray(self.classes_[best_classes])


class GCForestRegressor(RegressorMixin, _GCForest):
    __doc__ = f"""A deep forest regressor (gcForest, by Zhou and Feng).

    It stacks levels of forests, each of which learns from the input and from the previous level's
    predictions. Those predictions take the place of the classifier's class vectors. For images and
    sequences, give a `shape`, and sliding windows extract features first.

    Args:
        {_ARGS_DOC}

    Attributes:
        {_ATTRIBUTES_DOC}
    """

    def _encode_target(self, y: NDArray[Any]) -> Target:
        values = y.astype(np.float64)
        self._mean, self._std = values.mean(), values.std() or 1.0
        return Target(np.zeros(len(y), np.int64), (values - self._mean) / self._std, 0)

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Predict the target.

        Args:
            X: Shape (n_samples, n_features). It may contain NaN.

        Returns:
            Shape (n_samples,).
        """
        return np.asarray(self._predict_vectors(X)[:, 0] * self._std + self._mean)
