"""Scores computed again from stored predictions: for a new metric, a changed one, or a check."""

from collections.abc import Iterable, Mapping, Sequence

from grovebench.contracts.metric import Metric
from grovebench.data.hashing import digest
from grovebench.planning.code_hash import file_hash, source_files, sources_hash
from grovebench.registry import Registry
from grovebench.scoring import MetricMetadata, score
from grovebench.store.database import Database
from grovebench.store.results_table import check_metric_names


def registered_metrics(registry: Registry) -> dict[str, MetricMetadata]:
    check_metric_names(registry.metrics.items)
    metadata = {}
    for name, metric in registry.metrics.items.items():
        # The hook's file too, where a library's function may have been given its settings.
        hook = registry.metrics.hooks[name]
        sources = source_files(metric.score, sub_package_only=True)
        metadata[name] = MetricMetadata.of(metric, digest(sources_hash(sources), file_hash(hook)))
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
