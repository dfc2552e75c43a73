"""What a command would run. It downloads no data and writes nothing to the run folder."""

from collections import Counter
from contextlib import closing

from grovebench.reporting.blocks import Block, Heading, Paragraph, Table, counted
from grovebench.runner.bookkeeping import warn_of_hidden_results
from grovebench.runner.preparation import Prepared
from grovebench.store.database import Database
from grovebench.store.folder import has_database


def describe_plan(run: Prepared) -> list[Block]:
    endings = {}
    if has_database(run.folder):
        with closing(Database(run.folder)) as database:
            endings = database.endings()
            warn_of_hidden_results(run, database)
    planned = Counter(job.task.reference for job in run.plan.jobs)
    due = Counter(job.task.reference for job in run.jobs_to_run(endings))
    states = {task.reference: task.problem for task in run.plan.tasks}
    states |= dict.fromkeys(run.plan.missing, "missing")
    jobs_a_split = sum(len(run.settings.devices_for(recipe)) for recipe in run.recipes)
    for listing in run.plan.not_downloaded:
        n_splits = min(filter(None, [listing.n_splits, run.settings.folds]), default=0)
        planned[listing.reference] = due[listing.reference] = n_splits * jobs_a_split
        states[listing.reference] = "to download" + ("" if n_splits else "; splits unknown")
        states[listing.reference] += "; all shards counted" * bool(run.options.shard)
    rows = [
        [name, reference, states[reference], str(planned[reference]), str(due[reference])]
        for reference, name in run.catalog.names.items()
        if reference in states
    ]
    settings = run.settings
    workers = "cluster workers" if run.executor else counted(run.workers, "worker")
    return [
        Heading(f"Dry run of {run.suite.name}", level=1),
        Table(["task", "reference", "problem", "jobs", "to run"], rows, numeric=range(3, 5)),
        Paragraph(f"Models: {', '.join(recipe.label for recipe in run.recipes)}"),
        Paragraph(
            f"{counted(due.total(), 'job')} to run, {planned.total() - due.total():,} already "
            f"done, in {run.folder}, on {workers} of "
            f"{counted(settings.threads, 'thread')}."
        ),
    ]
