import grovebench

_PROBLEMS = {
    "iris": "multiclass",
    "wine": "multiclass",
    "breast_cancer": "binary",
    "digits": "multiclass",
    "diabetes": "regression",
}


def _name(request: grovebench.Request) -> str:
    name = request.reference.removeprefix("sklearn/").replace("-", "_")
    if name not in _PROBLEMS:
        valid = (f"sklearn/{known}" for known in _PROBLEMS)
        raise grovebench.InputError.unknown("task", request.reference, valid)
    return name


def list_tasks(request: grovebench.Request) -> list[grovebench.Listing]:
    name = _name(request)
    return [grovebench.Listing(reference=f"sklearn/{name}", name=name)]


def load_task(request: grovebench.Request) -> grovebench.Task:
    from sklearn import datasets

    name = _name(request)
    # The scaled diabetes table was centred and scaled over all its rows, test rows included.
    settings = {"scaled": False} if name == "diabetes" else {}
    bunch = getattr(datasets, f"load_{name}")(as_frame=True, **settings)
    target = bunch.target.to_numpy()
    return grovebench.Task(
        features=bunch.data,
        target=bunch.target_names[target] if "target_names" in bunch else target,
        problem=_PROBLEMS[name],
        shape=(8, 8) if name == "digits" else None,
        origin="tables bundled with scikit-learn",
    )


@grovebench.hookimpl
def grovebench_sources() -> list[grovebench.Source]:
    return [
        grovebench.Source(
            name="sklearn",
            list_tasks=list_tasks,
            load_task=load_task,
            description=f"sklearn/NAME, offline: {', '.join(_PROBLEMS)}",
        )
    ]
