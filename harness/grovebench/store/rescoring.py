"""Scores computed again from stored predictions: for a new metric, a changed one, or a check."""

from collections.abc import Iterable, Mapping, Sequence

from grovebench.contracts.metric import Metric
from grovebench.hashing import digest
from grovebench.models.source_code import own_file, source_files, sources_hash, text_hash
from grovebench.registry import Registry
from grovebench.scoring import MetricMetadata, score
from grovebench.store.database import Database
from grovebench.store.results_table import check_metric_names


def registered_metrics(registry: Registry) -> dict[str, MetricMetadata]:
    check_metric_names(registry.metrics)
    metadata = {}
    for name, metric in registry.metrics.items():
        # The hook's file counts too, since it may give a library's function its settings.
        hook_file = own_file(registry.metrics.plugins[name].hook)
        hook_hash = next(map(text_hash, hook_file.values()), None)
        sources = source_files(metric.score, sub_package_only=True)
        metadata[name] = MetricMetadata(
            name=metric.name,
            higher_is_better=bool(metric.higher_is_better),
            best=float(metric.best),
            problems=list(metric.problems),
            needs_probabilities=bool(metric.needs_probabilities),
            scale_free=bool(metric.scale_free),
            code=digest(sources_hash(sources), hook_hash),
        )
    return metadata


def stale_metrics(stored: Mapping[str, MetricMetadata], registry: Registry) -> list[Metric]:
    """The registered metrics whose scores a run lacks, or has from other code."""
    return [
        registry.metrics[name]
        for name, metadata in registered_metrics(registry).items()
        if stored.get(name) != metadata
    ]


def rescore(
    database: Database, jobs: Iterable[tuple[str, str]], metrics: Sequence[Metric]
) -> dict[str, dict[str, float]]:
    """Scores by job, for jobs given with their problems."""
    if not metrics:
        return {}
    return {job: score(database.predictions(job), problem, metrics) for job, problem in jobs}
