"""Runs TabArena's `bencheval` on our results, as a reference for the leaderboard."""

from bencheval.evaluator import BenchmarkEvaluator


def bencheval_table(results, errors):
    return results.assign(
        method=results["model"],
        metric_error=errors,
        split=results["repeat"] * 1000 + results["fold"],
        time_train_s=results["fit_seconds"],
        time_infer_s=results["predict_seconds"],
    )[["method", "task", "split", "metric_error", "time_train_s", "time_infer_s"]]


def bencheval_board(table, **elo_settings):
    return BenchmarkEvaluator(seed_column="split").leaderboard(table, elo_kwargs=elo_settings)
