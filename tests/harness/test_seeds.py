"""`--seeds`, as far as running and storing go."""

import shutil

import grovebench
from support import RELEASE, TOYS

SAME = ["fold", "run_seed", "seed", "accuracy"]


def test_seeds_add_up_in_one_folder_and_join_across_folders(run_toys, notes, cli):
    together = run_toys("easy", "guesser", folds=2, seed=5, seeds=2, out="together").results
    assert list(together["run_seed"]) == [5, 6, 5, 6]
    assert together["seed"].nunique() == 4
    for seed, out in [(5, "one"), (6, "one"), (5, "a"), (6, "b")]:
        run_toys("easy", "guesser", folds=2, seed=seed, out=out)
    assert grovebench.load("one").results[SAME].equals(together[SAME])
    joined = grovebench.load("a", "b")
    assert (
        joined.results.sort_values(SAME)[SAME].to_numpy().tolist()
        == together[SAME].to_numpy().tolist()
    )
    assert list(joined.leaderboard["model"]) == ["guesser"]
    command = ["run", "toy/easy", "-mguesser", "--folds=2", "--seed=5", "--out=one", *TOYS]
    assert "2 jobs to run, 4 already done" in cli(*command, "--seeds=3", "--dry-run").out
    assert cli("verify", "one").code == 0


def test_changed_settings_hide_the_results_of_every_seed(run_toys, caplog):
    run_toys("easy", "idle", seeds=2)
    assert list(run_toys("easy", "idle", time_limit=9).results["run_seed"]) == [0]
    assert "hides 1 job of idle" in caplog.text


def test_a_seed_of_any_size_is_accepted(run_toys):
    assert list(run_toys("easy", "idle", seed=2**100 + 3).results["run_seed"]) == [3]


def test_a_released_folders_rows_get_their_run_seed():
    folder = shutil.copytree(RELEASE / "seed-4", "released")
    plugin = RELEASE / "majority.py"
    assert list(grovebench.load(folder).results["run_seed"]) == [4]
    run = grovebench.run("sklearn/iris", "majority", plugins=plugin, folds=1, out=folder, seed=3)
    assert list(run.results["run_seed"]) == [3, 4]
