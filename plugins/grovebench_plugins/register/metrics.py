from functools import partial

import grovebench


@grovebench.hookimpl
def grovebench_metrics() -> list[grovebench.Metric]:
    from grovebench_plugins import scores

    of_classes = partial(grovebench.Metric, problems=("binary", "multiclass"))
    of_numbers = partial(grovebench.Metric, problems=("regression",))
    return [
        of_classes(
            name="accuracy",
            score=scores.accuracy,
            higher_is_better=True,
            best=1,
            description="Share of test rows that are right",
        ),
        of_classes(
            name="balanced_accuracy",
            score=scores.balanced_accuracy,
            higher_is_better=True,
            best=1,
            description="Mean recall of the classes among the test rows",
        ),
        of_classes(
            name="roc_auc",
            score=scores.roc_auc,
            higher_is_better=True,
            best=1,
            needs_probabilities=True,
            description="Area under the ROC curve; one against the rest, macro-averaged",
        ),
        of_classes(
            name="log_loss",
            score=scores.log_loss,
            higher_is_better=False,
            best=0,
            needs_probabilities=True,
            description="Mean negative log probability of the true class",
        ),
        of_numbers(
            name="rmse",
            score=scores.rmse,
            higher_is_better=False,
            best=0,
            description="Root mean squared error",
        ),
        of_numbers(
            name="mae",
            score=scores.mae,
            higher_is_better=False,
            best=0,
            description="Mean absolute error",
        ),
        of_numbers(
            name="r2",
            score=scores.r2,
            higher_is_better=True,
            best=1,
            scale_free=True,
            description="Share of the test rows' variance that is explained",
        ),
    ]
