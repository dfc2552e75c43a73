"""HTTP with time-outs and retries. The `openml` client has no setting for a time-out."""

import os
from typing import Any

import requests
import urllib3
from requests.adapters import HTTPAdapter

from grovebench_plugins.sources.openml.errors import NoAnswerError

TIMEOUT_VARIABLE = "GROVEBENCH_HTTP_TIMEOUT"
_DEFAULT_TIMEOUT_SECONDS = 30


def timeout_seconds() -> float:
    return float(os.environ.get(TIMEOUT_VARIABLE, _DEFAULT_TIMEOUT_SECONDS))


class RetryingSession(requests.Session):
    """A session whose GET requests time out, and are retried after a temporary server error."""

    def __init__(self) -> None:
        super().__init__()
        # A request that timed out is not retried, because that would multiply the wait.
        retries = urllib3.Retry(
            total=3,
            connect=0,
            read=False,
            status_forcelist=(429, 500, 502, 503, 504),
            backoff_factor=0.5,
        )
        for scheme in ("http://", "https://"):
            self.mount(scheme, HTTPAdapter(max_retries=retries))

    def get(self, url: Any, *args: Any, **kwargs: Any) -> requests.Response:
        seconds = timeout_seconds()
        try:
            return super().get(url, *args, **kwargs, timeout=seconds)
        except requests.Timeout as error:
            raise NoAnswerError(
                f"timed out after {seconds:g} s waiting for {url} "
                f"(set {TIMEOUT_VARIABLE} to wait longer)"
            ) from error
        except requests.exceptions.RetryError as error:
            raise NoAnswerError(f"the server keeps answering {url} with an error") from error
        except requests.ConnectionError as error:
            # The type stays the same, because the `openml` client retries a ConnectionError.
            raise requests.ConnectionError(
                f"the connection to {url} failed or timed out"
            ) from error


def download(url: str) -> bytes:
    """Return the content at a URL, or raise an error if the status is an HTTP error."""
    with RetryingSession() as session:
        response = session.get(url)
    response.raise_for_status()
    return response.content


def is_reachable(server: str, seconds: float) -> bool:
    """Return whether the server responds in time. An HTTP error counts as a response."""
    try:
        requests.get(server, timeout=min(seconds, timeout_seconds()), stream=True).close()
    except requests.RequestException:
        return False
    return True
