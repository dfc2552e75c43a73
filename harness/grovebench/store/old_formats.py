"""Works out the `model_id` and `run_seed` of rows that were stored before format 3.

A row gets the id of version 1 of a built-in only if its hash proves that it ran that model. Any
other row is treated as unversioned, and so joins only rows of identical code.

`old_formats.json` never changes. It has the code hashes of release 669506b's built-ins, and the
hashes of the rows that the release published, which were rerun and found to score alike.
"""

import json
import shlex
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from grovebench.jobs import job_seed
from grovebench.models import identity
from grovebench.models.spec import ModelSpec, parse_model_spec
from grovebench.scoring import TUNE_BASE, TUNE_METRIC, TUNE_TRIALS
from grovebench.store.record import RunMetadata
from grovebench.store.results_table import FORMAT_3_COLUMNS


@cache
def _release() -> Any:
    return json.loads(Path(__file__).with_suffix(".json").read_text(encoding="utf-8"))


def add_format_3_columns(results: pd.DataFrame, metadata: RunMetadata) -> pd.DataFrame:
    absent = {name: kind() for name, kind in FORMAT_3_COLUMNS.items() if name not in results}
    results = results.assign(**absent)
    if not (old := results[results["model_id"] == ""]).empty:
        results.loc[old.index, "model_id"] = old["model_hash"].map(_ids_by_hash(old, metadata))
        results.loc[old.index, "run_seed"] = _run_seeds(old, metadata)
    return results


def _run_seeds(old: pd.DataFrame, metadata: RunMetadata) -> pd.Series:
    """The recorded command's seed that explains each job's own seed, if one does."""
    run_seeds = old["run_seed"]
    for run_seed in {command.seed for command in metadata.commands}:
        first_seeds = {key: job_seed(run_seed, key) for key in old["split_hash"].unique()}
        # Each repetition of one split adds 1 to its seed.
        repetition = (old["seed"] - old["split_hash"].map(first_seeds)) % 2**31
        run_seeds = run_seeds.mask(repetition <= old["repeat"] + old["fold"], run_seed % 2**63)
    return run_seeds


def _ids_by_hash(old: pd.DataFrame, metadata: RunMetadata) -> dict[str, str]:
    built_in = _built_in_ids(old["model"].unique(), metadata)
    ids = {}
    for model_hash, rows in old.groupby("model_hash"):
        first = rows.iloc[0]
        base = first.get(TUNE_BASE) or model_hash
        ids[model_hash] = built_in.get(base) or identity.unversioned_id(base)
        if base != model_hash:
            suffix = identity.TUNED_SUFFIXES[identity.TUNED_SUFFIXES[1] in first["model"]]
            is_versioned = base in built_in and rows[TUNE_METRIC].isin(_release()["metrics"]).all()
            ids[model_hash] = identity.tuned_id(
                ids[model_hash],
                int(first[TUNE_TRIALS]),
                suffix,
                None if is_versioned else model_hash,
            )
    return ids


def _built_in_ids(labels: Iterable[str], metadata: RunMetadata) -> dict[str, str]:
    """The ids by hash of the built-ins that a folder may have run, with its library versions."""
    release = _release()
    ids = {key: _id_of(parse_model_spec(text)) for key, text in release["published"].items()}
    texts = {*labels, *release["models"]}
    for command in metadata.commands:
        with suppress(ValueError):
            texts.update(shlex.split(command.command))
    for text in texts:
        if text.partition(":")[0] in release["models"]:
            # A text that is not a model, or a command that did not run it, proves nothing.
            for command in metadata.commands:
                with suppress(ValueError, KeyError):
                    spec = parse_model_spec(text)
                    ids[_released_hash(spec, command.packages)] = _id_of(spec)
    return ids


def _released_hash(spec: ModelSpec, packages: dict[str, str]) -> str:
    model, preprocessor = _release()["models"][spec.name], _preprocessor_of(spec)
    # XGBoost is installed under either of two names.
    names = [name if name in packages else name.removesuffix("-cpu") for name in model["requires"]]
    return identity.model_hash(
        spec.name,
        model["code"],
        {name: packages[name] for name in names},
        [model["problems"], model["devices"]],
        spec.parameters,
        preprocessor,
        _release()["preprocessors"][preprocessor],
    )


def _id_of(spec: ModelSpec) -> str:
    model, preprocessor = ([identity.BUILT_IN, n, "1"] for n in (spec.name, _preprocessor_of(spec)))
    return identity.versioned_id(model, spec.parameters, preprocessor)


def _preprocessor_of(spec: ModelSpec) -> str:
    return str(spec.preprocessor or _release()["models"][spec.name]["preprocessor"])
