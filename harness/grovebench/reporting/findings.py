"""What the tests found, in plain words."""

import math
from typing import Any

import pandas as pd

from grovebench.ranking.evidence import DECIDED, LEVEL, Evidence, Sample
from grovebench.ranking.leaderboard import Board
from grovebench.ranking.standings import unbeaten_groups
from grovebench.reporting.blocks import Block, Bullets, Grid, Heading, Paragraph, counted
from grovebench.reporting.number_text import p_value

_TESTS = {"task": "Wilcoxon's signed-rank test", "split": "the Nadeau-Bengio corrected t-test"}
_MOST_PAIRS_NAMED = 10
_FEWEST_FOR_INTERVALS = 10


def evidence_blocks(board: Board) -> list[Block]:
    if board.evidence is None:
        return []
    return [Heading("Are the differences real?", level=3), Paragraph(summary(board.evidence))]


def summary(evidence: Evidence) -> str:
    sample, n_pairs = evidence.sample, len(evidence.pairs)
    units = counted(len(sample.merit), sample.unit)
    if not evidence.is_enough:
        return (
            f"There is too little evidence to say: comparing {len(evidence.ranks)} models takes at "
            f"least {sample.fewest_needed(n_pairs)} {sample.unit}s, and this board has {units}."
        )
    if evidence.friedman_p >= LEVEL:
        return (
            f"Friedman's test over {units} does not show that the models differ "
            f"({_p_is(evidence.friedman_p)}), so no pair is told apart."
        )
    sentences = []
    if not math.isnan(evidence.friedman_p):
        sentences.append(
            f"Friedman's test over {units} shows that the models differ "
            f"({_p_is(evidence.friedman_p)})."
        )
    sentences.append(
        f"At the {LEVEL:.0%} level, {_method(sample)} tells {len(evidence.differing)} of "
        f"{counted(n_pairs, 'pair')} apart."
    )
    if evidence.differing:
        sentences.append(_of_the_leader(evidence))
    if sample.unit == "split":
        sentences.append("This holds for this one task, and says nothing of others.")
    return " ".join(sentences)


def _of_the_leader(evidence: Evidence) -> str:
    leader, *others = evidence.models
    if betters := [model for model in others if (model, leader) in evidence.differing]:
        return (
            f"{leader} wins the most battles, but loses by more than it wins: by mean score it is "
            f"worse than {_listed(betters, 'and')}."
        )
    if level := [model for model in others if (leader, model) not in evidence.differing]:
        return f"{leader} leads, but is not shown to beat {_listed(level, 'or')}."
    return f"{leader} is better than every other model."


def elo_caveats(table: pd.DataFrame) -> list[Block]:
    models, sentences = list(table["model"]), []
    if table["elo_low"].notna().any() and table["tasks"].iloc[0] < _FEWEST_FOR_INTERVALS:
        sentences.append("With so few tasks, the intervals are too narrow to rely on.")
    if sizes := unbeaten_groups(table):
        facts = [f"{models[0]} wins every battle"] * (1 in sizes)
        if losers := [models[size] for size in sizes if size > 1]:
            verb = "loses" if len(losers) == 1 else "each lose"
            facts.append(f"{_listed(losers, 'and')} {verb} every battle with the models above")
        sentences.append(
            f"Since {', and '.join(facts)}, the results set no bound on "
            f"{'that gap' if len(sizes) == 1 else 'those gaps'} in Elo; a small penalty does."
        )
    return [Paragraph(" ".join(sentences))] if sentences else []


def critical_difference_caption(evidence: Evidence) -> str:
    text = (
        "The models are ranked by their mean score on each task, so these ranks differ a little "
        "from the board's. A bar joins models that are not told apart."
    )
    if loose := evidence.undecided_outside_groups():
        named = "; ".join(f"{one} and {other}" for one, other in loose[:_MOST_PAIRS_NAMED])
        more = f"; and {len(loose) - _MOST_PAIRS_NAMED} more" * (len(loose) > _MOST_PAIRS_NAMED)
        text += f" Nor are these, which no bar can join: {named}{more}."
    return text


def against_blocks(board: Board) -> list[Block]:
    if board.against is None or board.evidence is None:
        return []
    sample, pairs = board.evidence.sample, board.against.to_dict("records")
    n_open = sum(pair["verdict"] not in DECIDED for pair in pairs)
    counts = ["wins", "ties", "losses"]
    rows = [
        [
            pair["model"],
            *(str(pair[count]) for count in counts),
            p_value(pair["p_value"]),
            p_value(pair["p_holm"]),
        ]
        for pair in pairs
    ]
    return [
        Heading(f"Against {pairs[0]['rival']}: {board.name}"),
        Paragraph(
            f"Each model's record over {counted(len(sample.merit), sample.unit)}. Verdicts are at "
            f"the {LEVEL:.0%} level, by {_method(sample)} for {counted(len(pairs), 'comparison')}."
        ),
        Grid(["model", *counts, "p", "p after Holm"], rows, numeric=range(1, 6)),
        Bullets([sentence(pair, sample, n_open) for pair in pairs]),
    ]


def sentence(pair: dict[str, Any], sample: Sample, n_open: int) -> str:
    """`n_open` counts the undecided pairs, which are those that Holm's method corrects for."""
    model, rival, size = pair["model"], pair["rival"], len(sample.merit)
    if pair["verdict"] == "too little evidence":
        needed = f"{sample.fewest_needed(n_open)} {sample.unit}s"
        found = f"there {'is' if size == 1 else 'are'} {size}"
        if sample.unit == "task" and pair["ties"]:
            found = f"they differ on {size - pair['ties']}"
        return (
            f"There is too little evidence on {model} and {rival}: it takes {needed}, and {found}."
        )
    n_failed = int(sample.failures[[model, rival]].any(axis=1).sum())
    stand_ins = f", counting stand-in scores for failed jobs on {n_failed}" * bool(n_failed)
    claim = f"{model} is {pair['verdict']} than {rival}"
    if pair["verdict"] == "undecided":
        claim = f"{model} cannot be told apart from {rival}"
    return (
        f"{claim}{' on this task' * (sample.unit == 'split')}: it wins {pair['wins']} and loses "
        f"{pair['losses']} of {size} {sample.unit}s ({_p_is(pair['p_holm'])}){stand_ins}."
    )


def _listed(names: list[str], joiner: str) -> str:
    return f" {joiner} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _method(sample: Sample) -> str:
    return f"{_TESTS[sample.unit]} with Holm's correction"


def _p_is(p: float) -> str:
    text = p_value(p)
    return f"p {text}" if text.startswith("<") else f"p = {text}"
