"""HTTP download with timeouts, bounded retries and a size limit."""

import socket
import threading
from concurrent.futures import Future
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3 import Retry, exceptions

_CONNECT_TIMEOUT_SECONDS = 10
_READ_TIMEOUT_SECONDS = 30
_MAX_RETRIES = 3
_BACKOFF_FACTOR = 1  # urllib3 waits 0, 2 and 4 times this many seconds before the retries.
_TRANSIENT_STATUS_CODES = (408, 429, 500, 502, 503, 504)
_CHUNK_BYTES = 65_536


class DownloadError(Exception):
    """A failed download. The message is a clause that states the cause."""


class _RetryUnlessTimeout(Retry):
    """A retry policy that stops at the first timeout, since a retry would multiply the wait."""

    def increment(self, *args: Any, **kwargs: Any) -> Any:
        error = kwargs.get("error")
        if isinstance(error, exceptions.ProxyError):
            error = error.original_error
        # urllib3 derives NewConnectionError, a refused connection, from its TimeoutError.
        is_refused = isinstance(error, exceptions.NewConnectionError)
        if isinstance(error, exceptions.TimeoutError) and not is_refused:
            return Retry(total=0).increment(*args, **kwargs)
        return super().increment(*args, **kwargs)


def _check_host_resolves(url: str) -> None:
    """Raise DownloadError unless the host of `url`, or its proxy, resolves within the timeout.

    `getaddrinfo` has no timeout and blocks for 30 seconds without DNS, so it runs in a thread.
    """
    proxy = requests.utils.select_proxy(url, requests.utils.get_environ_proxies(url))
    first_hop = proxy or url
    host = urlsplit(first_hop if "//" in first_hop else f"//{first_hop}").hostname
    addresses: Future[Any] = Future()

    def resolve_host() -> None:
        try:
            addresses.set_result(socket.getaddrinfo(host, None))
        except (OSError, UnicodeError) as error:
            addresses.set_exception(error)

    threading.Thread(target=resolve_host, daemon=True).start()
    try:
        addresses.result(_CONNECT_TIMEOUT_SECONDS)
    except (OSError, UnicodeError):
        raise DownloadError(f"the DNS lookup of {host} failed or timed out") from None


def _read_body(response: requests.Response, max_bytes: int) -> bytes:
    """Read the body of `response`, stopping after the chunk that exceeds `max_bytes`."""
    body = bytearray()
    for chunk in response.iter_content(_CHUNK_BYTES):
        body += chunk
        if len(body) > max_bytes:
            break
    return bytes(body)


def download_file(url: str, max_bytes: int) -> bytes:
    """Return the body at `url`, truncated at most one chunk after `max_bytes`.

    Failed connections and transient HTTP statuses are retried. Timeouts and errors in the middle
    of the body are not.

    Raises:
        DownloadError: The DNS lookup, the connection or the request failed.
    """
    _check_host_resolves(url)
    retry_policy = _RetryUnlessTimeout(
        total=_MAX_RETRIES,
        backoff_factor=_BACKOFF_FACTOR,
        status_forcelist=_TRANSIENT_STATUS_CODES,
        raise_on_status=False,
        respect_retry_after_header=False,  # The header may ask for a wait of hours.
    )
    timeout = (_CONNECT_TIMEOUT_SECONDS, _READ_TIMEOUT_SECONDS)
    file_name = url.rpartition("/")[2]
    with requests.Session() as session:
        for prefix in ("http://", "https://"):
            session.mount(prefix, HTTPAdapter(max_retries=retry_policy))
        try:
            with session.get(url, timeout=timeout, stream=True) as response:
                if not response.ok:
                    raise DownloadError(f"HTTP status {response.status_code} for {file_name}")
                return _read_body(response, max_bytes)
        except requests.RequestException:
            raise DownloadError(f"the connection for {file_name} failed or timed out") from None
