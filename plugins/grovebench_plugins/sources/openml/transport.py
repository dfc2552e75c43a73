"""Time-outs and retries, which the `openml` client lacks and has no setting for."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import minio
import requests
import urllib3
from requests.adapters import HTTPAdapter

from grovebench_plugins.sources.openml.errors import NoAnswerError

TIMEOUT_VARIABLE = "GROVEBENCH_HTTP_TIMEOUT"


def timeout_seconds() -> float:
    return float(os.environ.get(TIMEOUT_VARIABLE, 30))


def _retries() -> urllib3.Retry:
    # A silent URL is not asked again: that would only multiply the wait.
    return urllib3.Retry(
        total=3,
        connect=0,
        read=False,
        status_forcelist=(429, 500, 502, 503, 504),
        backoff_factor=0.5,
    )


class _Session(requests.Session):
    def __init__(self) -> None:
        super().__init__()
        for scheme in ("http://", "https://"):
            self.mount(scheme, HTTPAdapter(max_retries=_retries()))

    def get(self, url: Any, *arguments: Any, **settings: Any) -> requests.Response:
        seconds = timeout_seconds()
        try:
            return super().get(url, *arguments, **settings, timeout=seconds)
        except requests.Timeout as error:
            raise NoAnswerError(
                f"timed out after {seconds:g} s waiting for {url} ({TIMEOUT_VARIABLE} sets this)"
            ) from error
        except requests.exceptions.RetryError as error:
            raise NoAnswerError(f"the server keeps answering {url} with an error") from error
        except requests.ConnectionError as error:
            # Of its own kind, so that the client tries a dropped connection once more.
            raise requests.ConnectionError(f"no connection to {url}, or it timed out") from error


@contextmanager
def patient_http() -> Iterator[None]:
    """While it lasts, the client's ARFF, XML and Parquet downloads retry and time out."""
    plain_minio = minio.Minio

    def patient_minio(*arguments: Any, http_client: Any = None, **settings: Any) -> minio.Minio:
        pool = http_client or urllib3.PoolManager()
        pool.connection_pool_kw.update(timeout=timeout_seconds(), retries=_retries())
        return plain_minio(*arguments, **{**settings, "http_client": pool})

    with mock.patch("requests.Session", _Session), mock.patch("minio.Minio", patient_minio):
        yield


def answers(server: str, seconds: float) -> bool:
    """Whether anything at all answers there."""
    try:
        requests.get(server, timeout=min(seconds, timeout_seconds()), stream=True).close()
    except requests.RequestException:
        return False
    return True
