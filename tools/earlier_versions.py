"""Finds the published rows that come from an earlier version of their model, and says so."""

from grovebench.contracts.metric import DEFAULT_METRICS
from grovebench.models.config import resolve_models, with_tuned_models
from grovebench.models.identity import BUILT_IN, TUNED_SUFFIXES
from grovebench.models.spec import parse_model_spec
from grovebench.ranking.listing import in_words
from grovebench.registry import NO_PLUGIN, Registry
from grovebench.scoring import TUNE_TRIALS
from grovebench.store.record import Remark, RunRecord
from grovebench.store.recorded_commands import untuned_label
from grovebench.store.rerun_inputs import ModelInputs
from grovebench.verifying.board_splits import jobs_that_ran

_OPENING = "Earlier versions: "


def earlier_versions(record: RunRecord) -> list[str]:
    """Returns the labels of the built-in models' rows whose `model_id` is not today's.

    A contributed model is left out, so that publishing neither needs nor imports its code.
    """
    results, registry = jobs_that_ran(record), Registry()
    texts = {
        model_hash: inputs.text
        for model_hash, inputs in record.metadata.models.items()
        if _is_built_in(inputs, registry)
    }
    results = results[results["model_hash"].isin(list(texts))]
    published = results[["model", "model_id"]].drop_duplicates().to_numpy()
    models = resolve_models(list(results["model_hash"].map(texts).unique()), registry)
    todays = {(model.label, model.id) for model in models}
    if TUNE_TRIALS in results:
        for n_trials, rows in results.groupby(TUNE_TRIALS):
            labels = set(rows["model"].map(untuned_label))
            searched = [model for model in models if model.label in labels]
            tuned = with_tuned_models(searched, int(n_trials), DEFAULT_METRICS, registry)
            todays |= {(model.label, model.id) for model in tuned}
    return list(dict.fromkeys(label for label, id_ in published if (label, id_) not in todays))


def _is_built_in(inputs: ModelInputs, registry: Registry) -> bool:
    plugin = registry.models.plugins.get(parse_model_spec(inputs.text).name, NO_PLUGIN)
    return plugin.distribution == BUILT_IN and not (inputs.plugin_files or inputs.plugin_packages)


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
