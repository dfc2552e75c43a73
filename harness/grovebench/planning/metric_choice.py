"""Which metric ranks which problem."""

from collections.abc import Collection, Mapping

from grovebench.contracts.errors import InputError

AUTO = "auto"
DEFAULT_METRICS = {"binary": "accuracy", "multiclass": "accuracy", "regression": "rmse"}
_AUTO = {"binary": "roc_auc", "multiclass": "log_loss", "regression": "rmse"}


def choose_metrics(name: str | None, known: Mapping[str, Collection[str]]) -> dict[str, str]:
    """A metric for each problem, given each known metric's problems.

    A problem that the named metric does not suit keeps its default.
    """
    if name is None or name == AUTO:
        return dict(_AUTO if name else DEFAULT_METRICS)
    if name not in known:
        raise InputError.unknown("metric", name, [*known, AUTO])
    return DEFAULT_METRICS | dict.fromkeys(known[name], name)


def check_metric_applies(
    name: str | None, chosen: Mapping[str, str], problems: Collection[str]
) -> None:
    if problems and name not in (None, AUTO, *(chosen[problem] for problem in problems)):
        raise InputError(f"the metric {name!r} is not for {' or '.join(sorted(problems))} tasks")
