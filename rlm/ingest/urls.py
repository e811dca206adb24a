"""Fetches a URL as a stream, within limits on size, time, redirects and where it may lead."""

import base64
import codecs
import http.client
import socket
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any
from urllib.parse import quote, unquote, urljoin, urlsplit

from rlm.config.settings import UrlSettings
from rlm.ingest.addresses import Allowed, may_connect
from rlm.ingest.skips import Skip
from rlm.version import __version__

_SILENCE_SECONDS = 30
_POLL_SECONDS = 0.1
_SUFFIXES = {
    "text/html": ".html",
    "application/xhtml+xml": ".html",
    "application/json": ".json",
    "message/rfc822": ".eml",
}
_REDIRECTS = (301, 302, 303, 307, 308)
_FAULTS = (OSError, http.client.HTTPException, ValueError)


class Download:
    def __init__(
        self, settings: UrlSettings, allowed: Allowed, cleanup: ExitStack, waiting: Callable[[], None]
    ) -> None:
        self.encoding: str | None = None
        self.name = ""
        """A file name that hints at the format."""
        self._settings = settings
        self._allowed = allowed
        self._cleanup = cleanup
        self._size = 0
        self._late = False
        self._sockets: list[socket.socket] = []
        # A server that sends a byte now and then would never trip a socket's own timeout.
        ended = threading.Event()
        threading.Thread(target=self._watch, args=(ended, waiting), daemon=True).start()
        cleanup.callback(ended.set)

    def _watch(self, ended: threading.Event, waiting: Callable[[], None]) -> None:
        deadline = time.monotonic() + self._settings.seconds
        # `waiting` raises once the load is cancelled, and will do so again in the thread that loads.
        with suppress(Exception):
            while time.monotonic() < deadline:
                if ended.wait(_POLL_SECONDS):
                    return
                waiting()
        self._hang_up()

    def open(self, url: str) -> None:
        for _ in range(self._settings.max_redirects + 1):
            with self._explaining():
                self._response = self._cleanup.enter_context(self._get(url))
                if self._response.status not in _REDIRECTS or "location" not in self._response.headers:
                    return self._accept()
                url = urljoin(url, self._response.headers["location"])
        raise Skip("unreadable", f"more than {self._settings.max_redirects} redirects (urls.max_redirects)")

    def read(self, size: int) -> bytes:
        with self._explaining():
            data = self._response.read(size)
            if self._late or (len(data) < size and self._response.length):
                raise http.client.HTTPException("the connection closed before the end")
        self._size += len(data)
        self._check_size(self._size)
        return data

    def _accept(self) -> None:
        if self._response.status != 200:
            raise Skip("unreadable", f"the server answered HTTP {self._response.status}")
        self._check_size(self._response.length or 0)
        self.name = unquote(urlsplit(self._response.url).path).rpartition("/")[2]
        self.name += _SUFFIXES.get(self._response.headers.get_content_type(), "")
        with suppress(LookupError, ValueError):
            b"a".decode(charset := self._response.headers.get_content_charset("utf-8"), "replace")
            # Servers give these two without looking, so detection does better.
            self.encoding = None if codecs.lookup(charset).name in ("iso8859-1", "ascii", "utf-8") else charset

    def _check_size(self, size: int) -> None:
        if size > self._settings.max_mb * 2**20:
            raise Skip("too large", f"File too large: over urls.max_mb, which is {self._settings.max_mb:g}")

    def _get(self, url: str) -> http.client.HTTPResponse:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise Skip("unreadable", "it leads to something other than an http or https URL")
        headers = {"User-Agent": f"rlm/{__version__}"}
        if parts.username:
            secret = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
            headers["Authorization"] = f"Basic {base64.b64encode(secret.encode()).decode()}"
        safe = "%/?:@!$&'()*+,;=~[]"
        target = parts._replace(
            netloc=parts.netloc.rpartition("@")[2], path=quote(parts.path, safe), query=quote(parts.query, safe)
        )
        opener = urllib.request.OpenerDirector()
        opener.add_handler(_Handler(self))
        # Through a proxy, the address that is reached cannot be checked.
        if self._allowed is True:
            opener.add_handler(urllib.request.ProxyHandler())
        response: http.client.HTTPResponse = opener.open(urllib.request.Request(target.geturl(), headers=headers))
        return response

    def connect(self, address: tuple[str, int], *_: object) -> socket.socket:
        """Connects to the very address that was checked, so that a name cannot change its meaning in between."""
        found = [str(entry[4][0]) for entry in socket.getaddrinfo(*address, type=socket.SOCK_STREAM)]
        if not all(may_connect(each, self._allowed) for each in found):
            raise Skip(
                "unreadable",
                f"{address[0]} is a private, loopback or link-local address. Allow it with urls.allow_private",
            )
        for each in found:
            try:
                connection = socket.create_connection((each, address[1]), min(_SILENCE_SECONDS, self._settings.seconds))
                break
            except OSError:
                if each == found[-1] or self._late:
                    raise
        # TLS takes the original over, so the watcher needs a handle of its own.
        self._sockets.append(self._cleanup.enter_context(connection.dup()))
        if self._late:
            self._hang_up()
        return connection

    def _hang_up(self) -> None:
        self._late = True
        for connection in self._sockets:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except _FAULTS as error:
            cause = getattr(error, "reason", error) if isinstance(error, urllib.error.URLError) else error
            if self._late or isinstance(cause, TimeoutError):
                raise Skip("unreadable", f"timed out (urls.seconds is {self._settings.seconds:g})") from None
            raise Skip("unreadable", f"cannot be fetched: {getattr(cause, 'strerror', None) or cause}") from None


class _Handler(urllib.request.HTTPHandler, urllib.request.HTTPSHandler):
    def __init__(self, download: Download) -> None:
        super().__init__()
        self._download = download

    def do_open(self, http_class: Any, req: urllib.request.Request, **arguments: Any) -> http.client.HTTPResponse:
        def connection(*args: Any, **kwargs: Any) -> Any:
            made = http_class(*args, **kwargs)
            made._create_connection = self._download.connect
            return made

        return super().do_open(connection, req, **arguments)


@contextmanager
def fetch(url: str, settings: UrlSettings, allowed: Allowed, waiting: Callable[[], None]) -> Iterator[Download]:
    """Opens a download of the URL. Raises Skip, as does reading."""
    with ExitStack() as cleanup:
        download = Download(settings, allowed, cleanup, waiting)
        download.open(url)
        yield download
