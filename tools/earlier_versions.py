"""Finds the published rows that come from an earlier version of their model, and says so."""

from grovebench.contracts.metric import DEFAULT_METRICS
from grovebench.models.config import resolve_models, with_tuned_models
from grovebench.models.identity import TUNED_SUFFIXES
from grovebench.ranking.listing import in_words
from grovebench.registry import Registry
from grovebench.scoring import TUNE_TRIALS
from grovebench.store.record import Remark, RunRecord
from grovebench.store.recorded_commands import untuned_label
from grovebench.verifying.board_splits import jobs_that_ran

# These are the published labels that are not a model's name, with what `-m` takes for each.
_TEXTS = {
    "random-forest-200": "random-forest:n_estimators=200,label=random-forest-200",
    "flaml-60s": "flaml:label=flaml-60s",
    "autogluon-60s": "autogluon:label=autogluon-60s",
}
_OPENING = "Earlier versions: "


def earlier_versions(record: RunRecord) -> list[str]:
    """Returns the labels of the rows whose `model_id` is not that of today's model."""
    results, registry = jobs_that_ran(record), Registry()
    published = results[["model", "model_id"]].drop_duplicates().to_numpy()
    defaults = dict.fromkeys(untuned_label(label) for label, _ in published)
    models = resolve_models([_TEXTS.get(label, label) for label in defaults], registry)
    todays = {(model.label, model.id) for model in models}
    if TUNE_TRIALS in results:
        for n_trials, rows in results.groupby(TUNE_TRIALS):
            labels = set(rows["model"].map(untuned_label))
            searched = [model for model in models if model.label in labels]
            tuned = with_tuned_models(searched, int(n_trials), DEFAULT_METRICS, registry)
            todays |= {(model.label, model.id) for model in tuned}
    return list(dict.fromkeys(label for label, id_ in published if (label, id_) not in todays))


def note_earlier_versions(name: str, record: RunRecord) -> None:
    """Renews the record's remark. Unlike a note, a remark passes to any board that joins this."""
    remarks = [each for each in record.metadata.remarks if not each.text.startswith(_OPENING)]
    if labels := earlier_versions(record):
        # A tuned row's id follows from its default's, so the default's name speaks for both.
        implied = {label + suffix for label in labels for suffix in TUNED_SUFFIXES}
        named = [label for label in labels if label not in implied]
        tuned = ", tuned or not," if named != labels else ""
        models = "each model" if len(named) > 1 else "that model"
        text = (
            f"{_OPENING}on the published {name} board, the rows of {in_words(named, 'and')}{tuned} "
            f"were not made by today's version of {models}. Their scores and times may differ "
            "from those of a new run."
        )
        remarks.insert(0, Remark(text))
    record.metadata.remarks = remarks
