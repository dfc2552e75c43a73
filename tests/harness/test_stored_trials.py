"""Trials are stored one by one, so a search can be extended, resumed and joined with others."""

import json
from pathlib import Path

import cloudpickle
import pytest
from scipy.stats import uniform

import grovebench
from grovebench.store.trials import Trial, within_limit
from grovebench.tuning.sampling import sample_configuration
from support import TOY_MODELS, TOY_TASKS

PLUGINS = [TOY_TASKS, TOY_MODELS, TOY_TASKS.with_name("tunable_models.py")]
ENSEMBLE = "ensemble of all"


def tune(suite, *models, **settings):
    settings = {"folds": 1, "workers": 1, "out": "run", "progress": False} | settings
    return grovebench.run(suite, models, plugins=PLUGINS, **settings)


def test_more_trials_run_only_the_new_ones_and_give_what_a_fresh_search_gives(notes):
    tune("toy/line", "many-shifts", tune=3)
    n_fits = len(notes("fit"))
    extended = tune("toy/line", "many-shifts", tune=6)
    assert len(notes("fit")) - n_fits == 3 * 5
    fresh = tune("toy/line", "many-shifts", tune=6, out="fresh", workers=2)
    same = ["model", "rmse", "tune_parameters", "tune_finished", "model_id"]
    assert extended.results[same].equals(fresh.results[same])
    assert extended.predictions.equals(fresh.predictions)
    curve = json.loads(fresh.results["tune_curve"][1])
    seconds, scores = zip(*curve, strict=True)
    assert (len(curve), scores[0], scores[-1]) == (6, 10, fresh.results["rmse"][1])
    assert list(seconds) == sorted(seconds)


def test_an_interrupted_search_keeps_its_finished_trials(notes, monkeypatch):
    def interrupt_after_two_trials(self, job, failed):
        if job.trial == 1:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("grovebench.progress.JobProgress.advance", interrupt_after_two_trials)
        with pytest.raises(KeyboardInterrupt):
            tune("toy/line", "many-shifts", tune=4)
    assert set(tune("toy/line", "many-shifts", tune=4).results["status"]) == {"ok"}
    assert len(notes("fit")) == 1 + 4 * 5


def test_force_leaves_no_old_trial_for_a_later_search(notes):
    tune("toy/line", "shifts", tune=3)
    tune("toy/line", "shifts", tune=2, force=True)
    n_fits = len(notes("fit"))
    tune("toy/line", "shifts", tune=4)
    assert len(notes("fit")) - n_fits == 2 * 5


def test_retry_failed_runs_only_a_searchs_failed_trials(notes, monkeypatch):
    assert tune("toy/line", "mendable", tune=3).results["tune_finished"][1] == 2
    monkeypatch.setenv("TOY_MENDED", "1")
    n_fits = len(notes("fit"))
    assert tune("toy/line", "mendable", tune=3, retry_failed=True).results["tune_finished"][1] == 3
    assert len(notes("fit")) - n_fits == 5


def test_the_ensemble_fails_where_every_search_failed():
    tune("toy/line+easy", "shifts:deed=only-numbers,label=task", tune=1)
    rows = grovebench.load("run", ensemble=True).results.query("model == @ENSEMBLE")
    assert dict(zip(rows["task"], rows["status"], strict=True)) == {"line": "ok", "easy": "failed"}


def test_the_trials_of_one_search_spread_over_a_cluster(dask, notes):
    dask.add_worker("one")
    dask.add_worker("two")
    run = tune("toy/line", "shifts:deed=meet", tune=2, workers=None, **dask.options)
    assert list(run.results["tune_finished"].dropna()) == [2, 2]
    assert len({note["pid"] for note in notes("worker")}) == 2


@pytest.mark.parametrize(
    "space",
    [{"a": [1, 2, 3]}, {"a": list(range(1000))}, {"a": uniform()}, [{"a": [1]}, {"b": [1, 2]}]],
)
def test_each_trial_of_a_space_is_new_until_the_space_is_used_up(space):
    model = grovebench.Model(name="m", build=print, search_space=lambda context: space)
    pickled, context = cloudpickle.dumps((model, None, {})), type("Context", (), {"seed": 1})
    sampled = [sample_configuration(pickled, context, number) for number in range(30)]
    distinct = {json.dumps(each.as_json) for each in sampled if each}
    assert len(distinct) == sum(map(bool, sampled))
    assert len(distinct) in (4, 30)


def test_trials_that_together_pass_the_time_limit_are_cut_in_order():
    trials = [Trial(number=n, seconds_used=seconds) for n, seconds in enumerate([4, 5, 4, 0.1])]
    assert [trial.number for trial in within_limit(trials, time_limit=10)] == [0, 1]


def test_pruning_frees_the_trials_and_keeps_every_result(cli, notes):
    before = tune("toy/sorted", "shifts", tune=4)
    results, predictions = before.results, before.predictions
    # Four trials each hold 2,000 rows of two probabilities.
    assert grovebench.prune("run") >= 4 * 2000 * 2 * 8
    after, n_fits = tune("toy/sorted", "shifts", tune=4), len(notes("fit"))
    assert (after.results.equals(results), after.predictions.equals(predictions)) == (True, True)
    assert (n_fits, cli("verify", "run").code) == (1 + 4 * 5, 0)
    assert "needs stored trials" in cli("report", "run", "--ensemble").err
    assert cli("prune", "run").out == "Freed 0.0 MiB.\n"
    assert cli("prune", "absent").code == 2


def test_the_ensemble_of_all_uses_the_models_that_complement_each_other(cli):
    # The errors of the first two cancel, and the third only adds error.
    models = [f"shifts:shift={shift},label={name}" for name, shift in [("up", 1), ("down", -3)]]
    tune("toy/line", *models, tune=1, folds=2)
    tune("toy/line", "idle", tune=1, folds=2, out="other")
    run = grovebench.load("run", "other", ensemble=True, plugins=PLUGINS)
    assert list(run.results.query("model == @ENSEMBLE")["rmse"]) == pytest.approx([0, 0], abs=1e-9)
    assert run.leaderboard["model"][0] == ENSEMBLE
    assert ENSEMBLE not in set(run.predictions["model"])

    words = ["report", "run", "other", "--ensemble", "--format=json", "--against", ENSEMBLE]
    [board] = cli(*words, "--out=published").json["boards"]
    rows = {row["model"]: row for row in board["ensemble"]}
    assert sum(row["mean_weight"] for row in rows.values()) == pytest.approx(1)
    assert (rows["up"]["mean_weight"], rows["idle"]["mean_weight"]) == (0.75, 0)
    assert rows["idle"]["elo_loss"] == 0 < min(rows[name]["elo_loss"] for name in ("up", "down"))
    assert (
        cli("report", "published", "--format=json").json["boards"][0]["ensemble"]
        == board["ensemble"]
    )
    assert "ensemble" not in cli("report", "published", "--format=json", "-mup").json["boards"][0]
    assert ENSEMBLE not in Path("run/results.csv").read_text()


def test_a_published_ensemble_keeps_its_contributions_when_a_model_joins(cli):
    def publish(*words):
        said = cli("report", *words, "--out=published", "--format=json").json
        return said["boards"][0]["ensemble"], any("joined" in note for note in said["notes"])

    tune("toy/line", "shifts:shift=1,label=up", "shifts:shift=-3,label=down", tune=1)
    tune("toy/line", "idle", tune=1, out="later")
    contributions, _ = publish("run", "--ensemble")
    assert publish("published") == (contributions, False)
    assert publish("published", "later") == (contributions, True)
    assert publish("published") == (contributions, True)
    rebuilt, is_remarked = publish("run", "later", "published", "--ensemble")
    assert ({row["model"] for row in rebuilt}, is_remarked) == ({"up", "down", "idle"}, False)


@pytest.mark.parametrize("task", ["test-only-class", "messy"])
def test_the_ensemble_of_one_model_is_that_models_own(task):
    tune(f"toy/{task}", "cart", tune=3, metric="log_loss")
    scores = grovebench.load("run", ensemble=True).results.set_index("model")
    scores = scores[["log_loss", "accuracy"]]
    assert list(scores.loc[ENSEMBLE]) == list(scores.loc["cart (tuned + ensemble)"])


def test_on_shuffled_labels_the_ensemble_of_all_scores_at_chance():
    tune("labels/shuffled", "cart", "cart:splitter=random", tune=3, folds=10, workers=2)
    results = grovebench.load("run", ensemble=True).results.query("model == @ENSEMBLE")
    assert (len(results), 0.45 < results["accuracy"].mean() < 0.55) == (10, True)


def test_test_labels_do_not_change_the_ensembles_weights(cli):
    def weights(name):
        tune(f"toy/labels-{name}", "cart", "linear", tune=2, out=name, metric="log_loss")
        [board] = cli("report", name, "--ensemble", "--format=json").json["boards"]
        return {row["model"]: row["mean_weight"] for row in board["ensemble"]}

    one = weights("one")
    assert (one, set(one)) == (weights("two"), {"cart", "linear"})
