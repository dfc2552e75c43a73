"""Says in at most four sentences who wins a board, whether that is real, and what it costs."""

import math

import pandas as pd

from grovebench.ranking.accuracy import places
from grovebench.ranking.caveats import count_machines
from grovebench.ranking.leaderboard import Board
from grovebench.ranking.listing import in_words
from grovebench.ranking.other_metrics import OtherRanking
from grovebench.ranking.pairs import FragileLead, Pair, fragile_lead, headline_pair
from grovebench.ranking.significance import ALPHA, SIGNIFICANT_VERDICTS
from grovebench.ranking.timing import FIT_TIME
from grovebench.reporting.blocks import counted, three_digits
from grovebench.reporting.wording import metric_words, number_word, ordinal, p_equals, signed
from grovebench.scoring import AUTO

# These are followed by the rival's name.
VERDICT_PHRASES = {
    "better": "is better than",
    "worse": "is worse than",
    "undecided": "cannot be told apart from",
    "too little evidence": "cannot, on so little evidence, be told apart from",
}
DENIED_BY_FRIEDMAN = ", but Friedman's test finds no difference among the models"
# Two metrics disagree on a model that they put at least this many places apart.
_NOTABLE_MOVE = 3
_NOTABLE_RATIO = 1.5
_MAX_MODELS_NAMED = 3


def verdict(board: Board) -> list[str]:
    """Returns the sentences. They speak of the model of `--against`, or else of the leader."""
    if not (board.data.ranked["status"] == "ok").any():
        return ["No job finished, so no model wins."]
    if not board.n_tasks:
        return [f"No split defines {metric_words(board.metrics)}, so no model wins."]
    if (pair := headline_pair(board)) is None:
        alone = f"{board.subject} is the only model on this board, and has none to compare with."
        return [alone, _cost(board, None)]
    own = places(board.by_task)
    sentences = [_standing(board, own), _top_pair(board, pair, own), _cost(board, pair.rival)]
    if clauses := [_other_metrics(board, own, other) for other in board.other_rankings]:
        text = "; ".join(clauses)
        sentences.append(f"{text[0].upper()}{text[1:]}.")
    return sentences


def _standing(board: Board, own: pd.Series) -> str:
    assert board.tests is not None
    model, place = board.subject, own[board.subject]
    scope = f"over {counted(board.n_tasks, 'task')}"
    if board.n_tasks == 1:
        scope = f"on {next(iter(board.task_references))}"
    rank = f"{'ranks' if (own == place).sum() == 1 else 'ties for'} {ordinal(place)}"
    text = f"{model} {rank} of {len(own)} models by {metric_words(board.metrics)} {scope}"
    if len(own) == 2:  # The next sentence says all that there is to say.
        return f"{text}."
    if board.against is None:
        beats = [loser for winner, loser in board.tests.significant if winner == model]
        loses = [winner for winner, loser in board.tests.significant if loser == model]
        groups = [f"{len(names)} of the others" for names in (beats, loses)]
    else:  # These verdicts are about the other models, which are in the board's order.
        verdicts = board.against.set_index("model")["verdict"]
        loses, beats = (list(verdicts.index[verdicts == each]) for each in SIGNIFICANT_VERDICTS)
        groups = [_whom(names, len(verdicts)) for names in (beats, loses)]
    shown = [f"to beat {groups[0]}"] if beats else []
    if loses:
        shown.append(f"to lose to {groups[1]}")
    if shown:
        conflict = conflict_with_places(own, model, beats, loses)
        return f"{text}, and is shown {', and '.join(shown)}{conflict}."
    return f"{text}, and is not shown to beat or lose to any of the others."


def conflict_with_places(own: pd.Series, model: str, beats: list[str], loses: list[str]) -> str:
    """Returns a clause on the rivals whose place and test point opposite ways, if there are any."""
    rivals = {
        "below": [rival for rival in beats if own[rival] < own[model]],
        "above": [rival for rival in loses if own[rival] > own[model]],
    }
    sides = [f"{side} {in_words(names, 'and')}" for side, names in rivals.items() if names]
    if not sides:
        return ""
    return (
        f"; it still ranks {' and '.join(sides)}, because a place depends on all the models "
        "and a test on only two"
    )


def _whom(names: list[str], n_others: int) -> str:
    if len(names) == n_others:
        return "all the others"
    if len(names) > _MAX_MODELS_NAMED:
        return f"{len(names)} of the others, including {names[0]}"
    return in_words(names, "and") if names else ""


def _top_pair(board: Board, pair: Pair, own: pd.Series) -> str:
    assert board.tests is not None
    sample, rival = board.tests.sample, f"{pair.rival}, which is {ordinal(own[pair.rival])}"
    text = f"It {VERDICT_PHRASES[pair.verdict]} {rival}"
    if pair.verdict == "too little evidence":
        text = f"There is too little evidence to tell it from {rival}"
    text += f": it {record_of(board, pair)}"
    if math.isnan(pair.p_value):
        text += f", and a p-value takes at least {sample.min_size(1)} {sample.unit}s"
    if sample.unit == "task" and (lead := fragile_lead(pair.differences)):
        whose = "its" if lead.mean > 0 else f"{pair.rival}'s"
        text += f"; {whose} {lead_in_words(board, lead)}"
    return f"{text}."


def record_of(board: Board, pair: Pair) -> str:
    """Returns words such as "wins 3 and loses 5 of 9 tasks (p = 0.3008)"."""
    assert board.tests is not None
    sample = board.tests.sample
    wins, losses = (pair.differences > 0).sum(), (pair.differences < 0).sum()
    text = f"wins {wins} and loses {losses} of {counted(sample.size, sample.unit)}"
    if sample.unit == "split":
        text += " of this task"
    if n_failed := sample.failures[[pair.model, pair.rival]].any(axis=1).sum():
        text += f", with stand-in scores on {n_failed}"
    if math.isnan(pair.p_value):
        return text
    p = p_equals(pair.p_value)
    if pair.n_comparisons > 1:
        p += f"; {p_equals(pair.p_holm)} after Holm's correction"
    if pair.p_holm < ALPHA and pair.verdict == "undecided":
        p += DENIED_BY_FRIEDMAN
    return f"{text} ({p})"


def lead_in_words(board: Board, lead: FragileLead) -> str:
    """Speaks from the side of the model that has the lead."""
    sign = math.copysign(1, lead.mean)
    mean, without = (signed(sign * value, 4) for value in (lead.mean, lead.mean_without))
    tasks = f"{number_word(len(lead.tasks))} task{'s' if len(lead.tasks) > 1 else ''}"
    return (
        f"mean lead in {difference_unit(board)}, {mean}, rests on {tasks} and is {without} "
        f"without {'them' if len(lead.tasks) > 1 else 'it'}"
    )


def difference_unit(board: Board) -> str:
    assert board.tests is not None
    return metric_words(board.metrics) if board.tests.sample.errors is None else "relative error"


def _cost(board: Board, rival: str | None) -> str:
    times = board.ranked_timing
    if board.subject not in times.index:
        return "Its scores are imported, so its time was not measured here."

    def seconds(model: str) -> str:
        on_gpu = " on the GPU" if times.at[model, "device"] == "cuda" else ""
        return f"{three_digits(times.at[model, FIT_TIME])} s{on_gpu}"

    text = f"Per 1,000 rows, fitting takes it {seconds(board.subject)}"
    failures = board.accuracy.set_index("model")["failures"]
    if rival is not None and rival in times.index:
        text += f" and {rival} {seconds(rival)}"
        ours, theirs = times.loc[[board.subject, rival], FIT_TIME]
        if count_machines(times.loc[[board.subject, rival]]) > 1:
            text += ", on different machines"
        elif 0 < min(ours, theirs) * _NOTABLE_RATIO <= max(ours, theirs):
            ratio = max(ours, theirs) / min(ours, theirs)
            figure = f"{ratio:,.0f}" if ratio >= 10 else f"{ratio:.1f}"
            text += f", so it is {figure} times {'faster' if ours < theirs else 'slower'}"
    if failures[failures.index.isin([board.subject, rival])].any():
        text += ", counting a failed job at the highest time"
    return f"{text}."


def _other_metrics(board: Board, own: pd.Series, other: OtherRanking) -> str:
    model, theirs, by = board.subject, other.places, f"by {metric_words(other.metrics)}"
    if other.choice == AUTO:
        by += " (--metric auto)"
    leader = theirs.index[0]
    if model not in theirs:
        return f"it cannot be ranked {by}, where {leader} is first"
    if len(theirs) == 1:
        return f"it is the only model that can be ranked {by}"
    place = ordinal(theirs[model])
    if len(theirs) < len(own):
        place += f" of the {len(theirs)} models that have such scores"
    # A model that is missing from one ranking must not look like a disagreement.
    ours = own[theirs.index].rank(method="min").astype(int)
    moves = (ours - theirs).abs()
    first_in_one, first_in_both = (ours == 1) ^ (theirs == 1), (ours == 1) & (theirs == 1)
    if first_in_one[model] or not first_in_both.any() or moves[model] >= _NOTABLE_MOVE:
        text = f"the metrics disagree: {by} it is {place}"
        return text if theirs[model] == 1 else f"{text}, and {leader} is first"
    text = f"{by} it is {place}"
    if len(theirs) == len(own) and not moves[model]:
        text += " too"
    if moves.max() >= _NOTABLE_MOVE:
        mover = moves.idxmax()
        text += (
            f", but the metrics disagree on {mover}, which goes from {ordinal(ours[mover])} to "
            f"{ordinal(theirs[mover])}"
        )
    return text
