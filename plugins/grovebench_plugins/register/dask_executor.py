from typing import Any

import grovebench


def connect(address: str | None) -> Any:
    from grovebench_plugins.executors import dask_cluster

    if not address:
        raise grovebench.InputError(
            "--executor dask needs the scheduler's --address tcp://HOST:PORT"
        )
    return dask_cluster.connect(address)


@grovebench.hookimpl
def grovebench_executors() -> list[grovebench.Executor]:
    return [
        grovebench.Executor(
            name="dask",
            connect=connect,
            description="The workers of a running dask.distributed scheduler",
            requires=("distributed",),
        )
    ]
