"""Turns each tuned model into trial jobs, and derives its results from the stored trials."""

import json
import logging
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from grovebench.data.table import Table
from grovebench.fit_request import FitRequest, FitResult, FunctionCall, make_request
from grovebench.jobs import Job
from grovebench.plan import Plan
from grovebench.scoring import FAILURES, predictions_of, score
from grovebench.store import trials as stored
from grovebench.store.database import Database
from grovebench.store.folder import FAILURE_LOG
from grovebench.store.trials import EXHAUSTED, TRIALS_SHARE, Trial
from grovebench.tuning.ensemble_selection import Selection, select_in_worker
from grovebench.tuning.trial import INNER_FOLDS

log = logging.getLogger("grovebench")
# With less than this share of the time limit left, no trial starts.
_LEAST_SHARE_LEFT = 0.01
_SKIPPED = "skipped"


@dataclass
class _Search:
    """`jobs` are the tuned model and its ensemble. `due` has the trials that have yet to end."""

    jobs: list[Job]
    n_trials: int
    due: set[int]
    seconds_used: float = 0.0
    fastest_fit: float = math.inf
    space_size: float = math.inf

    def count(self, trial: Trial) -> None:
        self.seconds_used += trial.seconds_used
        if trial.status == EXHAUSTED:
            self.space_size = min(self.space_size, trial.number)
        if trial.status == "ok":
            self.fastest_fit = min(self.fastest_fit, trial.fastest_fit)


class Searches:
    """The searches of one command.

    `jobs` has all that the loop will run: the untuned jobs, the trials that the folder lacks, and
    one job per search, which selects among its trials and gives both tuned results.
    """

    def __init__(self, plan: Plan, database: Database, due: Sequence[Job]) -> None:
        self._plan = plan
        self._database = database
        self._searches: dict[tuple[str, str], _Search] = {}
        self._warned: set[str] = set()
        self.jobs: list[Job] = []
        if plan.config.force:  # an old trial must not be mixed with new ones in a later search
            stored.delete_trials(database, {job.search_id for job in due if job.model.tuning})
        for job in due:
            if job.model.tuning is None:
                self.jobs.append(job)
            elif search := self._searches.get(_key(job)):
                search.jobs.append(job)
            else:
                self._add_search(job, job.model.tuning.n_trials)
        self.n_trials = sum(search.n_trials for search in self._searches.values())
        self.n_trials_due = sum(len(search.due) for search in self._searches.values())

    def _add_search(self, job: Job, n_trials: int) -> None:
        statuses = stored.trial_statuses(self._database, job.search_id)
        due = [n for n in range(n_trials) if self._plan.needs_running(statuses.get(n))]
        search = self._searches[_key(job)] = _Search([job], n_trials, set(due))
        read = stored.read_trials(self._database, job.search_id, n_trials, with_predictions=False)
        for trial in read:
            if trial.number not in search.due:
                search.count(trial)
        self.jobs += [*(replace(job, trial=number) for number in due), job]

    def startable(self, jobs: Iterable[Job]) -> list[Job]:
        """Leave out the selections that must wait for their trials."""
        return [job for job in jobs if job.n_fits or not self._searches[_key(job)].due]

    def request(self, job: Job, table: Table) -> FitRequest | FunctionCall | FitResult:
        """What to send to a worker, or the result itself if there is nothing to run."""
        search, request = self._searches[_key(job)], make_request(job, table)
        limit = job.settings.time_limit
        if job.trial is not None:
            left = TRIALS_SHARE * limit - search.seconds_used
            least = _LEAST_SHARE_LEFT * limit
            if search.fastest_fit < math.inf:
                least = max(least, INNER_FOLDS * search.fastest_fit)
            if left < least or job.trial >= search.space_size:
                return FitResult(status=_SKIPPED)
            return replace(request, context=replace(request.context, time_limit=left))

        assert job.model.tuning is not None
        trials = self._counted_trials(job)
        if not (finished := _finished(trials)):
            return FitResult(status=_SKIPPED)
        seconds = (limit - sum(trial.seconds_used for trial in trials)) / 2
        metric = job.model.tuning.pickled_metrics[table.problem]
        arguments = metric, request.train_target, [trial.out_of_fold for trial in finished], seconds
        return FunctionCall("selecting", request.context, select_in_worker, arguments)

    def _counted_trials(self, job: Job) -> list[Trial]:
        read = stored.read_trials(self._database, job.search_id, self._searches[_key(job)].n_trials)
        tried = [trial for trial in read if trial.status != EXHAUSTED]
        return stored.within_limit(tried, job.settings.time_limit)

    def store_trial(self, job: Job, table: Table, result: FitResult) -> Job | None:
        """Returns the search's selection job, if this was its last trial."""
        assert job.trial is not None
        search, trial = self._searches[_key(job)], result.value
        if result.status != _SKIPPED:
            if trial is None:  # the cluster's workers were lost
                trial = Trial(number=job.trial)
                trial.fail("no trial finished", result)
            trial.machine = result.machine
            labels = table.target[table.splits[job.split_index].shuffled_train(job.seed)]
            stored.add_trial(
                self._database, job.search_id, trial, job.settings.memory_limit, labels
            )
            search.count(trial)
        search.due.discard(job.trial)
        return None if search.due else search.jobs[0]

    def tuned_results(
        self, job: Job, table: Table, selected: FitResult
    ) -> list[tuple[Job, FitResult]]:
        """The results of the tuned model and its ensemble. Each is charged the whole search."""
        search = self._searches[_key(job)]
        trials = self._counted_trials(job)
        selection_cost = Trial(number=len(trials), machine=selected.machine)
        selection_cost.add_cost(selected)
        whole = _total_cost([*trials, selection_cost])
        if selected.status != "ok":
            status, error, details = _cause_of_failure(trials, selected)
            failed = FitResult(status=status, error=error, details=details, machine=whole.machine)
            failed.peak_memory, failed.output = whole.peak_memory, whole.output
            return [(each, failed) for each in search.jobs]

        failures = [f"a trial failed: {t.error}\n" for t in trials if t.status in FAILURES]
        if failures and job.model.text not in self._warned:
            self._warned.add(job.model.text)
            where = f"{job.model.label} on {job.task.name}"
            log.warning("%s: %s. %s lists every one", where, failures[0].strip(), FAILURE_LOG)
        finished, selection = _finished(trials), selected.value
        whole.details, whole.finished_trials = "".join(failures), len(finished)
        results = []
        for each in search.jobs:
            if each.model.tuning and each.model.tuning.is_ensemble:
                weights, curve = selection.weights, ""
                parameters = json.dumps(
                    [
                        {"weight": round(w, 6), "parameters": json.loads(finished[at].parameters)}
                        for at, w in weights.items()
                    ]
                )
            else:
                best = selection.best_so_far[-1]
                weights, parameters = {best: 1.0}, finished[best].parameters
                curve = self._curve(job, table, trials, selection)
            mean = stored.average(finished, weights)
            result = replace(whole, parameters=parameters, tune_curve=curve)
            result.predicted, result.probabilities = mean.predicted, mean.probabilities
            result.predict_seconds = mean.predict_seconds
            results.append((each, result))
        return results

    def _curve(self, job: Job, table: Table, trials: Sequence[Trial], selection: Selection) -> str:
        """After each trial, the time so far and the test score of the best trial so far."""
        metric = self._plan.registry.metrics[job.settings.metrics[table.problem]]
        finished, scores = _finished(trials), {}
        for at in set(selection.best_so_far):
            result = stored.average(finished, {at: 1.0})
            predictions = predictions_of(result, table, job.split_index, job.seed)
            value = score(predictions, table.problem, [metric])[metric.name]
            scores[at] = value if math.isfinite(value) else None
        points, seconds, latest, best = [], 0.0, None, iter(selection.best_so_far)
        for trial in trials:
            seconds += trial.preprocess_seconds + trial.fit_seconds
            if trial.status == "ok":
                latest = scores[next(best)]
            points.append([round(seconds, 6), latest])
        return json.dumps(points, separators=(",", ":"))


def _key(job: Job) -> tuple[str, str]:
    return job.untuned_model.label, job.search_id


def _finished(trials: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in trials if trial.status == "ok"]


def _total_cost(trials: Sequence[Trial]) -> FitResult:
    return FitResult(
        preprocess_seconds=sum(trial.preprocess_seconds for trial in trials),
        fit_seconds=sum(trial.fit_seconds for trial in trials),
        cpu_seconds=sum(trial.cpu_seconds for trial in trials),
        peak_memory=max(trial.peak_memory for trial in trials),
        peak_gpu_memory=max(trial.peak_gpu_memory for trial in trials) or None,
        machine=trials[0].machine,
        output=stored.joined_output(trials),
    )


def _cause_of_failure(trials: Sequence[Trial], selected: FitResult) -> tuple[str, str, str]:
    """The status, the error and the details."""
    if _finished(trials):
        return selected.status, f"the trials cannot be scored: {selected.error}", selected.details
    first = trials[0]
    return first.status, f"{first.failed_stage}: {first.error}", first.details
