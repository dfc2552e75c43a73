from pathlib import Path

import grovebench


def list_tasks(request: grovebench.Request) -> list[grovebench.Listing]:
    if "file" not in request.options:
        raise grovebench.InputError(f"name a data file by its path, not as {request.reference}")
    name = Path(request.options["file"]).name
    stem = Path(name[:-3] if name.lower().endswith(".gz") else name).stem
    return [grovebench.Listing(reference=request.reference, name=stem)]


@grovebench.hookimpl
def grovebench_sources() -> list[grovebench.Source]:
    described: set[str] = set()  # a run may load a task twice

    def load_task(request: grovebench.Request) -> grovebench.Task:
        from grovebench_plugins.sources.files.source import load_file

        list_tasks(request)
        is_new = request.reference not in described
        described.add(request.reference)
        return load_file(request.options, describe=is_new)

    return [
        grovebench.Source(
            name="file",
            list_tasks=list_tasks,
            load_task=load_task,
            description="The path of a CSV, TSV, Parquet, ARFF or xlsx file, with --target",
        )
    ]
