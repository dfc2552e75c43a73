"""The whole board, with 1,000 bootstrap rounds and every test, against bencheval's with 100."""

import pandas as pd
import pytest

from benchmarks.timing import in_turns, seconds
from grovebench.ranking.leaderboard import build_leaderboard
from grovebench.registry import Registry
from grovebench.store.rescoring import registered_metrics
from support.peers import bencheval_board, bencheval_table
from support.results import random_tournament


@pytest.mark.parametrize(("n_models", "n_tasks"), [(10, 1000), (50, 200), (100, 100)])
def test_a_board_of_100000_results_against_bencheval(benchmark, hold_to, n_models, n_tasks):
    results = pd.DataFrame(random_tournament(n_models, n_tasks, 10))
    table = bencheval_table(results, 1 - results["accuracy"])
    metrics = registered_metrics(Registry())
    figures = in_turns(
        benchmark,
        lambda: seconds(build_leaderboard, results, {"binary": "accuracy"}, metrics),
        lambda: seconds(bencheval_board, table),
        rounds=5,
    )
    hold_to(*figures, "s", at_most=1)
