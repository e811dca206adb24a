import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_network
from urllib.parse import unquote

import pytest

import rlm
from rlm.ingest.addresses import may_connect
from rlm.ingest.roots import Roots
from rlm.world.corpus import quiet
from rlm.world.load.requests import SourceRequest, load_requested
from rlm.world.workspace import Workspace
from tests.ingest.test_archives import zipped

INTERNAL = """127.0.0.1 127.8.8.8 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.64.0.1 0.0.0.0 224.0.0.1
255.255.255.255 192.0.0.192 168.63.129.16 :: ::1 fe80::1%eth0 fc00::1 fec0::1 ff02::1 ::ffff:127.0.0.1 ::127.0.0.1
64:ff9b::a00:1 2002:7f00:1::"""


def test_the_address_rule():
    assert [address for address in INTERNAL.split() if may_connect(address, False)] == []
    assert all(may_connect(address, False) for address in ("93.184.216.34", "2606:4700::1", "::ffff:93.184.216.34"))
    assert may_connect("10.1.2.3", True) and may_connect("10.1.2.3", [ip_network("10.1.0.0/16")])
    assert not may_connect("10.2.0.1", [ip_network("10.1.0.0/16"), ip_network("fc00::/7")])


class Pages(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.path, self.headers["Authorization"]))
        name, _, rest = self.path[1:].partition("?")
        status, headers = {
            "to": (302, {"Location": unquote(rest)}),
            "loop": (302, {"Location": "/loop"}),
            "gone": (404, {}),
            "short": (200, {"Content-Length": "999"}),
            "russian": (200, {"Content-Type": "text/plain; charset=koi8-r"}),
        }.get(name, (200, {}))
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        if name == "zip":
            return self.wfile.write(zipped({f"{len(self.server.seen)}.txt": "text"}))
        with contextlib.suppress(OSError):
            self.wfile.write(
                "да\r\n".encode("koi8-r") if name == "russian" else b"hello\n" * (9999 if name == "big" else 1)
            )
            while name == "drip" and not self.server.closing.wait(0.05):
                self.wfile.write(b".")

    def log_message(self, *_):
        pass


@pytest.fixture
def site():
    with contextlib.ExitStack() as stack:

        def serving(host="127.0.0.1"):
            server = stack.enter_context(ThreadingHTTPServer((host, 0), Pages))
            server.seen, server.closing, server.url = [], threading.Event(), f"http://{host}:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=(0.01,)).start()
            stack.callback(server.shutdown)
            stack.callback(server.closing.set)
            return server

        yield serving


def test_a_url_loads_through_redirects_and_keeps_no_password(session, site):
    first, second = site(), site()
    url = f"{first.url}/to?{second.url}/russian"
    (document,) = session.load(url.replace("//", "//me:pw@", 1)).loaded
    assert (document.source, session.peek(document.doc_id).content) == (url, "да\n")
    assert (first.seen[0][1], second.seen[0][1]) == ("Basic bWU6cHc=", None)


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("gone", "HTTP 404"),
        ("loop", "more than 5 redirects"),
        ("big", "urls.max_mb"),
        ("drip", "timed out"),
        ("short", "closed before the end"),
        ("to?file:///nothing", "other than an http"),
    ],
)
def test_a_url_past_a_limit_stores_nothing(configure, site, path, words):
    configure(urls={"max_mb": 0.01, "seconds": 0.5 if path == "drip" else 60})
    with rlm.World() as world:
        result = world.session("s").load(f"{site().url}/{path}")
    assert result.loaded == [] and words in result.errors[0]


def test_the_server_checks_the_address_at_every_hop(configure, site):
    allowed, other = site(), site("127.0.0.2")

    def load(url):
        with Workspace() as world:
            return load_requested(world.session("s"), [SourceRequest("url", url)], Roots(), quiet)

    for url in (allowed.url, allowed.url.replace("127.0.0.1", "localhost")):
        assert "urls.allow_private" in load(url).errors[0]
    assert allowed.seen == []
    configure(urls={"allow_private": ["127.0.0.1/32"]})
    assert load(allowed.url).total_chars == 6
    assert "127.0.0.2 is a private" in load(f"{allowed.url}/to?{other.url}/").errors[0]
    assert other.seen == []


def test_a_stalled_fetch_can_be_cancelled(session, site):
    server = site()

    def progress(*_):
        if server.seen:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        session.load(f"{server.url}/drip", progress=progress)


def test_an_archive_that_is_fetched_again_drops_its_old_members(session, site):
    url = f"{site().url}/zip"
    session.load(url)
    session.load(url)
    assert [match.source for match in session.search("text", method="literal").matches] == [f"{url}!/2.txt"]
