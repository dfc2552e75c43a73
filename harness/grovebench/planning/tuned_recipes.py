"""The two rows that `--tune` adds for each model that has a search space."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from grovebench.contracts.errors import InputError
from grovebench.data.hashing import digest
from grovebench.planning.code_hash import source_files, sources_hash
from grovebench.planning.recipe import (
    Recipe,
    Tuning,
    pickled_for_worker,
    plugin_code,
    refuse_twin_labels,
)
from grovebench.registry import Registry

log = logging.getLogger("grovebench")
TUNED_ENDINGS = (" (tuned)", " (tuned + ensemble)")


def with_tuned_recipes(
    recipes: Sequence[Recipe], n_trials: int, metrics: Mapping[str, str], registry: Registry
) -> list[Recipe]:
    """`metrics` names the metric for each problem."""
    if untuned := [recipe.label for recipe in recipes if recipe.model.search_space is None]:
        if len(untuned) == len(recipes):
            raise InputError(f"--tune needs a search space, which {', '.join(untuned)} lacks")
        log.warning("with no search space, these run untuned: %s", ", ".join(untuned))
    pickled = {
        problem: pickled_for_worker(name, registry.metrics[name])
        for problem, name in metrics.items()
    }
    scoring: dict[Path, bytes] = {}
    for name in metrics.values():
        scoring |= source_files(registry.metrics[name].score, sub_package_only=True)
    every = []
    for recipe in recipes:
        every.append(recipe)
        if (space := recipe.model.search_space) is None:
            continue
        sources = source_files(space)
        hook = registry.models.hooks.get(recipe.model.name)
        code = plugin_code(space, recipe.model.version, sources, hook)
        search = digest(recipe.hash, n_trials, code, sources_hash(scoring))
        every += [
            replace(
                recipe,
                label=recipe.label + ending,
                hash=digest(search, ending),
                sources={**recipe.sources, **sources, **scoring},
                tuning=Tuning(recipe, n_trials, position, pickled),
            )
            for position, ending in enumerate(TUNED_ENDINGS)
        ]
    refuse_twin_labels(every)
    return every
