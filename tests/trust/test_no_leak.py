"""Rule 2: a model never sees a test label, and nothing is fitted on test rows."""

import numpy as np
import pandas as pd


def test_nothing_that_reaches_a_model_depends_on_the_test_labels(run_toys, notes):
    """The two tasks differ only in those, and one has a class that the other lacks."""
    run_toys("labels-one+labels-two", "spy")
    one, two = notes("spy")
    assert one["context"] == two["context"]
    np.testing.assert_array_equal(one["y"], two["y"])
    pd.testing.assert_frame_equal(one["X"], two["X"])
    pd.testing.assert_frame_equal(one["test"], two["test"])


def test_row_position_gives_no_label_away(run_toys, notes):
    run = run_toys("sorted", "by-position", "spy", folds=5)
    assert abs(run.leaderboard.set_index("model")["mean_score"]["by-position"] - 0.5) < 0.06
    assert list(run.results["status"]) == ["ok"] * 10
    assert len(notes("spy")) == 5
    for note in notes("spy"):
        assert list(note["X"].index) == list(range(1800))
        assert list(note["test"].index) == list(range(200))
        assert abs(np.corrcoef(note["y"], np.arange(1800))[0, 1]) < 0.1


def test_a_preprocessor_is_fitted_on_the_training_rows_alone(run_toys, notes):
    run = run_toys("three", "spy:preprocessor=spy")
    [fitted] = notes("transformer")
    assert set(fitted["X"]["row"]) == set(range(60)) - set(run.predictions["row"])
    assert len(fitted["y"]) == 54


def test_a_level_of_the_test_rows_does_not_show_in_training(run_toys, notes):
    run_toys("new-level", "spy")
    [note] = notes("spy")
    assert list(note["X"]["colour"].cat.categories) == ["blue", "red"]
    assert list(note["test"]["colour"].cat.categories) == ["blue", "red", "amber"]
    assert sorted(note["test"]["colour"]) == ["amber", "red"]


def test_a_split_that_trains_on_a_test_row_is_not_run(run_toys, caplog):
    assert run_toys("leaky", "idle").results.empty
    assert "has test rows among its training rows" in caplog.text
