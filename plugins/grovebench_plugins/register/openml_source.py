from functools import cache
from typing import Any
from urllib.parse import urlsplit

import grovebench

_DEFAULT_SERVER = "https://www.openml.org/api/v1/xml"


def _url(value: object) -> str:
    if urlsplit(str(value)).scheme not in ("http", "https"):
        raise ValueError("must be an http:// or https:// URL")
    return str(value)


_SERVER_OPTION = grovebench.SourceOption(
    name="openml_server",
    metavar="URL",
    description="OpenML's XML API, or that of a mirror.",
    parse=_url,
    environment_variable="GROVEBENCH_OPENML_SERVER",
)


@grovebench.hookimpl
def grovebench_sources() -> list[grovebench.Source]:
    @cache  # one client per server, so that an unreachable one is not retried for each task
    def source_at(server: str) -> Any:
        from grovebench_plugins.sources.openml.source import OpenmlSource

        return OpenmlSource(server)

    def source_for(request: grovebench.Request) -> Any:
        return source_at(request.options.get("openml_server", _DEFAULT_SERVER))

    return [
        grovebench.Source(
            name="openml",
            list_tasks=lambda request: source_for(request).list_tasks(request.reference),
            load_task=lambda request: source_for(request).load_task(request.reference),
            description="openml/s/ID (a suite), openml/t/ID (a task), openml/d/ID (a data set)",
            options=(_SERVER_OPTION,),
        )
    ]
