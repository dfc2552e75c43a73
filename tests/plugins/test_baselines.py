import numpy as np

import grovebench
from grovebench_plugins.baselines.boosting import BoostingClassifier
from grovebench_plugins.register.hist_gradient_boosting import build


def test_every_baseline_learns_from_a_messy_table(run_toys):
    """The one useful column is uint8, among text, infinities and columns with one value."""
    learners = [
        "linear",
        "linear:preprocessor=quantile",
        "cart",
        "random-forest:n_estimators=30",
        "extra-trees:n_estimators=30",
        "hist-gradient-boosting:max_iter=30",
    ]
    run = run_toys("messy+messy-regression", "constant", *learners, workers=2)
    assert list(run.results["error"].unique()) == [""]
    scores = run.leaderboard.groupby("model")["mean_score"]
    assert (scores.min()[learners] > 0.8).all()
    assert scores.max()["constant"] < 0.5


def test_boosting_takes_a_large_table_with_a_class_of_one_row():
    labels = np.arange(10_100) % 2
    labels[0] = 2
    features = labels.reshape(-1, 1).astype(float)
    assert BoostingClassifier(max_iter=2).fit(features, labels).score(features, labels) > 0.99


def test_boosting_is_told_which_columns_are_categorical(run_toys):
    def checked(context):
        booster = build(context)
        assert booster.categorical_features == [0]
        return booster

    model = grovebench.Model(name="m", build=checked, preprocessor="ordinal")
    assert list(run_toys("new-level", model).results["error"]) == [""]
