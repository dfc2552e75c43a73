"""The hooks. Every command loads this file, so heavy imports wait inside the functions."""

from typing import Any

import grovebench

_WIDTHS = {"waveform/21": 21, "waveform/40": 40}


def list_tasks(request: grovebench.Request) -> list[grovebench.Listing]:
    if request.reference not in (*_WIDTHS, "waveform/all"):
        raise grovebench.InputError.unknown("task", request.reference, [*_WIDTHS, "waveform/all"])
    return [
        grovebench.Listing(reference=reference, name=f"waveform-{width}")
        for reference, width in _WIDTHS.items()
        if request.reference in (reference, "waveform/all")
    ]


def load_task(request: grovebench.Request) -> grovebench.Task:
    from grovebench_waveform.waves import generate

    features, classes = generate(n_rows=2000, n_columns=_WIDTHS[request.reference])
    return grovebench.Task(
        features=features, target=classes, problem="multiclass", origin="generated waveforms"
    )


def build_whiten(context: grovebench.Context) -> Any:
    from grovebench_waveform.whiten import make_whitener

    return make_whitener(context.seed)


def build_elm(context: grovebench.Context) -> Any:
    from grovebench_waveform.elm import ExtremeLearningMachine

    return ExtremeLearningMachine(random_state=context.seed)


def brier(truth: Any, probabilities: Any) -> float:
    probabilities[range(len(truth)), truth] -= 1  # the arrays are this metric's own copies
    return float((probabilities**2).sum(axis=1).mean())


@grovebench.hookimpl
def grovebench_sources() -> list[grovebench.Source]:
    return [
        grovebench.Source(
            name="waveform",
            list_tasks=list_tasks,
            load_task=load_task,
            description="waveform/21, waveform/40 or waveform/all",
        )
    ]


@grovebench.hookimpl
def grovebench_preprocessors() -> list[grovebench.Preprocessor]:
    description = "Uncorrelated columns of unit variance"
    return [grovebench.Preprocessor(name="whiten", build=build_whiten, description=description)]


@grovebench.hookimpl
def grovebench_models() -> list[grovebench.Model]:
    return [
        grovebench.Model(
            name="elm",
            build=build_elm,
            preprocessor="whiten",
            problems=("binary", "multiclass"),
            requires=("scikit-learn",),
            description="A random hidden layer under logistic regression",
        )
    ]


@grovebench.hookimpl
def grovebench_metrics() -> list[grovebench.Metric]:
    return [
        grovebench.Metric(
            name="brier",
            score=brier,
            higher_is_better=False,
            best=0,
            problems=("binary", "multiclass"),
            needs_probabilities=True,
            description="Squared error of the probabilities",
        )
    ]
