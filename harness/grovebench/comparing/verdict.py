"""Says where a new model stands on a published board, what is proven, and what it costs."""

import math

import pandas as pd

from grovebench.comparing.planning import REFERENCE_MODEL
from grovebench.ranking.accuracy import places
from grovebench.ranking.elo import ANCHOR
from grovebench.ranking.leaderboard import Board
from grovebench.ranking.listing import in_words
from grovebench.ranking.significance import ALPHA, SIGNIFICANT_VERDICTS
from grovebench.reporting.blocks import counted
from grovebench.reporting.verdict import conflict_with_places
from grovebench.reporting.wording import metric_words, ordinal

SPLIT_HASHES = ["data_hash", "split_hash"]
_MOST_UNDECIDED_NAMED = 4
_LONGEST_LIST = 240


def standing_sentences(board: Board, label: str, name: str, published: pd.DataFrame) -> list[str]:
    """`board` is ranked against the model `label`. `published` has the rows that `name` ranks."""
    jobs = board.data.ranked[board.data.ranked["model"] == label]
    if board.against is None:
        return [f"{label} cannot be ranked on the {board.name} tasks of {name}."]
    ranking, n_models = places(board.by_task), len(board.accuracy)
    verb = "ranks" if (ranking == ranking[label]).sum() == 1 else "ties for"
    is_of_kind = (published["problem"] == "regression") == (board.name == "regression")
    tasks = counted(board.n_tasks, "task")
    if board.n_tasks < (n_published := published.loc[is_of_kind, "task"].nunique()):
        tasks = f"{board.n_tasks} of the {n_published} tasks"
    sentences = [
        f"{label} {verb} {ordinal(ranking[label])} of {n_models} by {metric_words(board.metrics)}, "
        f"on {tasks} of {name} ({counted(board.n_splits, 'split')}).",
        _what_is_proven(board, ranking),
    ]
    if n_failed := int((jobs["status"] != "ok").sum()):
        sentences.append(f"It failed on {counted(n_failed, 'job')}, which got stand-in scores.")
    return sentences


def _what_is_proven(board: Board, ranking: pd.Series) -> str:
    assert board.against is not None
    rivals = board.against.groupby("verdict", sort=False)["model"].agg(list)
    # Each verdict is about the rival. Both lists start with the nearest one.
    beats, loses = rivals.get("worse", []), rivals.get("better", [])[::-1]
    outcomes = [("beat", beats), ("lose to", loses)]
    claims = [f"{verb} {_named(models)}" for verb, models in outcomes if models]
    if not claims:
        if "undecided" in rivals:
            return "It is not shown to beat any other model, or to lose to one."
        return "There is too little evidence to show that it beats or loses to any other model."
    text = f"It is shown to {', and to '.join(claims)} (p < {ALPHA} after Holm's correction)"
    text += conflict_with_places(ranking, board.subject, beats, loses)
    is_undecided = ~board.against["verdict"].isin(SIGNIFICANT_VERDICTS)
    undecided = list(board.against.loc[is_undecided, "model"])
    if len(undecided) > _MOST_UNDECIDED_NAMED:
        undecided = [f"the other {len(undecided)}"]
    if undecided:
        text += f"; it cannot be told apart from {in_words(undecided, 'or')}"
    return f"{text}."


def _named(models: list[str]) -> str:
    if len(text := in_words(models, "and")) <= _LONGEST_LIST:
        return text
    return f"{len(models)} models, of which the nearest are {in_words(models[:3], 'and')}"


def cost_sentence(board: Board, label: str, run: pd.DataFrame, published: pd.DataFrame) -> str:
    """Each time is divided by the reference model's on the same splits and the same machine."""
    splits = board.data.ranked[SPLIT_HASHES].drop_duplicates()
    run, published = run.merge(splits), published.merge(splits)
    if label == REFERENCE_MODEL:
        text = f"{label} is the reference for costs"
    elif math.isnan(own := _time_over_reference(run, label)):
        return ""
    else:
        text = f"To fit and predict, it takes {_times(own)} as long as {REFERENCE_MODEL} here"
    rivals = board.accuracy.loc[board.accuracy["model"] != label, "model"]
    ratios = {model: _time_over_reference(published, model) for model in rivals}
    timed = [model for model in rivals if not math.isnan(ratios[model])]
    named = dict.fromkeys(model for model in [*timed[:1], ANCHOR] if model in timed)
    named.pop(REFERENCE_MODEL, None)
    if others := [f"{model} takes {_times(ratios[model])}" for model in named]:
        text += f"; on the board's machine, {in_words(others, 'and')} as long as {REFERENCE_MODEL}"
    return f"{text}."


def _time_over_reference(results: pd.DataFrame, model: str) -> float:
    """The median over tasks, on the splits that both finished on one machine, or NaN if none."""
    jobs = results[results["model"].isin([model, REFERENCE_MODEL]) & (results["status"] == "ok")]
    parts = jobs[["preprocess_seconds", "fit_seconds", "predict_seconds"]]
    keys = [jobs[key] for key in (*SPLIT_HASHES, "machine", "model")]
    by_split = parts.sum(axis=1, skipna=False).groupby(keys)
    seconds = by_split.mean().unstack("model").reindex(columns=[model, REFERENCE_MODEL]).dropna()
    by_task = seconds.groupby("data_hash").sum()
    return float((by_task.iloc[:, 0] / by_task.iloc[:, 1]).median())


def _times(ratio: float) -> str:
    return f"{ratio:,.0f} times" if ratio >= 9.95 else f"{ratio:.2g} times"
