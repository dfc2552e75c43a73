"""What the plugins of grovebench's own estimators share."""

from functools import partial
from typing import Any

import grovebench


def fit_seconds(context: grovebench.Context) -> float:
    """The job's limit also covers preprocessing and predicting."""
    return 0.7 * context.time_limit


def with_groups(estimator: Any, context: grovebench.Context) -> Any:
    """The harness calls `fit(X, y)`, and the estimator must hold out whole groups."""
    if context.groups is not None:
        estimator.fit = partial(estimator.fit, groups=context.groups)
    return estimator


def warm_up_rows() -> tuple[Any, Any]:
    import numpy as np

    table = np.random.default_rng(0).normal(size=(40, 16))
    return table, (table[:, 0] > 0).astype(int)
