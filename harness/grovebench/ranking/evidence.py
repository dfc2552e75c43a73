"""Whether the differences between the models of a board are more than chance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from grovebench.ranking.accuracy import Accuracy, rounded
from grovebench.ranking.paired_tests import Floats, corrected_t_test, holm, wilcoxon

LEVEL = 0.05
DECIDED = ("better", "worse")
_FEWEST_SPLITS = 3
_LEAST_DIFFERENCE = 1e-150  # its square is still a number


@dataclass(frozen=True, kw_only=True)
class Sample:
    """What the tests see: one row a task, or one a split if there is a single task.

    Attributes:
        merit: A column a model; higher is better.
        errors: Distances from a perfect score, if differences are to be relative to them.
    """

    unit: str
    merit: pd.DataFrame
    failures: pd.DataFrame
    errors: pd.DataFrame | None = None
    test_to_train: float = 0

    def fewest_needed(self, n_pairs: int) -> int:
        """With fewer, not even a clean sweep could pass the test after Holm's correction."""
        if self.unit == "split":
            return _FEWEST_SPLITS
        return math.floor(math.log2(2 * n_pairs / LEVEL)) + 1


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """The comparison of all models with each other.

    Attributes:
        models: In the board's order.
        pairs: As `compare` gives them.
        ranks: The mean rank of each model's values in the sample, best first.
        friedman_p: NaN with two models or a single task, or with too little evidence.
        differing: The pairs that are told apart, the better model first.
    """

    sample: Sample
    models: Sequence[str]
    pairs: pd.DataFrame
    ranks: pd.Series
    friedman_p: float
    differing: set[tuple[str, str]]

    @property
    def is_enough(self) -> bool:
        return len(self.sample.merit) >= self.sample.fewest_needed(len(self.pairs))

    def differ(self, one: str, other: str) -> bool:
        return (one, other) in self.differing or (other, one) in self.differing

    def groups(self) -> list[list[str]]:
        """The longest runs of neighbours in rank of which no two are told apart."""
        models = list(self.ranks.index)
        runs: list[list[str]] = []
        end = 0
        for start in range(len(models)):
            reached, end = end, max(end, start + 1)
            while end < len(models) and not any(
                self.differ(model, models[end]) for model in models[start:end]
            ):
                end += 1
            if end > reached and end - start > 1:
                runs.append(models[start:end])
        return runs

    def undecided_outside_groups(self) -> list[tuple[str, str]]:
        """Pairs that are not told apart, though a model between them differs from one."""
        joined = {pair for group in self.groups() for pair in combinations(group, 2)}
        pairs = combinations(self.ranks.index, 2)
        return [pair for pair in pairs if pair not in joined and not self.differ(*pair)]


def take_sample(accuracy: Accuracy, *, relative: bool) -> Sample:
    def matrix(table: pd.DataFrame, unit: str, column: str) -> pd.DataFrame:
        return table.pivot(index=unit, columns="model", values=column)

    by_task, jobs = accuracy.by_task, accuracy.jobs
    merit = matrix(by_task, "task", "merit").dropna()
    if len(merit) != 1:
        errors = matrix(by_task, "task", "error").loc[merit.index] if relative else None
        failures = matrix(by_task, "task", "failures").loc[merit.index]
        return Sample(unit="task", merit=merit, failures=failures, errors=errors)
    jobs = jobs[jobs["task"] == merit.index[0]]
    merit = matrix(jobs, "split", "merit").dropna()
    return Sample(
        unit="split",
        merit=merit,
        failures=matrix(jobs, "split", "failures").loc[merit.index],
        test_to_train=jobs["n_test"].sum() / jobs["n_train"].sum(),
    )


def weigh_evidence(sample: Sample, models: Sequence[str]) -> Evidence:
    pairs = compare(sample, list(combinations(models, 2)))
    values = rounded(sample.merit[list(models)])
    friedman_p = math.nan
    if sample.unit == "task" and len(models) > 2 and len(values) >= sample.fewest_needed(1):
        friedman_p = _friedman(values.to_numpy())
    if friedman_p >= LEVEL:
        pairs["verdict"] = pairs["verdict"].replace(dict.fromkeys(DECIDED, "undecided"))
    decided = pairs[pairs["verdict"].isin(DECIDED)]
    return Evidence(
        sample=sample,
        models=models,
        pairs=pairs,
        ranks=values.rank(axis=1, ascending=False).mean().sort_values(kind="stable"),
        friedman_p=friedman_p,
        differing={
            (model, rival) if verdict == "better" else (rival, model)
            for model, rival, verdict in decided[["model", "rival", "verdict"]].to_numpy()
        },
    )


def compare(sample: Sample, pairs: Sequence[tuple[str, str]]) -> pd.DataFrame:
    """One row a pair, from the side of its first model. The pairs are one family for Holm."""
    table = pd.DataFrame(pairs, columns=["model", "rival"])
    differences = _differences(sample, table["model"], table["rival"])
    table["wins"] = (differences > 0).sum(axis=1)
    table["ties"] = (differences == 0).sum(axis=1)
    table["losses"] = (differences < 0).sum(axis=1)
    if len(sample.merit) < sample.fewest_needed(1):
        return table.assign(p_value=math.nan, p_holm=math.nan, verdict="too little evidence")
    if sample.unit == "split":
        p, side = corrected_t_test(differences, sample.test_to_train)
        n_used = np.full(len(table), len(sample.merit))
    else:
        p, side = wilcoxon(differences)
        n_used = np.count_nonzero(differences, axis=1)
    adjusted = holm(p)
    enough = n_used >= sample.fewest_needed(max(1, int((adjusted >= LEVEL).sum())))
    verdict = np.select(
        [(adjusted < LEVEL) & (side > 0), adjusted < LEVEL, enough],
        ["better", "worse", "undecided"],
        "too little evidence",
    )
    return table.assign(p_value=p, p_holm=adjusted, verdict=verdict)


def _differences(sample: Sample, models: pd.Series, rivals: pd.Series) -> Floats:
    def sides(table: pd.DataFrame) -> list[Floats]:
        values = table.to_numpy(float).T
        return [values[table.columns.get_indexer(names)] for names in (models, rivals)]

    ours, theirs = sides(sample.merit)
    with np.errstate(all="ignore"):
        differences = ours - theirs
        if sample.errors is not None:
            differences /= np.add(*sides(sample.errors)) / 2
    # An infinite error loses by more than any other.
    finite = np.isfinite(differences)
    most = 2 * np.abs(differences[finite]).max(initial=1)
    differences = np.where(finite, differences, np.where(ours > theirs, most, -most))
    # A stand-in score can equal the worst model's own, which still beats a failure.
    our_failures, their_failures = sides(sample.failures)
    tie_break = _LEAST_DIFFERENCE * np.sign(their_failures - our_failures)
    differences = np.where(rounded(ours) == rounded(theirs), tie_break, differences)
    # A subtraction loses digits, and equal differences must tie.
    return rounded(differences, bits=24)


def _friedman(values: Floats) -> float:
    from scipy import stats

    if (values == values[:, :1]).all():
        return 1.0
    return float(stats.friedmanchisquare(*values.T).pvalue)
