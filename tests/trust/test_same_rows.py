"""Rule 1: every model sees the same rows."""

import pandas as pd

import grovebench
from support import TOY_MODELS
from support.openml_server import folds_of


def rows_seen(note):
    return list(note["X"]["row"]), list(note["test"]["row"])


def test_models_get_the_same_rows_in_the_same_order_with_the_same_seed(run_toys, notes):
    run_toys("three", "spy:label=one", "spy:label=two", workers=2)
    one, two = notes("spy")
    assert rows_seen(one) == rows_seen(two)
    assert one["context"]["seed"] == two["context"]["seed"]
    assert one["draw"] == two["draw"]


def test_seed_and_folds_change_no_split(run_toys, notes):
    first = run_toys("three", "spy", out="first").results
    second = run_toys("three", "spy", folds=3, seed=5, out="second").results
    assert second["split_hash"][0] == first["split_hash"][0]
    before, after = map(rows_seen, notes("spy")[:2])
    assert before != after
    assert list(map(sorted, before)) == list(map(sorted, after))


def test_repeated_and_holdout_splits_are_used_as_served(server, notes):
    table = pd.DataFrame({"row": range(24), "y": pd.Categorical(["a", "b"] * 12)})
    repeated = folds_of(24, n_folds=2, n_repeats=2)
    holdout = {(0, 0): ([9, 4, 1, 0, 15], [22, 3])}  # most rows are in neither part
    server.add_task(1, table, repeated)
    server.add_task(2, table, holdout)
    server.add_suite(9, [1, 2])
    run = grovebench.run(
        "openml/s/9", "spy", plugins=TOY_MODELS, openml_server=server.url, workers=1
    )
    served = [*repeated.items(), *holdout.items()]
    assert list(zip(run.results["repeat"], run.results["fold"], strict=True)) == [
        key for key, _ in served
    ]
    for note, (_, parts) in zip(notes("spy"), served, strict=True):
        assert list(map(sorted, rows_seen(note))) == list(map(sorted, parts))
