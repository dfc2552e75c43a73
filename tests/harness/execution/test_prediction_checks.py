import math

import numpy as np
import pytest

import grovebench


def test_nonsense_is_a_failure_with_its_cause(run_toys):
    causes = {
        "proba-nan": "predict_proba returned NaN",
        "proba-shape": "wrong shape: (6, 4), not (6, 2)",
        "proba-sum": "do not sum to 1",
        "proba-negative": "negative probability",
        "predict-short": "wrong shape: (5,), not (6,)",
        "predict-stranger": "5, which is not a class from 0 to 1",
        "predict-text": "did not return an array of numbers",
    }
    results = run_toys("easy", *causes).results.set_index("model")
    for model, cause in causes.items():
        assert results["status"][model] == "failed"
        assert cause in results["error"][model]
        assert math.isnan(results["accuracy"][model])


def test_a_class_of_two_rows_leaves_only_undefined_scores_empty(run_toys):
    run = run_toys("rare", "oracle", folds=10)
    results = run.results
    assert set(results["status"]) == {"ok"}
    assert set(results["accuracy"]) == set(results["balanced_accuracy"]) == {1}
    assert set(results["log_loss"]) == {0}
    has_rare_class = run.predictions.groupby("fold")["label"].agg(lambda labels: "b" in set(labels))
    assert list(results["roc_auc"].notna()) == list(has_rare_class)
    assert has_rare_class.sum() == 2
    assert list(grovebench.load("run", metric="roc_auc").leaderboard["mean_score"]) == [1]


def test_a_class_only_in_the_test_rows_gets_probability_zero_in_its_own_column(run_toys):
    run = run_toys("test-only-class", "oracle")
    rows = run.predictions
    assert list(rows["label"]) == ["a", "b", "c"]
    assert list(rows["prediction"]) == ["a", "a", "c"]
    assert rows[["p(a)", "p(b)", "p(c)"]].to_numpy().tolist() == [[1, 0, 0], [1, 0, 0], [0, 0, 1]]
    assert run.results["log_loss"][0] == pytest.approx(-math.log(1e-15) / 3)


def test_predictions_carry_the_tasks_own_labels(run_toys, notes):
    run = run_toys("booleans+hundreds", "oracle", "spy")
    assert set(run.results.query("model == 'oracle'")["accuracy"]) == {1}
    rows = run.predictions.query("model == 'oracle'").groupby("task")
    booleans, hundreds = rows.get_group("booleans"), rows.get_group("hundreds")
    assert [row % 2 == 0 for row in booleans["row"]] == list(booleans["prediction"])
    assert {type(label) for label in booleans["prediction"]} == {bool}
    assert list(100 + hundreds["row"] % 10) == list(hundreds["prediction"])
    assert sorted((set(note["y"]) for note in notes("spy")), key=len) == [{0, 1}, set(range(10))]


def test_the_context_describes_the_job(run_toys, notes):
    run_toys("grouped+new-level", "spy", time_limit=50, memory_limit="1G", metric="log_loss")
    grouped, categorical = notes("spy")
    context = grouped["context"]
    expected = {"problem": "binary", "n_classes": 2, "threads": 1, "device": "cpu"}
    expected |= {"time_limit": 50, "memory_limit": 2**30, "metric": "log_loss", "categorical": ()}
    assert {key: context[key] for key in expected} == expected
    in_order = np.unique(grouped["X"]["row"] // 3, return_inverse=True)[1]
    assert list(context["groups"]) == list(in_order)
    assert categorical["context"]["categorical"] == (0,)


def test_an_estimator_shared_between_jobs_starts_each_unfitted(run_toys):
    class Remembering:
        fitted = False

        def fit(self, X, y):
            assert not self.fitted
            self.fitted = True

        def predict(self, X):
            return [0] * len(X)

    shared = Remembering()
    model = grovebench.Model(name="m", build=lambda context: shared, preprocessor="untouched")
    assert list(run_toys("easy", model, folds=2).results["status"]) == ["ok", "ok"]


def test_probabilities_that_sum_to_a_little_more_gain_nothing(run_toys):
    assert run_toys("easy", "proba-generous").results["log_loss"][0] == pytest.approx(math.log(2))
