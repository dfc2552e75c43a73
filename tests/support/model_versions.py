"""Finds the rows that come from an earlier version of a built-in model."""

from grovebench.contracts.metric import DEFAULT_METRICS
from grovebench.models.config import resolve_models, with_tuned_models
from grovebench.models.identity import BUILT_IN
from grovebench.registry import Registry
from grovebench.scoring import TUNE_TRIALS
from grovebench.store.recorded_commands import untuned_label


def earlier_versions(record):
    """Returns the labels of the built-in models' rows whose `model_id` is not today's.

    A contributed model is left out, so that the check neither needs nor imports its code.
    """
    registry = Registry()
    results = record.results[record.results["plugin_distribution"] == BUILT_IN]
    texts = dict.fromkeys(record.metadata.models[each].text for each in results["model_hash"])
    models = resolve_models(list(texts), registry)
    todays = {(model.label, model.id) for model in models}
    if TUNE_TRIALS in results:
        for n_trials, rows in results.groupby(TUNE_TRIALS):
            labels = set(rows["model"].map(untuned_label))
            searched = [model for model in models if model.label in labels]
            tuned = with_tuned_models(searched, int(n_trials), DEFAULT_METRICS, registry)
            todays |= {(model.label, model.id) for model in tuned}
    published = results[["model", "model_id"]].drop_duplicates().to_numpy()
    return list(dict.fromkeys(label for label, id_ in published if (label, id_) not in todays))
