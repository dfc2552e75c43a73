"""Opens the pool that a run's options ask for: this machine's workers, or a cluster's."""

from collections.abc import Iterator
from contextlib import contextmanager

from grovebench.cluster.luggage import Luggage, versions
from grovebench.cluster.pool import ClusterPool
from grovebench.cluster.remote_worker import Terms
from grovebench.contracts.errors import InputError
from grovebench.contracts.executor import Executor
from grovebench.execution.machine import describe_machine
from grovebench.execution.pinned_code import PinnedCode
from grovebench.execution.pool import Pool
from grovebench.execution.supervisor import Supervisor
from grovebench.runner.preparation import Prepared

_UNDER_EVERY_MODEL = ("grovebench", "numpy", "pandas", "scipy", "scikit-learn", "cloudpickle")


def local_pool(run: Prepared, device: str) -> Pool:
    code, machine = PinnedCode.of(run.recipes, run.registry.files), describe_machine()
    gpus = [""] * run.workers
    if device == "cuda":
        gpus = list(run.gpus)[: run.workers]
        machine += ", " + " + ".join(dict.fromkeys(run.gpus.values()))
    return Pool([Supervisor(code, run.settings.threads, gpu) for gpu in gpus], machine)


@contextmanager
def cluster_pool(run: Prepared, executor: Executor) -> Iterator[ClusterPool]:
    distributions = list(_UNDER_EVERY_MODEL)
    for recipe in run.recipes:
        distributions += [*recipe.model.requires, *recipe.plugin_distributions]
    distributions = list(dict.fromkeys(distributions))
    terms = Terms(
        luggage=Luggage.of(PinnedCode.of(run.recipes, run.registry.files)),
        distributions=distributions,
        versions=versions(distributions),
        threads=run.settings.threads,
        memory_limit=run.settings.memory_limit,
        needs_gpus="cuda" in run.settings.devices,
    )
    try:
        with (
            executor.connect(run.options.address) as cluster,
            ClusterPool(cluster, terms, run.options.workers) as pool,
        ):
            yield pool
    except ConnectionError as error:
        raise InputError(
            f"{error}. Finished jobs are kept, and the same command resumes."
        ) from error
